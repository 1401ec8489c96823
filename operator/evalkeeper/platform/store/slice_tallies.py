"""Keeps the running totals of each slice under each limit, for a run that fails fast.

They are written together with the rows, by any replica.
"""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence

from sqlalchemy import Connection, bindparam, delete, select, update

from evalkeeper.domain.verdict.fail_fast import ROUNDING, SliceTally
from evalkeeper.evaluation.plan import RunPlan, StopReport
from evalkeeper.evaluation.results import ScoredRow
from evalkeeper.platform.store.records import insert_many
from evalkeeper.platform.store.tables import standings

_OF_RUN = standings.c.run_seq == bindparam("run")
_READ = select(standings).where(_OF_RUN, standings.c.slice.in_(bindparam("slices"))).order_by(standings.c.gate)
_WRITE = update(standings).where(
    _OF_RUN, standings.c.slice == bindparam("name"), standings.c.gate == bindparam("number")
)
_DELETE = delete(standings).where(_OF_RUN)


def create(db: Connection, run_seq: int, sizes: Sequence[Mapping[str, int]]) -> None:
    """Creates the empty tallies. For each limit, `sizes` has the number of rows in each of its slices."""
    slices = ((number, *each) for number, of_limit in enumerate(sizes) for each in of_limit.items())
    insert_many(db, standings, ((run_seq, json.dumps(name), number, size, 0, 0, 0) for number, name, size in slices))


def add(db: Connection, run_seq: int, plan: RunPlan, rows: Sequence[ScoredRow], rows_done: int) -> StopReport | None:
    """Adds new rows to the tallies. Returns a reason to stop for the first limit that can no longer be met."""
    # Once the last calls are under way, stopping would save nothing, and lose their scores.
    unasked = plan.row_count - rows_done
    if unasked < min((each.concurrency for each in plan.called), default=1):
        return None
    added: defaultdict[tuple[int, str], list[float]] = defaultdict(list)
    for row in rows:
        values = {score.metric: score.value for score in row.scores}
        for number, name in row.slices.items():
            if (value := values[plan.fail_fast[number].metric]) is not None:
                added[number, json.dumps(name)].append(value)
    if not added:
        return None
    limits, changes = [each.as_limit for each in plan.fail_fast], []
    for stored in db.execute(_READ, {"run": run_seq, "slices": list({name for _, name in added})}).all():
        if (stored.gate, stored.slice) not in added:
            continue
        limit, tally = limits[stored.gate], SliceTally(stored.size, stored.scored, stored.beyond, stored.total)
        for value in added[stored.gate, stored.slice]:
            tally.add(limit, value)
        if tally.cannot_pass(limit, plan.repeats, ROUNDING):
            lost = {"gate": plan.fail_fast[stored.gate], "slice": json.loads(stored.slice), "rows": stored.size}
            return StopReport(**lost, unasked=unasked, total=plan.row_count)
        counts = {"scored": tally.scored, "beyond": tally.beyond, "total": tally.total}
        changes.append({"run": run_seq, "name": stored.slice, "number": stored.gate} | counts)
    db.execute(_WRITE, changes)
    return None


def remove(db: Connection, run_seq: int) -> None:
    db.execute(_DELETE, {"run": run_seq})

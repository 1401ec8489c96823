"""A run's rows and scores."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache

from sqlalchemy import Connection, Executable, and_, bindparam, exists, select

from evalkeeper.platform.runs.plan import Pin, TargetPlan
from evalkeeper.platform.runs.scoring import Row, Score, ScoredRow
from evalkeeper.platform.schemas import EXPECTED_OUTPUT, INPUT_ID, PROMPT, SUT_RESPONSE
from evalkeeper.platform.store import runs
from evalkeeper.platform.store.bulk import insert_many
from evalkeeper.platform.store.records import Record, Window
from evalkeeper.platform.store.runs import Run, Standing, Status
from evalkeeper.platform.store.tables import dataset_rows, run_rows, run_units, scores
from evalkeeper.platform.traces.selector import PartitionType

# An endpoint that names a new model in each reply must not make the run's record grow with its rows.
_MAX_SERVED_MODELS = 50

_STORED = select(run_rows.c.position).where(
    run_rows.c.run_seq == bindparam("run"), run_rows.c.position.in_(bindparam("positions", expanding=True))
)
_TO_DO = (
    select(dataset_rows.c.position, dataset_rows.c.cells)
    .where(dataset_rows.c.version_seq == bindparam("version"))
    .where(dataset_rows.c.position.between(bindparam("first"), bindparam("last")))
    .where(~exists().where(run_rows.c.run_seq == bindparam("run"), run_rows.c.position == dataset_rows.c.position))
    .order_by(dataset_rows.c.position)
)


class Result(Record):
    input_id: str
    scorer: str
    partition_type: PartitionType | None
    partition_id: str | None
    score: float | None
    error: str | None
    reason: str | None
    config_identity: list[Pin]
    prompt: str | None
    expected_output: str | None
    sut_response: str | None
    served_model: str | None


def rows_to_do(db: Connection, run: Run, chunk: range) -> list[Row]:
    """The dataset's rows in the chunk that this run has not stored."""
    bounds = {"run": run.seq, "version": run.version_seq, "first": chunk.start, "last": chunk.stop - 1}
    return [Row(position, cells) for position, cells in db.execute(_TO_DO, bounds).all()]


def add(db: Connection, run: Run, rows: Sequence[ScoredRow]) -> Standing:
    """Store the rows that are new with the progress that they make, unless the run has ended meanwhile."""
    standing = runs.standing(db, run)
    if standing.status is not Status.RUNNING:
        return standing
    stored = set(db.scalars(_STORED, {"run": run.seq, "positions": [row.position for row in rows]}))
    rows = [row for row in rows if row.position not in stored]
    arrived = []
    by_metric: defaultdict[tuple[int, str], list[Score]] = defaultdict(list)
    for row in rows:
        target = run.plan.target_index(row.position)
        arrival = run.plan.targets[target].first_row + standing.done_by_target[target]
        arrived.append((run.seq, row.position, arrival, row.reply and row.reply.text, row.reply and row.reply.model))
        standing.done_by_target[target] += 1
        for score in row.scores:
            by_metric[target, score.metric].append(score)
    for (target, metric), added in by_metric.items():
        standing.tallies[target][metric].add(added, run.plan.thresholds.get(metric))
    models = {*standing.served_models, *(row.reply.model for row in rows if row.reply and row.reply.model)}
    standing.served_models[:] = sorted(models)[:_MAX_SERVED_MODELS]
    insert_many(db, run_rows, arrived)
    insert_many(
        db, scores, ((run.seq, row.position, s.metric, s.value, s.error, s.reason) for row in rows for s in row.scores)
    )
    runs.advance(db, run, standing)
    return standing


def page(db: Connection, run: Run, window: Window) -> list[Result]:
    """Results by target, then by row, and within a row by metric."""
    found: list[Result] = []
    start = window.start
    for target, done in zip(run.plan.targets, run.done_by_target, strict=True):
        stored = done * len(target.metrics)
        if wanted := range(stored)[start : start + window.size - len(found)]:
            found += _of_target(db, run, target, wanted)
        start = max(start - stored, 0)
    return found


def _of_target(db: Connection, run: Run, target: TargetPlan, wanted: range) -> list[Result]:
    """Each row has a result for each metric, so a page is a range of rows, found by index however deep it lies.

    That takes numbers without gaps: the dataset's order once the run is complete, and until then arrival.
    """
    first, skipped = divmod(wanted[0], len(target.metrics))
    last = wanted[-1] // len(target.metrics)
    query = _page_query(completed=run.status is Status.COMPLETED, of_traces=bool(run.plan.pipeline))
    bounds = {
        "run": run.seq,
        "version": run.version_seq,
        "first": target.first_row + first,
        "last": target.first_row + last,
    }
    pins = {metric.name: [metric.pin] if metric.pin else [] for metric in target.metrics}
    found = []
    for row in db.execute(query, bounds).all()[skipped : skipped + len(wanted)]:
        cells = {INPUT_ID: row.input_id} if run.plan.pipeline else row.cells
        found.append(
            Result(
                input_id=cells[INPUT_ID],
                scorer=row.metric,
                partition_type=target.scope.partition_type,
                partition_id=target.scope.partition_id,
                score=row.score,
                error=row.error,
                reason=row.reason,
                config_identity=pins[row.metric],
                prompt=cells.get(PROMPT),
                expected_output=cells.get(EXPECTED_OUTPUT),
                sut_response=row.response if run.plan.connection else cells.get(SUT_RESPONSE),
                served_model=row.served_model,
            )
        )
    return found


@cache
def _page_query(*, completed: bool, of_traces: bool) -> Executable:
    order = run_rows.c.position if completed else run_rows.c.arrival
    query = (
        select(run_rows.c.response, run_rows.c.served_model, scores)
        .select_from(run_rows.join(scores))
        .where(run_rows.c.run_seq == bindparam("run"), order.between(bindparam("first"), bindparam("last")))
        .order_by(order, scores.c.metric)
    )
    if of_traces:
        in_units = and_(run_units.c.run_seq == bindparam("run"), run_units.c.position == run_rows.c.position)
        return query.join(run_units, in_units).add_columns(run_units.c.input_id)
    in_version = dataset_rows.c.version_seq == bindparam("version")
    in_dataset = and_(in_version, dataset_rows.c.position == run_rows.c.position)
    return query.join(dataset_rows, in_dataset).add_columns(dataset_rows.c.cells)

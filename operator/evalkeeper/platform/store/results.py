"""A run's rows and scores."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import islice, product

from sqlalchemy import Connection, bindparam, select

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

# No joins here. A new run is missing from PostgreSQL's statistics, so it would plan them for a single row.
_ROWS = select(run_rows).where(run_rows.c.run_seq == bindparam("run"))
_ROWS_BY_POSITION = _ROWS.where(run_rows.c.position.between(bindparam("first"), bindparam("last"))).order_by(
    run_rows.c.position
)
_ROWS_BY_ARRIVAL = _ROWS.where(run_rows.c.arrival.between(bindparam("first"), bindparam("last"))).order_by(
    run_rows.c.arrival
)
_STORED = _ROWS.with_only_columns(run_rows.c.position).where(run_rows.c.position.in_(bindparam("positions")))
_SCORES = select(scores).where(scores.c.run_seq == bindparam("run"), scores.c.position.in_(bindparam("positions")))
_UNITS = select(run_units.c.position, run_units.c.input_id).where(
    run_units.c.run_seq == bindparam("run"), run_units.c.position.in_(bindparam("positions"))
)
_CELLS = select(dataset_rows.c.position, dataset_rows.c.cells).where(
    dataset_rows.c.version_seq == bindparam("version"), dataset_rows.c.position.in_(bindparam("positions"))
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
    found = db.execute(_CELLS, {"version": run.version_seq, "positions": unstored(db, run, chunk)}).all()
    return sorted((Row(position, cells) for position, cells in found), key=lambda row: row.position)


def unstored(db: Connection, run: Run, positions: Sequence[int]) -> list[int]:
    stored = set(db.scalars(_STORED, {"run": run.seq, "positions": list(positions)}))
    return [position for position in positions if position not in stored]


def add(db: Connection, run: Run, rows: Sequence[ScoredRow]) -> Standing:
    """Store the rows that are new with the progress that they make, unless the run has ended meanwhile."""
    standing = runs.standing(db, run)
    if standing.status is not Status.RUNNING:
        return standing
    new = set(unstored(db, run, [row.position for row in rows]))
    rows = [row for row in rows if row.position in new]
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
    query = _ROWS_BY_POSITION if run.status is Status.COMPLETED else _ROWS_BY_ARRIVAL
    rows = db.execute(query, {"run": run.seq, "first": target.first_row + first, "last": target.first_row + last}).all()
    keys = {"run": run.seq, "version": run.version_seq, "positions": [row.position for row in rows]}
    scored = {(score.position, score.metric): score for score in db.execute(_SCORES, keys).all()}
    if run.plan.pipeline:
        cells = {position: {INPUT_ID: input_id} for position, input_id in db.execute(_UNITS, keys).all()}
    else:
        cells = {row.position: row.cells for row in db.execute(_CELLS, keys).all()}
    metrics = sorted(target.metrics, key=lambda metric: metric.name)
    return [
        Result(
            input_id=cells[row.position][INPUT_ID],
            scorer=metric.name,
            partition_type=target.scope.partition_type,
            partition_id=target.scope.partition_id,
            score=scored[row.position, metric.name].score,
            error=scored[row.position, metric.name].error,
            reason=scored[row.position, metric.name].reason,
            config_identity=[metric.pin] if metric.pin else [],
            prompt=cells[row.position].get(PROMPT),
            expected_output=cells[row.position].get(EXPECTED_OUTPUT),
            sut_response=row.response if run.plan.connection else cells[row.position].get(SUT_RESPONSE),
            served_model=row.served_model,
        )
        for row, metric in islice(product(rows, metrics), skipped, skipped + len(wanted))
    ]

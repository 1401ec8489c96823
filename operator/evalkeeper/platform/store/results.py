"""A run's rows and scores."""

from collections.abc import Sequence

from sqlalchemy import Connection, and_, exists, insert, select, update

from evalkeeper.platform.runs.gate import Summary, summarize
from evalkeeper.platform.runs.plan import Pin
from evalkeeper.platform.runs.scoring import Row, ScoredRow
from evalkeeper.platform.schemas import EXPECTED_OUTPUT, INPUT_ID, PROMPT, SUT_RESPONSE
from evalkeeper.platform.store.records import Record, Window
from evalkeeper.platform.store.runs import Run, Status
from evalkeeper.platform.store.tables import dataset_rows, run_rows, runs, scores

# An endpoint that names a new model in each reply must not make the run's record grow with its rows.
_MAX_SERVED_MODELS = 50


class Result(Record):
    input_id: str
    scorer: str
    score: float | None
    error: str | None
    config_identity: list[Pin]
    prompt: str | None
    expected_output: str | None
    sut_response: str | None
    served_model: str | None


def rows_to_do(db: Connection, run: Run, after: int, limit: int) -> list[Row]:
    """The dataset's next rows that this run has not stored."""
    stored = exists().where(run_rows.c.run_seq == run.seq, run_rows.c.position == dataset_rows.c.position)
    query = (
        select(dataset_rows.c.position, dataset_rows.c.cells)
        .where(dataset_rows.c.version_seq == run.version_seq, dataset_rows.c.position > after, ~stored)
        .order_by(dataset_rows.c.position)
        .limit(limit)
    )
    return [Row(position, cells) for position, cells in db.execute(query)]


def add(db: Connection, run_seq: int, rows: Sequence[ScoredRow]) -> None:
    """Store rows with the progress that they make, unless the run has ended meanwhile."""
    state = db.execute(select(runs.c.status, runs.c.rows_done, runs.c.served_models).filter_by(seq=run_seq)).one()
    if state.status != Status.RUNNING or not rows:
        return
    db.execute(
        insert(run_rows),
        [
            {
                "run_seq": run_seq,
                "position": row.position,
                "arrival": arrival,
                "response": row.reply and row.reply.text,
                "served_model": row.reply and row.reply.model,
            }
            for arrival, row in enumerate(rows, state.rows_done)
        ],
    )
    db.execute(
        insert(scores),
        [
            {
                "run_seq": run_seq,
                "position": row.position,
                "metric": s.metric,
                "score": s.value,
                "error": s.error,
            }
            for row in rows
            for s in row.scores
        ],
    )
    models = {*state.served_models, *(row.reply.model for row in rows if row.reply and row.reply.model)}
    db.execute(
        update(runs)
        .filter_by(seq=run_seq)
        .values(rows_done=state.rows_done + len(rows), served_models=sorted(models)[:_MAX_SERVED_MODELS])
    )


def summaries(db: Connection, run: Run) -> list[Summary]:
    if run.summaries is not None:
        return run.summaries
    return [
        summarize(
            metric.name,
            db.scalars(select(scores.c.score).filter_by(run_seq=run.seq, metric=metric.name)).all(),
            run.plan.thresholds.get(metric.name),
        )
        for metric in run.plan.metrics
    ]


def page(db: Connection, run: Run, window: Window) -> list[Result]:
    """Results by row, and within a row by metric.

    Each row has a result for each metric, so a page is a range of rows, found by index however deep it lies.
    That takes numbers without gaps: the dataset's order once the run is complete, and until then arrival.
    """
    order = run_rows.c.position if run.status is Status.COMPLETED else run_rows.c.arrival
    first, skipped = divmod(window.start, len(run.plan.metrics))
    last = (window.start + window.size - 1) // len(run.plan.metrics)
    in_dataset = and_(dataset_rows.c.version_seq == run.version_seq, dataset_rows.c.position == run_rows.c.position)
    query = (
        select(dataset_rows.c.cells, run_rows.c.response, run_rows.c.served_model, scores)
        .select_from(run_rows.join(scores).join(dataset_rows, in_dataset))
        .where(run_rows.c.run_seq == run.seq, order.between(first, last))
        .order_by(order, scores.c.metric)
    )
    pins = {metric.name: [metric.pin] if metric.pin else [] for metric in run.plan.metrics}
    return [
        Result(
            input_id=row.cells[INPUT_ID],
            scorer=row.metric,
            score=row.score,
            error=row.error,
            config_identity=pins[row.metric],
            prompt=row.cells.get(PROMPT),
            expected_output=row.cells.get(EXPECTED_OUTPUT),
            sut_response=row.response if run.plan.connection else row.cells.get(SUT_RESPONSE),
            served_model=row.served_model,
        )
        for row in db.execute(query).all()[skipped : skipped + window.size]
    ]

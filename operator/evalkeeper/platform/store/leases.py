"""Who works on what. A worker holds chunks of runs for as long as it renews its one lease."""

from collections.abc import Collection
from dataclasses import dataclass

from sqlalchemy import ColumnElement, Connection, bindparam, delete, func, insert, or_, select, update

from evalkeeper.platform.store.bulk import insert_many
from evalkeeper.platform.store.tables import chunks, run_rows, runs, workers

CHUNK_ROWS = 250

# What every run needs is built once: building a statement takes longer than running it.
_WORKER = select(workers.c.id).where(workers.c.id == bindparam("worker"))
_OF_RUN = chunks.c.run_seq == bindparam("run")
_WITHDRAW = delete(chunks).where(_OF_RUN)
_NEXT = select(func.min(chunks.c.first_row)).where(
    _OF_RUN,
    chunks.c.first_row >= bindparam("start"),
    or_(chunks.c.worker_id.is_(None), chunks.c.worker_id == bindparam("worker")),
)
_TAKE = (
    update(chunks)
    .where(_OF_RUN, chunks.c.first_row == _NEXT.correlate(None).scalar_subquery())
    .values(worker_id=bindparam("worker"))
    .returning(chunks.c.first_row)
)
_STORED = select(func.count()).where(
    run_rows.c.run_seq == bindparam("run"), run_rows.c.position.between(bindparam("first"), bindparam("last"))
)
_OFFERS = (
    select(runs.c.id, runs.c.lane)
    .where(runs.c.seq.in_(select(chunks.c.run_seq).filter_by(worker_id=None)), runs.c.id.not_in(bindparam("busy")))
    .where(or_(runs.c.lane.is_(None), runs.c.lane.not_in(bindparam("full"))))
    .order_by(runs.c.seq)
    .limit(bindparam("most"))
)


class LeaseLost(Exception):
    """Another replica took this worker for dead, and its chunks are others' to do."""


@dataclass(frozen=True)
class Offer:
    """A run with a chunk that nobody holds."""

    run_id: str
    lane: str | None


def enrol(db: Connection, worker: str, until: ColumnElement[float]) -> None:
    db.execute(insert(workers).values(id=worker, expires_at=until))


def renew(db: Connection, worker: str, until: ColumnElement[float]) -> None:
    if not db.execute(update(workers).filter_by(id=worker).values(expires_at=until)).rowcount:
        raise LeaseLost


def check(db: Connection, worker: str) -> None:
    if db.scalar(_WORKER, {"worker": worker}) is None:
        raise LeaseLost


def dismiss(db: Connection, worker: str) -> None:
    """The foreign keys free its chunks and its slots."""
    db.execute(delete(workers).filter_by(id=worker))


def dismiss_expired(db: Connection, now: ColumnElement[float]) -> list[str]:
    return list(db.scalars(delete(workers).where(workers.c.expires_at < now).returning(workers.c.id)))


def dismiss_all(db: Connection) -> None:
    db.execute(delete(workers))


def divide(db: Connection, run_seq: int, row_count: int) -> None:
    """A run of no rows has a chunk too, so that a worker comes to end it."""
    insert_many(db, chunks, ((run_seq, first, None) for first in range(0, row_count or 1, CHUNK_ROWS)))


def withdraw(db: Connection, run_seq: int) -> None:
    db.execute(_WITHDRAW, {"run": run_seq})


def offers(db: Connection, busy: Collection[str], full_lanes: Collection[str], limit: int) -> list[Offer]:
    """The oldest, leaving out the runs that the caller is busy with."""
    return [Offer(*row) for row in db.execute(_OFFERS, {"busy": busy, "full": full_lanes, "most": limit}).all()]


def claim(db: Connection, worker: str, run_seq: int, row_count: int, start: int) -> range | None:
    """The run's first chunk from row `start` on that is free and has work left.

    One that this worker already holds counts as free, so a claim whose commit was in doubt can be repeated.
    """
    while (first := db.scalar(_TAKE, {"run": run_seq, "start": start, "worker": worker})) is not None:
        rows = range(first, min(first + CHUNK_ROWS, row_count))
        if not rows or db.scalar(_STORED, {"run": run_seq, "first": first, "last": rows[-1]}) != len(rows):
            return rows
        start = rows.stop
    return None

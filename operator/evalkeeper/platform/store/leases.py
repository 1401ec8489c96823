"""Who works on what. A worker holds chunks of runs for as long as it renews its one lease."""

from collections.abc import Collection
from dataclasses import dataclass

from sqlalchemy import ColumnElement, Connection, delete, func, insert, or_, select, update

from evalkeeper.platform.store.bulk import insert_many
from evalkeeper.platform.store.tables import chunks, run_rows, runs, workers

CHUNK_ROWS = 250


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
    if db.scalar(select(workers.c.id).filter_by(id=worker)) is None:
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
    db.execute(delete(chunks).filter_by(run_seq=run_seq))


def offers(db: Connection, busy: Collection[str], full_lanes: Collection[str], limit: int) -> list[Offer]:
    """The oldest, leaving out the runs that the caller is busy with."""
    free = select(chunks.c.run_seq).filter_by(worker_id=None)
    query = select(runs.c.id, runs.c.lane).where(
        runs.c.seq.in_(free), runs.c.id.not_in(busy), or_(runs.c.lane.is_(None), runs.c.lane.not_in(full_lanes))
    )
    return [Offer(*row) for row in db.execute(query.order_by(runs.c.seq).limit(limit))]


def claim(db: Connection, worker: str, run_seq: int, row_count: int, start: int) -> range | None:
    """The run's first chunk from row `start` on that is free and has work left.

    One that this worker already holds counts as free, so a claim whose commit was in doubt can be repeated.
    """
    query = select(func.min(chunks.c.first_row)).where(
        chunks.c.run_seq == run_seq, or_(chunks.c.worker_id.is_(None), chunks.c.worker_id == worker)
    )
    while (first := db.scalar(query.where(chunks.c.first_row >= start))) is not None:
        db.execute(update(chunks).filter_by(run_seq=run_seq, first_row=first).values(worker_id=worker))
        rows = range(first, min(first + CHUNK_ROWS, row_count))
        if not rows or _stored(db, run_seq, rows) < len(rows):
            return rows
        start = rows.stop
    return None


def _stored(db: Connection, run_seq: int, rows: range) -> int:
    within = run_rows.c.position.between(rows.start, rows.stop - 1)
    return db.execute(select(func.count()).where(run_rows.c.run_seq == run_seq, within)).scalar_one()

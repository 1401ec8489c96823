"""How the replicas that call one connection divide its concurrency."""

from collections.abc import Mapping
from dataclasses import dataclass

from sqlalchemy import Connection, delete, select

from evalkeeper.platform.store.bulk import insert_many
from evalkeeper.platform.store.tables import shares

# Slots that don't divide evenly move on this often, or a concurrency of 1 could starve a replica.
_ROTATION_SECONDS = 15


@dataclass(frozen=True)
class Demand:
    concurrency: int
    #: The most calls that the worker may have in flight until it hears the answer.
    held: int


def settle(db: Connection, worker: str, demands: Mapping[str, Demand], now: float) -> dict[str, int]:
    """The worker's slots on each lane. It gets only what others have given up, so the sum never exceeds the limit."""
    db.execute(delete(shares).filter_by(worker_id=worker))
    if not demands:
        return {}
    others: dict[str, dict[str, int]] = {lane: {} for lane in demands}
    for row in db.execute(select(shares).where(shares.c.lane.in_(demands))):
        others[row.lane][row.worker_id] = row.slots
    granted = {}
    for lane, demand in demands.items():
        callers = sorted([worker, *others[lane]])
        even, spare = divmod(demand.concurrency, len(callers))
        rank = (callers.index(worker) + int(now // _ROTATION_SECONDS)) % len(callers)
        granted[lane] = max(min(even + (rank < spare), demand.concurrency - sum(others[lane].values())), 0)
    insert_many(db, shares, ((lane, worker, max(slots, demands[lane].held)) for lane, slots in granted.items()))
    return granted

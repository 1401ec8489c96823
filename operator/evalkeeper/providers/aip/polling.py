"""Finds out which of many runs are still active, in as few requests as the platform allows."""

import asyncio
from collections.abc import Sequence

from evalkeeper.domain.records.replies import ActiveRun, ActiveRuns
from evalkeeper.providers.aip import wire
from evalkeeper.providers.aip.api import AipApi, TooManyPages

ACTIVE = ("pending", "running")
#: Where runs must be read one by one, the client pauses this long after each.
ONE_BY_ONE_SECONDS = 0.1


async def poll_by_id(api: AipApi, ids: Sequence[str], **query: str) -> list[ActiveRun]:
    """Asks the built-in platform which of these runs are active, in batches."""
    size = wire.IDS_PER_POLL
    batches = [list(ids[start : start + size]) for start in range(0, len(ids), size)]
    return [
        each for batch in batches for each in (await api.get(ActiveRuns, wire.ACTIVE_RUNS, id=batch, **query)).items
    ]


async def poll_by_status(api: AipApi, ids: Sequence[str]) -> list[wire.AipRunProgress]:
    """Lists the pending and the running runs, for a platform that cannot be asked by id.

    A server that ignores the filter lists its whole history, so past a budget of pages the runs are read one by one.
    """
    budget = len(ids) // 4
    if budget:
        try:
            return [
                api.read(wire.AipRunProgress, each)
                for status in ACTIVE
                async for each in api.items(wire.RUNS, {"status": status}, budget)
            ]
        except TooManyPages:
            pass
    seen = []
    for run_id in ids:
        if found := await api.get_if_there(wire.AipRunProgress, wire.item(wire.RUNS, run_id)):
            seen.append(found)
        await asyncio.sleep(ONE_BY_ONE_SECONDS)
    return seen

"""Many runs' states in few requests."""

import asyncio
from collections.abc import Sequence

from evalkeeper.providers.aip import wire
from evalkeeper.providers.aip.api import Api, TooMany

ACTIVE = ("pending", "running")
#: Where runs must be read one by one, the pause after each.
ONE_BY_ONE_SECONDS = 0.1


async def by_id(api: Api, ids: Sequence[str]) -> list[wire.Glance]:
    size = wire.IDS_PER_POLL
    batches = [list(ids[start : start + size]) for start in range(0, len(ids), size)]
    return [
        each for batch in batches for each in (await api.get(wire.Glances, wire.RUNS, id=batch, per_page=size)).items
    ]


async def by_status(api: Api, ids: Sequence[str]) -> list[wire.Glance]:
    """A server that ignores the filter lists its whole history, so past a budget the runs are read one by one."""
    budget = len(ids) // 4
    if budget:
        try:
            return [
                api.read(wire.Glance, each)
                for status in ACTIVE
                async for each in api.items(wire.RUNS, {"status": status}, budget)
            ]
        except TooMany:
            pass
    seen = []
    for run_id in ids:
        if found := await api.get_if_there(wire.Glance, wire.item(wire.RUNS, run_id)):
            seen.append(found)
        await asyncio.sleep(ONE_BY_ONE_SECONDS)
    return seen

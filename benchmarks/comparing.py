"""A baseline gate over 100,000 rows: what it adds to the operator's memory, and to another object's wait."""

import asyncio
import itertools
import time
from typing import Any

import aiohttp
from bench_stage import API, Stage, config, create, is_ready, manifest, peak_megabytes, stage
from timing import table

ROWS = 100_000


async def status(api: aiohttp.ClientSession, plural: str, name: str) -> Any:
    return (await (await api.get(f"{API}/{plural}/{name}")).json())["status"]


async def publish(api: aiohttp.ClientSession, number: int) -> float:
    """The seconds until a new config is Ready."""
    obj, began = config(number), time.perf_counter()
    await create(api, obj)
    while not is_ready(await status(api, "evalconfigs", obj["metadata"]["name"])):  # noqa: ASYNC110
        await asyncio.sleep(0.01)
    return time.perf_counter() - began


async def measure(on: Stage) -> None:
    operator, numbers = on.operator(), itertools.count(1)
    async with on.admin() as api:
        recorded = config(0)
        del recorded["spec"]["content"]["connection_id"], recorded["metadata"]["annotations"]
        await create(api, recorded)
        at_rest, memory = max([await publish(api, next(numbers)) for _ in range(20)]), peak_megabytes(operator.pid)
        spec = {"configRef": {"name": "config-0"}}
        baseline = {"runRef": {"name": "first"}, "maxRegression": {"llm.exact_match": 0}}
        await create(api, manifest("EvalRun", "first", spec))
        await create(api, manifest("EvalRun", "second", spec | {"baseline": baseline}))
        waits = []
        while "finishedAt" not in (second := await status(api, "evalruns", "second")):
            waits.append(await publish(api, next(numbers)))
            await asyncio.sleep(0.2)
    assert second["baseline"]["gates"][0]["pairs"] == ROWS
    row = (peak_megabytes(operator.pid) - memory, f"{at_rest:.2f}", f"{max(waits):.2f}")
    table("Comparing 100,000 rows", ("added MB", "slowest publish at rest (s)", "and meanwhile (s)"), [row])


if __name__ == "__main__":
    with stage(rows=ROWS) as staged:
        asyncio.run(measure(staged))

"""Seven gates on 50 slices of 100,000 rows: the operator's CPU beside a plain mean's, its memory, and others' wait."""

import asyncio
import itertools

from bench_stage import Stage, config, cpu_seconds, create, manifest, peak_megabytes, stage
from comparing import ROWS, publish, status
from timing import table

from evalkeeper.domain.verdict.statistics import Statistic

SLICES = 50
#: The operator's request in the shipped manifests.
SHIPPED_MEGABYTES = 192


async def measure(on: Stage) -> None:
    operator, numbers = on.operator(), itertools.count(1)
    content = config(0)["spec"]["content"]
    del content["connection_id"]
    gate = {"metric": "llm.exact_match", "atLeast": 1, "forEach": "category"}
    specs = {"mean": {}, "slices": {"gates": [gate | {"statistic": each} for each in Statistic]}}
    async with on.admin() as api:
        for name, spec in specs.items():
            await create(api, manifest("EvalConfig", name, {"content": content} | spec))
        at_rest = max([await publish(api, next(numbers)) for _ in range(20)])

        async def judge(name: str, of: str, *, publishing: bool) -> tuple[float, list[float]]:
            """With one runKey, the platform scores the rows once."""
            before, waits = cpu_seconds(operator.pid), []
            await create(api, manifest("EvalRun", name, {"configRef": {"name": of}, "runKey": "one"}))
            while "finishedAt" not in (ended := await status(api, "evalruns", name)):
                waits += [await publish(api, next(numbers))] if publishing else []
                await asyncio.sleep(0.2)
            assert ended["phase"] == "Passed", ended
            assert of == "mean" or ended["thresholds"][-1]["slices"]["total"] == SLICES
            return cpu_seconds(operator.pid) - before, waits

        await judge("scored", "mean", publishing=False)
        floor, _ = await judge("mean", "mean", publishing=False)
        sliced, _ = await judge("slices", "slices", publishing=False)
        _, waits = await judge("busy", "slices", publishing=True)
    peak = peak_megabytes(operator.pid)
    table(
        "Seven gates on 50 slices of 100,000 rows",
        ("CPU (s)", "a mean's (s)", "ratio", "peak MB", "slowest publish at rest (s)", "and meanwhile (s)"),
        [(f"{sliced:.1f}", f"{floor:.1f}", f"{sliced / floor:.2f}", peak, f"{at_rest:.2f}", f"{max(waits):.2f}")],
    )
    assert peak <= SHIPPED_MEGABYTES


if __name__ == "__main__":
    with stage(rows=ROWS, categories=SLICES) as staged:
        asyncio.run(measure(staged))

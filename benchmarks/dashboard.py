"""The dashboard: the overview of 1,000 configs, pages of a 100,000-row run, and its memory at two sizes of run."""

import asyncio
import statistics
import time
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

import aiohttp
from bench_stage import API, Stage, config, cpu_seconds, create, for_each, manifest, peak_megabytes, stage
from comparing import ROWS, status
from timing import table

from evalkeeper.dashboard.rows import PAGE_SIZE
from evalkeeper.sandbox.services import EVALKEEPER, Service

CONFIGS, SLICES, SMALL_RUN = 1000, 50, 1000
TARGET_SECONDS = 0.5
REPEATS = 5
RUN = "/namespaces/default/runs/run"

Job = Callable[[], Awaitable[object]]


async def median(job: Job) -> float:
    times = []
    for _ in range(REPEATS):
        began = time.perf_counter()
        await job()
        times.append(time.perf_counter() - began)
    return statistics.median(times)


async def read(session: aiohttp.ClientSession, url: str, holding: str = "", **options: Any) -> None:
    async with session.get(url, **options) as reply:
        assert holding in await reply.text(), f"{url} lacks {holding!r}"


async def score(on: Stage, api: aiohttp.ClientSession) -> str:
    content = config(0)["spec"]["content"]
    del content["connection_id"]
    gates = [{"metric": "llm.exact_match", "atLeast": 0.9, "forEach": "category"}]
    operator = on.operator()
    await create(api, manifest("EvalConfig", "scored", {"content": content, "gates": gates}))
    await create(api, manifest("EvalRun", "run", {"configRef": {"name": "scored"}}))
    while "history" not in await status(api, "evalconfigs", "scored"):  # noqa: ASYNC110
        await asyncio.sleep(0.2)
    operator.kill()
    return str((await status(api, "evalruns", "run"))["runId"])


async def add_configs(api: aiohttp.ClientSession) -> None:
    """Each has a copy of the scored config's status, with a full history."""
    copied = await status(api, "evalconfigs", "scored")
    copied["history"] *= 20

    async def add(number: int) -> None:
        await create(api, config(number))
        patch = [{"op": "add", "path": "/status", "value": copied}]
        headers = {"Content-Type": "application/json-patch+json"}
        await (await api.patch(f"{API}/evalconfigs/config-{number}/status", json=patch, headers=headers)).read()

    await for_each(range(CONFIGS - 1), add)


async def measure(on: Stage, rows: int) -> tuple[list[tuple[str, float, float, float]], int]:
    """Each page's seconds, its floor's and its CPU seconds, and the dashboard's peak memory after the run's pages."""
    last = rows // PAGE_SIZE
    breach = '{"metric": "llm.exact_match", "comparison": ">=", "limit": 0.9}'
    # The dashboard's query, the platform's own for the same rows, and what the page must hold.
    pages = {
        "first page": ({}, {}, "Page 1 of"),
        "middle page": ({"page": last // 2}, {"page": last // 2}, f"Page {last // 2:,} of"),
        "last page": ({"page": last}, {"page": last}, f"Page {last:,} of {last:,}"),
        "a search that finds every row": ({"search": "q"}, {"search": "q"}, f"{rows:,} match"),
        "a search that finds none": ({"search": "absent"}, {"search": "absent"}, "No row matches"),
        "one slice": (
            {"slice": "category=c7"},
            {"slice_column": "category", "slice_value": "c7"},
            f"{rows // SLICES:,} match",
        ),
        "the last page of failures": (
            {"failures": 1, "page": last // 4},
            {"unscored": 1, "limit": breach, "page": last // 4},
            f"{rows // 4:,} match",
        ),
    }
    # The API server's service proxy refuses a loopback address, so the rows are read with the platform's token.
    env = {"KUBECONFIG": str(on.cluster.kubectl.kubeconfig), **on.platform.settings}
    token = {"Authorization": f"Bearer {on.platform.token}"}
    async with on.admin() as api, aiohttp.ClientSession(raise_for_status=True) as web:
        direct = f"{on.platform.url}/runs/{await score(on, api)}/rows"
        with Service("dashboard", [*EVALKEEPER, "dashboard", "--port={port}"], on.folder, env) as dashboard:
            dashboard.wait_ready()

            async def timed(name: str, job: Job, floor: Job) -> tuple[str, float, float, float]:
                pids = (dashboard.pid, on.platform.pid, on.cluster.apiserver.pid)
                before = sum(map(cpu_seconds, pids))
                seconds, cpu = await median(job), (sum(map(cpu_seconds, pids)) - before) / REPEATS
                return name, seconds, await median(floor), cpu

            found = [
                await timed(
                    f"{rows:,} rows: {name}",
                    partial(read, web, dashboard.url + RUN, holding, params=ours),
                    partial(read, web, direct, params=theirs, headers=token),
                )
                for name, (ours, theirs, holding) in pages.items()
            ]
            peak = peak_megabytes(dashboard.pid)
            if rows == SMALL_RUN:
                await add_configs(api)
                as_kubectl = {"Accept": "application/json;as=Table;g=meta.k8s.io;v=v1"}
                overview = partial(read, web, dashboard.url, f"{CONFIGS:,} configs")
                listing = partial(read, api, f"{API}/evalconfigs?resourceVersion=0", headers=as_kubectl)
                found = [await timed(f"the overview of {CONFIGS:,} configs", overview, listing)]
    return found, peak


if __name__ == "__main__":
    timings, peaks = [], []
    for size in (SMALL_RUN, ROWS):
        with stage(rows=size, categories=SLICES, answers="aaab") as staged:
            measured, megabytes = asyncio.run(measure(staged, size))
        timings += measured
        peaks.append((f"{size:,}", megabytes))
    table(
        "The dashboard, beside the API server's or the platform's own reply",
        ("page", "seconds", "floor (s)", "ratio", "CPU of all three servers (s)"),
        [
            (name, f"{ours:.3f}", f"{floor:.3f}", f"{ours / floor:.1f}", f"{cpu:.2f}")
            for name, ours, floor, cpu in timings
        ],
    )
    table("The dashboard's memory after those pages of a run", ("rows", "peak MB"), peaks)
    assert max(seconds for _, seconds, *_ in timings) <= TARGET_SECONDS
    assert peaks[1][1] <= 1.1 * peaks[0][1]

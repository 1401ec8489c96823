"""1,000 runs in flight: how soon a verdict follows the platform's finish, and what the polling costs."""

import asyncio
import statistics
import time
from datetime import datetime

import aiohttp
from aiohttp import web
from bench_stage import Stage, apply_to_ready, counter, create, for_each, manifest, peak_megabytes, stage, watch_until
from timing import table

from evalkeeper.sandbox.processes import free_port

COUNT = 1000
FINISHES_PER_SECOND = 10


async def measure(on: Stage, port: int) -> None:
    turns = asyncio.Semaphore(0)

    async def model(_: web.Request) -> web.Response:
        await turns.acquire()
        return web.json_response({"model": "m", "choices": [{"message": {"content": "a"}, "finish_reason": "stop"}]})

    app = web.Application()
    app.router.add_post("/v1/chat/completions", model)
    await (runner := web.AppRunner(app, access_log=None)).setup()
    await web.TCPSite(runner, "127.0.0.1", port).start()
    operator = on.operator()
    await apply_to_ready(on, 1)

    async def reads() -> float:
        return await asyncio.to_thread(counter, operator, "evalkeeper_platform_requests_total")

    async with on.admin() as api:
        launched = asyncio.create_task(watch_until(api, "evalruns", COUNT, lambda s: s.get("runId")))
        runs = (manifest("EvalRun", f"run-{n}", {"configRef": {"name": "config-0"}}) for n in range(COUNT))
        await for_each(runs, lambda run: create(api, run))
        await launched
        before = await reads()
        await asyncio.sleep(10)
        polling = (await reads() - before) / 10

        judged, began = (
            asyncio.create_task(watch_until(api, "evalruns", COUNT, lambda s: s.get("finishedAt"))),
            time.time(),
        )
        for number in range(COUNT):
            await asyncio.sleep(began + number / FINISHES_PER_SECOND - time.time())
            turns.release()
        verdicts = await judged

    finished = {}
    async with aiohttp.ClientSession(
        on.platform.url, headers={"Authorization": f"Bearer {on.platform.token}"}
    ) as platform:
        for page in (1, 2, 3):
            listed = await (await platform.get("/runs", params={"page": page, "per_page": 500})).json()
            finished |= {run["id"]: datetime.fromisoformat(run["finished_at"]).timestamp() for run in listed["items"]}
    assert len(finished) == COUNT
    assert {status["phase"] for _, status in verdicts.values()} == {"Passed"}
    delays = statistics.quantiles([seen - finished[status["runId"]] for seen, status in verdicts.values()], n=20)
    row = (f"{polling:.1f}", f"{delays[9]:.2f}", f"{delays[18]:.2f}", peak_megabytes(operator.pid))
    table(
        "1,000 runs in flight",
        ("polls a second", "median delay (s)", "95% within (s)", "peak MB"),
        [row],
    )
    await runner.cleanup()


if __name__ == "__main__":
    model_port = free_port()
    with stage(f"http://127.0.0.1:{model_port}/v1") as staged:
        asyncio.run(measure(staged, model_port))

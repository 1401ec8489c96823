"""1,000 EvalRuns are created, until a watch has seen each one's run on the platform."""

import asyncio
import time

import aiohttp
from bench_stage import API, Stage, apply_to_ready, config, cpu_seconds, create, for_each, manifest, stage, watch_until
from timing import table

from evalkeeper.sandbox.processes import free_port

COUNT = 1000
MERGE = {"Content-Type": "application/merge-patch+json"}


async def launch_all(on: Stage, *, by_hand: bool) -> float:
    """By hand is the floor: the clients write the intent, launch the run and write its id, and check nothing."""
    content = {key: value for key, value in config(0)["spec"]["content"].items() if key != "version"}
    token = {"Authorization": f"Bearer {on.platform.token}"}
    async with on.admin() as api, aiohttp.ClientSession(on.platform.url, headers=token) as platform:

        async def launch(number: int) -> None:
            await create(api, manifest("EvalRun", f"run-{number}", {"configRef": {"name": "config-0"}}))
            if by_hand:
                status = f"{API}/evalruns/run-{number}/status"
                await (await api.patch(status, json={"status": {"phase": "Pending"}}, headers=MERGE)).read()
                run = await (await platform.post("/runs", json=content, raise_for_status=True)).json()
                await (await api.patch(status, json={"status": {"runId": run["id"]}}, headers=MERGE)).read()

        launched = asyncio.create_task(watch_until(api, "evalruns", COUNT, lambda status: status.get("runId")))
        began = time.perf_counter()
        await for_each(range(COUNT), launch)
        await launched
        return time.perf_counter() - began


async def measure(on: Stage, port: int, *, by_hand: bool) -> list[float]:
    """The model never answers, so that no run ends meanwhile."""
    calls: list[asyncio.StreamWriter] = []
    async with await asyncio.start_server(lambda _, writer: calls.append(writer), "127.0.0.1", port):
        pids = [on.cluster.apiserver.pid, on.platform.pid]
        if not by_hand:
            pids.append(on.operator().pid)
            await apply_to_ready(on, 1)
        before = [cpu_seconds(pid) for pid in pids]
        seconds = await launch_all(on, by_hand=by_hand)
        spent = [cpu_seconds(pid) - earlier for pid, earlier in zip(pids, before, strict=True)]
        for call in calls:
            call.close()
        return [seconds, *spent]


if __name__ == "__main__":
    figures = []
    for floor in (True, False):
        model_port = free_port()
        with stage(f"http://127.0.0.1:{model_port}/v1") as staged:
            figures.append(asyncio.run(measure(staged, model_port, by_hand=floor)))
    rows = [
        (name, f"{each[0]:.1f}", f"{each[0] / figures[0][0]:.2f}", *(f"{cpu:.1f}" for cpu in each[1:]))
        for name, each in zip(("the floor", "evalkeeper"), figures, strict=True)
    ]
    headers = ("", "seconds", "to the floor", "API server CPU (s)", "platform CPU (s)", "operator CPU (s)")
    table(f"Launching {COUNT:,} runs", headers, [(*row, "")[: len(headers)] for row in rows])

"""200 gates and 2,000 pods: how soon a pod of an approved revision gets its condition, and what ungated pods cost."""

import asyncio
import json
import statistics
import time
from pathlib import Path
from typing import Any

import aiohttp
from aiohttp import web
from bench_stage import (
    API,
    Stage,
    apply_to_ready,
    config,
    create,
    for_each,
    is_ready,
    manifest,
    stage,
    wait_for_rest,
    watch_until,
)
from timing import table

from evalkeeper.sandbox.containers import Container, Handler
from evalkeeper.sandbox.node import NodeThread

GATES, REPLICAS, UNGATED, FLOOD = 200, 10, 10_000, 4000
#: Pods are replaced at this rate, for this long.
PER_SECOND, SECONDS = 5, 20
PODS, DEPLOYMENTS = "/api/v1/namespaces/default/pods", "/apis/apps/v1/namespaces/default/deployments"
MERGE = {"Content-Type": "application/merge-patch+json"}


def program(_: Container) -> Handler:
    async def answer(_: web.BaseRequest) -> web.Response:
        return web.json_response({"model": "m", "choices": [{"message": {"content": "a"}, "finish_reason": "stop"}]})

    return answer


def deployment(name: str) -> dict[str, Any]:
    """Its pods read a ConfigMap and a Secret, which each approval reads too."""
    sources = [{"configMapRef": {"name": "settings"}}, {"secretRef": {"name": "keys"}}]
    container = {"name": "bot", "image": "bot", "ports": [{"containerPort": 8000}], "envFrom": sources}
    template = {
        "metadata": {"labels": {"evalkeeper.dev/gate": name}},
        "spec": {"containers": [container], "readinessGates": [{"conditionType": "evalkeeper.dev/approved"}]},
    }
    selector = {"matchLabels": template["metadata"]["labels"]}
    return {"metadata": {"name": name}, "spec": {"selector": selector, "template": template}}


class Approvals:
    """From one watch: when each pod's containers were first ready, and how long its condition took from then."""

    def __init__(self) -> None:
        self.ready: dict[str, float] = {}
        self.delays: dict[str, float] = {}

    async def watch(self, api: aiohttp.ClientSession) -> None:
        async with api.get(PODS, params={"watch": "1"}) as stream:
            async for line in stream.content:
                pod = json.loads(line)["object"]
                name, conditions = pod["metadata"]["name"], pod["status"].get("conditions", ())
                holding = {each["type"] for each in conditions if each["status"] == "True"}
                if "ContainersReady" in holding:
                    self.ready.setdefault(name, time.perf_counter())
                if "evalkeeper.dev/approved" in holding:
                    self.delays.setdefault(name, time.perf_counter() - self.ready[name])

    async def reach(self, count: int) -> None:
        while len(self.delays) < count:  # noqa: ASYNC110
            await asyncio.sleep(0.1)


async def replace_pods(api: aiohttp.ClientSession, approvals: Approvals, living: list[str]) -> tuple[str, ...]:
    """The floor is one write to a pod's status, timed beside each replacement."""
    before, floor = set(approvals.delays), []

    async def replace(name: str, after: float) -> None:
        await asyncio.sleep(after)
        sent = time.perf_counter()
        await api.patch(f"{PODS}/{name}/status", data='{"status": {"message": "floor"}}', headers=MERGE)
        floor.append(time.perf_counter() - sent)
        await api.delete(f"{PODS}/{name}")

    await asyncio.gather(*(replace(living.pop(), number / PER_SECOND) for number in range(PER_SECOND * SECONDS)))
    await approvals.reach(len(before) + PER_SECOND * SECONDS)
    delays = statistics.quantiles([delay for name, delay in approvals.delays.items() if name not in before], n=20)
    return f"{delays[9]:.3f}", f"{delays[18]:.3f}", f"{statistics.quantiles(floor, n=20)[18]:.3f}"


async def flood(api: aiohttp.ClientSession) -> None:
    """As fast as sixteen clients can create them."""
    await for_each(map(config, range(1, FLOOD + 1)), lambda obj: create(api, obj))


def resident_megabytes(pid: int) -> int:
    return int(Path(f"/proc/{pid}/status").read_text().partition("VmRSS:")[2].split()[0]) // 1024


async def measure(on: Stage) -> None:
    operator, approvals, names = on.operator(), Approvals(), [f"app-{number}" for number in range(GATES)]
    await apply_to_ready(on, 1)
    async with on.admin() as api:

        async def add(name: str) -> None:
            await api.post(DEPLOYMENTS, json=deployment(name))
            spec = {"targetRef": {"name": name}, "configRefs": [{"name": "config-0"}]}
            await create(api, manifest("EvalGate", name, spec))

        async def scale(name: str) -> None:
            await api.patch(f"{DEPLOYMENTS}/{name}", data=json.dumps({"spec": {"replicas": REPLICAS}}), headers=MERGE)

        watching = asyncio.create_task(approvals.watch(api))
        for plural, name, field in (("configmaps", "settings", "data"), ("secrets", "keys", "stringData")):
            await api.post(f"/api/v1/namespaces/default/{plural}", json={"metadata": {"name": name}, field: {"A": "b"}})
        await for_each(names, add)
        await watch_until(api, "evalgates", GATES, is_ready)
        await for_each(names, scale)
        await approvals.reach(GATES * REPLICAS)
        await asyncio.sleep(10)
        # By their random suffixes, so that successive ones belong to different gates.
        living, memory = sorted(approvals.delays, key=lambda name: name[-5:]), resident_megabytes(operator.pid)
        rows = [("at rest", *await replace_pods(api, approvals, living))]
        flooding = asyncio.create_task(flood(api))
        rows.append(("while configs are created and published", *await replace_pods(api, approvals, living)))
        print("The clients had", "finished." if flooding.done() else "not finished.")
        await flooding
        rows.append(("while the rest are published", *await replace_pods(api, approvals, living)))
        last = await (await api.get(f"{API}/evalconfigs/config-{FLOOD}")).json()
        print("The last config was", "published." if is_ready(last.get("status", {})) else "still waiting.")
        watching.cancel()
    headers = ("", "median (s)", "95% within (s)", "one status write, 95% (s)")
    table(
        f"From ready containers to the condition: {GATES} gates, {GATES * REPLICAS:,} pods, {memory} MB", headers, rows
    )


async def measure_ungated(on: Stage) -> None:
    def memory_after_a_start() -> int:
        operator = on.operator()
        wait_for_rest(operator.pid)
        try:
            return resident_megabytes(operator.pid)
        finally:
            operator.kill()

    without = memory_after_a_start()
    async with on.admin() as api:
        pod = {"metadata": {"generateName": "plain-"}, "spec": {"containers": [{"name": "a", "image": "a"}]}}
        await for_each(range(UNGATED), lambda _: api.post(PODS, json=pod))
    table("The operator's memory (MB)", ("no pods", f"{UNGATED:,} ungated pods"), [(without, memory_after_a_start())])


if __name__ == "__main__":
    with stage() as staged:
        staged.cluster.start_controllers(staged.stack)
        with NodeThread(staged.cluster, ["default"], program):
            asyncio.run(measure(staged))
    with stage() as staged:
        asyncio.run(measure_ungated(staged))

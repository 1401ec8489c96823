"""200 gates and 2,000 pods: what the webhooks and the operator add to a release, and what ungated pods cost."""

import asyncio
import itertools
import json
import os
import statistics
import time
from collections.abc import Callable, Iterator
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
    samples,
    stage,
    wait_for_rest,
    watch_until,
)
from timing import table

from evalkeeper.sandbox.containers import Container, Handler
from evalkeeper.sandbox.node import NodeProcess
from evalkeeper.sandbox.services import route_webhooks

GATES, REPLICAS, UNGATED, MOST_CONFIGS = int(os.environ.get("GATES", 200)), 10, 10_000, 10_000
#: Each load gets so many releases, each of another gate, and one after every pause.
RELEASES, PAUSE, SETTLE = GATES // 5, 1.5, 2
PODS, DEPLOYMENTS = "/api/v1/namespaces/default/pods", "/apis/apps/v1/namespaces/default/deployments"
MERGE = {"Content-Type": "application/merge-patch+json"}


def program(_: Container) -> Handler:
    async def answer(_: web.BaseRequest) -> web.Response:
        return web.json_response({"model": "m", "choices": [{"message": {"content": "a"}, "finish_reason": "stop"}]})

    return answer


def deployment(name: str) -> dict[str, Any]:
    """Its pods read a ConfigMap and a Secret, which the operator reads too."""
    sources = [{"configMapRef": {"name": "settings"}}, {"secretRef": {"name": "keys"}}]
    container = {"name": "bot", "image": "bot", "ports": [{"containerPort": 8000}], "envFrom": sources}
    template = {"metadata": {"labels": {"app": name, "evalkeeper.dev/gate": name}}, "spec": {"containers": [container]}}
    spec = {"replicas": REPLICAS, "selector": {"matchLabels": {"app": name}}, "template": template}
    return {"metadata": {"name": name}, "spec": spec}


class Releases:
    """Notes when the watches first show each step of a release, by the gate's name."""

    def __init__(self, api: aiohttp.ClientSession) -> None:
        self._api = api
        self.changed: dict[str, float] = {}
        self.candidate: dict[str, float] = {}
        self.verdict: dict[str, float] = {}
        self.rollout: dict[str, float] = {}

    async def watch(self) -> None:
        def labelled(label: str) -> Callable[[Any], str]:
            return lambda obj: obj["metadata"]["labels"][f"evalkeeper.dev/{label}"]

        def named(obj: Any) -> str:
            return str(obj["metadata"]["name"])

        await asyncio.gather(
            self._note(PODS, "evalkeeper.dev/candidate", self.candidate, labelled("candidate"), lambda _: True),
            self._note(f"{API}/evalruns", "", self.verdict, labelled("gate"), lambda it: "finishedAt" in it["status"]),
            self._note(DEPLOYMENTS, "", self.rollout, named, lambda it: "paused" not in it["spec"]),
        )

    async def _note(
        self,
        path: str,
        selector: str,
        times: dict[str, float],
        gate: Callable[[Any], str],
        holds: Callable[[Any], bool],
    ) -> None:
        version = (await (await self._api.get(path, params={"limit": "1"})).json())["metadata"]["resourceVersion"]
        query = {"watch": "1", "labelSelector": selector, "resourceVersion": version}
        async with self._api.get(path, params=query) as stream:
            async for line in stream.content:
                obj = json.loads(line)["object"]
                is_second = path != DEPLOYMENTS or obj["spec"]["template"]["metadata"]["annotations"].get("release")
                if gate(obj) in self.changed and is_second and holds(obj):
                    times.setdefault(gate(obj), time.perf_counter())

    async def ship(self, names: list[str]) -> list[float]:
        """Returns the floor: the time of one write to a gate's status, beside each release."""
        floor = []

        async def release(name: str, after: float) -> None:
            await asyncio.sleep(after)
            sent = time.perf_counter()
            await self._api.patch(f"{API}/evalgates/{name}/status", data='{"status": {"pods": "?"}}', headers=MERGE)
            floor.append(time.perf_counter() - sent)
            change = {"spec": {"template": {"metadata": {"annotations": {"release": "second"}}}}}
            await self._api.patch(f"{DEPLOYMENTS}/{name}", data=json.dumps(change), headers=MERGE)
            self.changed[name] = time.perf_counter()

        await asyncio.gather(*(release(name, number * PAUSE) for number, name in enumerate(names)))
        while not all(name in self.rollout and name in self.verdict for name in names):  # noqa: ASYNC110
            await asyncio.sleep(0.1)
        return floor


async def webhook_calls(api: aiohttp.ClientSession) -> dict[tuple[str, float], float]:
    """Returns the API server's own count of each webhook's calls that took at most so long."""
    exposition, counts = await (await api.get("/metrics")).text(), dict[tuple[str, float], float]()
    for each in samples(exposition, "apiserver_admission_webhook_admission_duration_seconds_bucket"):
        key = each.labels["name"].partition(".")[0], float(each.labels["le"])
        counts[key] = counts.get(key, 0) + each.value
    return counts


async def under_load(load: str, api: aiohttp.ClientSession, releases: Releases, names: list[str]) -> tuple[str, ...]:
    before = await webhook_calls(api)
    floor = await releases.ship(names)
    calls = {key: count - before[key] for key, count in (await webhook_calls(api)).items()}
    shares = (
        " / ".join(f"{calls[hook, most] / calls[hook, float('inf')]:.0%}" for most in (0.025, 0.1))
        for hook in ("hold", "pin")
    )
    to_candidate = [releases.candidate[name] - releases.changed[name] - SETTLE for name in names]
    to_rollout = [releases.rollout[name] - releases.verdict[name] for name in names]
    within = (
        f"{statistics.quantiles(it, n=20, method='inclusive')[18]:.3f}" for it in (to_candidate, to_rollout, floor)
    )
    return load, *shares, *within


def resident_megabytes(pid: int) -> int:
    return int(Path(f"/proc/{pid}/status").read_text().partition("VmRSS:")[2].split()[0]) // 1024


async def measure(on: Stage) -> None:
    operator = on.operator(route_webhooks(on.cluster), f"--settle={SETTLE}")
    names = [f"app-{number}" for number in range(GATES)]
    await apply_to_ready(on, 1)
    async with on.admin() as api:

        async def add(name: str) -> None:
            await api.post(DEPLOYMENTS, json=deployment(name))
            spec = {"targetRef": {"name": name}, "configRefs": [{"name": "config-0"}]}
            await create(api, manifest("EvalGate", name, spec))

        def ship(load: str, turn: int) -> Any:
            return under_load(load, api, releases, names[turn * RELEASES : (turn + 1) * RELEASES])

        for plural, name, field in (("configmaps", "settings", "data"), ("secrets", "keys", "stringData")):
            await api.post(f"/api/v1/namespaces/default/{plural}", json={"metadata": {"name": name}, field: {"A": "b"}})
        await for_each(names, add)
        await watch_until(api, "evalgates", GATES, is_ready)
        await asyncio.sleep(10)
        releases, memory = Releases(api), resident_megabytes(operator.pid)
        watching = asyncio.create_task(releases.watch())
        rows = [await ship("at rest", 0)]

        created, is_flooding = 0, True

        def configs() -> Iterator[dict[str, Any]]:
            """Sixteen clients create these as fast as they can."""
            nonlocal created
            for created in itertools.takewhile(lambda _: is_flooding, range(1, MOST_CONFIGS + 1)):
                yield config(created)

        flooding = asyncio.create_task(for_each(configs(), lambda obj: create(api, obj)))
        rows.append(await ship("while configs are created and published", 1))
        print(f"The clients created {created:,} configs, and had", "finished." if flooding.done() else "not finished.")
        is_flooding = False
        await flooding
        rows.append(await ship("while the rest are published", 2))
        last = await (await api.get(f"{API}/evalconfigs/config-{created}")).json()
        print("The last config was", "published." if is_ready(last.get("status", {})) else "still waiting.")
        watching.cancel()
    shares = (f"{hook} within 25 / 100 ms" for hook in ("hold", "pin"))
    times = (f"{step}, 95% (s)" for step in ("settled to candidate", "verdict to rollout", "one status write"))
    table(f"Releases among {GATES} gates and {GATES * REPLICAS:,} pods, in {memory} MB", ("", *shares, *times), rows)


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
        os.environ["PYTHONPATH"] = str(Path(__file__).parent)
        with NodeProcess(staged.cluster, ["default"], "gates:program", ready_after=0) as node:
            node.wait_ready()
            asyncio.run(measure(staged))
    with stage() as staged:
        asyncio.run(measure_ungated(staged))

"""1,000 configs from apply to Ready: evalkeeper, a plain kopf operator, and the floor."""

import asyncio
import sys
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Any

import aiohttp
from bench_stage import API, Stage, apply_to_ready, cpu_seconds, create, peak_megabytes, stage, wait_for_rest
from timing import table

from evalkeeper.sandbox.processes import Process
from evalkeeper.sandbox.services import Service

COUNT = 1000
ROUNDS = 3
READY = {"type": "Ready", "status": "True", "reason": "Published", "observedGeneration": 1}


async def floor(on: Stage) -> float:
    """No operator: the client that creates a config also stores its record and writes its status."""
    token = {"Authorization": f"Bearer {on.platform.token}"}
    status = {"status": {"conditions": [READY | {"lastTransitionTime": "2030-01-01T00:00:00Z"}]}}
    async with aiohttp.ClientSession(on.platform.url, headers=token, raise_for_status=True) as platform:

        async def apply(api: aiohttp.ClientSession, obj: dict[str, Any]) -> None:
            name = obj["metadata"]["name"]
            await create(api, obj)
            await (await platform.post("/eval-configs", json={"name": name, "content": obj["spec"]["content"]})).read()
            merge = {"Content-Type": "application/merge-patch+json"}
            await (await api.patch(f"{API}/evalconfigs/{name}/status", json=status, headers=merge)).read()

        return await apply_to_ready(on, COUNT, apply)


def plain_kopf(on: Stage) -> Process:
    argv = [sys.executable, "-m", "kopf", "run", "--standalone", "-A", "--liveness=http://127.0.0.1:{port}/healthz"]
    env = on.platform.settings | {"KUBECONFIG": str(on.cluster.kubectl.kubeconfig), "KUBERNETES_SERVICE_HOST": ""}
    service = on.stack.enter_context(
        Service("kopf", [*argv, Path(__file__).with_name("plain_kopf.py")], on.folder, env)
    )
    service.wait_ready()
    return service


def measure(start: Callable[[Stage], Process] | None) -> tuple[float, ...]:
    with stage() as on:
        operator = start(on) if start else None
        pids = [each.pid for each in (operator, on.cluster.apiserver, on.platform) if each]
        before = [cpu_seconds(pid) for pid in pids]
        seconds = asyncio.run(apply_to_ready(on, COUNT) if operator else floor(on))
        if operator:
            wait_for_rest(operator.pid)  # both operators are still writing Events
        *own, apiserver, platform = (cpu_seconds(pid) - spent for pid, spent in zip(pids, before, strict=True))
        memory = peak_megabytes(operator.pid) if operator else 0
        return seconds, sum(own), apiserver, platform, memory, sum(on.writes().values()) / COUNT


def main() -> None:
    starts = {"the floor": None, "evalkeeper": Stage.operator, "plain kopf": plain_kopf}
    rounds = [{name: measure(start) for name, start in starts.items()} for _ in range(ROUNDS)]
    medians = {name: [*map(median, zip(*(each[name] for each in rounds), strict=True))] for name in starts}
    rows = [
        (name, *(f"{each:.3g}" if each else "" for each in (seconds, seconds / medians["the floor"][0], *rest)))
        for name, (seconds, *rest) in medians.items()
    ]
    cpu = ("operator CPU (s)", "API server CPU (s)", "platform CPU (s)")
    table("1,000 configs", ("", "seconds", "to the floor", *cpu, "peak MB", "writes to each object"), rows)


if __name__ == "__main__":
    main()

"""1,000 configs from apply to Ready: evalkeeper, a plain kopf operator, and the floor."""

import asyncio
import sys
from pathlib import Path
from typing import Any

import aiohttp
from bench_stage import API, Stage, apply_to_ready, cpu_seconds, create, peak_megabytes, stage
from timing import table

from evalkeeper.sandbox.processes import Process
from evalkeeper.sandbox.services import Service

COUNT = 1000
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


def main() -> None:
    with stage() as on:
        least = asyncio.run(floor(on))
    rows: list[tuple[object, ...]] = [("the floor", f"{least:.1f}", "1.0", "", "", "1")]
    for name, start in (("evalkeeper", Stage.operator), ("plain kopf", plain_kopf)):
        with stage() as on:
            process = start(on)
            idle = cpu_seconds(process.pid)
            seconds = asyncio.run(apply_to_ready(on, COUNT))
            cpu, writes = cpu_seconds(process.pid) - idle, sum(on.writes().values()) / COUNT
            rows.append(
                (
                    name,
                    f"{seconds:.1f}",
                    f"{seconds / least:.1f}",
                    f"{cpu:.1f}",
                    peak_megabytes(process.pid),
                    f"{writes:.2g}",
                )
            )
    table("1,000 configs", ("", "seconds", "to the floor", "CPU (s)", "peak MB", "writes to each object"), rows)


if __name__ == "__main__":
    main()

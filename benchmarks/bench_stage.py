"""A control plane and a platform for the operator's benchmarks, and what they measure of a process."""

import asyncio
import json
import os
import ssl
import tempfile
import time
from collections.abc import Awaitable, Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import aiohttp
import httpx
import yaml
from prometheus_client.parser import text_string_to_metric_families

from evalkeeper.sandbox.binaries import control_plane_binaries
from evalkeeper.sandbox.control_plane import ControlPlane
from evalkeeper.sandbox.services import Operator, PlatformService, install

API = "/apis/evalkeeper.dev/v1alpha1/namespaces/default"
CLIENTS = 16


@dataclass
class Stage:
    stack: ExitStack
    folder: Path
    cluster: ControlPlane
    platform: PlatformService
    kubeconfig: Path

    def operator(self, *options: str) -> Operator:
        operator = self.stack.enter_context(Operator(self.folder, self.kubeconfig, self.platform.settings, *options))
        operator.wait_ready()
        return operator

    def admin(self) -> aiohttp.ClientSession:
        connector = aiohttp.TCPConnector(ssl=ssl.create_default_context(cafile=self.cluster.ca_file))
        headers = {"Authorization": f"Bearer {self.cluster.admin_token}"}
        forever = aiohttp.ClientTimeout(total=1800)
        return aiohttp.ClientSession(
            self.cluster.url, connector=connector, headers=headers, raise_for_status=True, timeout=forever
        )

    def writes(self) -> dict[str, float]:
        """The API server's own count of writes to our objects, by verb and subresource."""
        found: dict[str, float] = {}
        for sample in samples(self.cluster.kubectl("get", "--raw", "/metrics"), "apiserver_request_total"):
            if sample.labels["group"] == "evalkeeper.dev" and sample.labels["verb"] in ("PATCH", "PUT", "DELETE"):
                key = sample.labels["subresource"] or "object"
                found[key] = found.get(key, 0) + sample.value
        return found


@contextmanager
def stage(
    model_url: str = "http://127.0.0.1:1/v1", rows: int = 1, categories: int = 1, answers: str = "a"
) -> Iterator[Stage]:
    """Fresh for each measurement. Only a benchmark that launches runs calls the model.

    The rows record each of `answers` in turn, and expect "a".
    """
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        lines = "".join(f"q,a,{answers[number % len(answers)]},c{number % categories}\n" for number in range(rows))
        (folder / "rows.csv").write_text("prompt,expected_output,sut_response,category\n" + lines)
        catalog = {
            "projects": [{"name": "bench"}],
            "datasets": [{"name": "rows", "project": "bench", "file": "rows.csv"}],
            "connections": [{"id": "model", "url": model_url, "model": "m", "timeout_seconds": 600, "concurrency": 32}],
        }
        (folder / "catalog.yaml").write_text(yaml.safe_dump(catalog))
        platform = stack.enter_context(PlatformService(folder, folder / "catalog.yaml"))
        cluster = ControlPlane(stack, control_plane_binaries(), folder)
        platform.wait_ready()
        kubeconfig = install(cluster)
        for plural in ("evalconfigs", "evalruns"):  # the API server sets a kind up at its first watch
            cluster.kubectl("get", "--raw", f"{API}/{plural}?watch=1&timeoutSeconds=1")
        yield Stage(stack, folder, cluster, platform, kubeconfig)


def config(number: int) -> dict[str, Any]:
    """With the annotation that `kubectl apply` adds."""
    content = {
        "version": "1",
        "project": "bench",
        "dataset": "rows@v1",
        "connection_id": "model",
        "metrics": ["llm.exact_match"],
        "thresholds": {"llm.exact_match": 0.5},
        "tags": {"number": str(number)},
    }
    written = manifest("EvalConfig", f"config-{number}", {"content": content})
    applied = {"kubectl.kubernetes.io/last-applied-configuration": json.dumps(written)}
    return written | {"metadata": written["metadata"] | {"annotations": applied}}


def manifest(kind: str, name: str, spec: dict[str, Any]) -> dict[str, Any]:
    return {"apiVersion": "evalkeeper.dev/v1alpha1", "kind": kind, "metadata": {"name": name}, "spec": spec}


async def for_each(items: Iterable[Any], job: Callable[[Any], Awaitable[object]]) -> None:
    remaining = iter(items)

    async def client() -> None:
        for item in remaining:
            await job(item)

    await asyncio.gather(*(client() for _ in range(CLIENTS)))


async def create(api: aiohttp.ClientSession, obj: dict[str, Any]) -> None:
    async with api.post(f"{API}/{obj['kind'].lower()}s", json=obj) as reply:
        await reply.read()


async def watch_until(
    api: aiohttp.ClientSession, plural: str, count: int, holds: Callable[[Any], object]
) -> dict[str, Any]:
    """For each object, when it was first seen to meet `holds`, and its status then."""
    seen: dict[str, Any] = {}
    while True:
        async with api.get(f"{API}/{plural}", params={"watch": "1"}) as stream:
            async for line in stream.content:
                obj = json.loads(line)["object"]
                if isinstance(status := obj.get("status"), dict) and holds(status):
                    seen.setdefault(obj["metadata"]["name"], (time.time(), status))
                    if len(seen) == count:
                        return seen


def is_ready(status: dict[str, Any]) -> bool:
    return any(each["type"] == "Ready" and each["status"] == "True" for each in status.get("conditions", ()))


async def apply_to_ready(
    on: Stage, count: int, apply: Callable[[aiohttp.ClientSession, Any], Awaitable[None]] = create
) -> float:
    async with on.admin() as api:
        ready, began = asyncio.create_task(watch_until(api, "evalconfigs", count, is_ready)), time.perf_counter()
        await for_each(map(config, range(count)), lambda obj: apply(api, obj))
        await ready
        return time.perf_counter() - began


def samples(exposition: str, name: str) -> list[Any]:
    wanted = "\n".join(line for line in exposition.splitlines() if line.startswith(name)) + "\n"
    return [sample for family in text_string_to_metric_families(wanted) for sample in family.samples]


def counter(operator: Operator, name: str, **labels: str) -> float:
    exposition = httpx.get(f"{operator.url}/metrics", trust_env=False, timeout=60).text
    return sum(each.value for each in samples(exposition, name) if labels.items() <= each.labels.items())


def peak_megabytes(pid: int) -> int:
    return int(Path(f"/proc/{pid}/status").read_text().partition("VmHWM:")[2].split()[0]) // 1024


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def wait_for_rest(pid: int) -> None:
    spent = -1.0
    while spent + 0.02 < (spent := cpu_seconds(pid)):
        time.sleep(1)

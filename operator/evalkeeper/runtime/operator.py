"""Puts the operator together, and runs it until it is told to stop."""

import asyncio
import logging
import sys
from collections.abc import Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass
from http import HTTPStatus

from prometheus_client import REGISTRY

from evalkeeper.controllers.context import Context, Timing
from evalkeeper.providers.settings import PlatformSettings
from evalkeeper.resources.evalrun import EVAL_RUN
from evalkeeper.resources.kinds import KINDS
from evalkeeper.runtime.cache import Cache, ObjectKey
from evalkeeper.runtime.census import Census
from evalkeeper.runtime.kube import Kube, KubeError
from evalkeeper.runtime.platforms import PlatformPool
from evalkeeper.runtime.probes import serve_probes
from evalkeeper.runtime.queue import WorkQueue
from evalkeeper.runtime.telemetry import PlatformCalls
from evalkeeper.runtime.watches import watch
from evalkeeper.runtime.workers import work

logger = logging.getLogger(__name__)

WORKERS = 16
#: Within a pod's default 30 s to stop.
DRAIN_SECONDS = 20


class StartupError(Exception):
    pass


@dataclass(frozen=True)
class Options:
    namespaces: Sequence[str]
    resync: float
    metrics_address: str
    metrics_port: int
    owner_id: str | None
    platform_timeout: float
    timing: Timing


async def run(options: Options, settings: PlatformSettings | None) -> None:
    # The API server takes objects nested 10,000 deep. One that we could not even decode would stop every watch.
    sys.setrecursionlimit(50_000)
    ready = asyncio.Event()
    queue: WorkQueue[ObjectKey] = WorkQueue()
    async with AsyncExitStack() as stack:
        await stack.enter_async_context(serve_probes(options.metrics_address, options.metrics_port, ready))
        kube = await stack.enter_async_context(await Kube.connect())
        default = None
        if settings:
            default = await stack.enter_async_context(
                settings.connect(options.platform_timeout, PlatformCalls("default"))
            )
        cache = Cache(kube, queue)
        platforms = PlatformPool(kube, cache, default, options.platform_timeout)
        stack.push_async_callback(platforms.close)
        cache.on_removal = platforms.forget
        REGISTRY.register(Census(cache, queue.__len__))
        await _fill(cache, options.namespaces)
        owner_id = options.owner_id or await _own_namespace_uid(kube)
        ctx = Context(cache, platforms, owner_id, options.timing)
        logger.info(
            "the owner id is %s, and the default platform is %s", owner_id, default.address if default else "none"
        )

        async with asyncio.TaskGroup() as group:
            workers = [group.create_task(work(ctx, kube, cache, queue)) for _ in range(WORKERS)]
            resync = group.create_task(_resync(cache, options))
            await watch(cache, options.namespaces, ready)
            resync.cancel()
            logger.info("stopping: finishing the reconciles that are under way")
            # A launch that is cut off would be in doubt, so reconciles that are under way may finish.
            await queue.drain(DRAIN_SECONDS)
            for worker in workers:
                worker.cancel()


async def _relist(cache: Cache, namespaces: Sequence[str]) -> None:
    scopes: Sequence[str | None] = namespaces or (None,)
    for kind in KINDS:
        for namespace in scopes:
            await cache.relist(kind, namespace)


async def _fill(cache: Cache, namespaces: Sequence[str]) -> None:
    """Before any reconcile, so that none mistakes an unfilled cache for an empty cluster."""
    try:
        await _relist(cache, namespaces)
    except KubeError as error:
        if error.status == HTTPStatus.NOT_FOUND:
            raise StartupError("the CRDs are not installed: run `evalkeeper crds | kubectl apply -f -`") from None
        raise


async def _own_namespace_uid(kube: Kube) -> str:
    try:
        return str((await kube.request("GET", f"/api/v1/namespaces/{kube.namespace}"))["metadata"]["uid"])
    except KubeError as error:
        raise StartupError(f"cannot read the UID of namespace {kube.namespace}: pass --owner-id ({error})") from None


async def _resync(cache: Cache, options: Options) -> None:
    """Drift on the platform sends no event, so configs are looked at again. Runs keep their own timers."""
    while True:
        await asyncio.sleep(options.resync)
        try:
            await _relist(cache, options.namespaces)
        except KubeError as error:
            logger.warning("resync: %s", error)
        cache.wake_all([kind for kind in KINDS if kind is not EVAL_RUN])

"""Uses kopf to watch each kind, to reconnect, and to hand every event to the informer."""

import asyncio
import itertools
import logging
import math
import signal
from collections.abc import Collection, Sequence
from http import HTTPStatus
from typing import Any, cast
from urllib.parse import urlsplit

import aiohttp
import kopf

from evalkeeper.kube.client import PAGE, Json, Kube, KubeError, media_type, path_of
from evalkeeper.kube.kubeconfig import KubeconfigError
from evalkeeper.resources.base import Kind, KubeObject, key_of
from evalkeeper.runtime.health import HealthCheck
from evalkeeper.runtime.informer import Informer

logger = logging.getLogger(__name__)


async def watch(
    kube: Kube, informer: Informer, health: HealthCheck, namespaces: Sequence[str], seconds: float, stop: asyncio.Event
) -> None:
    """Watches every cached kind until SIGTERM or SIGINT. Each watch reconnects after `seconds`."""
    registry, gaps = kopf.OperatorRegistry(), _GapCloser(kube.server, informer, health, namespaces)

    @kopf.on.login(registry=registry)
    async def login(**_: Any) -> kopf.AiohttpSession:
        session = kube.new_session(_wait_out_login_failures, gaps, connections=0)
        return kopf.AiohttpSession(server=kube.server, aiohttp_session=session)

    for kind in informer.kinds:
        _subscribe(registry, informer, health, kind)
    while not stop.is_set():
        tasks = await kopf.spawn_tasks(
            registry=registry,
            settings=_settings(seconds, informer.kinds),
            standalone=True,
            # kopf's default asks for the user's name, and a pod's user id has none.
            identity=cast(Any, "evalkeeper"),
            clusterwide=not namespaces,
            namespaces=namespaces,
            stop_flag=stop,
        )
        # kopf has just replaced our signal handlers with its own.
        stop_on_signals(stop)
        failure = await _run([*tasks, asyncio.create_task(gaps.run())])
        if not stop.is_set():
            # kopf gives up on an error inside a watch, such as a timeout from an API server that lags.
            logger.warning("restarting the watches: %s", failure)
            await asyncio.sleep(1)


async def _run(tasks: Collection[asyncio.Task[Any]]) -> BaseException | None:
    """Waits until one task ends, cancels the rest, and returns the first error.

    `kopf.run_tasks` does the same, but it would also cancel our reconciles.
    """
    await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    remaining = [*tasks, *(task for task in asyncio.all_tasks() if task.get_name().startswith("watcher for "))]
    for task in remaining:
        task.cancel()
    return next(
        (end for end in await asyncio.gather(*remaining, return_exceptions=True) if isinstance(end, Exception)), None
    )


class _GapCloser:
    """Finds the deletions that kopf misses: when it restarts a watch, it does not say what was deleted meanwhile.

    kopf has no hook for that moment, so this middleware notices a watch that follows a list, and has the kind relisted.
    kopf's own list then only has to find where the watch starts, so it is narrowed to match nothing. The middleware
    also asks for only the metadata of a kind that needs no more, which kopf cannot.
    """

    def __init__(self, server: str, informer: Informer, health: HealthCheck, namespaces: Sequence[str]) -> None:
        self._informer = informer
        self._health = health
        self._watched = {
            urlsplit(server).path + path_of(kind, namespace): (kind, [namespace] if namespace else [])
            for kind in informer.kinds
            for namespace in namespaces or [""]
        }
        self._listed: set[str] = set()
        self._due: asyncio.Queue[str] = asyncio.Queue()

    async def __call__(self, request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
        if (path := request.url.path) in self._watched:
            if "watch" in request.url.query:
                request.headers["Accept"] = media_type(self._watched[path][0], watching=True)
            else:
                request.url = request.url.update_query(fieldSelector="metadata.name=-")
        response = await send(request)
        if response.ok and path in self._watched:
            if "watch" not in request.url.query:
                self._listed.add(path)
            elif path in self._listed:
                self._listed.remove(path)
                # The new watch is not expected to deliver what an earlier one missed.
                self._health.event_seen(self._watched[path][0])
                self._due.put_nowait(path)
        return response

    async def run(self) -> None:
        while path := await self._due.get():
            try:
                await self._informer.relist(*self._watched[path])
            except KubeError as error:
                logger.warning("listing again: %s", error)
                asyncio.get_running_loop().call_later(2, self._due.put_nowait, path)


def stop_on_signals(stop: asyncio.Event) -> None:
    for ending in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(ending, stop.set)


def _subscribe(registry: kopf.OperatorRegistry, informer: Informer, health: HealthCheck, kind: Kind[Any, Any]) -> None:
    @kopf.on.event(kind.group, kind.version, kind.plural, id=f"{kind.plural}.{kind.group}", registry=registry)
    async def observe(event: kopf.RawEvent, **_: Any) -> None:
        health.event_seen(kind)
        raw = cast(Json, event["object"])
        if event["type"] == "DELETED":
            informer.remove(key_of(KubeObject(kind, raw)), raw["metadata"]["uid"], final=raw)
        else:
            informer.put(kind, raw)


class _NoDiffs(kopf.DiffBaseStorage):
    """Stores nothing. By default kopf copies each object for a comparison that event handlers do not need."""

    def build(self, **_: Any) -> kopf.BodyEssence:
        return {}

    def fetch(self, **_: Any) -> None:
        return None

    def store(self, **_: Any) -> None:
        return None


def _settings(seconds: float, kinds: Sequence[Kind[Any, Any]]) -> kopf.OperatorSettings:
    settings = kopf.OperatorSettings()
    # Scanning would need the right to watch every CRD and namespace.
    settings.scanning.disabled = True
    settings.posting.enabled = False
    for kind in kinds:
        if kind.label_selector:
            settings.watching.label_selectors[kind.group, kind.version, kind.plural] = kind.label_selector
    settings.watching.chunk_size = PAGE
    # Each request ends in time, and the next goes on from its last event. kopf's own timer for a silent watch
    # would end the watch for good, and with no error, if it fired while an event was being handed on.
    settings.watching.inactivity_timeout = math.inf
    settings.watching.client_timeout = seconds
    settings.watching.server_timeout = math.ceil(0.9 * seconds)
    settings.persistence.diffbase_storage = _NoDiffs()
    settings.watching.connect_timeout = 10
    settings.watching.reconnect_backoff = 1
    settings.networking.request_timeout = 60
    # The retries never run out, since kopf would then give up the watch for good.
    settings.networking.error_backoffs = itertools.repeat(2)
    # With a timeout, kopf would kill the process ten minutes after a restart of the watches.
    settings.process.ultimate_exiting_timeout = None
    settings.queueing.idle_timeout = 0.1
    return settings


async def _wait_out_login_failures(
    request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
) -> aiohttp.ClientResponse:
    """Turns a login failure into a connection error, which kopf retries after a pause.

    kopf would retry a 401 with no pause, and would stop on any other error.
    """
    try:
        response = await send(request)
    except KubeconfigError as error:
        raise aiohttp.ClientConnectionError(str(error)) from None
    if response.status == HTTPStatus.UNAUTHORIZED:
        response.close()
        raise aiohttp.ClientConnectionError("the API server does not accept our credentials")
    return response

"""Takes keys from the queue, reconciles their objects, and writes to them. The operator never writes a spec."""

import asyncio
import logging
import time
from dataclasses import replace
from functools import partial
from http import HTTPStatus
from typing import Any, Generic

from evalkeeper.controllers.base import Context, Requeue, Stale
from evalkeeper.domain.digest import same
from evalkeeper.domain.errors import ClusterError
from evalkeeper.kube.client import Json, Kube, KubeError, path_of
from evalkeeper.kube.events import Recorder
from evalkeeper.providers.port import uncached
from evalkeeper.resources.base import FINALIZER, AnyObject, KubeObject, ObjectKey, SpecT, StatusT, key_of
from evalkeeper.runtime.informer import Informer
from evalkeeper.runtime.metrics import DURATIONS, RECONCILES
from evalkeeper.runtime.read_cache import ReadCache

logger = logging.getLogger(__name__)

#: A reconcile may take this long, which is enough to page through some millions of results.
RECONCILE_SECONDS = 20 * 60


class ObjectWriter(Generic[SpecT, StatusT]):
    """Implements the controllers' `ObjectClient`."""

    def __init__(self, kube: Kube, informer: Informer, events: Recorder, obj: KubeObject[SpecT, StatusT]) -> None:
        self.obj = self.as_found = obj
        self._kube = kube
        self._informer = informer
        self._events = events
        self._key = key_of(obj)
        self._path = path_of(*self._key)

    async def save(self, status: StatusT) -> None:
        if not same(wanted := status.wire(), self.obj.raw_status):
            await self._patch(f"{self._path}/status", "/status", wanted)

    async def set_finalizer(self, present: bool) -> None:
        finalizers = self.obj.meta.finalizers
        if present != (FINALIZER in finalizers):
            others = [name for name in finalizers if name != FINALIZER]
            await self._patch(self._path, "/metadata/finalizers", [*others, FINALIZER] if present else others)

    async def refresh(self) -> None:
        raw = await self._request("GET", self._path)
        self._informer.put(self.obj.kind, raw)
        if raw["metadata"]["resourceVersion"] != self.obj.meta.resource_version:
            self._informer.enqueue(self.obj)
        if raw["metadata"]["uid"] != self.obj.meta.uid:
            raise Stale
        self.obj = KubeObject(self.obj.kind, raw)

    async def delete(self) -> None:
        preconditions = {"uid": self.obj.meta.uid, "resourceVersion": self.obj.meta.resource_version}
        await self._request("DELETE", self._path, {"preconditions": preconditions})

    async def event(self, reason: str, message: str, *, warning: bool = False, about: AnyObject | None = None) -> None:
        await self._events.record(about or self.obj, reason, message, warning=warning)

    async def _patch(self, path: str, pointer: str, value: Any) -> None:
        patch = [
            {"op": "replace", "path": "/metadata/resourceVersion", "value": self.obj.meta.resource_version},
            {"op": "add", "path": pointer, "value": value},
        ]
        raw = await self._request("PATCH", path, patch)
        self.obj = KubeObject(self.obj.kind, raw)
        # If the object is not cached, its deletion has already been seen.
        if self._informer.cached(self._key):
            self._informer.put(self.obj.kind, raw)

    async def _request(self, method: str, path: str, body: Json | list[Json] | None = None) -> Json:
        try:
            return await self._kube.request(method, path, body)
        except KubeError as error:
            if error.status == HTTPStatus.NOT_FOUND:
                self._informer.remove(self._key, self.obj.meta.uid)
            if error.status in (HTTPStatus.NOT_FOUND, HTTPStatus.CONFLICT):
                raise Stale from None
            raise


class Workers:
    def __init__(self, ctx: Context, kube: Kube, informer: Informer, events: Recorder) -> None:
        self._kube = kube
        self._informer = informer
        self._events = events
        self._reads = ReadCache()
        self._ctx = ctx
        self._resync_at = time.monotonic()

    def resync(self) -> None:
        """Queues objects for a routine reconcile, since a change on a platform sends no event."""
        self._resync_at = time.monotonic()
        for key, _ in self._informer.items():
            if (controller := self._informer.controllers.get(key.kind)) and controller.resyncs:
                self._informer.queue.add(key, routine=True)

    async def work(self) -> None:
        queue, longest = self._informer.queue, self._ctx.timing.max_backoff.total_seconds()
        while True:
            key, routine = await queue.take()
            requeue = await self._process(key, routine)
            if requeue is None or not requeue.backoff:
                queue.forget(key)
            delay = None
            if requeue:
                delay = max(requeue.after, queue.backoff(key, longest)) if requeue.backoff else requeue.after
                if requeue.by:
                    delay = min(delay, max((requeue.by - self._ctx.now()).total_seconds(), 0) + 0.01)
            queue.done(key, again_after=delay, routine=bool(requeue and requeue.routine))
            # A reconcile that needs no I/O would otherwise never let the event loop run.
            await asyncio.sleep(0)

    async def _process(self, key: ObjectKey, routine: bool) -> Requeue | None:
        obj = self._informer.cached(key)
        if obj is None:
            return None
        writer, result, began = ObjectWriter(self._kube, self._informer, self._events, obj), "error", time.monotonic()
        try:
            async with asyncio.timeout(RECONCILE_SECONDS):
                requeue = await self._reconcile(key, writer, routine)
            result = "held" if requeue and requeue.backoff else "done"
            return requeue
        except Stale:
            result = "stale"
        except ClusterError as error:
            logger.warning("%s: %s", key, error, extra=key.fields)
        except Exception:
            logger.exception("%s: reconcile failed", key, extra=key.fields)
        finally:
            RECONCILES.labels(key.kind.name, result).inc()
            DURATIONS.labels(key.kind.name).observe(time.monotonic() - began)
            now, written = self._informer.cached(key), writer.obj.meta.resource_version
            if now and now.raw["metadata"]["resourceVersion"] != written:
                self._informer.enqueue(now)
        return Requeue(backoff=True)

    async def _reconcile(self, key: ObjectKey, writer: ObjectWriter[Any, Any], routine: bool) -> Requeue | None:
        since = self._resync_at if routine else self._informer.queue.changed_at(key)
        cached = partial(self._reads.for_config, since=since, resync=routine)
        ctx = replace(self._ctx, cached=cached, shared=uncached if routine else self._reads.for_launch(since))
        return await self._informer.controllers[key.kind].reconciler(ctx, writer).reconcile()

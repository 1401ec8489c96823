"""Takes keys from the queue and reconciles them. One bad object never holds up another."""

import asyncio
import logging
import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, Protocol

from evalkeeper.controllers.cluster import ClusterError, Stale, Subject
from evalkeeper.controllers.context import Context
from evalkeeper.controllers.evalconfig import EvalConfigReconciler
from evalkeeper.controllers.evalplatform import EvalPlatformReconciler
from evalkeeper.controllers.evalrun.reconciler import EvalRunReconciler
from evalkeeper.controllers.metricconfig import MetricConfigReconciler
from evalkeeper.controllers.outcome import Requeue
from evalkeeper.resources.base import Kind, Stored
from evalkeeper.resources.evalconfig import EVAL_CONFIG
from evalkeeper.resources.evalplatform import EVAL_PLATFORM
from evalkeeper.resources.evalrun import EVAL_RUN
from evalkeeper.resources.metricconfig import METRIC_CONFIG
from evalkeeper.runtime.cache import Cache, ObjectKey
from evalkeeper.runtime.events import Recorder
from evalkeeper.runtime.kube import Kube
from evalkeeper.runtime.recall import Recall
from evalkeeper.runtime.telemetry import DURATIONS, RECONCILES
from evalkeeper.runtime.trails import Trail, recording
from evalkeeper.runtime.writer import Writer

logger = logging.getLogger(__name__)


#: Enough to page through some millions of results.
RECONCILE_SECONDS = 20 * 60


class Reconciler(Protocol):
    async def reconcile(self) -> Requeue | None: ...


RECONCILERS: Mapping[Kind[Any, Any], Callable[[Context, Subject[Any, Any]], Reconciler]] = {
    EVAL_PLATFORM: EvalPlatformReconciler,
    EVAL_CONFIG: EvalConfigReconciler,
    METRIC_CONFIG: MetricConfigReconciler,
    EVAL_RUN: EvalRunReconciler,
}


class Workers:
    def __init__(self, ctx: Context, kube: Kube, cache: Cache, events: Recorder) -> None:
        self._kube = kube
        self._cache = cache
        self._events = events
        self._listings = Recall(ctx.platforms, listing=True)
        self._lookups = Recall(ctx.platforms, listing=False)
        self._ctx = ctx
        self._resync_at = time.monotonic()
        self._trails: dict[ObjectKey, Trail] = {}
        cache.on_removal.append(self._drop_trail)

    def resync(self) -> None:
        """Drift on the platform sends no event, so configs are looked at again. Runs keep their own timers."""
        self._resync_at = time.monotonic()
        for key, _ in self._cache.items():
            if key.kind is not EVAL_RUN:
                self._cache.queue.add(key, routine=True)

    async def work(self) -> None:
        queue = self._cache.queue
        while True:
            key, routine = await queue.take()
            requeue = await self._take_up(key, routine)
            if requeue is None or not requeue.backoff:
                queue.forgive(key)
            delay = None
            if requeue:
                delay = max(requeue.after, queue.backoff(key)) if requeue.backoff else requeue.after
                if requeue.by:
                    delay = min(delay, max((requeue.by - self._ctx.now()).total_seconds(), 0) + 0.01)
            queue.done(key, again_after=delay)
            await asyncio.sleep(0)  # a reconcile that needs no I/O would otherwise never let the loop run

    async def _take_up(self, key: ObjectKey, routine: bool) -> Requeue | None:
        obj = self._cache.cached(key)
        if obj is None:
            return None
        writer, result, began = Writer(self._kube, self._cache, self._events, obj), "error", time.monotonic()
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
            if (now := self._cache.cached(key)) and _version(now) != _version(writer.obj):
                self._cache.wake(now)
        return Requeue(backoff=True)

    async def _reconcile(self, key: ObjectKey, writer: Writer[Any, Any], routine: bool) -> Requeue | None:
        reconciler, earlier = RECONCILERS[key.kind], self._trails.pop(key, None)
        if key.kind in (EVAL_RUN, EVAL_PLATFORM):
            return await reconciler(self._ctx, writer).reconcile()
        if not routine:
            lookups = self._lookups.since(self._cache.queue.changed_at(key))
            return await reconciler(replace(self._ctx, platforms=lookups), writer).reconcile()
        unchanged = earlier and earlier.version == _version(writer.obj)
        if earlier and unchanged and await self._listings.reads_the_same(key.namespace, earlier, self._resync_at):
            self._trails[key] = earlier
            return None
        with recording() as trail:
            listings = self._listings.since(self._resync_at)
            requeue = await reconciler(replace(self._ctx, platforms=listings), writer).reconcile()
        # After a write, what was read is out of date: were that to come back, it would be drift.
        idle = writer.obj is writer.as_found
        if requeue is None and trail.platform and idle and writer.obj.status.holds("Ready"):
            trail.version, self._trails[key] = _version(writer.obj), trail
        return requeue

    def _drop_trail(self, key: ObjectKey) -> None:
        self._trails.pop(key, None)


def _version(obj: Stored[Any, Any]) -> str:
    return str(obj.raw["metadata"]["resourceVersion"])

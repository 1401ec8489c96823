"""Takes keys from the queue and reconciles them. One bad object never holds up another."""

import asyncio
import logging
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

from evalkeeper.controllers.cluster import ClusterError, Stale, Subject
from evalkeeper.controllers.context import Context
from evalkeeper.controllers.evalconfig import EvalConfigReconciler
from evalkeeper.controllers.evalplatform import EvalPlatformReconciler
from evalkeeper.controllers.evalrun.reconciler import EvalRunReconciler
from evalkeeper.controllers.metricconfig import MetricConfigReconciler
from evalkeeper.controllers.outcome import Requeue
from evalkeeper.resources.base import Kind
from evalkeeper.resources.evalconfig import EVAL_CONFIG
from evalkeeper.resources.evalplatform import EVAL_PLATFORM
from evalkeeper.resources.evalrun import EVAL_RUN
from evalkeeper.resources.metricconfig import METRIC_CONFIG
from evalkeeper.runtime.cache import Cache, ObjectKey
from evalkeeper.runtime.kube import Kube
from evalkeeper.runtime.telemetry import DURATIONS, RECONCILES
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


@dataclass(frozen=True)
class Contexts:
    """They differ in how much of the platform's earlier answers they reuse."""

    first_hand: Context
    changed_config: Context
    routine_config: Context

    def pick(self, key: ObjectKey, routine: bool) -> Context:
        if key.kind in (EVAL_RUN, EVAL_PLATFORM):
            return self.first_hand
        return self.routine_config if routine else self.changed_config


async def work(contexts: Contexts, kube: Kube, cache: Cache) -> None:
    queue = cache.queue
    while True:
        key, routine = await queue.take()
        ctx = contexts.pick(key, routine)
        requeue = await _reconcile(ctx, kube, cache, key)
        if requeue is None or not requeue.backoff:
            queue.forgive(key)
        delay = None
        if requeue:
            delay = max(requeue.after, queue.backoff(key)) if requeue.backoff else requeue.after
            if requeue.by:
                delay = min(delay, max((requeue.by - ctx.now()).total_seconds(), 0) + 0.01)
        queue.done(key, again_after=delay)
        await asyncio.sleep(0)  # a reconcile that needs no I/O would otherwise never let the loop run


async def _reconcile(ctx: Context, kube: Kube, cache: Cache, key: ObjectKey) -> Requeue | None:
    obj = cache.cached(key)
    if obj is None:
        return None
    writer, result, began = Writer(kube, cache, obj), "error", time.monotonic()
    try:
        async with asyncio.timeout(RECONCILE_SECONDS):
            requeue = await RECONCILERS[key.kind](ctx, writer).reconcile()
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
        if (now := cache.cached(key)) and now.raw["metadata"]["resourceVersion"] != writer.obj.meta.resource_version:
            cache.wake(now)
    return Requeue(backoff=True)

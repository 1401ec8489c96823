"""Takes keys from the queue and reconciles them. One bad object never holds up another."""

import logging
import time
from collections.abc import Callable, Mapping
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
from evalkeeper.runtime.queue import WorkQueue
from evalkeeper.runtime.telemetry import RECONCILE_SECONDS, RECONCILES
from evalkeeper.runtime.writer import Writer

logger = logging.getLogger(__name__)


class Reconciler(Protocol):
    async def reconcile(self) -> Requeue | None: ...


RECONCILERS: Mapping[Kind[Any, Any], Callable[[Context, Subject[Any, Any]], Reconciler]] = {
    EVAL_PLATFORM: EvalPlatformReconciler,
    EVAL_CONFIG: EvalConfigReconciler,
    METRIC_CONFIG: MetricConfigReconciler,
    EVAL_RUN: EvalRunReconciler,
}


async def work(ctx: Context, kube: Kube, cache: Cache, queue: WorkQueue[ObjectKey]) -> None:
    while True:
        key = await queue.take()
        requeue = await _reconcile(ctx, kube, cache, key)
        if requeue is None or not requeue.backoff:
            queue.forgive(key)
        delay = None
        if requeue:
            delay = max(requeue.after, queue.backoff(key)) if requeue.backoff else requeue.after
            if requeue.by:
                delay = min(delay, max((requeue.by - ctx.now()).total_seconds(), 0) + 0.01)
        queue.done(key, again_after=delay)


async def _reconcile(ctx: Context, kube: Kube, cache: Cache, key: ObjectKey) -> Requeue | None:
    obj = cache.cached(key)
    if obj is None:
        return None
    writer, result, began = Writer(kube, cache, obj), "error", time.monotonic()
    try:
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
        RECONCILE_SECONDS.labels(key.kind.name).observe(time.monotonic() - began)
        if (now := cache.cached(key)) and now.raw["metadata"]["resourceVersion"] != writer.obj.meta.resource_version:
            cache.wake(now)
    return Requeue(backoff=True)

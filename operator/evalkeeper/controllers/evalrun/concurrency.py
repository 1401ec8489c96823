"""Keeps the runs on an EvalPlatform within its maxConcurrentRuns. Waiting runs are launched oldest first."""

from evalkeeper.controllers.base import Context
from evalkeeper.controllers.indexes import ByPlatform
from evalkeeper.domain.errors import Reason, Waiting
from evalkeeper.resources.base import FINALIZER
from evalkeeper.resources.evalplatform import EVAL_PLATFORM
from evalkeeper.resources.evalrun import EVAL_RUN, EvalRun


def check_concurrency_limit(ctx: Context, run: EvalRun, platform: str | None) -> None:
    if platform is None:
        return
    index, namespace = ByPlatform(platform), run.meta.namespace
    cap = next((each.spec.max_concurrent_runs for each in ctx.cluster.find(EVAL_PLATFORM, namespace, index)), None)
    if cap is None:
        return
    others = [each for each in ctx.cluster.find(EVAL_RUN, namespace, index) if each.meta.uid != run.meta.uid]
    busy = {each.status.run_id or each.meta.uid for each in others if _counts_as_running(ctx, each)}
    ahead = sum(each.status.reason == Reason.QUEUED and queue_order(each) < queue_order(run) for each in others)
    if len(busy) + ahead >= cap:
        raise Waiting(Reason.QUEUED, f"waiting for a free slot: EvalPlatform {platform} has maxConcurrentRuns {cap}")


def _counts_as_running(ctx: Context, run: EvalRun) -> bool:
    """Tells whether the run counts against maxConcurrentRuns.

    It counts until its platform run has ended or been cancelled. If the cancellation keeps failing, the run soon stops
    blocking others.
    """
    ended = run.status.finished_at
    lingering = ended is not None and ctx.now() > ended + ctx.timing.cleanup
    return run.status.launch is not None and FINALIZER in run.meta.finalizers and not lingering


def queue_order(run: EvalRun) -> tuple[object, ...]:
    return run.meta.creation_timestamp, run.meta.name

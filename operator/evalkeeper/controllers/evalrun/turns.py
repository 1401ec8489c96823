"""An EvalPlatform's cap on concurrent runs. Runs take their turn oldest first."""

from evalkeeper.controllers.context import Context
from evalkeeper.controllers.links import PlatformLink
from evalkeeper.domain.problems import Reason, Waiting
from evalkeeper.resources.base import FINALIZER
from evalkeeper.resources.evalplatform import EVAL_PLATFORM
from evalkeeper.resources.evalrun import EVAL_RUN, EvalRun


def await_turn(ctx: Context, run: EvalRun, platform: str | None) -> None:
    if platform is None:
        return
    link, namespace = PlatformLink(platform), run.meta.namespace
    cap = next((each.spec.max_concurrent_runs for each in ctx.cluster.linked(EVAL_PLATFORM, namespace, link)), None)
    if cap is None:
        return
    others = [each for each in ctx.cluster.linked(EVAL_RUN, namespace, link) if each.meta.uid != run.meta.uid]
    busy = {each.status.run_id or each.meta.uid for each in others if _at_work(ctx, each)}
    ahead = sum(each.status.reason == Reason.QUEUED and _age(each) < _age(run) for each in others)
    if len(busy) + ahead >= cap:
        raise Waiting(Reason.QUEUED, f"waiting for a turn: EvalPlatform {platform} has maxConcurrentRuns {cap}")


def _at_work(ctx: Context, run: EvalRun) -> bool:
    """It keeps its finalizer until it is cancelled there. One that cannot be must not block the rest for long."""
    ended = run.status.finished_at
    lingering = ended is not None and ctx.now() > ended + ctx.timing.cleanup
    return run.status.launch is not None and FINALIZER in run.meta.finalizers and not lingering


def _age(run: EvalRun) -> tuple[object, ...]:
    return run.meta.creation_timestamp, run.meta.name

"""Cleans up after an EvalRun, which is step 4.

It gives the config the verdict, cancels what still runs on the platform, removes the finalizer, and applies the TTL.
"""

from datetime import timedelta

from evalkeeper.controllers.base import Context, Requeue
from evalkeeper.controllers.evalrun.launch import RunClient, platform_of
from evalkeeper.controllers.evalrun.sharing import followed_by_others
from evalkeeper.controllers.history import hand_over_verdict
from evalkeeper.controllers.status import retry
from evalkeeper.domain.errors import Reason, ReconcileError, Waiting
from evalkeeper.domain.records.ownership import LAUNCH_TAG
from evalkeeper.domain.records.run_state import RunState
from evalkeeper.resources.base import FINALIZER
from evalkeeper.resources.evalrun import EVAL_RUN, EvalRun, self_heals

#: These reasons imply that the platform's run has ended, so there is nothing to cancel.
_ENDED_ON_THE_PLATFORM = (
    Reason.GATES_PASSED,
    Reason.SCORED,
    Reason.GATE_BREACHED,
    Reason.REGRESSED,
    Reason.UNRELIABLE,
    Reason.PLATFORM_GATE_FAILED,
    Reason.CACHED_ANSWERS,
    Reason.RUN_FAILED,
    Reason.JUDGE_UNUSABLE,
    Reason.RATE_LIMITED,
    Reason.CANCELLED_ON_PLATFORM,
)


async def clean_up(ctx: Context, client: RunClient) -> Requeue | None:
    """Cleans up after a finished run.

    A terminal status never changes, so only the finalizer shows that work is left.
    """
    await hand_over_verdict(ctx, client.obj)
    if FINALIZER in client.obj.meta.finalizers and (requeue := await _finalize(ctx, client)):
        return requeue
    return await _expire(ctx, client)


async def _finalize(ctx: Context, client: RunClient) -> Requeue | None:
    try:
        await _cancel_active_runs(ctx, client.obj)
    except ReconcileError as error:
        run = client.obj
        deadline = (run.status.finished_at or ctx.now()) + ctx.timing.late_window
        if run.meta.deletion_timestamp:
            deadline = min(deadline, run.meta.deletion_timestamp + ctx.timing.cleanup)
        if ctx.now() < deadline:
            return retry(error, by=deadline)
        await client.event(
            "CleanupAbandoned", f"the run may still be going on the platform: {error.message}", warning=True
        )
    await client.set_finalizer(False)
    return None


async def _cancel_active_runs(ctx: Context, run: EvalRun) -> None:
    status = run.status
    if status.launch is None or status.reason in _ENDED_ON_THE_PLATFORM:
        return
    platform = await platform_of(ctx, run)
    if status.run_id:
        remains = [found] if (found := await platform.run(status.run_id)) else []
        may_yet_start = found and found.state is RunState.CREATED and status.launch.start
        if may_yet_start and ctx.now() < status.launch.sent_at + ctx.timing.late_window:
            raise Waiting(Reason.LAUNCH_UNKNOWN, "the request to start it may still reach the platform")
    elif platform.starts_separately:
        remains = []  # A run whose id was never recorded was never started.
    else:
        remains = list(await platform.find_runs(LAUNCH_TAG, run.meta.uid))
        # After a refusal the short window is enough, as an earlier request would be refused too.
        window = ctx.timing.launch_window if status.reason == Reason.LAUNCH_REFUSED else ctx.timing.late_window
        if not remains and ctx.now() < status.launch.sent_at + window:
            raise Waiting(Reason.LAUNCH_UNKNOWN, "its launch was never confirmed, and may still reach the platform")
    for remote in remains:
        if remote.state.active and not followed_by_others(ctx, run, remote.id):
            await platform.cancel(remote.id)


async def _expire(ctx: Context, client: RunClient) -> Requeue | None:
    run = client.obj
    ttl = run.raw["spec"].get("ttlSecondsAfterFinished")
    if ttl is None or run.status.finished_at is None or run.meta.deletion_timestamp:
        return None
    left = run.status.finished_at + timedelta(seconds=ttl) - ctx.now()
    if left > timedelta(0):
        return Requeue(after=left.total_seconds())
    # Argo CD's self-heal would recreate a deleted run, and pay for it again and again. The check needs managedFields,
    # which the cache drops.
    live = await ctx.cluster.get(EVAL_RUN, run.meta.namespace, run.meta.name)
    if live and not self_heals(live):
        await client.delete()
    return None

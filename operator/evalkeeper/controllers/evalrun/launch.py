"""Step 2 of an EvalRun: launch exactly one platform run, or share an earlier one.

Each request to launch follows a status write with a precondition, so of two reconciles only one can send it,
and a crash at any point leaves `status.launch` behind. Such a launch is in doubt: the run is looked for by its
key, and the request is sent again only to a platform that declares idempotency keys.

Runs with the same runKey and pins share one platform run. Argo CD recreates a hook for each retry of a sync.
Without sharing, each retry would be paid for, and a noisy model would ship as soon as one of them passed.
"""

from collections.abc import Mapping, Sequence
from contextlib import AsyncExitStack
from typing import Any

from evalkeeper.controllers.base import Context, ObjectClient, Stale
from evalkeeper.controllers.evalrun.prepare import Prepared, prepare
from evalkeeper.controllers.evalrun.verdict import check_pins, refuse_pruned_baseline, verdict_on, with_call_limits
from evalkeeper.controllers.indexes import ByPlatform, ByShareKey
from evalkeeper.controllers.snapshots import find_snapshot
from evalkeeper.controllers.status import report
from evalkeeper.domain.datasets.unscorable_rows import refuse_faulty_rows, refuse_too_many_blanks
from evalkeeper.domain.digest import digest, short
from evalkeeper.domain.errors import Invalid, Reason, ReconcileError, Waiting
from evalkeeper.domain.records.ownership import (
    BASELINE_TAG,
    DIGEST_TAG,
    FAIL_FAST_TAG,
    LAUNCH_TAG,
    NAME_TAG,
    PODS_TAG,
    SHARE_TAG,
)
from evalkeeper.domain.records.run_state import Run, RunState
from evalkeeper.domain.status import Health, whole_seconds
from evalkeeper.domain.verdict.decision import Phase, check_model
from evalkeeper.domain.verdict.fail_fast import stopping_limits
from evalkeeper.providers.port import LaunchRequest, Platform, Refused, Unauthorized, certainly_not_taken
from evalkeeper.resources.base import FINALIZER
from evalkeeper.resources.evalplatform import EVAL_PLATFORM
from evalkeeper.resources.evalrun import EVAL_RUN, EvalRun, EvalRunSpec, given_values
from evalkeeper.resources.pins import Pinned
from evalkeeper.resources.runstatus import EvalRunStatus, Launch

RunClient = ObjectClient[EvalRunSpec, EvalRunStatus]


async def launch(ctx: Context, client: RunClient, status: EvalRunStatus) -> Run:
    run = client.obj
    if status.reason == Reason.QUEUED:
        _check_concurrency_limit(ctx, run, status.platform_ref)
    prepared = await prepare(ctx, run)
    await _check_rows(run, prepared)
    platform, keys = prepared.platform, _share_keys(ctx, prepared.platform, run, prepared.pinned)
    key = keys[0] if keys else None
    status.platform_ref = prepared.platform_ref
    status.notice(prepared.notices)
    criteria = {"pinned": prepared.pinned, "thresholds": prepared.thresholds or None, "baseline": prepared.baseline}
    idempotent = await ctx.shared(platform.declares_idempotency)
    # Locked, so that runs with one runKey, or under one maxConcurrentRuns, decide and record one at a time.
    async with AsyncExitStack() as locks:
        shared = None
        if key:
            await locks.enter_async_context(ctx.lock(ByShareKey(key)))
            shared = await _run_to_share(ctx, platform, run, status.model_copy(update=criteria), keys)
        if prepared.baseline and not shared:
            await refuse_pruned_baseline(platform, prepared.baseline.run_id)
        if prepared.platform_ref and not shared:
            await locks.enter_async_context(ctx.lock((run.meta.namespace, ByPlatform(prepared.platform_ref))))
            _check_concurrency_limit(ctx, run, prepared.platform_ref)
        await client.set_finalizer(True)
        status.pinned, status.thresholds = prepared.pinned, prepared.thresholds or None
        status.baseline = prepared.baseline
        status.launch = Launch(
            platform=platform.address, idempotent=idempotent, sent_at=whole_seconds(ctx.now()), share_key=key
        )
        status.launch.addresses = None if shared else prepared.addresses
        if shared:
            status.run_id, status.launch.attempts = shared.id, 0
            # The run's own key, by which its followers find each other.
            status.launch.share_key = shared.tags.get(SHARE_TAG, key)
            await _record_intent(ctx, client, status)
            await client.event("Shared", f"shares run {shared.id}, which has the same runKey and the same pins")
            return shared
        status.launch.baseline_tag = prepared.baseline.run_id if prepared.baseline else None
        await _record_intent(ctx, client, status)
    try:
        return await _send(platform, client.obj, prepared.document)
    except ReconcileError as error:
        if certainly_not_taken(error):
            await _confirm_sole_sender(client, status)
            status.launch = status.pinned = status.thresholds = status.baseline = None
        raise


async def _check_rows(run: EvalRun, prepared: Prepared) -> None:
    """Refuses rows that cannot be scored with the run's own params, or that are more than it allows."""
    pinned = prepared.pinned
    if not pinned.rows:  # traces and LatticeFlow's tasks have no cells
        return
    params: dict[str, Mapping[str, Any]] = {metric: {} for metric in pinned.metric_versions or ()}
    params |= {scope.metric: own for scope, own in pinned.params.items()}
    refuse_faulty_rows(found := await prepared.platform.unscorable_rows(pinned.inputs, params))
    compared = prepared.baseline.gates if prepared.baseline else []
    gated = {each.metric for each in prepared.thresholds} | {each.metric for each in compared}
    refuse_too_many_blanks(found, gated, run.spec.max_error_rate)


async def start(ctx: Context, client: RunClient, status: EvalRunStatus, platform: Platform) -> None:
    """Start a run that the platform shows as created, unless an earlier request may have done so.

    The platform still says created while a request to start is in flight, and a second one would run it again.
    """
    intent = status.launch
    assert intent is not None
    assert status.run_id is not None
    if intent.start == "Confirmed":
        return
    if intent.start == "Sent":
        raise _in_doubt(ctx, intent, "start")
    # With the run's id, so that no other run can ever be started in its place.
    intent.start, intent.sent_at, status.phase = "Sent", whole_seconds(ctx.now()), Phase.RUNNING
    await report(ctx, client, status, Health.RECONCILING, Reason.LAUNCHING, f"starting run {status.run_id}")
    try:
        await platform.start(status.run_id)
    except ReconcileError as error:
        if certainly_not_taken(error):
            await _confirm_sole_sender(client, status)
            intent.start = None
        raise
    intent.start = "Confirmed"


async def recover(ctx: Context, client: RunClient, status: EvalRunStatus) -> Run:
    """Settle a launch that is in doubt."""
    intent, pinned = status.launch, status.pinned
    assert intent is not None
    assert pinned is not None
    platform = await platform_of(ctx, client.obj)
    if found := await platform.find_runs(LAUNCH_TAG, client.obj.meta.uid):
        for duplicate in found[1:]:
            await platform.cancel(duplicate.id)
        return found[0]
    if intent.idempotent:
        snapshot = await find_snapshot(platform, pinned.snapshot_name, pinned.digest)
        if snapshot is None:
            raise Invalid(Reason.SNAPSHOT_TAMPERED, f"the snapshot {pinned.snapshot_name} was deleted on the platform")
        intent.attempts, intent.sent_at = intent.attempts + 1, whole_seconds(ctx.now())
        await _record_intent(ctx, client, status)
        return await _send(platform, client.obj, snapshot.body)
    raise _in_doubt(ctx, intent, "launch")


def _in_doubt(ctx: Context, intent: Launch, request: str) -> ReconcileError:
    doubt = f"the platform neither confirmed nor refused the {request}, and sending it again could pay for a second run"
    if ctx.now() < intent.sent_at + ctx.timing.launch_window:
        return Waiting(Reason.LAUNCHING, f"{doubt}: looking for the run")
    return Invalid(
        Reason.LAUNCH_UNKNOWN, f"{doubt}. No run has appeared, and a late one will be cancelled: create a new EvalRun"
    )


async def platform_of(ctx: Context, run: EvalRun) -> Platform:
    """Where a launched run is. Another platform knows nothing of it, and would take a second one."""
    assert run.status.launch is not None
    platform = await ctx.platforms.get(run.meta.namespace, run.status.platform_ref)
    if run.status.launch.platform != platform.address:
        raise Waiting(
            Reason.PLATFORM_UNAVAILABLE,
            f"the run was sent to {run.status.launch.platform}, but the operator now uses {platform.address}",
        )
    return platform


async def _record_intent(ctx: Context, client: RunClient, status: EvalRunStatus) -> None:
    status.phase, status.missing_since = Phase.PENDING, None
    await report(ctx, client, status, Health.RECONCILING, Reason.LAUNCHING, "sending the run to the platform")


async def _send(platform: Platform, run: EvalRun, content: Mapping[str, Any]) -> Run:
    meta, pinned, intent = run.meta, run.status.pinned, run.status.launch
    assert intent is not None
    assert pinned is not None
    tags = {**(run.spec.tags or {}), NAME_TAG: f"{meta.namespace}/{meta.name}", DIGEST_TAG: pinned.digest}
    if intent.share_key:
        tags[SHARE_TAG] = intent.share_key
    if intent.baseline_tag:
        tags[BASELINE_TAG] = intent.baseline_tag
    if run.spec.pods:
        tags[PODS_TAG] = run.spec.pods.digest
    gates = stopping_limits(run.status.criteria(run.spec.max_error_rate)) if run.spec.fail_fast else []
    if gates:
        tags[FAIL_FAST_TAG] = _gates_digest(run.status)
    op_config, values, addresses = run.spec.op_config or {}, given_values(run), intent.addresses or ()
    request = LaunchRequest(
        meta.uid,
        pinned.snapshot_id,
        content,
        op_config,
        tags,
        values,
        addresses,
        repeats=pinned.repeats,
        token_budget=pinned.token_budget,
        fail_fast=gates,
    )
    try:
        return await platform.launch(request)
    except Refused as refusal:
        causes = "".join(f"; {each.error_code}: {each.detail}" for each in refusal.mismatches)
        refusal.reason, refusal.message = Reason.LAUNCH_REFUSED, refusal.message + causes
        raise


def _gates_digest(status: EvalRunStatus) -> str:
    return short(digest([each.wire() for each in status.thresholds or ()]))


async def _confirm_sole_sender(client: RunClient, status: EvalRunStatus) -> None:
    """Reads the object again, so that an unrelated edit cannot block the clearing of `status.launch`.

    Raises Stale if another reconcile has sent the request since: then the launch stays in doubt.
    """
    await client.refresh()
    if client.obj.status.launch != status.launch:
        raise Stale


def _share_keys(ctx: Context, platform: Platform, run: EvalRun, pinned: Pinned) -> list[str]:
    """This release's key, which covers all the pins; then the key of release 0.1.0, which covers only names."""
    if run.spec.run_key is None:
        return []
    params = [config.params_digest for config in pinned.metric_configs or ()]
    names = [
        ctx.owner_id,
        run.meta.namespace,
        run.spec.run_key,
        [platform.address, pinned.digest, params, run.spec.op_config or {}],
    ]
    return [digest(each).removeprefix("sha256:") for each in ([*names, pinned.inputs.digest], names)]


async def _run_to_share(
    ctx: Context, platform: Platform, run: EvalRun, status: EvalRunStatus, keys: Sequence[str]
) -> Run | None:
    """From the platform, since the EvalRun that launched it may be long gone."""
    sharers = [each.status for key in keys for each in ctx.cluster.find(EVAL_RUN, run.meta.namespace, ByShareKey(key))]
    if any(not sharer.run_id and not sharer.terminal for sharer in sharers):
        raise Waiting(Reason.LAUNCHING, "waiting for the launch of a run with the same runKey")
    found = {each.id: each for key in keys for each in await platform.find_runs(SHARE_TAG, key)}
    for run_id in sorted({sharer.run_id for sharer in sharers if sharer.run_id} - found.keys()):
        if unlisted := await platform.run(run_id):  # a platform's list can lag behind
            found[run_id] = unlisted
    for candidate in found.values():
        # In release 0.1.0, content.tags could forge the share tag, but not the name tag.
        ours = candidate.tags.get(NAME_TAG, "").partition("/")[0] in ("", run.meta.namespace)
        # Release 0.1.0's key covers only names, so the run itself must report what it used.
        verified = candidate.tags.get(SHARE_TAG) == keys[0] or candidate.inputs.complete
        if ours and verified and _suits_pods(run, candidate) and await _can_be_shared(platform, run, status, candidate):
            return candidate
    return None


def _suits_pods(run: EvalRun, candidate: Run) -> bool:
    """A finished run on other pods is shared, so that deleting them buys no second try. Its pass will not count."""
    pods, theirs = run.spec.pods, candidate.tags.get(PODS_TAG)
    if pods is None or theirs is None:
        return pods is None and theirs is None
    finished = candidate.state is RunState.COMPLETED or candidate.ran_out(candidate.token_budget)
    return candidate.id not in (pods.void or ()) and (theirs == pods.digest or finished)


async def _can_be_shared(platform: Platform, run: EvalRun, status: EvalRunStatus, candidate: Run) -> bool:
    """A run that surely breached a gate is shared, so that no retry passes. One that broke, or differs, is not.

    One that used up its token budget is shared until the budget is raised, so that no retry spends it again.
    """
    assert status.pinned is not None
    try:
        if candidate.state is not RunState.COMPLETED:
            await check_pins(platform, status, candidate)
            check_model(run.spec.expect_model, candidate.served_models)
            if candidate.state.active and candidate.tags.get(FAIL_FAST_TAG) not in (None, _gates_digest(status)):
                # Shared, it might stop for a gate that is not ours. A second run beside it would be a second try.
                raise Waiting(Reason.LAUNCHING, f"waiting for run {candidate.id}, with the same runKey and other gates")
            return candidate.state.active or candidate.ran_out(status.pinned.token_budget)
        verdict, _ = await verdict_on(platform, status, candidate, run.spec)
        return with_call_limits(verdict, run, status, candidate).conclusive
    except (Refused, Unauthorized):
        raise
    except Invalid:
        return False


def followed_by_others(ctx: Context, run: EvalRun, run_id: str) -> bool:
    """True while another EvalRun follows this platform run. Only the last one cancels it."""
    key = run.status.launch.share_key if run.status.launch else None
    sharers = ctx.cluster.find(EVAL_RUN, run.meta.namespace, ByShareKey(key)) if key else ()
    return any(sharer.status.run_id == run_id and not sharer.status.terminal for sharer in sharers)


def _check_concurrency_limit(ctx: Context, run: EvalRun, platform: str | None) -> None:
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
    """A run counts until its platform run is cancelled. If that keeps failing, it soon stops blocking others."""
    ended = run.status.finished_at
    lingering = ended is not None and ctx.now() > ended + ctx.timing.cleanup
    return run.status.launch is not None and FINALIZER in run.meta.finalizers and not lingering


def queue_order(run: EvalRun) -> tuple[object, ...]:
    return run.meta.creation_timestamp, run.meta.name

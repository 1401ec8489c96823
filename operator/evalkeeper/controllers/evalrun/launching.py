"""One EvalRun, one platform run.

Each request to launch follows a status write with a precondition, so of two reconciles only one can send it,
and a crash at any point leaves `status.launch` behind. Such a launch is in doubt: the run is looked for by its
key, and the request is sent again only to a platform that declares idempotency keys.
"""

from evalkeeper.controllers.cluster import Stale, Subject
from evalkeeper.controllers.context import Context
from evalkeeper.controllers.evalrun.preparation import prepare
from evalkeeper.controllers.outcome import report
from evalkeeper.controllers.snapshots import find_snapshot
from evalkeeper.domain.content import Content, parse_content
from evalkeeper.domain.entities import Run
from evalkeeper.domain.problems import Invalid, Problem, Reason, Waiting
from evalkeeper.domain.verdict import Phase
from evalkeeper.providers.port import DIGEST_TAG, NAME_TAG, LaunchRequest, Platform, Refused, certainly_not_taken
from evalkeeper.resources.conditions import Health, stamp
from evalkeeper.resources.evalrun import EvalRunSpec
from evalkeeper.resources.runstatus import EvalRunStatus, Launch

RunSubject = Subject[EvalRunSpec, EvalRunStatus]


async def launch(ctx: Context, subject: RunSubject, status: EvalRunStatus) -> Run:
    prepared = await prepare(ctx, subject.obj)
    idempotent = await ctx.platform.declares_idempotency()
    await subject.set_finalizer(True)
    status.pinned, status.thresholds = prepared.pinned, prepared.thresholds or None
    status.notice(prepared.notices)
    status.launch = Launch(platform=ctx.platform.address, idempotent=idempotent, sent_at=stamp(ctx.now()))
    try:
        return await _send(ctx, subject, status, prepared.content)
    except Problem as problem:
        if certainly_not_taken(problem):
            await _withdraw(subject, status)
        raise


async def recover(ctx: Context, subject: RunSubject, status: EvalRunStatus) -> Run:
    """Settle a launch that is in doubt."""
    intent, pinned = status.launch, status.pinned
    assert intent is not None
    assert pinned is not None
    platform = platform_of(ctx, intent)
    if found := await platform.find_runs(subject.obj.meta.uid):
        for duplicate in found[1:]:
            await platform.cancel(duplicate.id)
        return found[0]
    if intent.idempotent:
        snapshot = await find_snapshot(platform, pinned.snapshot_name, pinned.digest)
        if snapshot is None:
            raise Invalid(Reason.SNAPSHOT_TAMPERED, f"the snapshot {pinned.snapshot_name} was deleted on the platform")
        intent.attempts, intent.sent_at = intent.attempts + 1, stamp(ctx.now())
        return await _send(ctx, subject, status, parse_content(snapshot.body))
    doubt = "the platform neither confirmed nor refused the launch, and sending it again could pay for a second run"
    if ctx.now() < intent.sent_at + ctx.timing.launch_window:
        raise Waiting(Reason.LAUNCHING, f"{doubt}: looking for the run")
    raise Invalid(
        Reason.LAUNCH_UNKNOWN,
        f"{doubt}. No run has appeared, and a late one will be cancelled: create a new EvalRun",
    )


def platform_of(ctx: Context, intent: Launch) -> Platform:
    """Another platform knows nothing of this run, and would take a second one."""
    if intent.platform != ctx.platform.address:
        raise Waiting(
            Reason.PLATFORM_UNAVAILABLE,
            f"the run was sent to {intent.platform}, but the operator now uses {ctx.platform.address}",
        )
    return ctx.platform


async def _send(ctx: Context, subject: RunSubject, status: EvalRunStatus, content: Content) -> Run:
    assert status.pinned is not None
    status.phase, status.missing_since = Phase.PENDING, None
    await report(ctx, subject, status, Health.RECONCILING, Reason.LAUNCHING, "sending the run to the platform")
    meta, spec = subject.obj.meta, subject.obj.spec
    tags = {**(spec.tags or {}), NAME_TAG: f"{meta.namespace}/{meta.name}", DIGEST_TAG: status.pinned.digest}
    request = LaunchRequest(meta.uid, status.pinned.snapshot_id, content, spec.op_config or {}, tags)
    try:
        return await ctx.platform.launch(request)
    except Refused as refusal:
        causes = "".join(f"; {each.error_code}: {each.detail}" for each in refusal.objections)
        refusal.reason, refusal.message = Reason.LAUNCH_REFUSED, refusal.message + causes
        raise


async def _withdraw(subject: RunSubject, status: EvalRunStatus) -> None:
    """No run exists, so the next try starts afresh. Only this reconcile knows that, so an edit of a label in
    the meantime must not lose it; but if someone else has sent the request again, the doubt stands."""
    await subject.refresh()
    if subject.obj.status.launch != status.launch:
        raise Stale
    status.launch = status.pinned = status.thresholds = None

"""An EvalGate's reconcile. Its steps each have a file: rollout, admission, trials, outcome.

It never calls a platform: its EvalRuns do. Approved pods are let in first, before anything else can fail or wait.
"""

from collections.abc import Hashable, Iterable, Iterator, Sequence

from evalkeeper.controllers.base import (
    Change,
    Cluster,
    Context,
    Controller,
    ObjectClient,
    Requeue,
    Watch,
    readiness,
    watch_by,
)
from evalkeeper.controllers.evalgate.admission import Admission, Ruling
from evalkeeper.controllers.evalgate.checks import Check, read_checks
from evalkeeper.controllers.evalgate.ledger import Ledger
from evalkeeper.controllers.evalgate.outcome import Outcome, check_protection, check_up_to_date, notices, of_trials
from evalkeeper.controllers.evalgate.rollout import GatedPod, Rollout, read_rollout
from evalkeeper.controllers.evalgate.trials import Trials
from evalkeeper.controllers.indexes import ByConfig, ByConfigMap, ByGate, ByName, EveryGate, PublishesUnready
from evalkeeper.controllers.status import report, report_error, unexpected
from evalkeeper.domain.errors import ClusterError, Reason, ReconcileError, clip
from evalkeeper.domain.verdict import Phase
from evalkeeper.resources.base import CONFIG_MAP, AnyObject
from evalkeeper.resources.conditions import Health, stamp
from evalkeeper.resources.evalconfig import EVAL_CONFIG
from evalkeeper.resources.evalconnection import EVAL_CONNECTION
from evalkeeper.resources.evaldataset import EVAL_DATASET
from evalkeeper.resources.evalgate import EVAL_GATE, EvalGateSpec, EvalGateStatus, overrides, target_name
from evalkeeper.resources.evalrun import EVAL_RUN
from evalkeeper.resources.metricconfig import METRIC_CONFIG
from evalkeeper.resources.workloads import DEPLOYMENT, GATE_LABEL, POD, REPLICA_SET, SERVICE

#: Secrets are not watched. An approval reads them for itself, so this only bounds how stale the status can be.
SECRET_RECHECK_SECONDS = 15


class EvalGateReconciler:
    rollout: Rollout

    def __init__(self, ctx: Context, client: ObjectClient[EvalGateSpec, EvalGateStatus]) -> None:
        self.ctx = ctx
        self.client = client
        self.gate = client.obj
        self.status = client.obj.status.model_copy(deep=True)
        self.ledger = Ledger(self.status, stamp(ctx.now()))
        self.admission = Admission(ctx, client, set())
        self.overrides = overrides(self.gate)
        #: Of each revision that is being judged.
        self.outcomes: dict[str, Outcome] = {}

    async def reconcile(self) -> Requeue | None:
        if self.gate.meta.deletion_timestamp:
            return None
        try:
            self.rollout = await read_rollout(self.ctx, self.gate, self.status)
        except ReconcileError as error:
            return await report_error(self.ctx, self.client, self.status, error)
        self.ledger.note(self.rollout)
        await self.admission.apply(self.rollout.pods, self._approval)

        trials = Trials(self.ctx, self.gate, self.rollout, self.ledger)
        failure = await self._judge(trials)
        self.ledger.describe(self.rollout)
        # The status first: an approval that only a pod knew of would be lost with that pod.
        requeue = await self._report(failure)
        await self.admission.apply(self.rollout.pods, lambda pod: self._approval(pod) or self._hold(pod, failure))
        for pod in (each for each in self.rollout.strangers if not each.approved):
            message = f"EvalGate {self.gate.meta.name} judges only the pods of Deployment {target_name(self.gate)}"
            await self.admission.write(pod, None, Ruling(False, Reason.TARGET_NOT_FOUND, message))
        await trials.delete_unlisted()
        return requeue

    async def _judge(self, trials: Trials) -> ReconcileError | None:
        """A gate that cannot protect still scores and approves, or new pods would wait for ever."""
        failure = None
        try:
            checks = read_checks(self.ctx.cluster, self.gate)
            await self._score(trials, checks)
            trials.cancel_the_rest()
            in_use = {each.pod.mark.revision for each in self.rollout.pods if each.pod.mark}
            self.ledger.trim({*in_use, *self.outcomes}, checks)
            check_up_to_date(self.rollout)
        except ClusterError:
            raise
        except Exception as error:
            failure = error if isinstance(error, ReconcileError) else unexpected(error, self.client)
        try:
            check_protection(self.ctx, self.gate, self.rollout)
        except ReconcileError as error:
            return error
        return failure

    async def _score(self, trials: Trials, checks: Sequence[Check]) -> None:
        for revision in (*self.rollout.revisions, *self.ledger.replacements(self.rollout)):
            entry = self.ledger.entry(revision)
            if (reason := self.overrides.get(revision)) is not None:
                self.outcomes[revision] = Outcome(Health.READY, Reason.OVERRIDDEN, reason, f"serves unscored: {reason}")
                continue
            shown = await trials.advance(revision, checks)
            own = [self.ledger.trial(revision, check) for check in checks]
            self.outcomes[revision] = of_trials(shown, checks, own, serves=entry.approved_at is not None)
            if entry.approved_at is None and all(each.phase is Phase.PASSED for each in own):
                entry.approved_at = stamp(self.ctx.now())

    def _approval(self, gated: GatedPod) -> Ruling | None:
        may_serve = self.ledger.approved(gated.revision) or gated.revision in self.overrides
        if may_serve and gated.template.sources and not (gated.pod.answers or gated.pod.approved):
            # Its revision is noted now, so that a write of the same content while it warms up casts no doubt on it.
            return Ruling(False, Reason.WAITING_FOR_PODS, "may serve as soon as its containers are ready")
        if self.ledger.approved(gated.revision):
            return Ruling(True, Reason.APPROVED, f"passed EvalGate {self.gate.meta.name}")
        if (reason := self.overrides.get(gated.revision or "")) is not None:
            return Ruling(True, Reason.OVERRIDDEN, f"serves unscored: {reason}")
        return None

    def _hold(self, gated: GatedPod, failure: ReconcileError | None) -> Ruling | None:
        if gated.outdated:
            return Ruling(False, Reason.RESTART_NEEDED, f"{gated.outdated} changed after this pod was created")
        if gated.revision is None:
            return None
        if (outcome := self.outcomes.get(gated.revision)) is None:
            if failure and gated.revision in self.rollout.revisions:
                return Ruling(False, failure.reason, failure.message)
            return Ruling(False, Reason.SUPERSEDED, "is not the Deployment's present revision, and was never approved")
        # Without the progress, which would cost a write to each pod every second.
        scoring = outcome.reason is Reason.SCORING
        return Ruling(
            False, outcome.reason, f"is being scored by EvalGate {self.gate.meta.name}" if scoring else outcome.message
        )

    async def _report(self, failure: ReconcileError | None) -> Requeue | None:
        status, rollout = self.status, self.rollout
        revision, outcome = self._worst()
        status.revision, status.serving = revision, rollout.serving()
        status.target_generation = rollout.deployment.meta.generation if rollout.deployment else None
        serving, held = (sum(map(test, rollout.pods)) for test in (lambda it: it.pod.serving, _is_held))
        status.pods = f"{serving} serving, {held} held" if held else f"{serving} serving"
        unscored = (each for each in (revision, status.serving) if each in self.overrides)
        status.override = next(
            (
                f"revision {it} serves unscored: {self.overrides[it]}"
                for it in unscored
                if it and not self.ledger.approved(it)
            ),
            None,
        )
        status.notice(notices(rollout, holding=outcome.health is not Health.READY))
        # A verdict against the release outranks what is missing, which would read as Reconciling for a while.
        if failure and (outcome.health is not Health.STALLED or failure.reason is Reason.UNPROTECTED):
            status.summary = clip(failure.message, 60)
            return await report_error(self.ctx, self.client, status, failure) or self._next_look()
        status.summary, status.missing_since = clip(outcome.summary, 80), None
        message = f"revision {revision} {outcome.message}" if revision else outcome.message
        if outcome.health is not Health.READY and status.serving not in (None, revision):
            message += f". Revision {status.serving} keeps serving"
        await report(self.ctx, self.client, status, outcome.health, outcome.reason, message)
        return self._next_look()

    def _worst(self) -> tuple[str | None, Outcome]:
        if present := [(each, self.outcomes[each]) for each in self.rollout.revisions if each in self.outcomes]:
            order = [Health.READY, Health.RECONCILING, Health.STALLED]
            return max(present, key=lambda each: order.index(each[1].health))
        deployment, newest = self.rollout.deployment, next(iter(self.rollout.revisions), None)
        scaled_to_zero = deployment and deployment.raw.get("replicas") == 0
        for entry in self.ledger.revisions if scaled_to_zero else ():
            if entry.inputs == self.rollout.inputs and (entry.approved_at or entry.revision in self.overrides):
                reason = Reason.APPROVED if entry.approved_at else Reason.OVERRIDDEN
                return entry.revision, Outcome(Health.READY, reason, "scaled to 0", "may serve, and has no pods")
        message = f"waiting for a pod of Deployment {target_name(self.gate)} as it now stands to run"
        return newest, Outcome(Health.RECONCILING, Reason.WAITING_FOR_PODS, "waiting for pods", message)

    def _next_look(self) -> Requeue | None:
        now = self.ctx.now()
        due = (trial.retry_at for entry in self.ledger.revisions for trial in entry.trials or ())
        looks = [Requeue(after=(each - now).total_seconds()) for each in due if each and each > now]
        if self.rollout.template and any(ref.kind == "Secret" for ref in self.rollout.template.sources):
            looks.append(Requeue(after=SECRET_RECHECK_SECONDS, routine=True))
        return min(looks, key=lambda look: look.after, default=None)


def _is_held(gated: GatedPod) -> bool:
    return gated.pod.answers and not gated.pod.approved and not gated.pod.serving


def _indexes(gate: AnyObject) -> Iterator[Hashable]:
    yield from (EveryGate(), ByGate(gate.raw["metadata"]["name"]), ByName(target_name(gate)))
    yield from (ByConfig(each["name"]) for each in gate.raw["spec"]["configRefs"])


def _summary(obj: AnyObject) -> object:
    """All that the cache keeps of a pod or its owners, but for the version."""
    return obj.raw["metadata"].get("generation"), {key: value for key, value in obj.raw.items() if key != "metadata"}


def _every_gate(cluster: Cluster, change: Change) -> Iterable[AnyObject]:
    return cluster.find(EVAL_GATE, change.after.raw["metadata"]["namespace"], EveryGate())


def _gates_with_inputs(cluster: Cluster, change: Change) -> Iterable[AnyObject]:
    """Any gate may name it, through a template's value."""
    return _every_gate(cluster, change) if change.changes(readiness) else ()


def _gates_behind_service(cluster: Cluster, change: Change) -> Iterable[AnyObject]:
    return _every_gate(cluster, change) if PublishesUnready() in change.indexes else ()


def _by_label(obj: AnyObject) -> Iterator[Hashable]:
    raw = obj.raw
    labels = raw.get("template", {}).get("labels") or raw["metadata"].get("labels", {})
    if gate := raw.get("gate") or labels.get(GATE_LABEL):
        yield ByGate(gate)


def _replica_set_indexes(replica_set: AnyObject) -> Iterator[Hashable]:
    yield from _by_label(replica_set)
    sources = replica_set.raw["template"].get("sources", ())
    yield from (ByConfigMap(name) for kind, name, _ in sources if kind == CONFIG_MAP.name)


def _gates_reading(cluster: Cluster, change: Change) -> Iterator[AnyObject]:
    meta = change.after.raw["metadata"]
    for replica_set in cluster.find(REPLICA_SET, meta["namespace"], ByConfigMap(meta["name"])):
        for index in _by_label(replica_set):
            yield from cluster.find(EVAL_GATE, meta["namespace"], index)


CONTROLLER = Controller(
    EVAL_GATE,
    EvalGateReconciler,
    indexes=_indexes,
    # No platform has this name. Gates get workers of their own, so that no flood of configs delays an approval.
    platform=lambda *_: "(gates)",
    urgent=True,
    watches=(
        watch_by(POD, _summary, EVAL_GATE, ByGate, indexes=_by_label),
        watch_by(REPLICA_SET, _summary, EVAL_GATE, ByGate, indexes=_replica_set_indexes),
        watch_by(DEPLOYMENT, _summary, EVAL_GATE, ByName, indexes=lambda obj: [ByName(obj.raw["metadata"]["name"])]),
        Watch(
            SERVICE, _gates_behind_service, lambda obj: [PublishesUnready()] if "publishesUnready" in obj.raw else []
        ),
        Watch(CONFIG_MAP, _gates_reading),
        watch_by(EVAL_RUN, lambda run: run.raw, EVAL_GATE, ByGate, indexes=_by_label),
        watch_by(EVAL_CONFIG, readiness, EVAL_GATE, ByConfig),
        *(Watch(kind, _gates_with_inputs) for kind in (EVAL_DATASET, EVAL_CONNECTION, METRIC_CONFIG)),
    ),
)

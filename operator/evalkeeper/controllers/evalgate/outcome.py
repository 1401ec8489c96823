"""Step 4 of a gate: what its trials and its pods come to, in words for the status and for the pods' conditions."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from evalkeeper.controllers.base import Context
from evalkeeper.controllers.evalgate.checks import Check
from evalkeeper.controllers.evalgate.rollout import Rollout
from evalkeeper.controllers.evalgate.trials import MAX_PAID
from evalkeeper.controllers.indexes import PublishesUnready
from evalkeeper.domain.errors import SPEC_ERRORS, FieldError, Invalid, Missing, Reason
from evalkeeper.domain.verdict import Phase
from evalkeeper.resources.conditions import Health
from evalkeeper.resources.evalgate import EvalGate, Trial, target_name
from evalkeeper.resources.workloads import APPROVED, GATE_LABEL, SERVICE

#: After so many runs with no verdict, a person should look, even where the gate goes on trying.
ERRORS_UNTIL_STALLED = 3


class Outcome(NamedTuple):
    health: Health
    reason: Reason
    #: For a column.
    summary: str
    message: str


def of_trials(trials: Sequence[Trial], checks: Sequence[Check], own: Sequence[Trial], *, serves: bool) -> Outcome:
    """`trials` may hold a baseline's in place of one of the revision's `own`. It `serves` if it was approved."""
    if failed := [each for each in own if each.phase is Phase.FAILED]:
        numbers = "; ".join(f"{each.config}: {each.message}" for each in failed)
        summary = (failed[0].message or "").partition(": ")[2] or failed[0].message or ""
        summary = summary.partition("; stopped with ")[0]
        see = f"See `kubectl eval report {failed[0].run}`"
        if serves:
            return Outcome(Health.STALLED, Reason.SERVING_FAILS, summary, f"serves, but now fails {numbers}. {see}")
        return Outcome(Health.STALLED, Reason.REJECTED, summary, f"was rejected by {numbers}. {see}")
    waiting = [each for each in zip(trials, checks, own, strict=True) if not each[2].decided]
    if not waiting:
        numbers = "; ".join(f"{each.config}: {each.message}" for each in own)
        return Outcome(
            Health.READY, Reason.APPROVED, ", ".join(each.message or "" for each in own), f"passed {numbers}"
        )
    outcomes = [_of_open_trial(trial, check, is_baseline=trial is not its) for trial, check, its in waiting]
    return max(outcomes, key=lambda each: each.health is Health.STALLED)


def _of_open_trial(trial: Trial, check: Check, *, is_baseline: bool) -> Outcome:
    what = f"{trial.config} on the serving pods, as the baseline" if is_baseline else trial.config
    if trial.phase is Phase.RUNNING:
        state = trial.message or "starting"
        summary = (
            f"{'baseline ' if is_baseline else ''}{trial.config} {state if trial.reason == Reason.SCORING else ''}"
        )
        return Outcome(Health.RECONCILING, Reason.SCORING, summary.strip(), f"is being scored by {what}: {state}")
    if trial.reason == Reason.NO_BASELINE:
        fix = "roll back so that it serves again, or approve this one with `kubectl eval approve`"
        return Outcome(Health.STALLED, Reason.NO_BASELINE, "no baseline", f"cannot be compared: {trial.message}: {fix}")
    cause = f"has no verdict of {what} ({trial.reason}): {trial.message}"
    if trial.reason == Reason.TOKEN_BUDGET_EXCEEDED:
        return Outcome(Health.STALLED, Reason.NO_VERDICT, trial.reason, f"{cause}. It is not tried again until then")
    if trial.paid >= MAX_PAID:
        fix = "Once the cause is fixed, an annotation in the pod template makes a new revision"
        return Outcome(
            Health.STALLED, Reason.NO_VERDICT, trial.reason or "", f"{cause}. It was tried {MAX_PAID} times. {fix}"
        )
    if obstacle := check.obstacle:
        health = Health.STALLED if isinstance(obstacle, Invalid) else Health.RECONCILING
        return Outcome(health, obstacle.reason, f"waiting for {check.config}", f"cannot be scored: {obstacle.message}")
    if trial.phase is Phase.ERROR:
        stalled = trial.errors >= ERRORS_UNTIL_STALLED or trial.reason in SPEC_ERRORS
        health, reason = (Health.STALLED, Reason.NO_VERDICT) if stalled else (Health.RECONCILING, Reason.RETRYING)
        return Outcome(health, reason, trial.reason or "", f"{cause}. It will be tried again")
    return Outcome(
        Health.RECONCILING, Reason.WAITING_FOR_PODS, "waiting for pods", f"waits for pods to score by {what}"
    )


def check_protection(ctx: Context, gate: EvalGate, rollout: Rollout) -> None:
    deployment, template = rollout.deployment, rollout.template
    if deployment is None:
        cause = f"this namespace has no Deployment {target_name(gate)!r}: apply it, or correct the name"
        raise Missing.at(Reason.TARGET_NOT_FOUND, ("spec", "targetRef", "name"), cause)
    if template is None or template.labels[GATE_LABEL] != gate.meta.name:
        lines = f"the label `{GATE_LABEL}: {gate.meta.name}` and `readinessGates: [{{conditionType: {APPROVED}}}]`"
        raise Invalid(Reason.UNPROTECTED, f"{deployment} is not gated: its pod template needs {lines}")
    gaps = list(deployment.raw["gaps"])
    for service in ctx.cluster.find(SERVICE, gate.meta.namespace, PublishesUnready()):
        if service.raw["publishesUnready"].items() <= template.labels.items():
            gaps.append(f"{service} sends traffic to held pods: remove its publishNotReadyAddresses")
    if gaps:
        raise Invalid(Reason.UNPROTECTED, f"{deployment} is not protected: {'; '.join(sorted(gaps))}")


def check_up_to_date(rollout: Rollout) -> None:
    """Missing, since a restart often follows the change at once."""
    outdated = [each for each in rollout.present if each.outdated]
    if outdated and (not rollout.revisions or not all(each.pod.approved for each in outdated)):
        assert rollout.deployment is not None
        raise Missing(
            Reason.RESTART_NEEDED,
            f"{outdated[0].outdated} changed after the pod {outdated[0].pod.name} was created, and only a newer pod "
            f"can vouch for it: run `kubectl rollout restart deployment/{rollout.deployment.meta.name}`",
        )


def notices(rollout: Rollout, *, holding: bool) -> Iterator[FieldError]:
    if rollout.template is None or rollout.deployment is None:
        return
    deployment = rollout.deployment.raw
    if deployment["givesUp"]:
        message = f"a rollout ends {deployment['givesUp']} serving pod(s) before the verdict: set maxUnavailable to 0"
        yield FieldError((), message)
    if holding and deployment["overdue"]:
        yield FieldError((), "the rollout reads as failed while it is held for longer than progressDeadlineSeconds")
    serving = sum(each.pod.approved for each in rollout.pods)
    if holding and serving and len(rollout.pods) > serving < deployment["replicas"] - deployment["givesUp"]:
        yield FieldError((), "fewer pods serve than are asked for: a Deployment gives some new ones to a held revision")
    if rollout.revisions and any(each.outdated and each.pod.approved for each in rollout.present):
        yield FieldError((), "some serving pods are older than a change to their ConfigMap or Secret: restart them")

"""Step 3 of a gate: one EvalRun for each config on the pods of a revision, with its baseline and its retries."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from evalkeeper.controllers.base import Context
from evalkeeper.controllers.evalgate.baselines import Subject, Unscored, find_baseline
from evalkeeper.controllers.evalgate.candidate_service import point_at
from evalkeeper.controllers.evalgate.checks import Check
from evalkeeper.controllers.evalgate.ledger import Ledger
from evalkeeper.controllers.evalgate.rollout import GatedPod, Rollout
from evalkeeper.controllers.indexes import ByGate
from evalkeeper.domain.digest import digest, short
from evalkeeper.domain.errors import Reason, clip
from evalkeeper.domain.verdict import Phase
from evalkeeper.resources.base import owned_by
from evalkeeper.resources.conditions import stamp
from evalkeeper.resources.evalgate import EvalGate, Trial
from evalkeeper.resources.evalrun import EVAL_RUN, EvalRun
from evalkeeper.resources.workloads import GATE_LABEL, REVISION_LABEL

#: Each further pod shares the calls, but is one more whose restart voids the run.
PODS_UNDER_TEST = 4
#: So many runs may be paid for without a verdict. A run that was never launched is retried for as long as it takes.
MAX_PAID = 4

_BAD_BASELINE = (Reason.BASELINE_INCOMPARABLE, Reason.BASELINE_NOT_FOUND)


@dataclass
class Trials:
    ctx: Context
    gate: EvalGate
    rollout: Rollout
    ledger: Ledger
    #: The trials that this reconcile wants to see through. Any other run in flight is cancelled.
    wanted: list[Trial] = field(default_factory=list)

    def __post_init__(self) -> None:
        found = self.ctx.cluster.find(EVAL_RUN, self.gate.meta.namespace, ByGate(self.gate.meta.name))
        self.runs = {run.meta.name: run for run in found if owned_by(self.gate)["uid"] in _owners(run)}

    async def advance(self, revision: str, checks: Sequence[Check]) -> list[Trial]:
        """Gives each check's trial or, while that waits for its baseline, the baseline's."""
        pods = [each for each in self.rollout.pods if each.revision == revision]
        subject = Subject(revision, [each for each in pods if each in self.rollout.present] or pods)
        trials = [self.ledger.trial(revision, check) for check in checks]
        for trial in trials:
            await self._follow(trial)
        if any(trial.phase is Phase.FAILED for trial in trials):
            return trials
        return [await self._step(trial, subject, check) for trial, check in zip(trials, checks, strict=True)]

    async def _step(self, trial: Trial, subject: Subject, check: Check) -> Trial:
        if trial.decided or trial.phase is Phase.RUNNING or trial.paid >= MAX_PAID:
            return trial
        baseline = find_baseline(self.rollout, self.ledger, subject.revision, trial, check)
        if isinstance(baseline, Unscored):
            await self._follow(baseline.trial)
            self._replace_if_pruned(baseline.trial)
            await self._start(baseline.trial, baseline.subject, check, None)
            if baseline.trial.run_id is None:
                return baseline.trial
            baseline = baseline.trial.run_id
        await self._start(trial, subject, check, baseline)
        return trial

    async def _follow(self, trial: Trial) -> None:
        self.wanted.append(trial)
        if trial.phase is not Phase.RUNNING or trial.run is None:
            return None
        run = self.runs.get(trial.run) or await self.ctx.cluster.get(EVAL_RUN, self.gate.meta.namespace, trial.run)
        if run is None:
            trial.paid += 1
            return self._retry(trial, Reason.DELETED, f"the EvalRun {trial.run} was deleted")
        status = run.status
        if not status.terminal:
            scoring = status.reason == Reason.SCORING
            trial.reason, trial.message = status.reason or None, status.progress if scoring else status.message or None
        elif status.phase is Phase.PASSED:
            trial.phase, trial.run_id, trial.reason = Phase.PASSED, status.run_id, status.reason
            trial.message = status.worst_gate
        elif status.phase is Phase.FAILED or status.breached:
            trial.phase, trial.run_id, trial.reason = Phase.FAILED, status.run_id, status.reason
            trial.message = clip(status.message, 400)
        else:
            self._note_error(trial, run)
        return None

    def _replace_if_pruned(self, baseline: Trial) -> None:
        """The serving revision is scored only for its rows. If its shared run has lost them, it is scored anew."""
        if baseline.reason == Reason.ROWS_PRUNED and (run := self.runs.get(baseline.run or "")):
            baseline.note_void(run.status.run_id)
            baseline.phase, baseline.reason, baseline.message, baseline.retry_at = Phase.PENDING, None, None, None

    def _note_error(self, trial: Trial, run: EvalRun) -> None:
        status, launched = run.status, run.status.launch is not None and not run.status.shared
        trial.paid += launched
        if status.reason == Reason.TOKEN_BUDGET_EXCEEDED:
            # Another run would spend the budget again. A new budget is a new trial.
            trial.paid = MAX_PAID
        at_once = False
        if status.reason == Reason.PODS_CHANGED:
            trial.note_void(status.run_id)
            at_once = not launched
        if status.reason in _BAD_BASELINE and (unusable := run.raw["spec"].get("baseline", {}).get("runId")):
            trial.note_void(unusable)
            at_once = True
        if at_once:
            trial.phase, trial.reason, trial.message = Phase.PENDING, None, None
        else:
            self._retry(trial, status.reason, status.message)

    def _retry(self, trial: Trial, reason: str, message: str) -> None:
        longest = self.ctx.timing.max_backoff
        trial.phase, trial.reason, trial.message = Phase.ERROR, reason, clip(message, 400)
        trial.errors += 1
        pause = longest * min(3 ** min(trial.errors - 1, 4) / 6, 10)
        trial.retry_at = stamp(self.ctx.now() + pause) if trial.paid < MAX_PAID else None

    async def _start(self, trial: Trial, subject: Subject, check: Check, baseline: str | None) -> None:
        due = trial.retry_at is None or self.ctx.now() >= trial.retry_at
        pods = [each for each in subject.pods if each.pod.answers][:PODS_UNDER_TEST]
        if trial.decided or trial.phase is Phase.RUNNING or trial.paid >= MAX_PAID or not due or not pods:
            return
        if check.obstacle:
            return
        port = self.gate.spec.port_among(pods[0].template.ports)
        if self.gate.spec.candidate_service:
            # One Service serves all runs, so while one uses it, another may start only on the same pods.
            busy = [run for run in self.runs.values() if not run.status.terminal or run.meta.finalizers]
            in_use = {each.name for run in busy if run.spec.pods for each in run.spec.pods.targets}
            pods = [each for each in subject.pods if each.pod.name in in_use] if in_use else pods
            if in_use - {each.pod.name for each in pods}:
                return
            await point_at(self.ctx, self.gate, [each.pod for each in pods], port)
        # The name follows from the status, so a reconcile that is repeated after a crash makes no second run.
        unique = short(digest([self.gate.meta.uid, check.criteria, trial.attempts]))[:5]
        name = f"{self.gate.meta.name[:44].rstrip('.-')}-{subject.revision}-{unique}"
        metadata = {
            "name": name,
            "labels": {GATE_LABEL: self.gate.meta.name, REVISION_LABEL: subject.revision},
            "ownerReferences": [owned_by(self.gate)],
        }
        body = {"metadata": metadata, "spec": self._run_spec(trial, subject.revision, pods, port, check, baseline)}
        if run := await self.ctx.cluster.create(EVAL_RUN, self.gate.meta.namespace, body):
            self.runs[name] = run
        trial.run, trial.phase, trial.attempts = name, Phase.RUNNING, trial.attempts + 1
        trial.reason = trial.message = trial.retry_at = None

    def _run_spec(
        self, trial: Trial, revision: str, pods: Sequence[GatedPod], port: int, check: Check, baseline: str | None
    ) -> dict[str, Any]:
        spec = self.gate.spec
        targets = [{"name": each.pod.name, "containers": each.pod.containers} for each in pods]
        against = {"runId": baseline, "maxRegression": check.tolerances, "significantOnly": spec.significant_only}
        given = {
            "configRef": {"name": check.config, "digest": check.config_digest},
            "config": check.values,
            # Neither the gate's name nor its uid, so that a gate that is made again finds the same verdict.
            "runKey": f"revision {revision}, port {port}",
            "pods": _given({"port": port, "targets": targets, "service": spec.candidate_service, "void": trial.void}),
            "baseline": against if baseline else None,
            "maxErrorRate": spec.max_error_rate,
            "failFast": self._fails_fast(revision) or None,
            "timeout": spec.timeout,
        }
        return _given(given)

    def _fails_fast(self, revision: str) -> bool:
        """Only for a revision that waits to serve. The run of one that has served is needed whole, as a baseline."""
        spec, waiting = self.gate.spec, (*self.rollout.revisions, *self.ledger.replacements(self.rollout))
        wanted = spec.candidate_service is None if spec.fail_fast is None else spec.fail_fast
        has_served = self.ledger.approved(revision) or revision == self.ledger.last_served
        return wanted and revision in waiting and not has_served

    def cancel_the_rest(self) -> None:
        """A run whose revision or criteria have been superseded. Its verdict would be of no use."""
        outdated = {each.pod.name for each in self.rollout.pods if each.outdated}
        for trial in (trial for entry in self.ledger.revisions for trial in entry.trials or ()):
            if trial.phase is Phase.RUNNING and not any(trial is each for each in self.wanted):
                if (run := self.runs.get(trial.run or "")) and run.status.launch and not run.status.shared:
                    trial.paid += 1
                    # Its pods may have answered with the new content, so not even a failure is this revision's.
                    if any(each["name"] in outdated for each in run.raw["spec"]["pods"]["targets"]):
                        trial.note_void(run.status.run_id)
                trial.phase, trial.run = Phase.PENDING, None
                trial.reason, trial.message = Reason.PODS_CHANGED, "its pods were replaced before the verdict"

    async def delete_unlisted(self) -> None:
        """Only once the status is saved: a run that it still names would count as deleted by someone else."""
        listed = {trial.run for entry in self.ledger.revisions for trial in entry.trials or ()}
        for name, run in self.runs.items():
            if name not in listed and not run.meta.deletion_timestamp:
                await self.ctx.cluster.delete(run)


def _owners(run: EvalRun) -> list[str]:
    return [each["uid"] for each in run.raw["metadata"].get("ownerReferences", ())]


def _given(fields: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if value is not None}

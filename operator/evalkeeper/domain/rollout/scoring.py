"""Takes a revision's evaluations to their verdicts: one EvalRun for each config, with its baseline and its retries."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from evalkeeper.domain.digest import digest, short
from evalkeeper.domain.errors import Reason, clip
from evalkeeper.domain.rollout import outcome
from evalkeeper.domain.rollout.actions import Action, DeleteRun, StartRun
from evalkeeper.domain.rollout.history import History
from evalkeeper.domain.rollout.outcome import MAX_PAID, GateOutcome
from evalkeeper.domain.rollout.record import Evaluation, GateRecord, Purpose, Revision
from evalkeeper.domain.rollout.staging import Blueprint, Stage
from evalkeeper.domain.rollout.state import ConfigCheck, GateState, Pod, Policy, RunReport, Workload
from evalkeeper.domain.status import Health, whole_seconds
from evalkeeper.domain.verdict.decision import Phase

_EVICTIONS_WITHOUT_A_PAUSE = 2
_BAD_BASELINE = (Reason.BASELINE_INCOMPARABLE, Reason.BASELINE_NOT_FOUND)


@dataclass
class ScoringTask:
    """One revision's evaluations, and the pod that answers them."""

    entry: Revision
    evaluations: list[tuple[Evaluation, ConfigCheck]]
    blueprint: Blueprint
    #: If there are any, one of these serving pods is scored, and no candidate.
    serving_pods: Sequence[Pod] = ()
    #: True for a revision that waits to be released. Its runs may stop early, as it is nobody's baseline yet.
    awaits_release: bool = False
    #: True until a candidate has shown which images are behind the template's tags.
    needs_images: bool = False
    #: The run that each check compares with, by its criteria. None stands for one that has yet to be made.
    baselines: Mapping[str, str | None] = field(default_factory=dict)

    def lacks_baseline(self, check: ConfigCheck) -> bool:
        return check.criteria in self.baselines and self.baselines[check.criteria] is None

    @property
    def results(self) -> list[Evaluation]:
        return [evaluation for evaluation, _ in self.evaluations]

    @property
    def failed(self) -> bool:
        return any(each.phase is Phase.FAILED for each in self.results)

    @property
    def passed(self) -> bool:
        return all(each.phase is Phase.PASSED for each in self.results)

    @property
    def running(self) -> bool:
        return any(each.phase is Phase.RUNNING for each in self.results)


@dataclass
class Scoring:
    state: GateState
    record: GateRecord
    history: History
    stage: Stage
    now: datetime
    actions: list[Action] = field(default_factory=list)
    wake_at: list[datetime] = field(default_factory=list)
    #: True if a run cannot be launched or followed, as in an outage.
    blocked: bool = False
    #: The evaluations that this decision wants to see through. Any other run in flight is cancelled.
    _wanted: list[Evaluation] = field(default_factory=list)

    def evaluations_of(
        self,
        entry: Revision,
        checks: Sequence[ConfigCheck],
        secrets: str | None = None,
        restart: int | None = None,
        purpose: Purpose | None = None,
    ) -> list[tuple[Evaluation, ConfigCheck]]:
        """Returns this revision's evaluation for each check, and creates it if needed."""
        recheck = short(digest(entry.recheck.wire())) if entry.recheck else None
        occasion, found = (secrets, restart or None, recheck, purpose), []
        for check in checks:
            alike = (it for it in entry.trials or () if (it.criteria, it.occasion) == (check.criteria, occasion))
            new = Evaluation(config=check.config, values=check.slot[1], criteria=check.criteria)
            new.secrets, new.restart, new.recheck, new.purpose = occasion
            found.append((next(alike, new), check))
        chosen = [evaluation for evaluation, _ in found]
        others = [each for each in entry.trials or () if not any(each is it for it in chosen)]
        # The evaluations that give the verdict come first, and of one purpose the latest.
        entry.trials = sorted([*chosen, *others], key=lambda each: each.purpose is not None)
        return found

    def follow(self, task: ScoringTask) -> None:
        """Takes in what has become of the task's runs, and of its candidate."""
        pod = None if task.serving_pods else self.stage.running(task.blueprint.key)
        crash = pod.crash if pod and not pod.evicted else None
        for evaluation in task.results:
            self._wanted.append(evaluation)
            report = self.state.runs.get(evaluation.run or "") if evaluation.phase is Phase.RUNNING else None
            if report and self._take_verdict(evaluation, report):
                continue
            if crash and pod and not evaluation.decided and evaluation.paid < MAX_PAID:
                self._note_crash(evaluation, report, f"in pod {pod.name}, {crash}")
            elif evaluation.phase is Phase.RUNNING:
                evicted = not task.serving_pods and (pod is None or pod.evicted)
                self._follow_run(task, evaluation, report, evicted=evicted)

    def advance(self, task: ScoringTask, workload: Workload, policy: Policy) -> GateOutcome:
        """Starts what can be started of a task that has no verdict, and says how it stands."""
        still_open = [(each, check) for each, check in task.evaluations if not each.decided]

        def found() -> list[GateOutcome]:
            return [it for each, check in still_open if (it := outcome.undecided(each, check, self.state.name))]

        self.blocked |= any(check.obstacle or _was_never_launched(each) for each, check in still_open)
        due = [(each, check) for each, check in still_open if self._is_due(each)]
        startable = [(each, check) for each, check in due if not (check.obstacle or task.lacks_baseline(check))]
        needs_a_pod = bool(startable or (due and task.needs_images))
        # A candidate takes a node's room, so it is not kept through a wait that only a person can end.
        worth_keeping = any(each.health is not Health.STALLED for each in found())
        pod, blueprint = next(iter(task.serving_pods), None), task.blueprint
        if pod is None and (needs_a_pod or worth_keeping):
            pod = self.stage.keep(blueprint, workload)
            if pod is None and needs_a_pod:
                return outcome.worst([self.stage.start(blueprint, workload), *found()])
            if pod and not task.running and (task.needs_images or not pod.answers):
                return outcome.worst([self.stage.waiting_for(pod, blueprint.port, policy.timeout), *found()])
            if pod and (container := blueprint.pins.other_image(blueprint.template["spec"], pod.image_ids)):
                return outcome.image_changed(container, pod.name, workload)
        if pod and pod.answers:
            for evaluation, check in startable:
                self._start_run(task, evaluation, check, pod, policy)
        return outcome.worst(found())

    def baseline_run(self, own: Evaluation, check: ConfigCheck, serving: Revision) -> str | None:
        """Returns the id of a run of the serving revision that this evaluation may be compared with."""
        usable = [
            each
            for each in serving.trials or ()
            if each.slot == check.slot and each.run_id and each.run_id not in (own.void or ())
            # The run of a restart that never went ahead says nothing of what serves.
            if (each.restart or 0) <= (serving.restarts or 0)
        ]
        # One by other criteria may be comparable all the same. The run finds that out before it is paid for.
        best = min(usable, key=lambda it: (it.criteria != check.criteria, it.phase is not Phase.PASSED), default=None)
        return best.run_id if best else None

    def prepare_baseline(self, baseline: Evaluation, own: Evaluation) -> None:
        if not own.asked_for_baseline:  # What was spent for an earlier revision must not hold this one.
            own.asked_for_baseline, baseline.paid, baseline.errors, baseline.retry_at = True, 0, 0, None
        if baseline.decided:  # Its run was of no use. That counts as a try, so that the tries come to an end.
            baseline.disregard(baseline.run_id)
            baseline.phase, baseline.run_id, baseline.paid = Phase.PENDING, None, baseline.paid + 1

    def cancel_the_rest(self, secrets: str | None) -> None:
        """Ends the runs whose revision or criteria have been superseded, and deletes those that nothing lists."""
        evaluations = [each for entry in self.history.revisions for each in entry.trials or ()]
        for evaluation in evaluations:
            if evaluation.phase is Phase.RUNNING and not any(evaluation is each for each in self._wanted):
                report = self.state.runs.get(evaluation.run or "")
                if report and report.launched:
                    evaluation.paid += 1
                    if evaluation.secrets != secrets:  # Its pod may have answered with the new Secret.
                        evaluation.disregard(report.run_id)
                        self.record.rotations = (self.record.rotations or 0) + 1
                _reset(evaluation, Reason.CANCELLED, "it was superseded before its verdict")

    def delete_unlisted_runs(self) -> None:
        listed = {each.run for entry in self.history.revisions for each in entry.trials or ()}
        self.actions += (DeleteRun(name) for name in self.state.runs if name not in listed)

    def _take_verdict(self, evaluation: Evaluation, report: RunReport) -> bool:
        is_baseline = evaluation.purpose is Purpose.BASELINE
        if report.reason == Reason.UNRELIABLE and evaluation.evictions and not report.launched:
            # It shares the run of a candidate that was evicted, whose last calls found no pod.
            evaluation.disregard(report.run_id)
            _reset(evaluation)
            return True
        if report.phase is Phase.PASSED:
            evaluation.phase, evaluation.message = Phase.PASSED, report.summary
        elif report.phase is Phase.FAILED or (
            _cannot_do_better(evaluation, report) if is_baseline else report.breached
        ):
            evaluation.phase, evaluation.message = Phase.FAILED, clip(report.message, 400)
        else:
            return False
        evaluation.run_id, evaluation.reason, evaluation.summary = report.run_id, report.reason, report.summary
        self.record.rotations = None
        return True

    def _follow_run(
        self, task: ScoringTask, evaluation: Evaluation, report: RunReport | None, *, evicted: bool
    ) -> None:
        if evicted:
            # That is no fault of the release. A run that had already failed is shared by the next one.
            _reset(evaluation, Reason.PODS_CHANGED, "its candidate was evicted before the verdict")
            evaluation.evictions = (evaluation.evictions or 0) + 1
            if evaluation.evictions > _EVICTIONS_WITHOUT_A_PAUSE:
                evaluation.phase = Phase.ERROR
                evaluation.retry_at = self._after_a_pause(evaluation.evictions - _EVICTIONS_WITHOUT_A_PAUSE)
        elif report is None:
            evaluation.paid += 1
            self._retry(evaluation, Reason.DELETED, f"the EvalRun {evaluation.run} was deleted")
        elif report.phase.terminal:
            self._note_error(task, evaluation, report)
        else:
            evaluation.reason, evaluation.summary = report.reason or None, report.summary
            evaluation.message = None if report.reason == Reason.SCORING else clip(report.message, 400) or None
            self.blocked |= report.reason != Reason.SCORING

    def _note_crash(self, evaluation: Evaluation, report: RunReport | None, cause: str) -> None:
        if report:
            evaluation.paid += report.launched
            evaluation.disregard(report.run_id)
            evaluation.run = None
        self._retry(evaluation, Reason.CANNOT_START, cause)

    def _note_error(self, task: ScoringTask, evaluation: Evaluation, report: RunReport) -> None:
        evaluation.paid += report.launched
        evaluation.unscored = report.unscored
        if report.reason == Reason.TOKEN_BUDGET_EXCEEDED:
            evaluation.paid = MAX_PAID  # Another run would spend the budget again. A new budget is new criteria.
        if report.reason in _BAD_BASELINE and report.baseline_id:
            evaluation.disregard(report.baseline_id)
            return _reset(evaluation)
        # For a revision that is held, a new run in place of a pruned one would be a second try.
        needs_new_rows = report.reason == Reason.ROWS_PRUNED and not task.awaits_release
        if report.reason == Reason.PODS_CHANGED or needs_new_rows or evaluation.purpose is Purpose.BASELINE:
            evaluation.disregard(report.run_id)
            if report.run_id and not report.launched:  # It only shared an earlier run, which cost nothing.
                return _reset(evaluation)
        return self._retry(evaluation, report.reason, report.message)

    def _retry(self, evaluation: Evaluation, reason: str, message: str) -> None:
        evaluation.phase, evaluation.reason, evaluation.message = Phase.ERROR, reason, clip(message, 400)
        evaluation.errors, evaluation.summary = evaluation.errors + 1, None
        evaluation.retry_at = self._after_a_pause(evaluation.errors) if evaluation.paid < MAX_PAID else None

    def _after_a_pause(self, number: int) -> datetime:
        """With the default backoff, the pauses are 5, 15, 45 and 135 seconds, and then five minutes."""
        return whole_seconds(self.now + self.state.patience.max_backoff * min(3 ** min(number - 1, 4) / 6, 10))

    def _is_due(self, evaluation: Evaluation) -> bool:
        if evaluation.retry_at and evaluation.retry_at > self.now:
            self.wake_at.append(evaluation.retry_at)
            return False
        return evaluation.phase is not Phase.RUNNING and evaluation.paid < MAX_PAID

    def _start_run(
        self, task: ScoringTask, evaluation: Evaluation, check: ConfigCheck, pod: Pod, policy: Policy
    ) -> None:
        entry, port = task.entry, task.blueprint.port
        # The name follows from the record, so a decision that is repeated after a crash makes no second run.
        unique = digest([self.state.uid, check.criteria, evaluation.occasion, evaluation.attempts, pod.containers])
        name = f"{self.state.name[:44].rstrip('.-')}-{entry.revision}-{short(unique)[:5]}"
        # It has neither the gate's name nor its uid, so that a gate that is made again finds the same verdict.
        key = f"revision {entry.digest}, port {port}, occasion {short(digest(evaluation.occasion))}"
        if evaluation.restart and self.state.target:  # A workload that is made again counts its restarts from zero.
            key += f" of {self.state.target[0]}"
        fail_fast, void = policy.fail_fast and task.awaits_release, evaluation.void or ()
        baseline, settle = task.baselines.get(check.criteria), not task.awaits_release
        self.actions.append(
            StartRun(name, entry.revision, key, check, pod, port, baseline, fail_fast, void, settle, evaluation.purpose)
        )
        evaluation.run, evaluation.phase, evaluation.attempts = name, Phase.RUNNING, evaluation.attempts + 1
        evaluation.reason = evaluation.message = evaluation.summary = evaluation.retry_at = None


def _reset(evaluation: Evaluation, reason: str | None = None, message: str | None = None) -> None:
    evaluation.phase, evaluation.reason, evaluation.message = Phase.PENDING, reason, message
    evaluation.run = evaluation.summary = None


def _was_never_launched(evaluation: Evaluation) -> bool:
    return evaluation.phase is Phase.ERROR and not evaluation.paid and evaluation.reason != Reason.CANNOT_START


def _cannot_do_better(baseline: Evaluation, report: RunReport) -> bool:
    """A baseline that lacks as many scores twice running lacks them for good. It is compared on its other rows."""
    is_last_try = baseline.paid + 1 >= MAX_PAID
    return bool(report.unscored) and report.launched and (report.unscored == baseline.unscored or is_last_try)

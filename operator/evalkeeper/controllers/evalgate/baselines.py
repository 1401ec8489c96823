"""What a new revision is compared with: a run of the revision that is serving, or that served last."""

from collections.abc import Sequence
from dataclasses import dataclass

from evalkeeper.controllers.evalgate.checks import Check
from evalkeeper.controllers.evalgate.ledger import Ledger
from evalkeeper.controllers.evalgate.rollout import GatedPod, Rollout
from evalkeeper.domain.digest import digest, short
from evalkeeper.domain.errors import Reason
from evalkeeper.domain.verdict import Phase
from evalkeeper.resources.evalgate import Trial


@dataclass(frozen=True)
class Subject:
    """Pods to score, and the revision that their verdict goes to."""

    revision: str
    pods: Sequence[GatedPod]


@dataclass(frozen=True)
class Unscored:
    """There is no run to compare with, until this trial has scored these pods."""

    trial: Trial
    subject: Subject


def find_baseline(rollout: Rollout, ledger: Ledger, revision: str, own: Trial, check: Check) -> str | Unscored | None:
    """A run's id. Only the first release, and a revision that was approved before, have no baseline."""
    serving = rollout.serving(besides=revision) or ledger.last_served
    if not check.tolerances or serving is None or serving == revision or ledger.approved(revision):
        return None
    pods = [each for each in rollout.pods if each.pod.approved and each.pod.mark and each.pod.mark.revision == serving]
    itself = Subject(serving, [each for each in pods if each.revision == serving])
    # Once their ConfigMap has changed under them, what they answer says nothing of that revision.
    changed = Subject(short(digest([serving, rollout.inputs])), pods)
    # Under its own name, a rejected revision that serves by an override would get a second try.
    rescored = Subject(short(digest([serving, "as a baseline"])), itself.pods)
    for subject in (itself, rescored, changed):
        trials = entry.trials or () if (entry := ledger.find(subject.revision)) else ()
        # One by other criteria may be comparable all the same. The run finds that out before it is paid for.
        for trial in sorted(trials, key=lambda each: each.criteria != check.criteria):
            if trial.slot == check.slot and trial.run_id and trial.run_id not in (own.void or ()):
                return trial.run_id
    if not pods:
        return Unscored(_without_pods(rollout, ledger, serving, check), itself)
    subject = itself if itself.pods else changed
    if subject is itself and ledger.trial(serving, check).phase is Phase.FAILED:
        subject = rescored
    trial = ledger.trial(subject.revision, check)
    if not own.asked_for_baseline:  # what was spent for an earlier revision must not hold this one
        own.asked_for_baseline, trial.paid, trial.errors, trial.retry_at = True, 0, 0, None
    if trial.decided:  # and its run was of no use. That counts, so that it ends if the next is of no use either
        trial.note_void(trial.run_id)
        trial.phase, trial.run_id, trial.paid = Phase.PENDING, None, trial.paid + 1
    return Unscored(trial, subject)


def _without_pods(rollout: Rollout, ledger: Ledger, serving: str, check: Check) -> Trial:
    """A trial that only tells the status why there is no baseline. It is not kept."""
    template = entry.template if (entry := ledger.find(serving)) else None
    trial = Trial(config=check.config, values=check.slot[1], criteria=check.criteria)
    if not any(each.template.digest == template for each in rollout.pods if each not in rollout.present):
        trial.reason = Reason.NO_BASELINE
        trial.message = f"revision {serving} served last, but has no comparable run and no pod left to score"
    return trial

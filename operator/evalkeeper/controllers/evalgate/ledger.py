"""The revisions in a gate's status: which are approved, and what each has been tried on."""

from collections.abc import Collection, Sequence
from datetime import datetime

from evalkeeper.controllers.evalgate.checks import Check
from evalkeeper.controllers.evalgate.rollout import Rollout
from evalkeeper.resources.evalgate import EvalGateStatus, Revision, Trial

APPROVALS_KEPT = 10
OTHERS_KEPT = 5


class Ledger:
    def __init__(self, status: EvalGateStatus, now: datetime) -> None:
        self._status = status
        self._now = now

    @property
    def revisions(self) -> list[Revision]:
        return self._status.revisions or []

    @property
    def last_served(self) -> str | None:
        return self._status.last_served

    def find(self, revision: str | None) -> Revision | None:
        return self._status.entry(revision)

    def entry(self, revision: str) -> Revision:
        if (found := self.find(revision)) is None:
            self._status.revisions = [found := Revision(revision=revision, seen_at=self._now), *self.revisions]
        return found

    def approved(self, revision: str | None) -> bool:
        return (found := self.find(revision)) is not None and found.approved_at is not None

    def note(self, rollout: Rollout) -> None:
        """Takes in the approvals that pods carry, which a gate that was created again has no other record of."""
        for pod in (each.pod for each in rollout.pods):
            if pod.approved and pod.mark and not pod.overridden and not self.approved(pod.mark.revision):
                self.entry(pod.mark.revision).approved_at = self._now
        if serving := rollout.serving():
            self._status.last_served = serving
            marked = (each for each in rollout.pods if each.pod.mark and each.pod.mark.revision == serving)
            self.entry(serving).template = next(marked).template.digest
        for revision in rollout.revisions:
            assert rollout.template is not None
            entry = self.entry(revision)
            entry.inputs, entry.images = rollout.inputs, rollout.template.images[:8]
        if rollout.revisions and (newest := self.entry(rollout.revisions[0])) is not self.revisions[0]:
            newest.seen_at = self._now
            self._status.revisions = [newest, *(each for each in self.revisions if each is not newest)]

    def describe(self, rollout: Rollout) -> None:
        """Notes what each revision is made of while a pod runs it, so that a viewer can compare two of them later."""
        for revision, newest in {each.revision: each for each in rollout.pods}.items():
            if entry := self.find(revision):
                read = (rollout.sources[ref] for ref in newest.template.sources if ref in rollout.sources)
                entry.template, entry.images = newest.template.digest, newest.template.images[:8]
                entry.replica_set, entry.image_ids = newest.pod.replica_set, newest.pod.image_ids
                entry.sources = {"/".join(each.ref): each.digest for each in read} or None

    def trial(self, revision: str, check: Check) -> Trial:
        """By today's criteria."""
        entry = self.entry(revision)
        if (found := next((each for each in entry.trials or () if each.criteria == check.criteria), None)) is None:
            entry.trials = [
                found := Trial(config=check.config, values=check.slot[1], criteria=check.criteria),
                *(entry.trials or ()),
            ]
        return found

    def trim(self, in_use: Collection[str | None], checks: Sequence[Check]) -> None:
        """A dropped rejection is not lost: the platform's run is shared by its runKey."""
        approved = [each.revision for each in self.revisions if each.approved_at][:APPROVALS_KEPT]
        others = [each.revision for each in self.revisions if not each.approved_at][:OTHERS_KEPT]
        kept = {*approved, *others, *in_use, self.last_served}
        self._status.revisions = [each for each in self.revisions if each.revision in kept] or None
        wanted = {check.criteria for check in checks}
        for entry in self.revisions:
            today = [each for each in entry.trials or () if each.criteria in wanted]
            # Until a config has a verdict by today's criteria, its last one may serve as a baseline, or be reverted to.
            undecided = {check.slot for check in checks} - {each.slot for each in today if each.decided}
            older = (each for each in reversed(entry.trials or ()) if each.criteria not in wanted and each.decided)
            entry.trials = [*today, *{each.slot: each for each in older if each.slot in undecided}.values()] or None

    def replacements(self, rollout: Rollout) -> list[str]:
        """The unapproved revisions of the template that served last, while a later one is being rolled out.

        A rotated Secret or a moved tag makes them. Left unscored, a held release would cost the service each lost pod.
        """
        template = served.template if (served := self.find(self.last_served)) else None
        found = (each.revision for each in rollout.pods if each.template.digest == template and each.revision)
        return [each for each in dict.fromkeys(found) if each not in rollout.revisions and not self.approved(each)]

"""Sees to it that the one candidate which a decision needs is running, and that no other is."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from evalkeeper.domain.digest import digest, short
from evalkeeper.domain.errors import Invalid, Reason
from evalkeeper.domain.rollout.actions import Action, DeleteCandidate, StartCandidate
from evalkeeper.domain.rollout.candidate import would_count
from evalkeeper.domain.rollout.outcome import GateOutcome
from evalkeeper.domain.rollout.record import CandidateRecord, GateRecord
from evalkeeper.domain.rollout.revisions import Copy
from evalkeeper.domain.rollout.stamp import Pins
from evalkeeper.domain.rollout.state import GateState, Pod, Workload
from evalkeeper.domain.rollout.templates import Json, labels_of
from evalkeeper.domain.status import Health, whole_seconds

#: After a candidate has made room, the workload's own pods get so long to take it.
HEAD_START = timedelta(seconds=10)
#: A candidate that could not be created is tried again so often.
RETRY = timedelta(seconds=5)


@dataclass(frozen=True)
class Blueprint:
    """Describes the candidate that an evaluation needs."""

    #: A running candidate is kept for as long as this stays the same.
    key: str
    revision: str
    #: It has the pins that are known so far.
    template: Json
    pins: Pins
    port: int
    copies: Sequence[Copy] = ()
    #: Why it must not be started, such as a ConfigMap that is missing.
    obstacle: str | None = None


class Stage:
    def __init__(self, state: GateState, record: GateRecord, now: datetime) -> None:
        self._state, self._record, self._now = state, record, now
        self._kept = False
        self.actions: list[Action] = []
        self.wake_at: list[datetime] = []
        #: True if the candidate cannot start.
        self.blocked = False
        #: True if the pod itself is the cause, so that any pod of its template would wait too.
        self.at_fault = False

    def running(self, key: str) -> Pod | None:
        """Returns the candidate that was started for this key, even if it has ended since."""
        started = self._record.candidate
        return self._state.candidates.get(started.pod) if started and started.key == key else None

    def keep(self, blueprint: Blueprint, workload: Workload) -> Pod | None:
        """Keeps the candidate and returns it, unless it has ended, a Service counts it, or it must make room."""
        pod = self.running(blueprint.key)
        services = would_count(self._state.services, labels_of(blueprint.template))
        if pod is None or pod.ended or would_count(services, pod.labels):
            return None
        starved = _starved_since(workload)
        if starved and starved >= pod.created:
            return None
        assert self._record.candidate is not None
        assert self._record.change is not None
        # That pod may fit nowhere, and this release may be its fix, so the candidate gives way to it only once.
        if starved and pod.scheduled and self._record.change.gave_way_at is None:
            self._record.change.gave_way_at = whole_seconds(self._now)
            return None
        self._kept, self._record.candidate.revision = True, blueprint.revision
        return pod

    def start(self, blueprint: Blueprint, workload: Workload) -> GateOutcome:
        """Asks for a new candidate, and says how that stands."""
        state, starved = self._state, _starved_since(workload)
        assert self._record.change is not None
        if (settled := self._record.change.since + state.patience.settle) > self._now:
            self.wake_at.append(settled)
            return GateOutcome(Health.RECONCILING, Reason.SETTLING, "settling", "waits for the rest of its apply")
        if starved and (free_at := max(starved, self._record.change.gave_way_at or starved) + HEAD_START) > self._now:
            self.wake_at.append(free_at)
            return self._cannot_start(f"the pods of {workload} need the room first", state.patience.for_capacity)
        if blueprint.obstacle:
            self.at_fault = True
            return self._cannot_start(blueprint.obstacle, state.patience.grace)
        if refusal := state.refusal:
            self.wake_at.append(self._now + RETRY)
            patience = timedelta(0) if isinstance(refusal, Invalid) else state.patience.for_capacity
            return self._cannot_start(refusal.message, patience)._replace(reason=refusal.reason)
        # The name follows from the record, so a decision that is repeated after a crash starts no second pod.
        number = self._record.candidates_started = (self._record.candidates_started or 0) + 1
        name = f"{state.name[:40].rstrip('.-')}-candidate-{short(digest([state.uid, blueprint.key, number]))[:8]}"
        self._record.candidate = CandidateRecord(pod=name, revision=blueprint.revision, key=blueprint.key)
        self.actions.append(StartCandidate(name, blueprint.template, blueprint.port, blueprint.copies))
        self._kept = True
        return _starting(name)

    def waiting_for(self, pod: Pod, port: int, timeout: timedelta) -> GateOutcome:
        """Says why a candidate does not answer yet."""
        self.at_fault = not pod.unschedulable
        if not pod.image_ids:
            self.wake_at.append(self._now + RETRY)  # Events are not watched, and only they tell of a volume's trouble.
        if pod.obstacle:
            return self._cannot_start(f"pod {pod.name}: {pod.obstacle}", self._state.patience.for_capacity)
        if self._now < pod.created + timeout:
            self.wake_at.append(pod.created + timeout)
            return _starting(pod.name)
        cause = f"pod {pod.name} is not ready on port {port} within spec.timeout: see `kubectl describe pod {pod.name}`"
        return self._cannot_start(cause, timedelta(0))

    def clear(self) -> None:
        """Deletes each candidate that this decision has no use for."""
        if not self._kept:
            self._record.candidate = None
        wanted = self._record.candidate and self._record.candidate.pod
        self.actions += (DeleteCandidate(name) for name in self._state.candidates if name != wanted)

    def _cannot_start(self, cause: str, patience: timedelta) -> GateOutcome:
        assert self._record.change is not None
        self.blocked = True
        stalls_at = (self._record.change.blocked_since or self._now) + patience
        self.wake_at.append(stalls_at)
        health = Health.STALLED if self._now >= stalls_at else Health.RECONCILING
        return GateOutcome(health, Reason.CANNOT_START, cause, f"has no candidate to score: {cause}")


def _starting(pod: str) -> GateOutcome:
    return GateOutcome(
        Health.RECONCILING, Reason.STARTING, "starting its candidate", f"waits for its candidate, pod {pod}"
    )


def _starved_since(workload: Workload) -> datetime | None:
    """Returns when the workload last found no room for a pod, on a node or in a quota."""
    unscheduled = (pod.created for pod in workload.pods if pod.unschedulable and not pod.ended)
    refused = (group.refused_since for group in workload.groups if group.refused_since and group.replicas)
    return max((*unscheduled, *refused), default=None)

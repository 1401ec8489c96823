"""What a gate's decision can ask for. Each action may be repeated after a crash."""

from collections.abc import Sequence
from dataclasses import dataclass

from evalkeeper.domain.rollout.record import Purpose
from evalkeeper.domain.rollout.revisions import Copy
from evalkeeper.domain.rollout.stamp import Stamp
from evalkeeper.domain.rollout.state import ConfigCheck, Pod, Rollback
from evalkeeper.domain.rollout.templates import Json


@dataclass(frozen=True)
class BeginHold:
    """Pauses the rollout."""


@dataclass(frozen=True)
class Release:
    """Stamps the template and ends the gate's pause, in one write."""

    stamp: Stamp
    rollback: Rollback | None


@dataclass(frozen=True)
class SetGroupTemplate:
    """Writes pins into a group's template, or takes them out. Its pods stay as they are."""

    group: str
    template: Json


@dataclass(frozen=True)
class GuardGroup(SetGroupTemplate):
    """Changes a group's template so that a hold starts only released pods, even while no operator runs."""


@dataclass(frozen=True)
class ScaleGroup:
    group: str
    replicas: int


@dataclass(frozen=True)
class CreateGroup:
    template: Json
    replicas: int


@dataclass(frozen=True)
class CreateCopy:
    copy: Copy


@dataclass(frozen=True)
class StartCandidate:
    name: str
    #: It has the pins that are known so far.
    template: Json
    port: int
    copies: Sequence[Copy]


@dataclass(frozen=True)
class StartRun:
    name: str
    revision: str
    #: Runs with the same key share one run on the platform, so that a rejection is final.
    key: str
    check: ConfigCheck
    pod: Pod
    port: int
    baseline_id: str | None
    fail_fast: bool
    void: Sequence[str]
    #: False if the gate has already waited for the rest of the apply.
    settle: bool
    #: Set if the run is of the serving revision, for a comparison.
    purpose: Purpose | None


@dataclass(frozen=True)
class DetachPod:
    """Takes a pod out of its group, which then starts another. The pod goes on serving."""

    pod: str
    group: str


@dataclass(frozen=True)
class EvictPod:
    pod: str
    #: Its group, which will start another. None for a pod that has been detached.
    group: str | None


@dataclass(frozen=True)
class DeletePod:
    """Ends a pod that is not ready. A disruption budget that is short of pods would refuse its eviction."""

    pod: str
    group: str | None


@dataclass(frozen=True)
class DeleteCandidate:
    name: str


@dataclass(frozen=True)
class DeleteRun:
    name: str


@dataclass(frozen=True)
class DeleteCopy:
    name: str


#: These wait until the status is saved, since the status before may still name their objects.
Deletion = DeleteCandidate | DeleteRun | DeleteCopy
#: A failure of one of these does not keep a release from being scored.
Upkeep = GuardGroup | ScaleGroup | CreateGroup | DetachPod | EvictPod | DeletePod
Action = BeginHold | Release | SetGroupTemplate | CreateCopy | StartCandidate | StartRun | Upkeep | Deletion

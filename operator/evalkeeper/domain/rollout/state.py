"""What a gate observes before it decides. Nothing here depends on the kind of workload."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any

from evalkeeper.domain.digest import digest, short
from evalkeeper.domain.errors import ReconcileError
from evalkeeper.domain.rollout.record import RecheckRecord
from evalkeeper.domain.rollout.revisions import Sources
from evalkeeper.domain.rollout.stamp import Annotation, Stamp
from evalkeeper.domain.rollout.templates import Json
from evalkeeper.domain.verdict.decision import Phase


@dataclass(frozen=True)
class Pod:
    name: str
    created: datetime
    #: The group that it belongs to. A candidate has none, and neither has a pod that is being replaced.
    group: str | None = None
    ip: str | None = None
    ready: bool = False
    containers_ready: bool = False
    #: This digest changes when any container restarts, or another pod takes the name.
    containers: str = ""
    #: The id that the runtime reports for each container that has its image.
    image_ids: Mapping[str, str] = field(default_factory=dict)
    #: True once it is being deleted, or Kubernetes has ended it for a cause outside its containers.
    evicted: bool = False
    #: How a container ended or restarted. It is kept only for a candidate.
    crash: str | None = None
    #: Kubernetes' reason why it cannot start.
    obstacle: str | None = None
    #: True if there is no room for it, or its volume is in use on another node.
    unschedulable: bool = False
    #: True once it has a node. It is kept only for a candidate.
    scheduled: bool = False
    #: True if it has a stamp.
    stamped: bool = False
    #: True if it has a stamp, and was created without that stamp's pins.
    unpinned: bool = False
    #: A container that runs another image than its stamp names.
    other_image: str | None = None
    #: True if it has our readiness gate, and that is neither set nor refused.
    awaits_approval: bool = False
    #: They are kept only for a candidate.
    labels: Mapping[str, str] = field(default_factory=dict)

    @property
    def ended(self) -> bool:
        return self.evicted or self.crash is not None

    @property
    def is_being_created(self) -> bool:
        """Tells whether it has a node, on which none of its containers has been started."""
        return self.scheduled and not (self.image_ids or self.obstacle or self.ended)

    @property
    def answers(self) -> bool:
        """Tells whether it can be called at its own address."""
        return self.containers_ready and self.ip is not None and not self.ended


@dataclass(frozen=True)
class PodGroup:
    """The pods of one template. For a Deployment, that is a ReplicaSet."""

    name: str
    created: datetime
    #: It has the user's own names, even while the stored one is pinned.
    template: Json
    #: The stamp that released this very template, if there is one.
    stamp: Stamp | None
    #: True while the stored template has the stamp's pins.
    pinned: bool
    replicas: int
    ready: int
    #: True once Kubernetes has taken in its present spec.
    observed: bool = True
    #: Since when the API server has refused its pods, as for a quota.
    refused_since: datetime | None = None


class Hold(Annotation):
    """Marks a workload's pause as the gate's."""

    #: True if the user has paused it too. That pause outlasts the gate's.
    paused_by_user: bool = False
    #: The template that was released last, with its stamp, so that its group can be made again if that is lost.
    released: dict[str, Any] | None = None


class Rollback(Annotation):
    """Asks for a released revision with the ConfigMaps that it had, in place of their present content."""

    revision: str
    #: The inputs that it sets aside. The operator fills this in, and the rollback ends when they change. Until then
    #: the workload's own template has the pins, so that the content which is set aside cannot start with no webhook.
    instead_of: str | None = None
    #: The revision's template, which the hold webhook moves into the workload. Only a request has it.
    template: dict[str, Any] | None = None


@dataclass(frozen=True)
class Workload:
    kind: str
    namespace: str
    name: str
    uid: str
    generation: int
    #: The value of the gate's label in its template.
    gate: str | None
    template: Json
    selector: Json
    replicas: int
    #: False if its strategy never runs more pods than it asks for.
    may_surge: bool = True
    #: True if its strategy never runs pods of two templates at once.
    recreates: bool = False
    paused: bool = False
    hold: Hold | None = None
    rollback: Rollback | None = None
    #: True once Kubernetes has taken in its present spec.
    observed: bool = True
    available: int = 0
    #: True if every pod is of its present template.
    updated: bool = False
    #: Kubernetes' reason, if it has given the rollout up.
    failure: str | None = None
    groups: Sequence[PodGroup] = ()
    pods: Sequence[Pod] = ()

    @cached_property
    def stamp(self) -> Stamp | None:
        """Returns the stamp of the last release. During a hold it does not fit the template."""
        return Stamp.of(self.template)

    @property
    def released_groups(self) -> list[tuple[PodGroup, Stamp]]:
        """Lists them with their stamps, the latest release first."""
        found = [(each, each.stamp) for each in self.groups if each.stamp]
        return sorted(found, key=lambda each: (each[1].serial, each[0].created), reverse=True)

    def pods_of(self, group: PodGroup) -> list[Pod]:
        return [each for each in self.pods if each.group == group.name and not each.ended]

    @property
    def lacks_pods(self) -> bool:
        """Tells whether it asks for pods, and has none that is available."""
        return bool(self.replicas) and not self.available

    @property
    def full_name(self) -> str:
        return f"{self.namespace}/{self.name}"

    @property
    def reference(self) -> str:
        """Returns its name as kubectl takes it."""
        return f"{self.kind.lower()}/{self.name}"

    def __str__(self) -> str:
        return f"{self.kind} {self.name}"


@dataclass(frozen=True)
class ConfigCheck:
    """What one entry of configRefs asks of a revision today."""

    config: str
    config_digest: str
    values: Mapping[str, Any] | None
    tolerances: Mapping[str, float]
    #: This digest changes when a verdict would have to be earned anew.
    criteria: str
    #: Why no run of it can be made just now.
    obstacle: ReconcileError | None = None

    @property
    def slot(self) -> tuple[str, str | None]:
        return self.config, short(digest(dict(self.values))) if self.values else None


@dataclass(frozen=True)
class Policy:
    """The part of a gate's spec that says how a revision is scored."""

    checks: Sequence[ConfigCheck]
    port: int | str | None = None
    fail_fast: bool = True
    #: False if runs can reach only the candidate, through its Service.
    reaches_serving_pods: bool = True
    #: How long a candidate may take to start.
    timeout: timedelta = timedelta(hours=1)


@dataclass(frozen=True)
class RunReport:
    """How one of the gate's EvalRuns stands."""

    phase: Phase
    reason: str = ""
    message: str = ""
    #: Its progress, and then the limit with the least margin.
    summary: str | None = None
    run_id: str | None = None
    #: True if it was paid for: it shared no earlier run, and its judge did not end it before its first row.
    launched: bool = False
    #: True for an Error that would have breached a limit whatever its unscored rows had scored.
    breached: bool = False
    #: How many scores it lacks, if it completed with some score for every metric.
    unscored: int | None = None
    baseline_id: str | None = None


@dataclass(frozen=True)
class Patience:
    #: How long a change must stand before a candidate is started for it.
    settle: timedelta
    #: How long something may be missing before the gate gives up waiting for it.
    grace: timedelta
    #: The pauses between tries are multiples of this.
    max_backoff: timedelta

    @property
    def for_capacity(self) -> timedelta:
        """A cluster's autoscaler takes minutes to add a node."""
        return 10 * self.grace


@dataclass(frozen=True)
class GateState:
    name: str
    uid: str
    patience: Patience
    #: An error stands for a workload that is not there, or that this gate cannot hold.
    workload: Workload | ReconcileError
    #: An error stands for a spec or a config by which nothing can be scored.
    policy: Policy | ReconcileError
    #: The uid and the generation of the workload, whether or not this gate can hold it.
    target: tuple[str, int] | None = None
    sources: Sources = field(default_factory=Sources)
    #: The reason for each overridden revision.
    overrides: Mapping[str, str] = field(default_factory=dict)
    #: The latest request for each revision, the oldest first.
    rechecks: Mapping[str, RecheckRecord] = field(default_factory=dict)
    runs: Mapping[str, RunReport] = field(default_factory=dict)
    candidates: Mapping[str, Pod] = field(default_factory=dict)
    #: The pods that were being replaced when the workload left the gate, and that it no longer needs.
    abandoned: Sequence[str] = ()
    #: The names of the workload's copies of ConfigMaps.
    copies: frozenset[str] = frozenset()
    #: The selectors of the namespace's Services.
    services: Sequence[Json] = ()
    #: Why the candidate that this very decision asked for could not be created.
    refusal: ReconcileError | None = None

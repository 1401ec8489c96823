"""What a gate remembers from one decision to the next. It is kept in the EvalGate's status."""

from collections.abc import Mapping
from datetime import datetime
from enum import StrEnum

from evalkeeper.domain.rollout.stamp import Pins
from evalkeeper.domain.status import StatusModel
from evalkeeper.domain.verdict.decision import Phase

#: An EvalRun can be told of so many platform runs that it must not share.
MAX_VOID = 16


class Purpose(StrEnum):
    """Why a revision is scored, where that is not for a verdict on it."""

    BASELINE = "Baseline"
    SERVING_POD = "ServingPod"


class Evaluation(StatusModel):
    """One config, scored on one revision."""

    config: str
    """The EvalConfig's name."""
    values: str | None = None
    """A digest of the values that the gate gives its template."""
    criteria: str
    """A digest of the config, of its dataset, connections and params, and of this gate's tolerances."""
    secrets: str | None = None
    """A keyed digest of the Secrets that the pod read."""
    restart: int | None = None
    """The number of the restart that it was scored for."""
    recheck: str | None = None
    """A digest of the entry of spec.rechecks that asked for it."""
    purpose: Purpose | None = None
    """Baseline, to compare a new revision with; ServingPod, to compare a restart with. Absent for a verdict."""
    carried_from: str | None = None
    """The revision that earned this result, where that is another one, which differs only in labels or annotations."""
    run: str | None = None
    """Its latest EvalRun."""
    run_id: str | None = None
    """That run's id on the platform, once it has a verdict."""
    phase: Phase = Phase.PENDING
    """Passed and Failed are final. Error is retried."""
    reason: str | None = None
    """That run's reason, or CannotStart if the candidate crashed."""
    message: str | None = None
    """Its numbers, or its error."""
    summary: str | None = None
    """Its progress, and then the limit with the least margin."""
    attempts: int = 0
    """How many EvalRuns were made."""
    errors: int = 0
    """How many tries ended with no verdict."""
    paid: int = 0
    """How many of those had launched a run."""
    evictions: int | None = None
    """How many of its candidates were evicted in mid-run. They cost no try."""
    unscored: int | None = None
    """How many scores its last run lacked."""
    retry_at: datetime | None = None
    """When the next try is made."""
    void: list[str] | None = None
    """Platform runs that don't count, because other containers answered them, or that are no use as its baseline."""
    asked_for_baseline: bool | None = None
    """Set once the serving revision has had to be scored for it."""

    @property
    def slot(self) -> tuple[str, str | None]:
        """Tells an entry of configRefs from the others, also when its criteria change."""
        return self.config, self.values

    @property
    def occasion(self) -> tuple[str | None, int | None, str | None, Purpose | None]:
        """A revision is scored by the same criteria again only when this differs."""
        return self.secrets, self.restart, self.recheck, self.purpose

    @property
    def decided(self) -> bool:
        return self.phase in (Phase.PASSED, Phase.FAILED)

    def disregard(self, run_id: str | None) -> None:
        if run_id and run_id not in (self.void or ()):
            self.void = [*(self.void or ()), run_id][-MAX_VOID:]


class RecheckRecord(StatusModel):
    """The latest request to score a revision again."""

    reason: str
    """Why."""
    requested_at: str | None = None
    """When, as the request gave it."""


class Revision(StatusModel):
    """A pod template, with the digests of its images and the content of its ConfigMaps."""

    revision: str
    """The first twelve digits of its digest. Until a candidate has pulled the images, it covers only the rest."""
    digest: str | None = None
    """The full SHA-256. Absent for a revision that release 0.1.0 recorded."""
    formerly: str | None = None
    """The name that it had before its images were known, or under release 0.1.0. An override may use either."""
    inputs: str | None = None
    """A digest of all but the images."""
    template: str | None = None
    """A digest of the pod template alone."""
    without_metadata: str | None = None
    """A digest of all but the labels and annotations. Revisions that share it share a rejection."""
    without_chart_version: str | None = None
    """A digest of all but the labels with the chart's version. Revisions that share it share an approval."""
    images: list[str] | None = None
    """As the template names them."""
    replica_set: str | None = None
    """The ReplicaSet that has its pod template, from its release until revisionHistoryLimit removes that."""
    image_ids: dict[str, str] | None = None
    """The image that each container ran, by the container's name, as release 0.1.0 recorded it."""
    pins: Pins | None = None
    sources: dict[str, str] | None = None
    """A digest of each ConfigMap that it reads, by kind/name, or `absent`."""
    seen_at: datetime
    """When it last became the Deployment's present revision."""
    approved_at: datetime | None = None
    """When it passed."""
    released_at: datetime | None = None
    """When it was first let into service, or found serving. A rollback to it then needs no run."""
    unscored: bool | None = None
    """Set if it went into service by an override, or in spite of a rejection, and has not passed since."""
    content_unknown: bool | None = None
    """Set if it was found serving, with a ConfigMap that had changed since its pods started."""
    restarts: int | None = None
    """How often it has been restarted."""
    recheck: RecheckRecord | None = None
    trials: list[Evaluation] | None = None
    """Its evaluations. The first ones are those that count now, one for each config."""

    @property
    def names(self) -> list[str]:
        return [self.revision, *filter(None, [self.formerly])]

    def override_in(self, overrides: Mapping[str, str]) -> str | None:
        """Returns the reason of an override that lists this revision under either of its names."""
        return next((overrides[name] for name in self.names if name in overrides), None)

    @property
    def failed(self) -> bool:
        """Tells whether the latest verdict of one of its configs is against it. A restart that was held is left out."""
        own = (each for each in reversed(self.trials or ()) if each.decided and each.purpose is None)
        latest = {each.slot: each.phase for each in own if (each.restart or 0) <= (self.restarts or 0)}
        return Phase.FAILED in latest.values()

    @property
    def how_it_serves(self) -> str:
        """These words follow "serves" in a message about an override."""
        return "although it failed" if self.failed else "unscored"

    @property
    def rejected(self) -> bool:
        return any(each.phase is Phase.FAILED and each.purpose is None for each in self.trials or ())


class PendingChange(StatusModel):
    """The state of the Deployment, its ConfigMaps and its Secrets that the gate is working on."""

    key: str
    """A digest of that state."""
    since: datetime
    """When the gate first saw it."""
    revision: str | None = None
    """The revision that it comes to, once a candidate has pulled its images."""
    blocked_since: datetime | None = None
    """Since when its candidate could not start, or its runs could not be launched."""
    gave_way_at: datetime | None = None
    """When its candidate gave up a node to a pod of the Deployment that had been waiting for longer."""
    at_fault: bool | None = None
    """Set if the cause of that is in the pod itself, and is no outage or lack of room."""


class FailingSecrets(StatusModel):
    """A period in which the serving revision failed with its Secrets. Pods from that period still have them."""

    digest: str
    """A keyed digest of those Secrets."""
    since: datetime
    """When they were written."""
    until: datetime | None = None
    """When they were replaced."""


class CandidateRecord(StatusModel):
    """The pod that is being scored."""

    pod: str
    """Its name."""
    revision: str
    """What it runs. For a baseline, that is the serving revision."""
    key: str
    """A digest of what it was started for. It is replaced when that changes."""


class AdmittedChange(StatusModel):
    """The webhook has admitted a change that the operator has yet to see. The gate is not Ready meanwhile."""

    uid: str | None = None
    """The Deployment's. Absent if it is being created."""
    after_generation: int
    """The generation that the change replaces."""
    at: datetime
    """When it was admitted."""


class TrackedSource(StatusModel):
    """A ConfigMap or a Secret that the pod template reads."""

    kind: str
    """ConfigMap or Secret."""
    name: str
    """Its name."""
    digest: str
    """Of the keys that are read. For a Secret it is keyed, so that no guess at a value can be checked against it."""
    observed_version: int | None = None
    """Its resourceVersion when it was last read, so that a tool can tell whether this status has taken a write in."""


class GateRecord(StatusModel):
    revision: str | None = None
    """The Deployment's present revision."""
    serving: str | None = None
    """The latest released revision that has a ready pod or, with none, the one that would be started."""
    held: bool | None = None
    """Set while the gate keeps the Deployment's rollout paused."""
    pods: str | None = None
    """As in 2 serving."""
    summary: str | None = None
    """The numbers that decided, or what it waits for."""
    override: str | None = None
    """Set while the present or the serving revision is released only by an override: which, and why."""
    last_rejected: str | None = None
    """The revision that was rejected last, until another new one is released. A rollback leaves it."""
    target_generation: int | None = None
    """The Deployment's generation that this status describes."""
    target_uid: str | None = None
    """That Deployment's uid."""
    rolled_out: str | None = None
    """A digest of the last release whose rollout was seen to finish."""
    admitted: AdmittedChange | None = None
    change: PendingChange | None = None
    failing_secrets: FailingSecrets | None = None
    candidate: CandidateRecord | None = None
    rotations: int | None = None
    """How many runs a change of a Secret has cancelled since the last verdict."""
    candidates_started: int | None = None
    """How many candidates this gate has started."""
    revisions: list[Revision] | None = None
    """The newest first: at least the last ten released ones, and the last five others."""
    sources: list[TrackedSource] | None = None
    """Those that can change what a pod answers."""

    def entry(self, revision: str | None) -> Revision | None:
        return next((each for each in self.revisions or () if each.revision == revision), None)

    @property
    def present(self) -> Revision | None:
        return self.entry(self.revision)

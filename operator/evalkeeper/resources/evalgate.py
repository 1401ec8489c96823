"""EvalGate: holds a Deployment's new pods out of service until they have passed."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field

from evalkeeper.domain.config.content import Content, metric_names
from evalkeeper.domain.config.fields import Explained, checked, immutable, rule
from evalkeeper.domain.config.parsing import ANY
from evalkeeper.domain.errors import FieldError, Invalid, Reason
from evalkeeper.domain.verdict import Phase
from evalkeeper.resources import published
from evalkeeper.resources.base import Column, Kind, KubeObject, ObjectName, Spec, StatusModel
from evalkeeper.resources.conditions import Status
from evalkeeper.resources.evalconfig import EvalConfigSpec
from evalkeeper.resources.evalrun import MAX_VOID, ErrorRate, Port, ServiceName, Timeout, Tolerances

MAX_CONFIGS = 8
MAX_OVERRIDES = 32
MAX_GATE_NAME = 63
GATE_NAME_FITS = rule(
    f"size(self.metadata.name) <= {MAX_GATE_NAME}",
    f"a gate's name is a label's value, so it has at most {MAX_GATE_NAME} characters",
)


class TargetRef(Spec):
    """The Deployment to protect, in this namespace. Immutable."""

    kind: Literal["Deployment"] = "Deployment"
    """Only Deployment."""
    name: ObjectName
    """Its metadata.name."""


class GateConfigRef(Spec):
    """An EvalConfig in this namespace. It needs a threshold, a ceiling or a gate, and must call a model."""

    name: ObjectName
    """Its metadata.name."""
    config: dict[str, Any] | None = None
    """Values for the parameters in its config_spec."""


class Override(Spec):
    """Lets one revision serve unscored, for as long as it is listed here."""

    revision: Annotated[
        str,
        Field(max_length=12, pattern=r"^[0-9a-f]{12}$"),
        Explained("must be a revision as `kubectl get evalgates` shows it, in quotes"),
    ]
    """As in status.revision."""
    reason: Annotated[str, Field(max_length=300, pattern=r"\S"), Explained("must say why")]
    """Why. The status and a Warning show it."""


class EvalGateSpec(Spec):
    """Which Deployment is held, and what its pods must pass."""

    model_config = ConfigDict(
        json_schema_extra=checked(
            immutable("targetRef"),
            rule("has(self.maxRegression) || !self.significantOnly", "significantOnly needs maxRegression"),
        )
    )

    target_ref: TargetRef
    config_refs: Annotated[list[GateConfigRef], Field(min_length=1, max_length=MAX_CONFIGS)]
    """All must pass."""
    port: Port | None = None
    """The pod's port. Defaults to its only declared one. The config's connection gives the rest of the call."""
    max_regression: Tolerances | None = None
    """How much worse than the serving revision each metric's mean may be, on today's dataset."""
    significant_only: bool = False
    """Reject only when the whole 95% interval lies beyond that tolerance."""
    max_error_rate: ErrorRate = 0
    """The share of rows that may go unscored, for each gated metric and each slice of a gate."""
    fail_fast: bool | None = None
    """Stop scoring a new revision once it cannot pass. On by default, except with candidateService."""
    timeout: Timeout = "1h"
    """For each run, as in 90s, 30m or 1h30m."""
    overrides: Annotated[list[Override], Field(max_length=MAX_OVERRIDES)] | None = None
    """`kubectl eval approve` adds one."""
    candidate_service: ServiceName | None = None
    """For a hosted platform: a Service that the operator makes, and points at only the pods under test."""

    def field_errors(self) -> Iterator[FieldError]:
        if self.significant_only and not self.max_regression:
            yield FieldError(("significantOnly",), "significantOnly needs maxRegression")
        for number, ref in enumerate(self.config_refs):
            if ref in self.config_refs[:number]:
                yield FieldError(("configRefs", number), f"{ref.name} is listed twice")

    def port_among(self, declared: Sequence[int]) -> int:
        if self.port is None and len(declared) != 1:
            has = f"the ports {', '.join(map(str, declared))}" if declared else "no port"
            raise Invalid.at(Reason.INVALID_SPEC, ("spec", "port"), f"is required, as the pod template declares {has}")
        return self.port or declared[0]

    def tolerances(self, configs: Sequence[tuple[EvalConfigSpec, Content]]) -> list[dict[str, float]]:
        """For each config, the entries of maxRegression that it computes. A project's default metrics may be any."""
        allowed, named = self.max_regression or {}, [metric_names(content) for _, content in configs]
        unclaimed = allowed.keys() - set().union(*named)
        if unclaimed and all(named):
            where = ("spec", "maxRegression", min(unclaimed))
            raise Invalid.at(Reason.INVALID_GATE, where, "no config of this gate computes that metric")
        found = []
        for own, (config, content) in zip(named, configs, strict=True):
            gated = {gate.scope.metric for _, gate in config.own_gates.with_thresholds(content.thresholds)}
            found.append({name: allowed[name] for name in allowed if name in (own or unclaimed | gated)})
        return found


def check_config(number: int, name: str, config: EvalConfigSpec, content: Content) -> None:
    """Refuses a config that could not judge a pod. The operator and `lint` both ask."""
    where = ("spec", "configRefs", number)
    if not (content.thresholds or config.own_gates):
        cause = f"EvalConfig {name} has no thresholds, ceilings or gates, so it would let any first release through"
        raise Invalid.at(Reason.NO_GATE, where, f"{cause}: add one")
    if not content.calls_a_model:
        cause = f"EvalConfig {name} scores recorded data, and would never call the pods"
        raise Invalid.at(Reason.NOT_RUNNABLE, where, f"{cause}: give it a connection_id")


class Trial(StatusModel):
    """One config, scored on one revision."""

    config: str
    """The EvalConfig's name."""
    values: str | None = None
    """A digest of the values that the gate gives its template."""
    criteria: str
    """A digest of the config, of its dataset, connections and params, and of this gate's tolerances."""
    run: str | None = None
    """Its latest EvalRun."""
    run_id: str | None = None
    """That run's id on the platform, once it has a verdict."""
    phase: Phase = Phase.PENDING
    """Passed and Failed are final. Error is retried."""
    reason: str | None = None
    """That run's reason."""
    message: str | None = None
    """Its numbers, or its error."""
    attempts: int = 0
    """How many EvalRuns were made."""
    errors: int = 0
    """How many of them ended with no verdict."""
    paid: int = 0
    """How many of those had been launched."""
    retry_at: datetime | None = None
    """When the next one is made."""
    void: list[str] | None = None
    """Platform runs that don't count, because other containers answered them, or that are no use as its baseline."""
    asked_for_baseline: bool | None = None
    """Set once the serving pods have had to be scored for it."""

    @property
    def slot(self) -> tuple[str, str | None]:
        """Tells an entry of configRefs from the others, also when its criteria change."""
        return self.config, self.values

    def note_void(self, run_id: str | None) -> None:
        if run_id:
            self.void = [*(self.void or ()), run_id][-MAX_VOID:]

    @property
    def decided(self) -> bool:
        return self.phase in (Phase.PASSED, Phase.FAILED)


class Revision(StatusModel):
    """A pod template, with the image ids that it ran and the content of its ConfigMaps and Secrets."""

    revision: str
    """A digest of all that."""
    inputs: str | None = None
    """A digest of all but the image ids."""
    template: str | None = None
    """A digest of the pod template alone."""
    images: list[str] | None = None
    """As the template names them."""
    replica_set: str | None = None
    """The ReplicaSet that has its pod template, until the Deployment's revisionHistoryLimit removes that."""
    image_ids: dict[str, str] | None = None
    """The image that each container really ran, by the container's name."""
    sources: dict[str, str] | None = None
    """A digest of each ConfigMap and Secret that it read, by kind/name, or `absent`. A Secret's is keyed."""
    seen_at: datetime
    """When it last became the Deployment's present revision."""
    approved_at: datetime | None = None
    """When it passed. From then on its pods serve with no call to the platform."""
    trials: list[Trial] | None = None
    """The latest for each config."""


class TrackedSource(StatusModel):
    """A ConfigMap or a Secret that the pods read."""

    kind: str
    """ConfigMap or Secret."""
    name: str
    """Its name."""
    digest: str
    """Of its content. For a Secret it is keyed, so that no guess at a value can be checked against it."""
    since: datetime | None = None
    """It has had that content at least since then."""
    version: int | None = None
    """Its resourceVersion when it was first seen so."""
    observed_version: int | None = None
    """Its resourceVersion when it was last read, so that a tool can tell whether this status has taken a write in."""
    last_digest: str | None = None
    """While it is absent, the digest that it had."""
    replaced: bool | None = None
    """Set once it has been seen with other content."""


class EvalGateStatus(Status):
    """What is serving, what is held, and why."""

    revision: str | None = None
    """The Deployment's present revision. Absent until one of its pods runs."""
    serving: str | None = None
    """The approved revision that most serving pods run."""
    last_served: str | None = None
    """The same, kept while no pod serves. It is the baseline then."""
    pods: str | None = None
    """As in 2 serving, 1 held."""
    summary: str | None = None
    """The numbers that decided, or what it waits for."""
    override: str | None = None
    """Set while the present or the serving revision is approved only by an override: which, and why."""
    target_generation: int | None = None
    """The Deployment's generation that this status describes."""
    revisions: list[Revision] | None = None
    """The newest first: at least the last ten approved ones, and the last five others."""
    sources: list[TrackedSource] | None = None
    """Kept to tell whether a pod started before a change."""

    def entry(self, revision: str | None) -> Revision | None:
        return next((each for each in self.revisions or () if each.revision == revision), None)

    @property
    def present(self) -> Revision | None:
        return self.entry(self.revision)

    @property
    def remarks(self) -> list[tuple[str, str]]:
        return [*super().remarks, *([(Reason.OVERRIDDEN, self.override)] if self.override else ())]


EVAL_GATE = Kind(
    name="EvalGate",
    short_name="evg",
    description="Holds a Deployment's new pods out of service, scores those pods, and lets them serve if they pass.",
    spec=EvalGateSpec,
    status=EvalGateStatus,
    rules=(GATE_NAME_FITS,),
    no_blanks=(("configRefs", ANY, "config"), ("maxRegression",), ("maxRegression", ANY), ("candidateService",)),
    columns=(
        published.READY,
        published.REASON,
        Column("Revision", ".status.revision"),
        Column("Serving", ".status.serving"),
        Column("Pods", ".status.pods"),
        Column("Summary", ".status.summary"),
        published.AGE,
        Column("Deployment", ".spec.targetRef.name", wide=True),
        published.MESSAGE,
    ),
)
EvalGate = KubeObject[EvalGateSpec, EvalGateStatus]


def target_name(gate: EvalGate) -> str:
    """This and `overrides` read the raw spec, since a gate with an invalid one must still let approved pods serve."""
    return str(gate.raw["spec"]["targetRef"]["name"])


def overrides(gate: EvalGate) -> Mapping[str, str]:
    return {each["revision"]: each["reason"] for each in gate.raw["spec"].get("overrides", ())}


def present_trials(gate: EvalGate) -> list[Trial]:
    """One for each config. Those by earlier criteria are listed after them."""
    entry = gate.status.present
    return (entry.trials or [])[: len(gate.raw["spec"]["configRefs"])] if entry else []

"""An EvalRun's status: its verdict, and all that the verdict needs once the config is out of reach."""

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any, Literal, Self

from pydantic import Field

from evalkeeper.domain.config.content import Pin, split_dataset
from evalkeeper.domain.config.inputs import NO_CONNECTION, UNREPORTED, DatasetIdentity, Endpoint, Inputs
from evalkeeper.domain.errors import Reason
from evalkeeper.domain.records.entities import Scale, Scope
from evalkeeper.domain.status import Health
from evalkeeper.domain.verdict.baseline import BaselineResult, Tolerance
from evalkeeper.domain.verdict.calls import CallCounts
from evalkeeper.domain.verdict.decision import Criteria, LimitResult, Phase, Verdict
from evalkeeper.domain.verdict.limits import Comparison, Limit
from evalkeeper.domain.verdict.slices import Slicing
from evalkeeper.domain.verdict.statistics import Statistic
from evalkeeper.resources.base import StatusModel
from evalkeeper.resources.conditions import Status

MAX_STATUS_BYTES = 32 * 1024
MAX_LISTED_SLICES = 10


class Scoped(StatusModel):
    metric: str
    """The metric's name."""
    partition_type: str | None = None
    """The target's, for a version 2 config."""
    partition_id: str | None = None
    """The target's, for a version 2 config."""

    @property
    def scope(self) -> Scope:
        return Scope(self.metric, self.partition_type, self.partition_id)


class EffectiveParams(Scoped):
    """What one metric is scored with."""

    params: dict[str, Any]
    """opConfig over inline params over the pin over the metric's defaults, key by key."""


class SliceScore(StatusModel):
    """The rows that share one value in the forEach column."""

    value: str
    """That value. It is empty for blank cells, and a long one is cut."""
    score: float | None = None
    """The gate's statistic. Absent where there is none to trust."""
    count: int
    """Rows that were scored. Each repeat counts."""
    error_count: int
    """Rows that were not."""
    passed: bool
    """Whether the gate held here."""


class Slices(StatusModel):
    """How the slices of a gate with forEach fared."""

    total: int
    """How many there are. A run that stopped early counts only those that it had lost."""
    breached: int
    """How many of them breach the gate."""
    worst: list[SliceScore]
    """At most ten, the worst first. Those with no score to trust count as worst."""


class Threshold(Scoped):
    """A gate, and how the run fared against it."""

    statistic: Statistic | None = None
    """Absent for the mean."""
    where: dict[str, str] | None = None
    """It takes only the rows with these values."""
    for_each: str | None = None
    """It must hold for each value of this column."""
    comparison: Comparison
    """>= for a threshold or atLeast, <= for a ceiling or atMost."""
    threshold: float
    """The bound."""
    unit: str | None = None
    """Of a quantity, as in s or tokens."""
    score: float | None = None
    """The statistic; with forEach, the worst slice's. Absent until the run ends, and where there is none to trust."""
    count: int | None = None
    """With where: the rows that it matched. Each repeat counts."""
    passed: bool | None = None
    """Whether the gate held. Absent until the run is judged."""
    slices: Slices | None = None

    @classmethod
    def of(cls, gate: Limit) -> Self:
        return cls(
            **vars(gate.scope),
            statistic=None if gate.statistic is Statistic.MEAN else gate.statistic,
            where=dict(gate.slicing.where) or None,
            for_each=gate.slicing.for_each,
            comparison=gate.comparison,
            threshold=gate.bound,
            unit=gate.scale.unit,
        )

    @classmethod
    def judged(cls, result: LimitResult) -> Self:
        gate, entry = result.limit, cls.of(result.limit)
        entry.score, entry.passed = result.score, result.passed if result.judged else None
        if entry.where and result.slices:
            entry.count = sum(each.count + each.error_count for each in result.slices)
        if entry.for_each and result.slices:
            worst = [
                SliceScore(
                    value=each.name,
                    score=each.score,
                    count=each.count,
                    error_count=each.error_count,
                    passed=each.score is not None and gate.holds(each.score),
                )
                for each in result.slices[:MAX_LISTED_SLICES]
            ]
            entry.slices = Slices(total=len(result.slices), breached=len(result.breached_slices), worst=worst)
        return entry

    def with_worst_slices(self, kept: int) -> Self:
        slices = self.slices and self.slices.model_copy(update={"worst": self.slices.worst[:kept]})
        return self.model_copy(update={"slices": slices})

    @property
    def worst_slice(self) -> str | None:
        return self.slices.worst[0].value if self.slices else None

    @property
    def summary(self) -> str:
        """As in `0.41 < 0.6 in category=billing`."""
        gate = self.limit
        found = "no score" if self.score is None else gate.shown(self.score)
        return found if self.worst_slice is None else f"{found} in {Slicing((), self.for_each).label(self.worst_slice)}"

    @property
    def limit(self) -> Limit:
        statistic, slicing = self.statistic or Statistic.MEAN, Slicing.of(self.where, self.for_each)
        return Limit(self.scope, statistic, self.comparison, self.threshold, slicing, Scale(unit=self.unit))


class MetricScore(Scoped):
    """One metric's result."""

    mean: float | None = None
    """The mean over the scored rows."""
    unit: str | None = None
    """Of a quantity, as in s or tokens."""
    count: int
    """Rows that were scored. Each repeat counts."""
    error_count: int
    """Rows that were not."""


class CallsStatus(StatusModel):
    """What became of the calls of the rows that are done. One call may take several attempts."""

    total: int
    """How many there were. Each repeat counts."""
    failed_at_first: int
    """Calls whose first attempt gave no usable reply. A 429 is no failure."""
    failed_attempts: int
    """All attempts that failed."""
    throttled: int
    """Attempts that were answered with 429, and waited out."""
    cached: int
    """Replies that said that they came from a cache."""
    first_failure: str | None = None
    """Why the first of those attempts failed."""

    @classmethod
    def of(cls, counts: CallCounts) -> Self:
        return cls.model_validate(vars(counts))

    def __str__(self) -> str:
        found = {
            "failed at first": self.failed_at_first,
            "failed attempts": self.failed_attempts,
            "throttled attempts": self.throttled,
            "from a cache": self.cached,
        }
        return ", ".join([f"{self.total:,} in all", *(f"{count:,} {what}" for what, count in found.items() if count)])


class Interval(StatusModel):
    """A bootstrap 95% interval of the difference. A metric of the whole dataset has none."""

    low: float
    """Its lower end."""
    high: float
    """Its upper end."""


class BaselineLimit(Scoped):
    """A tolerance, and how the run fared against it."""

    max_regression: float
    """How much worse the mean may be."""
    unit: str | None = None
    """Of a quantity, as in s or tokens."""
    higher_is_better: bool
    """Which way is worse."""
    judged: bool = True
    """False where the metric calls no judge, so that the two runs' judges may differ."""
    baseline: float
    """The baseline's mean, fixed at launch."""
    score: float | None = None
    """This run's mean."""
    difference: float | None = None
    """This run less the baseline, over the rows that the baseline scored."""
    interval: Interval | None = None
    pairs: int | None = None
    """How many rows both scored."""
    lost: int | None = None
    """How many rows, or repeats of them, only the baseline scored. They count with the worst score."""
    passed: bool | None = None
    """Whether the run kept up. Absent until it is compared."""

    @classmethod
    def of(cls, tolerance: Tolerance, baseline: float) -> Self:
        more = {"baseline": baseline, "unit": tolerance.scale.unit}
        return cls.model_validate(vars(tolerance) | vars(tolerance.scope) | more)

    def tolerance(self, scale: Scale) -> Tolerance:
        return Tolerance(self.scope, self.max_regression, self.higher_is_better, self.judged, scale)


class Baseline(StatusModel):
    """The run that this one is compared with, fixed at launch."""

    run_id: str
    """Its id on the platform."""
    run_name: str | None = None
    """Its EvalRun, where runRef named one."""
    gates: list[BaselineLimit]
    """One for each entry of maxRegression."""


class PinnedMetricConfig(StatusModel):
    """A stored metric config that the run pins."""

    metric: str
    """The metric's name."""
    config_name: str
    """The config's name on the platform."""
    config_version: str
    """Its version."""
    params_digest: str
    """The digest of its params at launch."""
    params: dict[str, Any] | None = None
    """Those params."""

    @property
    def pin(self) -> Pin:
        return Pin(self.metric, self.config_name, self.config_version)


class PinnedConnection(StatusModel):
    """An endpoint that the run calls, as it was at the launch."""

    id: str
    """Its id on the platform."""
    settings: dict[str, Any]
    """Those that can change an answer, such as url and model. A prompt or a long value is shown as its digest."""
    complete: bool
    """Whether the platform says that no other setting can."""

    @classmethod
    def of(cls, connection: Endpoint) -> Self | None:
        return cls.model_validate(vars(connection)) if connection.id else None


class PinnedScale(StatusModel):
    """The scores that a metric can give."""

    min: float | None = None
    """The lowest. Absent where there is none."""
    max: float | None = None
    """The highest. Absent where there is none."""
    unit: str | None = None
    """Of a quantity, as in s or tokens."""

    @classmethod
    def of(cls, scale: Scale) -> Self:
        low, high = (end if math.isfinite(end) else None for end in (scale.low, scale.high))
        return cls(min=low, max=high, unit=scale.unit)

    @property
    def scale(self) -> Scale:
        return Scale.of(self.min, self.max, self.unit)


class Pinned(StatusModel):
    """Exactly what the run uses."""

    digest: str
    """Covers the snapshot's content."""
    config_digest: str
    """The EvalConfig's status.digest at launch."""
    snapshot_id: str
    """The snapshot's id on the platform."""
    snapshot_name: str
    """The snapshot's name on the platform."""
    dataset: str | None = None
    """The dataset, with its version. A LatticeFlow evaluation has its datasets among its values."""
    rows: int | None = None
    """The rows of that version. A row that is absent from the results counts as unscored."""
    dataset_digest: str | None = None
    """Of those rows."""
    repeats: int | None = None
    """How many times each row is asked. Absent for once."""
    token_budget: int | None = None
    """The config's tokenBudget."""
    connection: PinnedConnection | None = None
    """The endpoint under test. Absent where the run scores what the dataset records."""
    judge: str | None = None
    """The judge's connection."""
    judge_connection: PinnedConnection | None = None
    """That connection's settings."""
    scoring_services: dict[str, PinnedConnection] | None = None
    """The connection of each http.scorer, by metric."""
    partitions: dict[str, dict[str, Any]] | None = None
    """The type and the selector of each saved partition."""
    metric_versions: dict[str, str] | None = None
    """The version of each metric's implementation."""
    entities: dict[str, str] | None = None
    """A digest of each dataset and model that a LatticeFlow evaluation names."""
    unreported: list[str] | None = None
    """What can change a score and is not pinned, because the platform does not report it."""
    served_models: list[str] | None = None
    """The models that answered, as they named themselves."""
    judge_served_models: list[str] | None = None
    """The models that judged, as they named themselves."""
    metric_configs: list[PinnedMetricConfig] | None = None
    """The stored metric configs."""
    effective_params: list[EffectiveParams] | None = None
    """The params of each metric that has any."""
    values: dict[str, Any] | None = None
    """The values of a template's parameters, defaults included."""
    whole_dataset_metrics: list[str] | None = None
    """The metrics that score the dataset as a whole, so that row counts don't apply."""
    tasks: list[str] | None = None
    """The task specifications of a LatticeFlow evaluation. Each must have a result."""
    scales: dict[str, PinnedScale] | None = None
    """The range and unit of each metric that is a quantity, or that has a gate on more than its mean."""

    def pin(self, inputs: Inputs) -> Self:
        self.dataset_digest = inputs.dataset.digest if inputs.dataset else None
        self.connection, self.judge_connection = map(PinnedConnection.of, (inputs.connection, inputs.judge))
        services = {name: pinned for name, each in inputs.services.items() if (pinned := PinnedConnection.of(each))}
        self.scoring_services = services or None
        self.partitions = {name: dict(selection) for name, selection in inputs.partitions.items()} or None
        self.metric_versions = dict(inputs.versions) or None
        self.entities = dict(inputs.entities) or None
        self.repeats = None if inputs.repeats == 1 else inputs.repeats
        return self

    @property
    def inputs(self) -> Inputs:
        """A run of release 0.1.0 pinned only names."""
        connection, judge = (each and Endpoint(**vars(each)) for each in (self.connection, self.judge_connection))
        all_known = self.dataset_digest and not self.unreported
        return Inputs(
            DatasetIdentity(*split_dataset(self.dataset), self.dataset_digest) if self.dataset else None,
            connection or (NO_CONNECTION if all_known else UNREPORTED),
            judge or (Endpoint(self.judge) if self.judge else NO_CONNECTION),
            self.partitions or {},
            self.metric_versions or {},
            self.entities or {},
            {name: Endpoint(**vars(each)) for name, each in (self.scoring_services or {}).items()},
            self.repeats or 1,
        )

    @property
    def params(self) -> dict[Scope, dict[str, Any]]:
        return {each.scope: each.params for each in self.effective_params or ()}


class Launch(StatusModel):
    """Written before each request to launch. Without a runId beside it, the request's fate is in doubt."""

    platform: str
    """The platform and workspace that the request goes to."""
    idempotent: bool
    """Whether the platform declares idempotency keys, which make it safe to send the request again."""
    attempts: int = 1
    """How often the request was sent; 0 when the run is shared with an earlier one."""
    sent_at: datetime
    """When it was last sent."""
    share_key: str | None = None
    """The digest of the runKey and all that is pinned."""
    addresses: list[str] | None = None
    """The pods' own, where the run is sent to them."""
    baseline_tag: str | None = None
    """The baseline's run id, if the request has it as a tag. A repeat of the request must have the same tags."""
    start: Literal["Sent", "Confirmed"] | None = None
    """Where a run is created and then started: Sent from just before that request until the platform confirms it."""


class ValidationError(StatusModel):
    """One entry of the platform's refusal."""

    error_code: str
    """The platform's code, as in OpMissingColumns."""
    op_name: str
    """The metric."""
    detail: str
    """The cause."""


class ProxiedService(StatusModel):
    """The Service of the run's platform, worked out from the operator's URL for it."""

    namespace: str
    """Its namespace."""
    name: str
    """With its port, as the API server's service proxy and RBAC take it, as in evalkeeper-platform:8000."""

    @property
    def path(self) -> str:
        return f"/api/v1/namespaces/{self.namespace}/services/{self.name}/proxy"

    @property
    def host(self) -> str:
        name, port = self.name.split(":")[-2:]
        return f"{name}.{self.namespace}.svc:{port}"

    def __str__(self) -> str:
        return f"the Service {self.namespace}/{self.name}"


class RowAccess(StatusModel):
    """How whoever may read this EvalRun reads its rows. Only the built-in platform gives it."""

    key: str = Field(repr=False)
    """Opens this run and its results, for reading only. It goes in the header X-Evalkeeper-Read-Key."""
    service: ProxiedService | None = None


def without_key(raw: Mapping[str, Any]) -> Mapping[str, Any]:
    """An EvalRun as it may be printed, since output travels further than the right to read the EvalRun."""
    if "rows" not in raw.get("status", {}):
        return raw
    return dict(raw) | {"status": {name: value for name, value in raw["status"].items() if name != "rows"}}


class EvalRunStatus(Status):
    """Progress, then the verdict. A terminal status never changes, except for observedGeneration and to gain rows."""

    phase: Phase | None = None
    """Pending or Running; then Passed, Completed (no gate), Failed, Error or Cancelled."""
    platform_ref: str | None = None
    """The config's EvalPlatform, if it names one."""
    run_id: str | None = None
    """The run's id on the platform."""
    url: str | None = None
    """The run on the platform. The built-in platform opens it to the key in rows."""
    rows: RowAccess | None = None
    progress: str | None = None
    """As the platform reports it, as in 12/40. Each repeat of a row counts."""
    tokens_spent: int | None = None
    """By the platform's run: every call that reported its usage, retries and the judge's included."""
    calls: CallsStatus | None = None
    judge_calls: CallsStatus | None = None
    gates_passed: str | None = None
    """As in 1/2."""
    worst_gate: str | None = None
    """The gate with the least margin, as in llm.rouge 0.41 < 0.6."""
    breached: bool | None = None
    """Set on an Error if a gate is breached all the same, or would be with the best score for each unscored row."""
    partial: bool | None = None
    """Set if the run stopped early for a lost gate. Its scores are of the rows until then, and it is no baseline."""
    thresholds: list[Threshold] | None = None
    """Every gate: the thresholds, the ceilings, then spec.gates."""
    scores: list[MetricScore] | None = None
    """Every metric's mean."""
    baseline: Baseline | None = None
    pinned: Pinned | None = None
    launch: Launch | None = None
    warnings: list[str] | None = None
    """What the platform warns of."""
    validation_errors: list[ValidationError] | None = None
    """Why the platform refused the launch."""
    finished_at: datetime | None = None
    """When the phase became terminal."""
    truncated: bool | None = None
    """Set when params, slices, scores, warnings or validation errors were left out to keep the status under 32 KiB."""

    @property
    def terminal(self) -> bool:
        return self.phase is not None and self.phase.terminal

    @property
    def pins(self) -> list[PinnedMetricConfig]:
        return self.pinned.metric_configs or [] if self.pinned else []

    @property
    def remarks(self) -> list[tuple[str, str]]:
        return [*super().remarks, *(("PlatformWarning", warning) for warning in self.warnings or ())]

    @property
    def call_notes(self) -> list[str]:
        """Returns a sentence for each kind of call that did not all go smoothly."""
        kinds = {"the system under test": self.calls, "judges and scoring services": self.judge_calls}
        return [
            f"Calls to {callee}: {calls}." + (f" First failure: {calls.first_failure}" if calls.first_failure else "")
            for callee, calls in kinds.items()
            if calls and (calls.failed_attempts or calls.throttled or calls.cached)
        ]

    @property
    def shared(self) -> bool:
        """True if it follows a platform run that another EvalRun launched."""
        return self.launch is not None and self.launch.attempts == 0

    @property
    def compared_metrics(self) -> list[str]:
        return [gate.metric for gate in self.baseline.gates] if self.baseline else []

    def scale_of(self, metric: str) -> Scale:
        pinned = (self.pinned.scales or {}).get(metric) if self.pinned else None
        return pinned.scale if pinned else Scale()

    def criteria(self, max_error_rate: float) -> Criteria:
        assert self.pinned is not None
        return Criteria(
            limits=[replace(each.limit, scale=self.scale_of(each.metric)) for each in self.thresholds or ()],
            compared=[gate.scope for gate in self.baseline.gates] if self.baseline else (),
            pins=[config.pin for config in self.pins],
            rows=self.pinned.rows,
            repeats=self.pinned.repeats or 1,
            max_error_rate=max_error_rate,
            whole_dataset_metrics=self.pinned.whole_dataset_metrics or (),
            tasks=self.pinned.tasks or (),
        )

    def record(self, verdict: Verdict, comparisons: Sequence[BaselineResult] = ()) -> None:
        gated = {result.limit.scope.metric for result in verdict.limits}.union(self.compared_metrics)
        self.scores = [
            MetricScore(
                **vars(s.scope),
                mean=s.mean,
                unit=self.scale_of(s.scope.metric).unit,
                count=s.count,
                error_count=s.error_count,
            )
            for s in sorted(verdict.scores, key=lambda s: (s.scope.metric not in gated, str(s.scope)))
        ]
        self.breached = (verdict.phase is Phase.ERROR and verdict.breached) or None
        self.partial = verdict.partial or None
        if verdict.limits:
            self.thresholds = list(map(Threshold.judged, verdict.limits))
        for gate, found in zip(self.baseline.gates if self.baseline else (), comparisons, strict=False):
            gate.score, gate.difference, gate.passed = found.score, found.difference, found.passed
            gate.pairs, gate.lost = found.pairs, found.lost or None
            gate.interval = Interval(low=found.interval[0], high=found.interval[1]) if found.interval else None
        judged: list[LimitResult | BaselineResult] = [*verdict.limits, *comparisons]
        if judged:
            total = len(verdict.limits) + len(self.compared_metrics) + bool(verdict.call_breach)
            self.gates_passed = f"{sum(each.passed for each in judged)}/{total}"
            self.worst_gate = str(min(judged, key=lambda each: each.margin))
        if verdict.reason is Reason.UNRELIABLE:
            self.worst_gate = verdict.call_breach

    def wire(self) -> dict[str, Any]:
        """Leaves out detail until it fits. What the verdict rests on is small, and always stays."""
        shrink = self._shrink()
        while len(json.dumps(status := super().wire())) > MAX_STATUS_BYTES and next(shrink, False):
            self.truncated = True
        return status

    def _shrink(self) -> Iterator[bool]:
        for kept in (3, 1):
            if any(each.slices and len(each.slices.worst) > kept for each in self.thresholds or ()):
                self.thresholds = [each.with_worst_slices(kept) for each in self.thresholds or ()]
                yield True
        for config in self.pins:
            if config.params:
                config.params = None
                yield True
        if self.pinned and (self.pinned.effective_params or self.pinned.values):
            self.pinned.effective_params = self.pinned.values = None
            yield True
        for entries in (self.validation_errors, self.notices, self.warnings, self.scores):
            while entries:
                del entries[len(entries) * 3 // 4 :]
                yield True

    def _aspects(self, health: Health) -> dict[str, bool]:
        return super()._aspects(health) | {"Finished": self.terminal}

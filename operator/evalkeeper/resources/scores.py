"""These parts of an EvalRun's status hold its scores, and how it did against each limit and against its baseline."""

from typing import Self

from evalkeeper.domain.records.entities import Scale, Scope
from evalkeeper.domain.verdict.baseline import Tolerance
from evalkeeper.domain.verdict.calls import CallCounts
from evalkeeper.domain.verdict.decision import LimitResult
from evalkeeper.domain.verdict.limits import Comparison, Limit
from evalkeeper.domain.verdict.slices import Slicing
from evalkeeper.domain.verdict.statistics import Statistic
from evalkeeper.resources.base import StatusModel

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

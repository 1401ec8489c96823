"""A gate holds a statistic of one metric's scores to a limit. It knows nothing of how the scores are made."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from evalkeeper.domain.config.validation import uncomputed_limits
from evalkeeper.domain.errors import FieldError, Path, Reason, invalid_fields
from evalkeeper.domain.records.entities import Metric, MetricSelection, Scale, Scope
from evalkeeper.domain.verdict.slices import Slicing
from evalkeeper.domain.verdict.statistics import Statistic

#: Seven rows of 0.85 sum to a mean of 0.8499999999999999, which must pass a threshold of 0.85.
TOLERANCE = 1e-9

THRESHOLDS: Path = ("spec", "content", "thresholds")
CEILINGS: Path = ("spec", "ceilings")
GATES: Path = ("spec", "gates")

Comparison = Literal[">=", "<="]
_FIELDS = {">=": "atLeast", "<=": "atMost"}


@dataclass(frozen=True)
class Limit:
    scope: Scope
    statistic: Statistic
    comparison: Comparison
    #: Any finite number, in the metric's own unit.
    bound: float
    slicing: Slicing = field(default_factory=Slicing)
    scale: Scale = field(default_factory=Scale)

    @property
    def needs_rows(self) -> bool:
        """False for the mean of all rows, which a platform reports itself, and keeps when it prunes a run."""
        return bool(self.slicing) or self.statistic is not Statistic.MEAN

    def margin(self, value: float) -> float:
        """How far the value lies on the good side; negative on the bad side."""
        return value - self.bound if self.comparison == ">=" else self.bound - value

    def relative_margin(self, value: float) -> float:
        """The margin of a quantity as a share of its limit, so that seconds, tokens and scores can be ranked."""
        quantity = self.scale.unit or self.statistic is Statistic.SUM or abs(self.bound) > 1
        return self.margin(value) / (abs(self.bound) if quantity and self.bound else 1)

    def holds(self, value: float) -> bool:
        return self.margin(value) >= -TOLERANCE

    def detail(self, slice_name: str | None = None) -> str:
        """What follows the metric's name, as in ` min [critical=yes]`. Empty for the mean of all rows."""
        statistic = "" if self.statistic is Statistic.MEAN else f" {self.statistic}"
        return statistic + (f" [{self.slicing.label(slice_name)}]" if self.slicing else "")

    def title(self, slice_name: str | None = None) -> str:
        return f"{self.scope}{self.detail(slice_name)}"

    def shown(self, value: float) -> str:
        """As in `0.41 < 0.6`, with enough digits that the rounded value is on the same side."""
        holds = self.holds(value)
        sign = self.comparison if holds else {">=": "<", "<=": ">"}[self.comparison]
        # A cost can be a millionth of its unit.
        fewest = max(3, 2 - math.floor(math.log10(abs(value)))) if self.scale.unit and value else 3
        near = next((s for s in (round(value, n) for n in range(fewest, 12)) if self.holds(s) == holds), value)
        return f"{near:.12g}{self.scale.suffix} {sign} {self.bound:.12g}{self.scale.suffix}"


@dataclass(frozen=True)
class OwnLimits:
    """The gates that an EvalConfig has beside its content. They are never sent to a platform."""

    ceilings: Mapping[str, float] = field(default_factory=dict)
    limits: Sequence[Limit] = ()

    def __bool__(self) -> bool:
        return bool(self.ceilings or self.limits)

    def with_thresholds(self, thresholds: Mapping[str, float] | None) -> Iterator[tuple[Path, Limit]]:
        """Every gate of a config, with its field. Thresholds and ceilings are gates on the mean."""
        sides: list[tuple[Path, Comparison, Mapping[str, float]]] = [
            (THRESHOLDS, ">=", thresholds or {}),
            (CEILINGS, "<=", self.ceilings),
        ]
        for path, comparison, limits in sides:
            for name, limit in sorted(limits.items()):
                yield (*path, name), Limit(Scope(name), Statistic.MEAN, comparison, limit)
        yield from self.listed()

    def listed(self) -> Iterator[tuple[Path, Limit]]:
        """The entries of spec.gates, each with its field."""
        return (((*GATES, number), gate) for number, gate in enumerate(self.limits))

    def sliced(self) -> list[tuple[Path, Slicing]]:
        return [(path, gate.slicing) for path, gate in self.listed() if gate.slicing]


def wrong_way(higher_is_better: bool | None, comparison: Comparison) -> str | None:
    """Why a gate in this direction cannot work, for the operator, `lint` and the platform."""
    if higher_is_better != (comparison == "<="):
        return None
    better = "higher" if higher_is_better else "lower"
    return f"{better} is better for this metric, so the gate would pass the worst models"


def build_limits(
    thresholds: Mapping[str, float] | None,
    own: OwnLimits,
    computed: Mapping[str, Metric],
    selections: Sequence[MetricSelection] = (),
) -> tuple[Limit, ...]:
    """Each gate with its target and its metric's scale. Refuses those that could not protect anything.

    `selections` is empty where the targets are not known.
    """
    gates: list[Limit] = []
    errors: list[FieldError] = []
    for path, gate in own.with_thresholds(thresholds):
        if unplaced := list(placement_errors(path, gate, computed, selections)):
            errors += unplaced
            continue
        metric = computed[gate.scope.metric]
        errors += metric_errors(path, gate, metric)
        scope = next(iter(_targets(gate.scope, selections)), gate.scope)
        gates.append(replace(gate, scope=scope, scale=metric.scale))
    if errors:
        raise invalid_fields(Reason.INVALID_GATE, errors)
    return tuple(gates)


def _targets(scope: Scope, selections: Sequence[MetricSelection]) -> list[Scope]:
    """The targets that compute the metric and have what the gate names. One that has nothing more wins."""
    found = [
        each.scope(scope.metric)
        for each in selections
        if scope.metric in each.metrics
        and scope.partition_type in (None, each.partition_type)
        and scope.partition_id in (None, each.partition_id)
    ]
    return [scope] if scope in found else found


def placement_errors(
    path: Path, gate: Limit, computed: Collection[str], selections: Sequence[MetricSelection]
) -> Iterator[FieldError]:
    """A gate needs exactly one target that computes its metric."""
    name, listed = gate.scope.metric, path[:-1] == GATES
    for error in uncomputed_limits([name], computed):
        yield FieldError((*path, "metric") if listed else path, error.message)
    if not (listed and selections and name in computed) or len(found := _targets(gate.scope, selections)) == 1:
        return
    known = ", ".join(map(str, _targets(Scope(name), selections)))
    if found:
        yield FieldError(path, f"several targets compute it: name one of {known} by partitionType and partitionId")
    else:
        yield FieldError(path, f"no target computes {gate.scope}; the config computes {known}")


def metric_errors(path: Path, gate: Limit, metric: Metric) -> Iterator[FieldError]:
    """What the registry's entry rules out. What it leaves unsaid counts as fitting."""
    listed, scale = path[:-1] == GATES, metric.scale
    at_limit = (*path, _FIELDS[gate.comparison]) if listed else path
    if cause := wrong_way(metric.higher_is_better, gate.comparison):
        opposite = CEILINGS if gate.comparison == ">=" else THRESHOLDS
        short_way = FieldError(opposite, f"{{{gate.scope.metric}: {gate.bound:g}}}")
        other = "atMost" if gate.comparison == ">=" else "atLeast"
        yield FieldError(at_limit, f"{cause}; write {other if listed else short_way}")
    low, high = scale.low, scale.high
    if gate.statistic is Statistic.SUM:
        low, high = -math.inf if low < 0 else 0, math.inf if high > 0 else 0
    if not low <= gate.bound <= high:
        outcome = "always hold" if gate.holds(min(max(gate.bound, low), high)) else "never hold"
        yield FieldError(at_limit, f"this metric's scores are {scale}, so a limit of {gate.bound:g} would {outcome}")
    if gate.needs_rows and not metric.per_row:
        cause = "this metric scores the dataset as a whole, so only its mean can be gated"
        yield FieldError(path, f"{cause}: remove statistic, where and forEach")
    elif gate.slicing and metric.on_traces:
        cause = "traces have no columns for where and forEach"
        yield FieldError(path, f"{cause}: select them with a partition, and name it in partitionId")

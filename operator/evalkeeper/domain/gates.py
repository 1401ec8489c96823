"""A gate holds a statistic of one metric's scores to a limit. It knows nothing of how the scores are made."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Literal

from evalkeeper.domain.entities import Metric, Scope
from evalkeeper.domain.errors import FieldError, Path, Reason, invalid_fields
from evalkeeper.domain.validation import uncomputed_gates

#: Seven rows of 0.85 sum to a mean of 0.8499999999999999, which must pass a threshold of 0.85.
TOLERANCE = 1e-9

THRESHOLDS: Path = ("spec", "content", "thresholds")
CEILINGS: Path = ("spec", "ceilings")

Comparison = Literal[">=", "<="]


class Statistic(StrEnum):
    """What a gate takes of its rows' scores. Each is the name of a field of `MetricResult`."""

    MEAN = "mean"


@dataclass(frozen=True)
class Gate:
    scope: Scope
    statistic: Statistic
    comparison: Comparison
    #: Any finite number, in the metric's own unit.
    limit: float

    def margin(self, value: float) -> float:
        """How far the value lies on the good side; negative on the bad side."""
        return value - self.limit if self.comparison == ">=" else self.limit - value

    def holds(self, value: float) -> bool:
        return self.margin(value) >= -TOLERANCE

    def describe(self, value: float) -> str:
        """As in `llm.rouge 0.41 < 0.6`, with enough digits that the rounded value is on the same side."""
        holds = self.holds(value)
        sign = self.comparison if holds else {">=": "<", "<=": ">"}[self.comparison]
        shown = next((s for s in (round(value, n) for n in range(3, 12)) if self.holds(s) == holds), value)
        return f"{self.scope.metric} {shown:.12g} {sign} {self.limit:.12g}"


def wrong_way(higher_is_better: bool | None, comparison: Comparison) -> str | None:
    """Why a gate in this direction cannot work, for the operator, `lint` and the platform."""
    if higher_is_better != (comparison == "<="):
        return None
    better = "higher" if higher_is_better else "lower"
    return f"{better} is better for this metric, so the gate would pass the worst models"


def build_gates(
    thresholds: Mapping[str, float],
    ceilings: Mapping[str, float],
    computed: Mapping[str, Metric],
    scopes: Mapping[str, Scope] | None = None,
) -> tuple[Gate, ...]:
    """Thresholds and ceilings as gates on the mean. Refuses one that nothing scores or that points the wrong way."""
    sides: list[tuple[Path, Path, Comparison, Mapping[str, float]]] = [
        (THRESHOLDS, CEILINGS, ">=", thresholds),
        (CEILINGS, THRESHOLDS, "<=", ceilings),
    ]
    gates: list[Gate] = []
    errors: list[FieldError] = []
    for path, _, _, limits in sides:
        errors += (error.under(*path) for error in uncomputed_gates(limits, computed))
    for path, opposite, comparison, limits in sides:
        for name, limit in sorted(limits.items()):
            if name in computed and (cause := wrong_way(computed[name].higher_is_better, comparison)):
                errors.append(
                    FieldError((*path, name), f"{cause}; write {FieldError(opposite, f'{{{name}: {limit:g}}}')}")
                )
            else:
                gates.append(Gate((scopes or {}).get(name, Scope(name)), Statistic.MEAN, comparison, limit))
    if errors:
        raise invalid_fields(Reason.INVALID_GATE, errors)
    return tuple(gates)

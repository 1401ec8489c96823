"""Thresholds and ceilings: which ones make sense, and when one holds."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from evalkeeper.domain.entities import Metric, Scope
from evalkeeper.domain.problems import Invalid, Reason
from evalkeeper.domain.selection import uncomputed_gates

#: Seven rows of 0.85 sum to a mean of 0.8499999999999999, which must pass a threshold of 0.85.
TOLERANCE = 1e-9

THRESHOLDS = "spec.content.thresholds"
CEILINGS = "spec.ceilings"

Comparison = Literal[">=", "<="]


@dataclass(frozen=True)
class Gate:
    metric: str
    comparison: Comparison
    threshold: float
    partition_type: str | None = None
    partition_id: str | None = None

    @property
    def scope(self) -> Scope:
        return Scope(self.metric, self.partition_type, self.partition_id)

    def margin(self, score: float) -> float:
        """How far the score lies on the good side; negative on the bad side."""
        return score - self.threshold if self.comparison == ">=" else self.threshold - score

    def holds(self, score: float) -> bool:
        return self.margin(score) >= -TOLERANCE

    def describe(self, score: float) -> str:
        """As in `llm.rouge 0.41 < 0.6`, with as many digits as it takes to read true."""
        holds = self.holds(score)
        sign = self.comparison if holds else {">=": "<", "<=": ">"}[self.comparison]
        shown = next((s for s in (round(score, n) for n in range(3, 12)) if self.holds(s) == holds), score)
        return f"{self.metric} {shown:.12g} {sign} {self.threshold:.12g}"


def build_gates(
    thresholds: Mapping[str, float], ceilings: Mapping[str, float], computed: Mapping[str, Metric]
) -> tuple[Gate, ...]:
    """Refuses a gate that nothing would score, and one that would pass the worst models."""
    sides: list[tuple[str, str, Comparison, Mapping[str, float]]] = [
        (THRESHOLDS, CEILINGS, ">=", thresholds),
        (CEILINGS, THRESHOLDS, "<=", ceilings),
    ]
    gates, faults = [], list(map(str, uncomputed_gates(thresholds, ceilings, computed)))
    for where, opposite, comparison, bounds in sides:
        for name, bound in sorted(bounds.items()):
            if (metric := computed.get(name)) and metric.higher_is_better == (comparison == "<="):
                faults.append(
                    f"{where}.{name}: {'higher' if metric.higher_is_better else 'lower'} is better for this "
                    f"metric, so the gate would pass the worst models; write {opposite}: {{{name}: {bound:g}}}"
                )
            else:
                gates.append(Gate(name, comparison, bound))
    if faults:
        raise Invalid(Reason.INVALID_GATE, "; ".join(faults))
    return tuple(gates)

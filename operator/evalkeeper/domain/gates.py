"""Thresholds and ceilings: which ones make sense, and when one holds."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from evalkeeper.domain.entities import Metric
from evalkeeper.domain.problems import Invalid, Reason, did_you_mean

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
    gates, faults = [], []
    for where, opposite, comparison, bounds in sides:
        for name, bound in sorted(bounds.items()):
            metric = computed.get(name)
            if metric is None:
                faults.append(
                    f"{where}.{name}: the config does not compute this metric, so add it to the metrics "
                    f"or remove the gate; {did_you_mean(name, computed)}"
                )
            elif metric.higher_is_better == (comparison == "<="):
                faults.append(
                    f"{where}.{name}: {'higher' if metric.higher_is_better else 'lower'} is better for this "
                    f"metric, so the gate would pass the worst models; write {opposite}: {{{name}: {bound:g}}}"
                )
            else:
                gates.append(Gate(name, comparison, bound))
    if faults:
        raise Invalid(Reason.INVALID_GATE, "; ".join(faults))
    return tuple(gates)


def refuse_dropped_gates(applied: Any, live: Mapping[str, Any]) -> None:
    """Client-side apply drops a blank `llm.rouge:` before any schema sees it, and a gate would vanish.

    `applied` is the spec in kubectl's last-applied annotation, where the blank survives. The annotation can be
    out of date, so a blank counts only while the live spec has no value in its place.
    """
    for where in (THRESHOLDS, CEILINGS):
        *parents, key = where.split(".")[1:]
        written, stored = applied, live
        for step in parents:
            written, stored = written.get(step) if isinstance(written, dict) else None, stored.get(step, {})
        if not isinstance(written, dict) or key not in written:
            continue
        bounds, kept = written[key], stored.get(key) or {}
        if bounds is None and not kept:
            raise Invalid(Reason.INVALID_GATE, f"{where} is left blank: give it a metric and a number, or remove it")
        for name, bound in bounds.items() if isinstance(bounds, dict) else ():
            if bound is None and name not in kept:
                raise Invalid(
                    Reason.INVALID_GATE,
                    f"{where}.{name} is left blank: give it a number from 0 to 1, or remove it",
                )

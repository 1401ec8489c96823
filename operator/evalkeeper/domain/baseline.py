"""Gates against an earlier run: whether two runs can be compared, and how far one has fallen behind."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from evalkeeper.domain.bootstrap import interval
from evalkeeper.domain.digest import canonical_json, same
from evalkeeper.domain.entities import Results, Scope
from evalkeeper.domain.faults import Fault, refusal
from evalkeeper.domain.gates import TOLERANCE
from evalkeeper.domain.plan import Plan
from evalkeeper.domain.problems import Invalid, Reason, clip
from evalkeeper.domain.selection import stray_params
from evalkeeper.domain.verdict import Phase, Terms, Verdict, trusted_mean

WHERE = ("spec", "baseline", "maxRegression")


@dataclass(frozen=True)
class Tolerance:
    scope: Scope
    max_regression: float
    higher_is_better: bool


@dataclass(frozen=True)
class Comparison:
    tolerance: Tolerance
    baseline: float
    score: float
    #: This run less the baseline, over the rows that both scored.
    difference: float
    #: Both None for a metric of the whole dataset.
    interval: tuple[float, float] | None
    pairs: int | None
    significant_only: bool

    @property
    def margin(self) -> float:
        """How much further it could fall before it fails."""
        changes = self.interval if self.significant_only and self.interval else (self.difference,)
        best = max(change if self.tolerance.higher_is_better else -change for change in changes)
        return best + self.tolerance.max_regression

    @property
    def passed(self) -> bool:
        return self.margin >= -TOLERANCE

    def __str__(self) -> str:
        excused = self.passed and not replace(self, significant_only=False).passed
        note = f" (more than {self.tolerance.max_regression:g} worse, but not significantly)" if excused else ""
        return f"{self.tolerance.scope.metric} {self.difference:+.3g} on {self.baseline:.3g}{note}"


def tolerances(allowed: Mapping[str, float], plan: Plan) -> list[Tolerance]:
    # Where only the results name the metrics, a gate is all that is known of one.
    strays = stray_params(allowed, plan.metrics) if plan.content.selections else ()
    faults = [*strays, *plan.content.contested(allowed)]
    scopes = {name: selection.scope(name) for selection in plan.content.selections for name in selection.metrics}
    found = []
    for name in sorted(allowed.keys() - {fault.path[0] for fault in faults}):
        registered = plan.metrics[name].higher_is_better if name in plan.metrics else None
        by_gates = {gate.comparison == ">=" for gate in plan.gates if gate.metric == name}
        directions = by_gates if registered is None else {registered}
        if len(directions) == 1:
            found.append(Tolerance(scopes.get(name, Scope(name)), allowed[name], *directions))
        else:
            faults.append(
                Fault((name,), "the platform does not say which way is worse: give it a threshold or a ceiling")
            )
    if faults:
        raise refusal(Reason.INVALID_GATE, (fault.under(*WHERE) for fault in faults))
    return found


def differences(label: str, theirs: Mapping[str, Any], ours: Mapping[str, Any]) -> Iterator[str]:
    def shown(side: Mapping[str, Any], key: str) -> str:
        return "unset" if side.get(key) is None else clip(canonical_json(side[key]), 100)

    for key in sorted(theirs.keys() | ours.keys()):
        if not same(theirs.get(key), ours.get(key)):
            yield f"{label}{key} was {shown(theirs, key)}, and is {shown(ours, key)}"


def refuse_if_any(found: Iterable[str], run_id: str) -> None:
    if listed := "; ".join(found):
        message = f"spec.baseline: run {run_id} cannot be compared with this one: {listed}. Name a newer baseline"
        raise Invalid(Reason.BASELINE_INCOMPARABLE, message)


def compare(tolerance: Tolerance, before: Results, after: Results, terms: Terms, significant_only: bool) -> Comparison:
    scope = tolerance.scope
    baseline, score = trusted_mean(scope, before, terms), trusted_mean(scope, after, terms)
    if scope.metric in terms.whole_dataset_metrics or not after.has_rows:
        return Comparison(tolerance, baseline, score, score - baseline, None, None, significant_only)
    old, new = dict(before.rows(scope.metric)), dict(after.rows(scope.metric))
    changes = [value - old[row] for row, value in new.items() if row in old]
    rows = len(old) + len(new) - len(changes)
    # Each run may lack its share of the rows, and they need not be the same ones.
    if not changes or 1 - len(changes) / rows > 2 * terms.max_error_rate + TOLERANCE:
        message = f"{scope.metric}: only {len(changes)} of {rows} rows are in both this run and its baseline"
        raise Invalid(Reason.BASELINE_INCOMPARABLE, message)
    difference = math.fsum(changes) / len(changes)
    return Comparison(tolerance, baseline, score, difference, interval(changes), len(changes), significant_only)


def with_baseline(verdict: Verdict, comparisons: Sequence[Comparison]) -> Verdict:
    fallen = sorted((each for each in comparisons if not each.passed), key=lambda each: each.margin)
    if not fallen:
        held = f"within its baseline: {', '.join(map(str, comparisons))}"
        if verdict.phase is Phase.COMPLETED:
            return replace(verdict, phase=Phase.PASSED, reason=Reason.GATES_PASSED, message=held)
        return replace(verdict, message=f"{verdict.message}; {held}")
    listed = ", ".join(f"{each} (at most {each.tolerance.max_regression:g} worse)" for each in fallen)
    message = f"fell behind its baseline: {listed}"
    if verdict.phase is Phase.FAILED:
        return replace(verdict, message=f"{verdict.message}; {message}")
    return replace(verdict, phase=Phase.FAILED, reason=Reason.REGRESSED, message=message)

"""Gates against an earlier run: whether two runs can be compared, and how far one has fallen behind."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from evalkeeper.domain.entities import Results, Scope
from evalkeeper.domain.errors import FieldError, Invalid, Reason, invalid_fields
from evalkeeper.domain.gates import TOLERANCE
from evalkeeper.domain.inputs import InputChange
from evalkeeper.domain.plan import Plan
from evalkeeper.domain.validation import unused_settings
from evalkeeper.domain.verdict import Criteria, Phase, Verdict, result_of, trusted_value

WHERE = ("spec", "baseline", "maxRegression")


@dataclass(frozen=True)
class Tolerance:
    scope: Scope
    max_regression: float
    higher_is_better: bool
    #: False where the metric is known to call no judge.
    judged: bool = True


@dataclass(frozen=True)
class BaselineResult:
    tolerance: Tolerance
    baseline: float
    score: float
    #: This run less the baseline, over the rows that the baseline scored.
    difference: float
    #: Both None for a metric of the whole dataset.
    interval: tuple[float, float] | None
    pairs: int | None
    significant_only: bool
    #: Rows that the baseline scored and this run did not. They count with the worst score.
    lost: int = 0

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
        if self.lost:
            note += f" ({self.lost} unscored here and not there, counted as worst)"
        return f"{self.tolerance.scope.metric} {self.difference:+.3g} on {self.baseline:.3g}{note}"


def tolerances(allowed: Mapping[str, float], plan: Plan) -> list[Tolerance]:
    # Where only the results name the metrics, a gate is all that is known of one.
    strays = unused_settings(allowed, plan.metrics) if plan.content.selections else ()
    errors = [*strays, *plan.content.ambiguous_gates(allowed), *plan.unmeasured(allowed)]
    scopes = {name: selection.scope(name) for selection in plan.content.selections for name in selection.metrics}
    found = []
    for name in sorted(allowed.keys() - {error.path[0] for error in errors}):
        registered = plan.metrics[name].higher_is_better if name in plan.metrics else None
        by_gates = {gate.comparison == ">=" for gate in plan.gates if gate.scope.metric == name}
        directions = by_gates if registered is None else {registered}
        if len(directions) == 1:
            judged = name not in plan.metrics or plan.metrics[name].judged is not False
            found.append(Tolerance(scopes.get(name, Scope(name)), allowed[name], directions.pop(), judged))
        else:
            errors.append(
                FieldError((name,), "the platform does not say which way is worse: give it a threshold or a ceiling")
            )
    if errors:
        raise invalid_fields(Reason.INVALID_GATE, (error.under(*WHERE) for error in errors))
    return found


def relevant(difference: InputChange, compared: Sequence[Tolerance]) -> bool:
    """True if it makes the compared scores mean something else. The connection under test is meant to differ."""
    match difference.part:
        case "connection" | "entity":  # which entities are under test shows only in the results
            return False
        case "repeats":  # a row's mean score estimates the same thing from any number of answers
            return False
        case "judge":
            return any(each.judged for each in compared)
        case "partition":
            return any(each.scope.partition_id == difference.owner for each in compared)
        case "metric" | "param":
            return any(each.scope.metric == difference.owner for each in compared)
    return True


def refuse_if_any(found: Iterable[InputChange], run_id: str) -> None:
    if listed := "; ".join(map(str, found)):
        message = f"spec.baseline: run {run_id} cannot be compared with this one: {listed}. Name a newer baseline"
        raise Invalid(Reason.BASELINE_INCOMPARABLE, message)


def compare(
    tolerance: Tolerance, before: Results, after: Results, criteria: Criteria, significant_only: bool
) -> BaselineResult:
    scope = tolerance.scope
    baseline, score = trusted_value(scope, before, criteria), trusted_value(scope, after, criteria)
    old, new = dict(before.rows(scope.metric)), dict(after.rows(scope.metric))
    # Scores of a hosted platform's metric may lie outside 0..1.
    seen = (0.0, 1.0, baseline, score, *old.values(), *new.values())
    worst = min(seen) if tolerance.higher_is_better else max(seen)
    if scope.metric in criteria.whole_dataset_metrics or not (before.has_rows and after.has_rows):
        then, now = (result_of(scope, each, criteria) for each in (before, after))
        lost = max(0, now.error_count - then.error_count)
        charged = (score * now.count + worst * lost) / (now.count + lost) if lost else score
        return BaselineResult(tolerance, baseline, score, charged - baseline, None, None, significant_only, lost)
    pairs, rows = len(old.keys() & new.keys()), len(old.keys() | new.keys())
    # Each run may lack its share of the rows, and they need not be the same ones.
    if not pairs or 1 - pairs / rows > 2 * criteria.max_error_rate + TOLERANCE:
        message = f"{scope.metric}: only {pairs} of {rows} rows are in both this run and its baseline"
        raise Invalid(Reason.BASELINE_INCOMPARABLE, message)
    changes = [new.get(row, worst) - value for row, value in old.items()]
    difference = math.fsum(changes) / len(changes)
    return BaselineResult(
        tolerance, baseline, score, difference, interval(changes), pairs, significant_only, len(old) - pairs
    )


class RowsPruned(Invalid):
    """A comparison needs rows that the platform has removed."""

    def __init__(self, run_id: str, fix: str) -> None:
        cause = f"the rows of run {run_id} were pruned, and a comparison needs them"
        super().__init__(Reason.BASELINE_INCOMPARABLE, f"spec.baseline: {cause}: {fix}")


def surely_regressed(comparison: BaselineResult, before: Results, after: Results, criteria: Criteria) -> bool:
    """True if a comparison of the means alone has failed, and pairing the rows could not have changed that."""
    scope = comparison.tolerance.scope
    all_paired = not any(result_of(scope, each, criteria).error_count for each in (before, after))
    exact = scope.metric in criteria.whole_dataset_metrics or (all_paired and not comparison.significant_only)
    return exact and not comparison.passed


def without_baseline(verdict: Verdict, error: Invalid) -> Verdict:
    """The verdict when the comparison could not be made. Pruning does not turn a Failed run into an Error."""
    if isinstance(error, RowsPruned) and verdict.phase is Phase.FAILED:
        return replace(verdict, message=f"{verdict.message}; not compared with its baseline, as rows were pruned")
    return replace(verdict, phase=Phase.ERROR, reason=error.reason, message=error.message)


def with_baseline(verdict: Verdict, comparisons: Sequence[BaselineResult]) -> Verdict:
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


SEED = 20240229
MAX_RESAMPLES = 9_999
MIN_RESAMPLES = 1_999
#: The limits on random draws: in all (past it, fewer resamples are taken), and in memory at once.
_BUDGET = 50_000_000
_BATCH = 500_000


def interval(differences: Sequence[float]) -> tuple[float, float]:
    """The mean's 95% interval. It is seeded and ignores the rows' order, so equal rows give one verdict."""
    import numpy as np  # only a baseline needs it, and it would add a fifth to the operator's memory

    sample = np.sort(np.asarray(differences, dtype=np.float64))
    size, random = len(sample), np.random.default_rng(SEED)
    resamples = max(MIN_RESAMPLES, min(MAX_RESAMPLES, _BUDGET // size))
    step = max(1, _BATCH // size)
    means = [
        sample[random.integers(size, size=(min(step, resamples - done), size), dtype=np.int32)].mean(axis=1)
        for done in range(0, resamples, step)
    ]
    low, high = np.quantile(np.concatenate(means), [0.025, 0.975])
    return float(low), float(high)

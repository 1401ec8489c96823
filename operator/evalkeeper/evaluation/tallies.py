"""Adds up a run's scores into means, and compares them with the run's thresholds."""

from collections.abc import Mapping, Sequence
from typing import Literal

from pydantic import BaseModel

from evalkeeper.domain.datasets.declarations import PartitionType
from evalkeeper.domain.records.entities import Scope
from evalkeeper.domain.verdict.limits import Limit
from evalkeeper.domain.verdict.statistics import Statistic
from evalkeeper.evaluation.plan import MetricPlan, RunPlan, TargetPlan
from evalkeeper.evaluation.results import Score

ThresholdOutcome = Literal["passed", "failed"]

_UNITS = 2**96


class Summary(BaseModel, frozen=True):
    """Holds the result of one metric on one target."""

    scorer: str
    partition_type: PartitionType | None
    partition_id: str | None
    mean: float | None
    #: If the metric has a threshold, this is the share of scored rows that reach it.
    pass_rate: float | None
    count: int
    error_count: int


class Tally(BaseModel):
    """Keeps one metric's running totals, so that a mean can be given without reading every score.

    The sum, `units`, is in fixed point. It is exact, so the order in which rows arrive cannot change a mean.
    """

    units: int = 0
    weight: int = 0
    count: int = 0
    error_count: int = 0
    reached: int = 0

    def add(self, scores: Sequence[Score], threshold: float | None) -> None:
        """Adds scores of this metric to the totals. An error row is counted, and stays out of the mean."""
        scored = [(score.value, score.weight) for score in scores if score.value is not None]
        self.units += sum(_in_units(value) * weight for value, weight in scored)
        self.weight += sum(weight for _, weight in scored)
        self.count += len(scored)
        self.error_count += len(scores) - len(scored)
        if threshold is not None and scores:
            limit = _at_least(scores[0].metric, threshold)
            self.reached += sum(limit.holds(value) for value, _ in scored)


def summaries(plan: RunPlan, tallies: Sequence[Mapping[str, Tally]]) -> list[Summary]:
    """Returns a summary for each metric of each target. `tallies` has one mapping for each target, by metric name."""
    return [
        summarize(metric, of_target[metric.name], target, has_threshold=metric.name in plan.thresholds)
        for target, of_target in zip(plan.targets, tallies, strict=True)
        for metric in target.metrics
    ]


def summarize(metric: MetricPlan, tally: Tally, target: TargetPlan, *, has_threshold: bool) -> Summary:
    """Turns a tally into a summary. A metric of the whole dataset has no mean unless every row has a score."""
    has_mean = tally.weight and (metric.per_row or tally.count == target.row_count)
    return Summary(
        scorer=metric.name,
        partition_type=target.scope.partition_type,
        partition_id=target.scope.partition_id,
        mean=tally.units / (tally.weight * _UNITS) if has_mean else None,
        pass_rate=tally.reached / tally.count if has_threshold and metric.per_row and tally.count else None,
        count=tally.count,
        error_count=tally.error_count,
    )


def decide(summaries: Sequence[Summary], thresholds: Mapping[str, float]) -> ThresholdOutcome | None:
    """Returns whether the means reach their thresholds, or None if there are none or error rows leave that open.

    Each threshold has exactly one mean, since a launch refuses a threshold on a metric that several targets compute.
    """
    if not thresholds:
        return None
    means = {summary.scorer: summary.mean for summary in summaries}
    for metric, threshold in thresholds.items():
        if (mean := means.get(metric)) is None or not _at_least(metric, threshold).holds(mean):
            return "failed"
    # Only the caller knows how many error rows it tolerates, so with any of them the outcome is left open.
    return None if any(summary.error_count for summary in summaries if summary.scorer in thresholds) else "passed"


def _at_least(metric: str, threshold: float) -> Limit:
    return Limit(Scope(metric), Statistic.MEAN, ">=", threshold)


def _in_units(value: float) -> int:
    """Converts a score to fixed point.

    It computes in integers, since a large score times `_UNITS` would overflow a float.
    """
    numerator, denominator = value.as_integer_ratio()
    return numerator * _UNITS // denominator

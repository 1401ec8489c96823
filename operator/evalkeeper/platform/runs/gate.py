"""From scores to means, and from means to the gate."""

import math
from collections.abc import Mapping, Sequence
from typing import Literal

from pydantic import BaseModel

from evalkeeper.platform.runs.plan import Scope
from evalkeeper.platform.traces.selector import PartitionType

Gate = Literal["passed", "failed"]

_TOLERANCE = 1e-9


class Summary(BaseModel, frozen=True):
    scorer: str
    partition_type: PartitionType | None
    partition_id: str | None
    mean: float | None
    #: The share of scored rows that reach the metric's threshold, where it has one.
    pass_rate: float | None
    count: int
    error_count: int


def summarize(metric: str, scores: Sequence[float | None], threshold: float | None, scope: Scope) -> Summary:
    """An error row, given as None, is counted and stays out of the mean."""
    scored = [score for score in scores if score is not None]
    pass_rate = None
    if scored and threshold is not None:
        pass_rate = sum(_reaches(score, threshold) for score in scored) / len(scored)
    return Summary(
        scorer=metric,
        partition_type=scope.partition_type,
        partition_id=scope.partition_id,
        mean=math.fsum(scored) / len(scored) if scored else None,
        pass_rate=pass_rate,
        count=len(scored),
        error_count=len(scores) - len(scored),
    )


def decide(summaries: Sequence[Summary], thresholds: Mapping[str, float]) -> Gate | None:
    """A launch refuses a threshold on a metric that several targets compute, so each has one mean."""
    if not thresholds:
        return None
    means = {summary.scorer: summary.mean for summary in summaries}
    held = all(_reaches(means.get(metric), threshold) for metric, threshold in thresholds.items())
    return "passed" if held else "failed"


def _reaches(score: float | None, threshold: float) -> bool:
    return score is not None and score >= threshold - _TOLERANCE

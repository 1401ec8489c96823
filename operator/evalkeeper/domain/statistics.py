"""What a gate can take of its rows' scores."""

import math
from collections.abc import Callable, Sequence
from enum import StrEnum
from functools import partial


class Statistic(StrEnum):
    """None may fall when a score rises: the verdict relies on that to bound what unscored rows could have been."""

    MEAN = "mean"
    MIN = "min"
    MAX = "max"
    SUM = "sum"
    P50 = "p50"
    P95 = "p95"
    P99 = "p99"

    def of(self, scores: Sequence[float], repeats: int = 1) -> float:
        """There must be a score. A sum is that of one pass over the rows, so that `repeats` does not move it."""
        return _FUNCTIONS[self](scores) / (repeats if self is Statistic.SUM else 1)


def _sum(scores: Sequence[float]) -> float:
    try:
        return math.fsum(scores)
    except OverflowError:
        return math.nan


def _percentile(percent: int, scores: Sequence[float]) -> float:
    """By nearest rank: the lowest score that at least this share of the scores do not exceed."""
    return sorted(scores)[-(-percent * len(scores) // 100) - 1]


_FUNCTIONS: dict[Statistic, Callable[[Sequence[float]], float]] = {
    Statistic.MEAN: lambda scores: _sum(scores) / len(scores),
    Statistic.MIN: min,
    Statistic.MAX: max,
    Statistic.SUM: _sum,
    Statistic.P50: partial(_percentile, 50),
    Statistic.P95: partial(_percentile, 95),
    Statistic.P99: partial(_percentile, 99),
}

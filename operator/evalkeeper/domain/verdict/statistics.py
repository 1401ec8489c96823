"""What a gate can take of its rows' scores."""

import math
from collections.abc import Sequence
from enum import StrEnum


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
        if (rank := self.rank(len(scores))) is not None:
            return sorted(scores)[rank]
        return _sum(scores) / (repeats if self is Statistic.SUM else len(scores))

    def rank(self, count: int) -> int | None:
        """Its place among so many sorted scores, from 0. None for the mean and the sum.

        A percentile is by nearest rank: the lowest score that at least this share of the scores do not exceed.
        """
        return max(-(-_PERCENTILES[self] * count // 100) - 1, 0) if self in _PERCENTILES else None


_PERCENTILES = {Statistic.MIN: 0, Statistic.P50: 50, Statistic.P95: 95, Statistic.P99: 99, Statistic.MAX: 100}


def _sum(scores: Sequence[float]) -> float:
    try:
        return math.fsum(scores)
    except OverflowError:
        return math.nan

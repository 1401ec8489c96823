"""Lays out each metric's history against its limit. Positions are in percent, so that a chart fits any screen."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from evalkeeper.dashboard.standing import Tone
from evalkeeper.domain.errors import Reason
from evalkeeper.domain.verdict.decision import PARTIAL, Phase
from evalkeeper.reporting.text import number, number_near, with_unit
from evalkeeper.resources.history import Measurement, PastVerdict


@dataclass(frozen=True)
class Point:
    verdict: PastVerdict
    x: float
    #: None for a run with no score.
    y: float | None
    #: Each run has the limit of its own time.
    limit_y: float | None
    tone: Tone
    label: str
    #: True if it is of only the rows until its run stopped, so that no line may join it to the others.
    partial: bool
    #: Says why it is red although it is within its own limit, or has none.
    cause: str | None


@dataclass(frozen=True)
class Trend:
    #: Of the newest run.
    latest: Measurement
    #: The oldest first.
    points: list[Point]

    @property
    def name(self) -> str:
        return self.latest.series

    @property
    def width(self) -> float:
        """Of each run's part of the chart."""
        return 100 / len(self.points)

    @property
    def lines(self) -> list[tuple[Point, Point]]:
        whole = (each for each in self.points if not each.partial)
        return [(a, b) for a, b in pairwise(whole) if a.y is not None and b.y is not None]


def trends(history: Sequence[PastVerdict]) -> list[Trend]:
    """`history` has the newest first. Breached gates come first, and metrics with no limit last."""
    series: dict[tuple[str, str | None, int], list[tuple[PastVerdict, Measurement]]] = {}
    for verdict in history:
        seen = []
        for each in verdict.measurements or ():
            # Two gates may differ only in their limits.
            seen.append(key := (each.series, each.comparison))
            series.setdefault((*key, seen.count(key)), []).insert(0, (verdict, each))
    return sorted(
        map(_trend, series.values()),
        key=lambda each: (each.points[-1].tone is not Tone.FAILED, each.latest.limit is None),
    )


def _other_cause(verdict: PastVerdict, own: Measurement) -> str | None:
    """A run that failed must be red somewhere, also if its entry has no figure for what it failed."""
    breached = [each for each in verdict.measurements or () if each.passed is False]
    if verdict.phase is not Phase.FAILED or own.passed is False:
        return None
    if any(each.change_of == own.name for each in breached):
        return "fell behind its baseline"
    if breached:
        return None
    if verdict.reason == Reason.UNRELIABLE:
        return "too many calls failed at first"
    return "the run fell behind its baseline" if verdict.reason == Reason.REGRESSED else "the run failed"


def _trend(series: Sequence[tuple[PastVerdict, Measurement]]) -> Trend:
    latest = series[-1][1]
    values = [value for _, each in series for value in (each.value, each.limit) if value is not None] or [0]
    # At least this much is shown, or a negligible change would be drawn like a large one.
    least = max(0 if latest.unit else 0.1, max(map(abs, values)) / 10) or 1
    middle, span = (max(values) + min(values)) / 2, max(max(values) - min(values), least)

    def y(value: float | None) -> float | None:
        return None if value is None else round(52 - 64 * (value - middle) / span, 2)

    points = []
    for place, (verdict, each) in enumerate(series):
        tone = Tone.NEUTRAL if each.passed is None else Tone.PASSED if each.passed else Tone.FAILED
        cause = _other_cause(verdict, each)
        tone = Tone.OPEN if verdict.phase is Phase.ERROR else Tone.FAILED if cause else tone
        shown = number(each.value) if each.value is None or each.limit is None else number_near(each.value, each.limit)
        x = round(100 * (place + 0.5) / len(series), 2)
        partial = each.partial_of is not None
        label = with_unit(shown, each.unit) + PARTIAL * partial
        points.append(Point(verdict, x, y(each.value), y(each.limit), tone, label, partial, cause))
    return Trend(latest, points)

"""One row's scores: a number or an error for each metric, never both and never neither."""

from collections.abc import Sequence
from dataclasses import dataclass

from evalkeeper.platform.errors import Unscorable
from evalkeeper.platform.metrics.metric import Cells, Finding, TraceMetric
from evalkeeper.platform.metrics.registry import METRICS
from evalkeeper.platform.runs.plan import MetricPlan
from evalkeeper.platform.schemas import SUT_RESPONSE
from evalkeeper.platform.traces.units import Unit


@dataclass(frozen=True, slots=True)
class Reply:
    text: str
    model: str | None


@dataclass(frozen=True, slots=True)
class Row:
    """A dataset's row and, once its prompt was sent, the reply or why there is none."""

    position: int
    cells: Cells
    reply: Reply | None = None
    failure: str | None = None
    #: In a trace run, the session, trace or span that the row stands for.
    unit: Unit | None = None


@dataclass(frozen=True, slots=True)
class Score:
    metric: str
    value: float | None = None
    error: str | None = None
    reason: str | None = None


@dataclass(frozen=True, slots=True)
class ScoredRow:
    position: int
    reply: Reply | None
    scores: Sequence[Score]


def score_row(row: Row, metrics: Sequence[MetricPlan]) -> ScoredRow:
    if row.failure is not None:
        return ScoredRow(row.position, None, [Score(metric.name, error=row.failure) for metric in metrics])
    cells = row.cells if row.reply is None else {**row.cells, SUT_RESPONSE: row.reply.text}
    return ScoredRow(row.position, row.reply, [_score(cells, row.unit, metric) for metric in metrics])


def _score(cells: Cells, unit: Unit | None, planned: MetricPlan) -> Score:
    metric = METRICS[planned.name]
    try:
        if not isinstance(metric, TraceMetric):
            finding = Finding(metric.score(cells, planned.params))
        elif unit is not None:
            finding = metric.score(unit, planned.params)
        else:
            raise TypeError(f"{metric.name} was given a row that is no part of a trace")
    except Unscorable as error:
        return Score(metric.name, error=error.message)
    if not 0 <= finding.value <= 1:
        raise ValueError(f"{metric.name} gave {finding.value}, which is outside 0..1")
    return Score(metric.name, finding.value, reason=finding.reason)

"""One row's scores: a number or an error for each metric, never both and never neither."""

from collections.abc import Sequence
from dataclasses import dataclass

from evalkeeper.platform.errors import Unscorable
from evalkeeper.platform.metrics.metric import Cells
from evalkeeper.platform.metrics.registry import METRICS
from evalkeeper.platform.runs.plan import MetricPlan
from evalkeeper.platform.schemas import SUT_RESPONSE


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


@dataclass(frozen=True, slots=True)
class Score:
    metric: str
    value: float | None = None
    error: str | None = None


@dataclass(frozen=True, slots=True)
class ScoredRow:
    position: int
    reply: Reply | None
    scores: Sequence[Score]


def score_row(row: Row, metrics: Sequence[MetricPlan]) -> ScoredRow:
    if row.failure is not None:
        return ScoredRow(row.position, None, [Score(metric.name, error=row.failure) for metric in metrics])
    cells = row.cells if row.reply is None else {**row.cells, SUT_RESPONSE: row.reply.text}
    return ScoredRow(row.position, row.reply, [_score(cells, metric) for metric in metrics])


def _score(cells: Cells, metric: MetricPlan) -> Score:
    try:
        value = METRICS[metric.name].score(cells, metric.params)
    except Unscorable as error:
        return Score(metric.name, error=error.message)
    if not 0 <= value <= 1:
        raise ValueError(f"{metric.name} gave {value}, which is outside 0..1")
    return Score(metric.name, value)

"""A run's plan says what the run will do: which rows, connections and metrics, and with which params."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from evalkeeper.domain.datasets.declarations import PartitionType, Selector
from evalkeeper.domain.records.entities import Scale, Scope
from evalkeeper.domain.verdict.limits import Comparison, Limit
from evalkeeper.domain.verdict.slices import Slicing
from evalkeeper.domain.verdict.statistics import Statistic
from evalkeeper.evaluation.connections import AnyConnection
from evalkeeper.evaluation.fields import Input, Label
from evalkeeper.evaluation.scorers.registry import METRICS

PipelineName = Literal["trace_metric_invoke"]
TRACE_PIPELINE: PipelineName = "trace_metric_invoke"


class ConfigIdentity(Input):
    config_name: Label
    config_version: Label


class MetricPlan(BaseModel, frozen=True):
    name: str
    version: str
    per_row: bool
    judged: bool
    #: The metric's defaults, the pin, `metric_configs` and `op_config`, merged.
    params: dict[str, Any]
    pin: ConfigIdentity | None
    pin_id: str | None
    #: The connection that gives this metric's scores, for `http.scorer`.
    service: AnyConnection | None = None
    #: True if it scores something that the run's connection returns. Older plans lack it, and had only the response.
    live: bool = False


class TargetScope(BaseModel, frozen=True):
    """The partition that a target scores. With nothing set, it scores the dataset's own rows."""

    partition_type: PartitionType | None = None
    partition_id: str | None = None
    selector: Selector = Selector()

    @property
    def unit_type(self) -> PartitionType:
        return self.partition_type or "trace"


class TargetPlan(BaseModel, frozen=True):
    scope: TargetScope
    metrics: list[MetricPlan]
    #: A run's rows are numbered consecutively, one target after another. Each repeat counts as a row.
    first_row: int
    row_count: int

    @property
    def rows(self) -> range:
        return range(self.first_row, self.first_row + self.row_count)


class StoppingLimit(Input):
    """The run stops once no result of its remaining rows could make this gate hold."""

    metric: Label
    partition_type: PartitionType | None = None
    partition_id: Label | None = None
    statistic: Annotated[Statistic, Field(strict=False)] = Statistic.MEAN
    comparison: Comparison
    limit: float
    where: Annotated[dict[str, str], Field(max_length=4)] = Field(default_factory=dict)
    for_each: str | None = None

    @property
    def as_limit(self) -> Limit:
        scope, slicing = (
            Scope(self.metric, self.partition_type, self.partition_id),
            Slicing.of(self.where, self.for_each),
        )
        scale = Scale(*METRICS[self.metric].score_range) if self.metric in METRICS else Scale()
        return Limit(scope, self.statistic, self.comparison, self.limit, slicing, scale)


class Stop(BaseModel, frozen=True):
    """Why a completed run did not ask all its rows. Each repeat counts as a row."""

    gate: StoppingLimit
    #: The value in the gate's `for_each` column, and how many rows that slice has in all.
    slice: str
    rows: int
    #: Both of the whole run. Rows whose calls were in flight count as unasked.
    unasked: int
    total: int


class RunPlan(BaseModel, frozen=True):
    """What a launch resolved. A run reads nothing else, so later edits to configs or the catalog never affect it."""

    eval_config_id: str | None
    project: str
    dataset: str
    #: None for a run over a table of rows.
    pipeline: PipelineName | None
    sut_id: str | None
    #: None scores the responses that the dataset records.
    connection: AnyConnection | None
    #: Where `connection` is called, in place of its host and port.
    addresses: list[str] | None = None
    #: How many times each dataset row is asked. The repeats of one row have consecutive positions.
    repeats: int = 1
    token_budget: int | None = None
    judge_connection: AnyConnection | None
    #: A flat list of metrics is one target with an empty scope.
    targets: list[TargetPlan]
    thresholds: dict[str, float]
    fail_fast: list[StoppingLimit] = []
    tags: dict[str, str]
    warnings: list[str]

    @property
    def row_count(self) -> int:
        return sum(target.row_count for target in self.targets)

    @property
    def metrics(self) -> list[MetricPlan]:
        """A metric comes once for each target that computes it, always with the same pin."""
        return [metric for target in self.targets for metric in target.metrics]

    @property
    def judge_in_use(self) -> AnyConnection | None:
        return self.judge_connection if any(metric.judged for metric in self.metrics) else None

    def dataset_position(self, position: int) -> int:
        return position // self.repeats

    def repeat_of(self, position: int) -> int:
        return position % self.repeats

    @property
    def services(self) -> dict[str, AnyConnection]:
        """The scoring services, by id."""
        return {metric.service.id: metric.service for metric in self.metrics if metric.service}

    @property
    def called(self) -> list[AnyConnection]:
        return list(filter(None, (self.connection, self.judge_in_use, *self.services.values())))

    def target_index(self, position: int) -> int:
        return next(index for index, target in enumerate(self.targets) if position in target.rows)

    def target_for(self, gate: StoppingLimit) -> TargetPlan:
        wanted = gate.partition_type, gate.partition_id
        return next(each for each in self.targets if (each.scope.partition_type, each.scope.partition_id) == wanted)

    def target_of(self, position: int) -> TargetPlan:
        return self.targets[self.target_index(position)]

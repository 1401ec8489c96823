"""What a launch resolved. A run reads nothing else, so later edits to configs or catalog never touch it."""

from typing import Any, Literal

from pydantic import BaseModel

from evalkeeper.platform.catalog.entries import Connection
from evalkeeper.platform.fields import Input, Label
from evalkeeper.platform.traces.selector import PartitionType, Selector

Pipeline = Literal["trace_metric_invoke"]
TRACE_PIPELINE: Pipeline = "trace_metric_invoke"


class Pin(Input):
    config_name: Label
    config_version: Label


class MetricPlan(BaseModel, frozen=True):
    name: str
    version: str
    per_row: bool
    judged: bool
    #: The metric's defaults, the pin, `metric_configs` and `op_config`, merged.
    params: dict[str, Any]
    pin: Pin | None
    pin_id: str | None


class Scope(BaseModel, frozen=True):
    """What a target scores. With nothing set, the dataset's own rows."""

    partition_type: PartitionType | None = None
    partition_id: str | None = None
    selector: Selector = Selector()

    @property
    def unit_type(self) -> PartitionType:
        return self.partition_type or "trace"


class TargetPlan(BaseModel, frozen=True):
    scope: Scope
    metrics: list[MetricPlan]
    #: A run numbers its rows through, one target after another.
    first_row: int
    row_count: int

    @property
    def rows(self) -> range:
        return range(self.first_row, self.first_row + self.row_count)


class Plan(BaseModel, frozen=True):
    eval_config_id: str | None
    project: str
    dataset: str
    #: None for a run over a table of rows.
    pipeline: Pipeline | None
    sut_id: str | None
    #: None scores the responses that the dataset records.
    connection: Connection | None
    judge_connection: Connection | None
    #: A flat list of metrics is one target with an empty scope.
    targets: list[TargetPlan]
    thresholds: dict[str, float]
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
    def judge_in_use(self) -> Connection | None:
        return self.judge_connection if any(metric.judged for metric in self.metrics) else None

    def target_index(self, position: int) -> int:
        return next(index for index, target in enumerate(self.targets) if position in target.rows)

    def target_of(self, position: int) -> TargetPlan:
        return self.targets[self.target_index(position)]

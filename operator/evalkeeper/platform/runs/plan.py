"""What a launch resolved. A run reads nothing else, so later edits to configs or catalog never touch it."""

from typing import Any

from pydantic import BaseModel

from evalkeeper.platform.catalog.entries import Connection
from evalkeeper.platform.fields import Input, Label


class Pin(Input):
    config_name: Label
    config_version: Label


class MetricPlan(BaseModel, frozen=True):
    name: str
    #: The metric's defaults, the pin, `metric_configs` and `op_config`, merged.
    params: dict[str, Any]
    pin: Pin | None
    pin_id: str | None


class Plan(BaseModel, frozen=True):
    eval_config_id: str | None
    project: str
    dataset: str
    row_count: int
    sut_id: str | None
    #: None scores the responses that the dataset records.
    connection: Connection | None
    judge_connection: Connection | None
    metrics: list[MetricPlan]
    thresholds: dict[str, float]
    tags: dict[str, str]

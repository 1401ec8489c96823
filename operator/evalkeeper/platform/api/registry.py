"""These routes list the metrics, which AIP calls ops. Every metric is built in, so each workspace sees the same."""

import math
from functools import cache
from typing import Any, Literal, Self

from fastapi import APIRouter
from pydantic import BaseModel

from evalkeeper.evaluation.cells.schemas import Contract, ScorerContract
from evalkeeper.evaluation.scorers.metric import Direction, Kind, Metric
from evalkeeper.evaluation.scorers.registry import METRICS, not_registered
from evalkeeper.platform.store.errors import NotFound

router = APIRouter(prefix="/ops/registry", tags=["registry"])


class SchemaRef(BaseModel):
    name: Contract


class Op(BaseModel):
    name: str
    kind: Kind
    description: str
    accepts: list[SchemaRef]
    config_schema: dict[str, Any]
    required_columns: list[str]
    scorer_contract: ScorerContract
    execution_strategy: ScorerContract
    direction: Direction
    #: The unit is None for a score from 0 to 1.
    unit: str | None
    #: These are the lowest and the highest possible score. None means that there is no bound.
    score_range: tuple[float | None, float | None]
    version: str
    requires_judge: bool
    #: This is false if the metric scores only what the dataset records, even when the run calls a model.
    reads_response: bool
    #: This is true if a run may compute the metric several times, each as `name/instance` with its own params.
    named_instances: bool
    source: Literal["builtin"] = "builtin"
    workspace_id: None = None
    deployment_name: None = None

    @classmethod
    def of(cls, metric: Metric) -> Self:
        declared = {name: getattr(metric, name) for name in cls.model_fields if hasattr(metric, name)}
        declared["score_range"] = [limit if math.isfinite(limit) else None for limit in metric.score_range]
        accepts = [SchemaRef(name=schema) for schema in metric.accepts]
        return cls.model_validate(declared | {"accepts": accepts, "execution_strategy": metric.scorer_contract})


class Registry(BaseModel):
    ops: list[Op]
    unparseable: list[str] = []
    #: These features are declared here rather than in /capabilities, where a gateway's error page could be taken for a
    #: no.
    namespace_workspaces: bool = True
    #: Results can come with the dataset's cells, and a dataset's slices can be counted.
    slices: bool = True
    #: A dataset's rows can be checked for some metrics before a launch.
    row_checks: bool = True


@cache
def _registry() -> Registry:
    return Registry(ops=[Op.of(metric) for metric in METRICS.values()])


@router.get("")
async def list_ops() -> Registry:
    return _registry()


@router.get("/{name:path}")
async def get_op(name: str) -> Op:
    if name not in METRICS:
        raise NotFound(not_registered(name))
    return Op.of(METRICS[name])

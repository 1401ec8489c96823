"""These routes create, find, change and delete eval configs and metric configs."""

from typing import Any

from fastapi import APIRouter
from pydantic import BaseModel, Field

from evalkeeper.domain.config.content import parse_content
from evalkeeper.domain.metrics.scorer_params import check_metric_params
from evalkeeper.domain.records.workspaces import DEFAULT_WORKSPACE
from evalkeeper.evaluation.errors import InvalidInput
from evalkeeper.evaluation.fields import Input, Label
from evalkeeper.evaluation.scorers.registry import METRICS, not_registered
from evalkeeper.platform.api.routing import AnyWorkspace, Db, Paging, StrictRoute, UpdateBody, Workspace
from evalkeeper.platform.store import eval_configs, metric_configs
from evalkeeper.platform.store.database import LockKey
from evalkeeper.platform.store.eval_configs import EvalConfig
from evalkeeper.platform.store.metric_configs import MetricConfig
from evalkeeper.platform.store.records import Page

eval_router = APIRouter(prefix="/eval-configs", tags=["eval configs"], route_class=StrictRoute)
metric_router = APIRouter(prefix="/metric-configs", tags=["metric configs"], route_class=StrictRoute)


class NewEvalConfig(Input):
    workspace_id: Label | None = None
    name: Label
    description: str | None = None
    content: dict[str, Any]


class EvalConfigChange(UpdateBody):
    name: Label | None = None
    description: str | None = None
    content: dict[str, Any] | None = None


@eval_router.post("", status_code=201)
def create_eval_config(database: Db, body: NewEvalConfig) -> EvalConfig:
    parse_content(body.content)
    workspace = body.workspace_id or DEFAULT_WORKSPACE
    with database.write(LockKey.CONFIGS) as db:
        return eval_configs.create(db, workspace, body.name, body.description or "", body.content)


@eval_router.get("")
def list_eval_configs(
    database: Db, paging: Paging, name: str | None = None, workspace: Workspace = DEFAULT_WORKSPACE
) -> Page[EvalConfig]:
    with database.read() as db:
        return eval_configs.search(db, workspace, name, paging)


@eval_router.get("/{config_id}")
def get_eval_config(database: Db, config_id: str, workspace: AnyWorkspace = None) -> EvalConfig:
    with database.read() as db:
        return eval_configs.get(db, workspace, config_id)


@eval_router.put("/{config_id}")
def change_eval_config(
    database: Db, config_id: str, body: EvalConfigChange, workspace: AnyWorkspace = None
) -> EvalConfig:
    if body.content is not None:
        parse_content(body.content)
    with database.write(LockKey.CONFIGS) as db:
        config = eval_configs.get(db, workspace, config_id)
        body.check_against(config, fixed=("workspace_id",))
        return eval_configs.change(db, workspace, config, body.name, body.description, body.content)


@eval_router.delete("/{config_id}", status_code=204)
def delete_eval_config(database: Db, config_id: str, workspace: AnyWorkspace = None) -> None:
    with database.write(LockKey.CONFIGS) as db:
        eval_configs.remove(db, workspace, eval_configs.get(db, workspace, config_id))


class NewMetricConfig(Input):
    workspace_id: Label | None = None
    metric_name: Label
    config_name: Label
    config_version: Label
    params: dict[str, Any] = Field(default_factory=dict)
    description: str | None = None


class MetricConfigChange(UpdateBody):
    params: dict[str, Any] | None = None
    description: str | None = None


class Statuses(BaseModel):
    metrics: list[metric_configs.MetricStatus]


@metric_router.post("", status_code=201)
def create_metric_config(database: Db, body: NewMetricConfig) -> MetricConfig:
    _check(body.metric_name, body.params)
    workspace = body.workspace_id or DEFAULT_WORKSPACE
    key = metric_configs.MetricConfigKey(body.metric_name, body.config_name, body.config_version)
    metric_configs.seed_defaults(database, workspace)
    with database.write(LockKey.CONFIGS) as db:
        return metric_configs.create(db, workspace, key, body.params, body.description or "")


@metric_router.get("")
def list_metric_configs(
    database: Db,
    paging: Paging,
    metric_name: str | None = None,
    config_name: str | None = None,
    config_version: str | None = None,
    workspace: Workspace = DEFAULT_WORKSPACE,
) -> Page[MetricConfig]:
    metric_configs.seed_defaults(database, workspace)
    with database.read() as db:
        return metric_configs.search(
            db, workspace, paging, metric_name=metric_name, config_name=config_name, config_version=config_version
        )


@metric_router.get("/status")
def get_metric_config_status(database: Db, workspace: Workspace = DEFAULT_WORKSPACE) -> Statuses:
    metric_configs.seed_defaults(database, workspace)
    with database.read() as db:
        return Statuses(metrics=metric_configs.statuses(db, workspace))


@metric_router.get("/{config_id}")
def get_metric_config(database: Db, config_id: str, workspace: AnyWorkspace = None) -> MetricConfig:
    with database.read() as db:
        return metric_configs.get(db, workspace, config_id)


@metric_router.put("/{config_id}")
def change_metric_config(
    database: Db, config_id: str, body: MetricConfigChange, workspace: AnyWorkspace = None
) -> MetricConfig:
    with database.write(LockKey.CONFIGS) as db:
        config = metric_configs.get(db, workspace, config_id)
        body.check_against(config, fixed=("workspace_id", "metric_name", "config_name", "config_version"))
        if body.params is not None:
            _check(config.metric_name, body.params)
        return metric_configs.change(db, workspace, config, body.params, body.description)


@metric_router.delete("/{config_id}", status_code=204)
def delete_metric_config(database: Db, config_id: str, workspace: AnyWorkspace = None) -> None:
    with database.write(LockKey.CONFIGS) as db:
        metric_configs.remove(db, workspace, metric_configs.get(db, workspace, config_id))


def _check(metric: str, params: dict[str, Any]) -> None:
    if metric not in METRICS:
        raise InvalidInput(not_registered(metric))
    check_metric_params(metric, params, METRICS[metric].config_schema, ("params",))

"""Metric configs. A name and version never change their meaning once a run has pinned them."""

from dataclasses import asdict, dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, delete, func, insert, select, update

from evalkeeper.domain.digest import same
from evalkeeper.platform.errors import Conflict, NotFound
from evalkeeper.platform.store.records import Page, Record, Window, new_id, now, page_of
from evalkeeper.platform.store.tables import metric_configs, run_metrics

_USAGE = select(func.count()).where(run_metrics.c.metric_config_id == metric_configs.c.id).scalar_subquery()
_CONFIGS = select(metric_configs, _USAGE.label("usage_count")).order_by(metric_configs.c.seq)


@dataclass(frozen=True)
class Key:
    metric_name: str
    config_name: str
    config_version: str

    def __str__(self) -> str:
        return f"metric config {self.config_name!r} version {self.config_version!r} of {self.metric_name}"


class MetricConfig(Record):
    id: str
    workspace_id: str
    metric_name: str
    config_name: str
    config_version: str
    params: dict[str, Any]
    description: str
    usage_count: int
    created_at: datetime
    updated_at: datetime


def get(db: Connection, workspace: str | None, config_id: str) -> MetricConfig:
    if (row := db.execute(_CONFIGS.filter_by(id=config_id)).first()) and workspace in (None, row.workspace_id):
        return MetricConfig.model_validate(row)
    raise NotFound(f"metric config {config_id!r} does not exist")


def find(db: Connection, workspace: str, key: Key) -> MetricConfig | None:
    row = db.execute(_CONFIGS.filter_by(workspace_id=workspace, **asdict(key))).first()
    return MetricConfig.model_validate(row) if row else None


def search(db: Connection, workspace: str, window: Window, **filters: str | None) -> Page[MetricConfig]:
    given = {column: value for column, value in filters.items() if value is not None}
    return page_of(db, _CONFIGS.filter_by(workspace_id=workspace, **given), window, MetricConfig)


def everything(db: Connection, workspace: str) -> list[MetricConfig]:
    return [MetricConfig.model_validate(row) for row in db.execute(_CONFIGS.filter_by(workspace_id=workspace))]


def create(db: Connection, workspace: str, key: Key, params: dict[str, Any], description: str) -> MetricConfig:
    if taken := find(db, workspace, key):
        raise Conflict(f"workspace {workspace!r} already has {key} ({taken.id})", "AlreadyExists")
    config_id, created = new_id(), now()
    db.execute(
        insert(metric_configs).values(
            id=config_id,
            workspace_id=workspace,
            **asdict(key),
            params=params,
            description=description,
            created_at=created,
            updated_at=created,
        )
    )
    return get(db, workspace, config_id)


def change(
    db: Connection, config: MetricConfig, params: dict[str, Any] | None, description: str | None
) -> MetricConfig:
    """What is None stays as it is. `config` must come from this transaction, or a launch could slip in."""
    changes: dict[str, Any] = {} if description is None else {"description": description}
    if params is not None and not same(params, config.params):
        _check_unused(config, "its params cannot change: create a new config_version")
        changes["params"] = params
    db.execute(update(metric_configs).filter_by(id=config.id).values(**changes, updated_at=now()))
    return get(db, config.workspace_id, config.id)


def remove(db: Connection, config: MetricConfig) -> None:
    _check_unused(config, "it cannot be deleted")
    db.execute(delete(metric_configs).filter_by(id=config.id))


def _check_unused(config: MetricConfig, consequence: str) -> None:
    if config.usage_count:
        key = Key(config.metric_name, config.config_name, config.config_version)
        raise Conflict(
            f"{key} is pinned by {config.usage_count} run(s), so {consequence}",
            "MetricConfigReferencedByRuns",
        )

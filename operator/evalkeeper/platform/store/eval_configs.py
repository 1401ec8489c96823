"""Stores eval configs. Their content is kept exactly as it was sent."""

from datetime import datetime
from functools import lru_cache
from typing import Any

import yaml
from pydantic import computed_field
from sqlalchemy import Connection, Select, bindparam, delete, insert, select, update

from evalkeeper.domain.records.ownership import namespace_in
from evalkeeper.platform.store.errors import Conflict
from evalkeeper.platform.store.records import OrmModel, Page, PageRequest, get_by_id, new_id, now, page_of
from evalkeeper.platform.store.tables import eval_configs
from evalkeeper.platform.store.visibility import check_owns, config_namespace, owns, visible_configs

_BY_ID = select(eval_configs).filter_by(id=bindparam("id"))
_INSERT = insert(eval_configs).returning(eval_configs)


@lru_cache(maxsize=1024)
def _visible(workspace: str) -> Select[Any]:
    return select(eval_configs).where(visible_configs(eval_configs, workspace, "name")).order_by(eval_configs.c.seq)


@lru_cache(maxsize=1024)
def _by_name(workspace: str) -> Select[Any]:
    return _visible(workspace).where(eval_configs.c.name == bindparam("name"))


class EvalConfig(OrmModel):
    id: str
    workspace_id: str
    name: str
    description: str
    content: dict[str, Any]
    #: The AIP contract has this field. With one token and no users, there is nobody to name.
    created_by: None = None
    created_at: datetime
    updated_at: datetime

    @computed_field  # type: ignore[prop-decorator]
    @property
    def content_yaml(self) -> str:
        return yaml.safe_dump(self.content, sort_keys=False, allow_unicode=True)


def get(db: Connection, workspace: str | None, config_id: str) -> EvalConfig:
    return EvalConfig.model_validate(get_by_id(db, _BY_ID, workspace, config_id, "eval config", config_namespace))


def search(db: Connection, workspace: str, name: str | None, paging: PageRequest) -> Page[EvalConfig]:
    if name is None:
        return page_of(db, _visible(workspace), paging, EvalConfig)
    found = [EvalConfig.model_validate(row) for row in db.execute(_by_name(workspace), {"name": name})]
    return Page(items=found[paging.start :], total=len(found))


def create(db: Connection, workspace: str, name: str, description: str, content: dict[str, Any]) -> EvalConfig:
    _check_free(db, workspace, name)
    return _insert(db, workspace, name, description, content)


def _insert(db: Connection, workspace: str, name: str, description: str, content: dict[str, Any]) -> EvalConfig:
    created = now()
    values = {"id": new_id(), "workspace_id": workspace, "name": name, "description": description, "content": content}
    return EvalConfig.model_validate(db.execute(_INSERT, values | {"created_at": created, "updated_at": created}).one())


def change(
    db: Connection,
    workspace: str | None,
    config: EvalConfig,
    name: str | None,
    description: str | None,
    content: dict[str, Any] | None,
) -> EvalConfig:
    """Changes a config.

    An argument that is None leaves its field unchanged. A namespace that changes a shared config gets a copy of its
    own.
    """
    if workspace and not owns(workspace, config.workspace_id, namespace_in(config.description)):
        own = search(db, workspace, config.name, PageRequest(1, 1)).items[0]
        config = own if own.id != config.id else _insert(db, workspace, own.name, own.description, own.content)
    if name is not None and name != config.name:
        _check_free(db, config.workspace_id, name)
    given = {"name": name, "description": description, "content": content}
    changes = {column: value for column, value in given.items() if value is not None}
    db.execute(update(eval_configs).filter_by(id=config.id).values(**changes, updated_at=now()))
    return get(db, config.workspace_id, config.id)


def remove(db: Connection, workspace: str | None, config: EvalConfig) -> None:
    check_owns(workspace, config.workspace_id, namespace_in(config.description), f"eval config {config.name!r}")
    db.execute(delete(eval_configs).filter_by(id=config.id))


def _check_free(db: Connection, workspace: str, name: str) -> None:
    if taken := db.execute(_by_name(workspace), {"name": name}).first():
        raise Conflict(f"workspace {workspace!r} already has an eval config {name!r} ({taken.id})", "AlreadyExists")

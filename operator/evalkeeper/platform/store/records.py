"""What all stored records share: ids, times and paged lists."""

import secrets
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Generic, TypeVar

from pydantic import BaseModel, ConfigDict
from sqlalchemy import ColumnElement, Connection, Select, Table, and_, func, select


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, from_attributes=True)


RecordT = TypeVar("RecordT", bound=Record)


class Page(BaseModel, Generic[RecordT]):
    items: list[RecordT]
    total: int


@dataclass(frozen=True)
class Window:
    """Which page of a list, counting from 1."""

    page: int
    size: int

    @property
    def start(self) -> int:
        return (self.page - 1) * self.size


def new_id() -> str:
    return secrets.token_hex(8)


def now() -> datetime:
    return datetime.now(UTC)


def with_id(table: Table, record_id: str, workspace: str | None) -> ColumnElement[bool]:
    """An id is unique across workspaces, so it is enough. A workspace, where given, must match."""
    same_id = table.c.id == record_id
    return same_id if workspace is None else and_(same_id, table.c.workspace_id == workspace)


def page_of(db: Connection, query: Select[Any], window: Window, model: type[RecordT]) -> Page[RecordT]:
    total = db.execute(select(func.count()).select_from(query.order_by(None).subquery())).scalar_one()
    rows = db.execute(query.offset(window.start).limit(window.size))
    return Page(items=[model.model_validate(row) for row in rows], total=total)

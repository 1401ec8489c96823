"""What all stored records share: ids, times and paged lists."""

import secrets
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Generic, TypeVar

from pydantic import BaseModel, ConfigDict
from sqlalchemy import Connection, Select, func, select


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


def page_of(db: Connection, query: Select[Any], window: Window, model: type[RecordT]) -> Page[RecordT]:
    rows = db.execute(query.offset(window.start).limit(window.size)).all()
    if 0 < len(rows) < window.size or not (rows or window.start):
        total = window.start + len(rows)
    else:
        total = db.execute(select(func.count()).select_from(query.order_by(None).subquery())).scalar_one()
    return Page(items=[model.model_validate(row) for row in rows], total=total)

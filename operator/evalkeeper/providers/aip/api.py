"""Calls to AIP: the workspace, its error bodies, and its paging."""

import itertools
import math
from collections.abc import AsyncIterator, Mapping
from typing import Any, TypeVar

from evalkeeper.domain.fit import Objection
from evalkeeper.providers.aip import wire
from evalkeeper.providers.http import Query, Session
from evalkeeper.providers.port import Absent, Unavailable
from evalkeeper.providers.reading import body_of, read

W = TypeVar("W", bound=wire.Wire)


class TooMany(Unavailable):
    pass


class Api:
    def __init__(self, session: Session, workspace: str | None) -> None:
        self.session = session
        self.workspace = workspace
        self.scope = {"workspace_id": workspace} if workspace else {}

    async def call(
        self,
        method: str,
        path: str,
        *,
        query: Query | None = None,
        body: Mapping[str, Any] | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> Any:
        reply = await self.session.send(method, path, query={**self.scope, **(query or {})}, body=body, headers=headers)
        return body_of(self.session, f"{method} {path}", reply, "detail", self._objections)

    async def get(self, model: type[W], path: str, **query: str | int | list[str]) -> W:
        return self.read(model, await self.call("GET", path, query=query))

    async def get_if_there(self, model: type[W], path: str, **query: str) -> W | None:
        try:
            return await self.get(model, path, **query)
        except Absent:
            return None

    async def items(
        self, route: str, filters: Mapping[str, str], max_pages: float = math.inf
    ) -> AsyncIterator[dict[str, Any]]:
        """Every page of a list, in our workspace. The caller checks each item: a server may ignore filters."""
        seen: set[str] = set()
        for number in itertools.count(1):
            page = await self.get(wire.Page, route, **filters, page=number, per_page=wire.PER_PAGE)
            if max(number, (page.total or 0) / wire.PER_PAGE) > max_pages:
                raise TooMany(f"{route} takes more than {max_pages} pages")
            fresh = {key: each for each in page.items if (key := str(each.get("id"))) not in seen}
            seen.update(fresh)
            for each in fresh.values():
                if self.in_workspace(each.get("workspace_id")):
                    yield each
            if page.total is not None and len(seen) >= page.total:
                return
            if not fresh:
                if page.total is None:
                    return
                raise Unavailable(f"the platform at {self.session.url} lists only a part of {route}")

    def in_workspace(self, workspace: object) -> bool:
        return self.workspace is None or workspace is None or str(workspace) == self.workspace

    def read(self, model: type[W], data: Any) -> W:
        return read(self.session, model, data)

    def _objections(self, body: dict[str, Any]) -> list[Objection]:
        entries = body.get("validation_errors")
        return [
            Objection(*(self.session.quote(str(entry.get(key, ""))) for key in ("error_code", "op_name", "detail")))
            for entry in (entries if isinstance(entries, list) else ())
            if isinstance(entry, dict)
        ]

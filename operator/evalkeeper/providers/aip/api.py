"""Sends requests to an AIP within one workspace, reads its errors, and pages through its lists."""

import itertools
import math
from collections.abc import AsyncIterator, Mapping
from typing import Any, TypeVar

from evalkeeper.domain.config.validation import Mismatch
from evalkeeper.domain.records.replies import Wire
from evalkeeper.domain.records.workspaces import lookup_order
from evalkeeper.providers.aip import wire
from evalkeeper.providers.http import JsonReply, Query, Session, body_of, read
from evalkeeper.providers.port import Absent, Unavailable

W = TypeVar("W", bound=Wire)


class TooManyPages(Unavailable):
    """A list takes more pages than the caller allows."""


class AipApi:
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
        return self.body_of(method, path, reply)

    def body_of(self, method: str, path: str, reply: JsonReply) -> Any:
        return body_of(self.session, f"{method} {path}", reply, "detail", self._mismatches)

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
        """Yields every item of a list that is in our workspace.

        The caller must check each item, since a server may ignore filters.
        """
        seen: set[str] = set()
        for number in itertools.count(1):
            page = await self.get(wire.AipPage, route, **filters, page=number, per_page=wire.PER_PAGE)
            if max(number, (page.total or 0) / wire.PER_PAGE) > max_pages:
                raise TooManyPages(f"{route} takes more than {max_pages} pages")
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
        """Returns whether a record in that workspace is visible from ours.

        A namespace also sees the shared workspace's records, and the shared workspace sees its namespaces' runs.
        """
        if self.workspace is None or workspace is None:
            return True
        return str(workspace) in lookup_order(self.workspace) or self.workspace in lookup_order(str(workspace))

    def read(self, model: type[W], data: Any) -> W:
        return read(self.session, model, data)

    def _mismatches(self, body: dict[str, Any]) -> list[Mismatch]:
        entries = body.get("validation_errors")
        return [
            Mismatch(*(self.session.quote(str(entry.get(key, ""))) for key in ("error_code", "op_name", "detail")))
            for entry in (entries if isinstance(entries, list) else ())
            if isinstance(entry, dict)
        ]

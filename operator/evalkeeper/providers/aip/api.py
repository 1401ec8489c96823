"""Calls to AIP: the workspace, its error bodies, and its paging."""

import itertools
import math
from collections.abc import AsyncIterator, Mapping
from http import HTTPStatus
from typing import Any, TypeVar

from pydantic import ValidationError

from evalkeeper.domain.fit import Objection
from evalkeeper.providers.aip import wire
from evalkeeper.providers.http import Query, Session
from evalkeeper.providers.port import Absent, Contended, Refused, Unavailable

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
        if reply.status < 400:
            return reply.json
        answered = f"the platform at {self.session.url} answered {method} {path} with HTTP {reply.status}"
        if not isinstance(reply.json, dict):
            # An ingress says 404 too while its backend restarts, and that proves nothing.
            raise Unavailable(f"{answered}, and not in JSON: if this lasts, check the URL")
        message = f"{answered}: {self.session.quote(str(reply.json.get('detail') or 'no detail'))}"
        if reply.status == HTTPStatus.NOT_FOUND:
            raise Absent(message)
        if reply.status == HTTPStatus.CONFLICT:
            raise Contended(message)
        raise Refused(message, self._objections(reply.json.get("validation_errors")))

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
        try:
            return model.model_validate(data)
        except ValidationError as error:
            first = error.errors()[0]
            where = self.session.quote(".".join(map(str, first["loc"])), 80)
            cause = f"{where}: {first['msg']}" if where else "not a JSON object"
            raise Unavailable(
                f"the platform at {self.session.url} sent an unreadable {model.__name__} ({cause})"
            ) from None

    def _objections(self, entries: Any) -> list[Objection]:
        return [
            Objection(*(self.session.quote(str(entry.get(key, ""))) for key in ("error_code", "op_name", "detail")))
            for entry in (entries if isinstance(entries, list) else ())
            if isinstance(entry, dict)
        ]

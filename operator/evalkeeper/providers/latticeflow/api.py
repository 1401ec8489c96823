"""Calls to LatticeFlow: its error bodies, and its lists."""

from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from evalkeeper.domain.problems import Reason
from evalkeeper.providers.http import Session
from evalkeeper.providers.latticeflow import wire
from evalkeeper.providers.port import Unauthorized, Unavailable
from evalkeeper.providers.reading import body_of


class Api:
    def __init__(self, session: Session) -> None:
        self.session = session

    async def call(self, method: str, path: str, body: Mapping[str, Any] | None = None, /, **query: str) -> Any:
        reply = await self.session.send(method, path, query=query, body=body, headers=wire.CLIENT_VERSION)
        if reply.status == HTTPStatus.UPGRADE_REQUIRED:
            (version,) = wire.CLIENT_VERSION.values()
            message = f"the platform at {self.session.url} answered HTTP 426, refusing the client version {version}"
            raise Unauthorized(f"{message}: upgrade evalkeeper", Reason.CLIENT_REFUSED)
        return body_of(self.session, f"{method} {path}", reply, "message")

    async def items(self, path: str, **query: str) -> list[dict[str, Any]]:
        """A list is named after its route, and has no pages."""
        name, reply = path.rpartition("/")[2].replace("-", "_"), await self.call("GET", path, **query)
        found = reply.get(name) if isinstance(reply, dict) else None
        if not isinstance(found, list):
            raise Unavailable(f"the platform at {self.session.url} sent no list of {name}")
        return [each for each in found if isinstance(each, dict)]

    async def by_key(self, path: str, key: str) -> dict[str, Any] | None:
        return next((each for each in await self.items(path, key=key) if each.get("key") == key), None)

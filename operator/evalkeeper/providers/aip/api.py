"""Calls to an AIP: its workspace, errors and paging, its stores, and polling many runs at once."""

import asyncio
import itertools
import math
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from http import HTTPStatus
from typing import Any, Generic, Self, TypeVar

from evalkeeper.domain.config.validation import Mismatch
from evalkeeper.domain.errors import Invalid, Missing, Reason, ReconcileError, Waiting
from evalkeeper.domain.records.entities import Dataset, Record
from evalkeeper.domain.records.workspaces import lookup_order
from evalkeeper.providers.aip import wire
from evalkeeper.providers.http import JsonReply, Query, Session, body_of, read
from evalkeeper.providers.port import Absent, Contended, Refused, Unavailable

W = TypeVar("W", bound=wire.Wire)


class TooManyPages(Unavailable):
    pass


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
        """Every page of a list, in our workspace. The caller checks each item: a server may ignore filters."""
        seen: set[str] = set()
        for number in itertools.count(1):
            page = await self.get(wire.Page, route, **filters, page=number, per_page=wire.PER_PAGE)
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
        """A namespace is also given what its workspace shares, and the shared workspace its namespaces' runs."""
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


Key = TypeVar("Key")


@dataclass(frozen=True)
class AipStore(Generic[Key]):
    api: AipApi
    route: str
    key_fields: Callable[[Key], dict[str, str]]
    key_of: Callable[[Mapping[str, Any]], Key]
    body_field: str
    #: The key's fields that an update repeats.
    repeated: tuple[str, ...]
    normal_form: Callable[[Mapping[str, Any]], dict[str, Any]]

    async def find(self, key: Key) -> Record | None:
        wanted = self.key_fields(key)
        found = [each async for each in self.api.items(self.route, wanted) if wanted.items() <= each.items()]
        if not found:
            return None
        if len(found) > 1:
            raise Refused(f"the platform has {len(found)} records named {key}: set the workspace id")
        if self.body_field in found[0]:
            return self._record(found[0])
        return await self.get(self.api.read(wire.Entity, found[0]).id)

    async def listing(self, max_pages: int) -> AsyncIterator[tuple[Key, Record]]:
        async for each in self.api.items(self.route, {}, max_pages):
            if self.body_field in each:
                yield self.key_of(each), self._record(each)

    async def get(self, record_id: str) -> Record | None:
        try:
            return self._record(await self.api.call("GET", wire.item(self.route, record_id)))
        except Absent:
            return None

    async def create(self, key: Key, description: str, body: Mapping[str, Any]) -> Record:
        document = {**self.key_fields(key), **self.api.scope, "description": description, self.body_field: body}
        return self._record(await self._write("POST", self.route, document))

    async def update(self, record_id: str, key: Key, description: str, body: Mapping[str, Any]) -> Record:
        names = {name: self.key_fields(key)[name] for name in self.repeated}
        document = {**names, "description": description, self.body_field: body}
        try:
            return self._record(await self._write("PUT", wire.item(self.route, record_id), document))
        except Absent as gone:
            raise Contended(gone.message) from None

    async def delete(self, record_id: str) -> None:
        with suppress(Absent):
            await self.api.call("DELETE", wire.item(self.route, record_id))

    async def _write(self, method: str, path: str, document: Mapping[str, Any]) -> Any:
        return await self.api.call(method, path, body=document)

    def _record(self, data: Any) -> Record:
        found, rows = self.api.read(wire.Stored, data), None
        if stored := found.stored:
            columns = tuple(self.api.session.quote(name, 100) for name in stored.columns or ())
            rows = Dataset(stored.version, stored.row_count, columns=columns, digest=stored.digest)
        body = self.normal_form(found.body)
        return Record(found.id, found.description or "", body, found.usage_count or 0, found.name, rows)


#: The built-in platform's codes for a declaration that it refuses.
_REFUSALS: dict[str, tuple[type[ReconcileError], Reason]] = {
    "InvalidDataset": (Invalid, Reason.INVALID_DATASET),
    "ChecksumMismatch": (Invalid, Reason.CHECKSUM_MISMATCH),
    "FetchFailed": (Missing, Reason.FETCH_FAILED),
    "InvalidConnection": (Invalid, Reason.INVALID_CONNECTION),
    "InvalidSecret": (Invalid, Reason.SECRET_UNUSABLE),
    "AddressRefused": (Invalid, Reason.ADDRESS_REFUSED),
}


@dataclass(frozen=True)
class AipEntryStore(AipStore[str]):
    attached: Mapping[str, Any] = field(default_factory=dict, repr=False)

    @classmethod
    def at(cls, api: AipApi, route: str) -> Self:
        return cls(api, route, wire.name_key, wire.name_of, "declaration", (), dict)

    def attaching(self, fields: Mapping[str, Any]) -> Self:
        return replace(self, attached=fields)

    async def _write(self, method: str, path: str, document: Mapping[str, Any]) -> Any:
        session = self.api.session
        reply = await session.send(method, path, query=self.api.scope, body={**document, **self.attached})
        match reply.json:
            case {"detail": str(detail)} if reply.status == HTTPStatus.ACCEPTED:
                raise Waiting(Reason.LOADING, session.quote(detail))
            case {"detail": str(detail), "error_code": str(code)} if code in _REFUSALS:
                error, reason = _REFUSALS[code]
                raise error(reason, session.quote(detail, 700))
        return self.api.body_of(method, path, reply)


ACTIVE = ("pending", "running")
#: Where runs must be read one by one, the pause after each.
ONE_BY_ONE_SECONDS = 0.1


async def poll_by_id(api: AipApi, ids: Sequence[str], **query: str) -> list[wire.RunProgress]:
    size = wire.IDS_PER_POLL
    batches = [list(ids[start : start + size]) for start in range(0, len(ids), size)]
    return [
        each
        for batch in batches
        for each in (await api.get(wire.RunProgressPage, wire.ACTIVE_RUNS, id=batch, **query)).items
    ]


async def poll_by_status(api: AipApi, ids: Sequence[str]) -> list[wire.RunProgress]:
    """A server that ignores the filter lists its whole history, so past a budget the runs are read one by one."""
    budget = len(ids) // 4
    if budget:
        try:
            return [
                api.read(wire.RunProgress, each)
                for status in ACTIVE
                async for each in api.items(wire.RUNS, {"status": status}, budget)
            ]
        except TooManyPages:
            pass
    seen = []
    for run_id in ids:
        if found := await api.get_if_there(wire.RunProgress, wire.item(wire.RUNS, run_id)):
            seen.append(found)
        await asyncio.sleep(ONE_BY_ONE_SECONDS)
    return seen

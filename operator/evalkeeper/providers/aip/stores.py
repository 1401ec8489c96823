"""Reads and writes an AIP's named records: its configs, and the datasets and connections that a namespace declares."""

from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from http import HTTPStatus
from typing import Any, Generic, Self, TypeVar

from evalkeeper.domain.errors import Invalid, Missing, Reason, ReconcileError, Waiting
from evalkeeper.domain.records.entities import Dataset, Record
from evalkeeper.providers.aip import wire
from evalkeeper.providers.aip.api import AipApi
from evalkeeper.providers.port import Absent, Contended, Refused

Key = TypeVar("Key")


@dataclass(frozen=True)
class AipStore(Generic[Key]):
    """Implements the port's `Store` on one of an AIP's routes."""

    api: AipApi
    route: str
    key_fields: Callable[[Key], dict[str, str]]
    key_of: Callable[[Mapping[str, Any]], Key]
    body_field: str
    #: An update must repeat these fields of the key.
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
        return await self.get(self.api.read(wire.AipEntity, found[0]).id)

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
        found, rows = self.api.read(wire.AipRecord, data), None
        if stored := found.stored:
            columns = tuple(self.api.session.quote(name, 100) for name in stored.columns or ())
            rows = Dataset(stored.version, stored.row_count, columns=columns, digest=stored.digest)
        body = self.normal_form(found.body)
        return Record(found.id, found.description or "", body, found.usage_count or 0, found.name, rows)


#: The built-in platform refuses a declaration with these codes. Each maps to our error and its reason.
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
    """Implements the port's `EntryStore` on the built-in platform's declared datasets or connections."""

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

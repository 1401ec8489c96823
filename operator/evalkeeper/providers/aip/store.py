"""AIP's two config stores, which differ only in their route and their field names."""

from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from evalkeeper.domain.entities import Record
from evalkeeper.providers.aip import wire
from evalkeeper.providers.aip.api import Api
from evalkeeper.providers.port import Absent, Contended, Refused

Key = TypeVar("Key")


@dataclass(frozen=True)
class AipStore(Generic[Key]):
    api: Api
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
        return self._record(await self.api.call("POST", self.route, body=document))

    async def update(self, record_id: str, key: Key, description: str, body: Mapping[str, Any]) -> Record:
        names = {field: self.key_fields(key)[field] for field in self.repeated}
        document = {**names, "description": description, self.body_field: body}
        try:
            return self._record(await self.api.call("PUT", wire.item(self.route, record_id), body=document))
        except Absent as gone:
            raise Contended(gone.message) from None

    async def delete(self, record_id: str) -> None:
        with suppress(Absent):
            await self.api.call("DELETE", wire.item(self.route, record_id))

    def _record(self, data: Any) -> Record:
        stored = self.api.read(wire.Stored, data)
        return Record(
            stored.id, stored.description or "", self.normal_form(stored.body), stored.usage_count or 0, stored.name
        )

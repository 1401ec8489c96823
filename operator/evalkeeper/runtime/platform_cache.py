"""Shares platform reads among config reconciles, so that requests do not grow by one for each object.

A reconcile is only given answers that were asked for after the change that caused it. A launch never uses this cache.
"""

import asyncio
import json
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Hashable, Mapping
from dataclasses import replace
from typing import Any, Generic, TypeVar, cast

from evalkeeper.controllers.base import Stale
from evalkeeper.domain.config.content import PartialConfig, Pin
from evalkeeper.domain.config.inputs import Endpoint
from evalkeeper.domain.config.plan import Plan
from evalkeeper.domain.errors import ReconcileError
from evalkeeper.domain.records.entities import Metric, Record
from evalkeeper.domain.verdict.limits import OwnLimits
from evalkeeper.providers.port import ConfigPlatform, Platform, Store, T

Key = TypeVar("Key", bound=Hashable)

#: Up to this many objects are cheaper to look up one by one than by listing the store.
LIST_AFTER = 8
#: How long answers are kept, and so how long a resync may rest on one listing.
MAX_AGE_SECONDS = 60.0


class PlatformCache:
    def __init__(self) -> None:
        self._entries: dict[tuple[Platform, bool], _CachedPlatform] = {}

    def view(self, platform: Platform, since: float, *, resync: bool) -> ConfigPlatform:
        """The platform, with answers no older than `since` by `time.monotonic`. A resync reads records in pages."""
        key = platform, resync
        entry = self._entries.get(key)
        if entry is None or entry.created < since:
            entry = self._entries[key] = _CachedPlatform(platform, listed=resync)
            asyncio.get_running_loop().call_later(MAX_AGE_SECONDS, self._expire, key, entry.created)
        entry.uses += 1
        return platform if resync and entry.uses <= LIST_AFTER else entry

    def _expire(self, key: tuple[Platform, bool], created: float) -> None:
        if key in self._entries and self._entries[key].created == created:
            del self._entries[key]


class _CachedPlatform:
    def __init__(self, platform: Platform, *, listed: bool) -> None:
        self.created, self.uses = time.monotonic(), 0
        self.eval_configs: Store[str] = _ListedStore(platform.eval_configs) if listed else platform.eval_configs
        self.metric_configs: Store[Pin] = _ListedStore(platform.metric_configs) if listed else platform.metric_configs
        self.datasets, self.connections = platform.datasets, platform.connections
        self._platform = platform
        self._answers: dict[Hashable, Any] = {}
        self._in_flight: dict[Hashable, asyncio.Lock] = {}

    async def registry(self) -> Mapping[str, Metric]:
        return await self._lookup(self._platform.registry)

    async def scoring_service(self, metric: str, name: str) -> Endpoint:
        return await self._lookup(self._platform.scoring_service, metric, name)

    async def honours(self, run_option: str) -> bool:
        return await self._lookup(self._platform.honours, run_option)

    async def declares_pruning(self) -> bool:
        return await self._lookup(self._platform.declares_pruning)

    async def check(self, partial: PartialConfig, own: OwnLimits) -> Plan | None:
        return await self._platform.check(partial, own, self._lookup)

    async def _lookup(self, lookup: Callable[..., Awaitable[T]], /, *args: object) -> T:
        """Only what was found is kept: what is missing may be created at any moment."""
        key = (lookup, args)
        if key not in self._answers:
            lock = self._in_flight.setdefault(key, asyncio.Lock())
            if lock.locked():
                async with lock:
                    pass
                # If that request failed, each waiter sends its own, or they would sit out each other's timeouts.
                return self._answers.get(key) or await lookup(*args)
            async with lock:
                if not (answer := await lookup(*args)):
                    return answer
                self._answers[key] = answer
        return cast(T, self._answers[key])


class _ListedStore(Generic[Key]):
    """A cached listing. It may be stale, so an update or a deletion that would rest on it raises Stale."""

    def __init__(self, store: Store[Key]) -> None:
        self._store = store
        #: Bodies as JSON text, which takes a fifth of the memory.
        self._records: dict[Key, tuple[Record, str]] = {}
        self._lock = asyncio.Lock()
        self._finds, self._list_at = 0, 1

    async def find(self, key: Key) -> Record | None:
        async with self._lock:
            self._finds += 1
            if self._finds == self._list_at:
                await self._list()
        found = self._records.get(key)
        return replace(found[0], body=json.loads(found[1])) if found else await self._store.find(key)

    async def _list(self) -> None:
        """A few objects beside a huge store are cheaper to find one by one, so the page budget grows with use."""
        pages, self._list_at = 16 * self._finds, self._finds * 8
        try:
            async for key, record in self.listing(pages):
                self._records[key] = (replace(record, body={}), json.dumps(record.body, separators=(",", ":")))
        except ReconcileError:
            return
        if self._records:
            self._list_at = 0

    def listing(self, max_pages: int) -> AsyncIterator[tuple[Key, Record]]:
        return self._store.listing(max_pages)

    async def create(self, key: Key, description: str, body: Mapping[str, Any]) -> Record:
        return await self._store.create(key, description, body)

    async def update(self, record_id: str, key: Key, description: str, body: Mapping[str, Any]) -> Record:
        raise Stale

    async def delete(self, record_id: str) -> None:
        raise Stale

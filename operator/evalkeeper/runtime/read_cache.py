"""Lets reconciles share their reads, so that the number of requests does not grow by one for each object.

A reconcile is given only responses that were requested after the change that caused it. The cache has two views:

- A config's reconcile may get a response that is up to a minute old, but never a cached "not found".
- A launch gets only very recent responses, and each was requested after the launch received its previous one.

A response that was requested through one view is never given to the other.
"""

import asyncio
import json
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Hashable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Generic, TypeVar

from evalkeeper.controllers.base import SHARED_READ_AGE, Stale
from evalkeeper.domain.config.content import PartialConfig, Pin
from evalkeeper.domain.config.inputs import Endpoint
from evalkeeper.domain.config.plan import Plan
from evalkeeper.domain.errors import ReconcileError
from evalkeeper.domain.records.entities import Metric, Record
from evalkeeper.domain.verdict.limits import OwnLimits
from evalkeeper.providers.port import ConfigPlatform, LookupCache, Platform, Store, T

Key = TypeVar("Key", bound=Hashable)

#: Up to this many objects are cheaper to look up one by one than by listing the store.
LIST_AFTER = 8
#: Responses are kept this long for configs, so a resync relies on one listing for no longer than this.
MAX_AGE_SECONDS = 60.0


@dataclass(slots=True)
class _SharedRead:
    """Holds the latest response to one look-up, and lets concurrent callers share one request."""

    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    response: Any = None
    requested_at: float = -1
    received_at: float = -1
    #: This counts the requests that left nothing to share, because they failed or found nothing.
    misses: int = 0

    async def get(self, request: Callable[[], Awaitable[T]], since: float, *, keep_empty: bool) -> tuple[T, float]:
        """Returns a response that was requested at or after `since`, and the time at which it was received."""
        misses_before_waiting = self.misses
        async with self.lock:
            if self.requested_at >= since:
                return self.response, self.received_at
            if self.misses == misses_before_waiting:
                return await self._refresh(request, keep_empty), time.monotonic()
        # After a miss, the waiting callers ask in parallel. Otherwise each would wait out the others' timeouts.
        return await request(), time.monotonic()

    async def _refresh(self, request: Callable[[], Awaitable[T]], keep_empty: bool) -> T:
        requested_at = time.monotonic()
        try:
            response = await request()
        except BaseException:
            self.misses += 1
            raise
        if response or keep_empty:
            self.response, self.requested_at, self.received_at = response, requested_at, time.monotonic()
        else:
            self.misses += 1
        return response


class ReadCache:
    """Hands each reconcile its view of the cached reads. All times are from `time.monotonic`."""

    def __init__(self) -> None:
        self._launch_reads: dict[Hashable, _SharedRead] = {}
        self._platforms: dict[tuple[Platform, bool], _CachedPlatform] = {}

    def for_launch(self, queued_at: float) -> LookupCache:
        """Returns the function through which one launch reads. Responses are shared, so it must not modify them."""
        since = max(queued_at, time.monotonic() - SHARED_READ_AGE.total_seconds())

        async def read(lookup: Callable[..., Awaitable[T]], /, *args: object) -> T:
            nonlocal since
            shared = self._launch_read((lookup, args))
            response, since = await shared.get(partial(lookup, *args), since, keep_empty=True)
            return response

        return read

    def for_config(self, platform: Platform, since: float, *, resync: bool) -> ConfigPlatform:
        """Returns a view of the platform whose responses were all requested after `since`.

        During a resync, the view finds records in one listing of each store.
        """
        key = platform, resync
        cached = self._platforms.get(key)
        if cached is None or cached.created < since:
            cached = self._platforms[key] = _CachedPlatform(platform, listed=resync)
            asyncio.get_running_loop().call_later(MAX_AGE_SECONDS, self._expire, key, cached.created)
        cached.uses += 1
        return platform if resync and cached.uses <= LIST_AFTER else cached

    def _launch_read(self, key: Hashable) -> _SharedRead:
        if key not in self._launch_reads:
            self._launch_reads[key] = _SharedRead()
            asyncio.get_running_loop().call_later(SHARED_READ_AGE.total_seconds(), self._launch_reads.pop, key)
        return self._launch_reads[key]

    def _expire(self, key: tuple[Platform, bool], created: float) -> None:
        if key in self._platforms and self._platforms[key].created == created:
            del self._platforms[key]


class _CachedPlatform:
    """Implements `ConfigPlatform` with responses that were all requested after this object was created."""

    def __init__(self, platform: Platform, *, listed: bool) -> None:
        self.created, self.uses = time.monotonic(), 0
        self.eval_configs: Store[str] = _ListedStore(platform.eval_configs) if listed else platform.eval_configs
        self.metric_configs: Store[Pin] = _ListedStore(platform.metric_configs) if listed else platform.metric_configs
        self.datasets, self.connections = platform.datasets, platform.connections
        self._platform = platform
        self._reads: defaultdict[Hashable, _SharedRead] = defaultdict(_SharedRead)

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
        """Caches only what was found, since a missing record may be created at any moment."""
        response, _ = await self._reads[lookup, args].get(partial(lookup, *args), self.created, keep_empty=False)
        return response


class _ListedStore(Generic[Key]):
    """Finds records in a cached listing. The listing may be out of date, so updates and deletions raise Stale."""

    def __init__(self, store: Store[Key]) -> None:
        self._store = store
        #: Bodies are kept as JSON text, which takes a fifth of the memory.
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
        """Lists the store, within a page budget that grows with use: in a huge store, a few finds are cheaper."""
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

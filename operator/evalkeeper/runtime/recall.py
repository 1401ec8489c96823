"""Views of a platform for reconciling configs, so that requests don't grow by one for each object.

A launch never uses them: it asks for everything afresh.
"""

import asyncio
import json
from collections.abc import Awaitable, Callable, Hashable, Mapping
from dataclasses import replace
from typing import Any, Generic, TypeVar, cast
from weakref import WeakKeyDictionary

from evalkeeper.controllers.cluster import Stale
from evalkeeper.domain.content import Pin
from evalkeeper.domain.document import Sketch
from evalkeeper.domain.entities import Metric, Record
from evalkeeper.domain.plan import Plan
from evalkeeper.domain.problems import Problem
from evalkeeper.providers.port import Platform, Platforms, Store, T
from evalkeeper.runtime import trails
from evalkeeper.runtime.trails import Trail

Key = TypeVar("Key", bound=Hashable)

#: A burst of this many reconciles within RECALL_SECONDS shares its look-ups from then on.
BURST = 8
RECALL_SECONDS = 5.0
#: How long a resync may rest on one listing.
LISTING_SECONDS = 60.0


class Recall:
    """The controllers' `Platforms`. With `listing`, records are read from pages of the whole store."""

    def __init__(self, platforms: Platforms, *, listing: bool) -> None:
        self._platforms = platforms
        self._listing = listing
        self._views: WeakKeyDictionary[Platform, _View] = WeakKeyDictionary()

    async def get(self, namespace: str, name: str | None) -> Platform:
        platform = await self._platforms.get(namespace, name)
        view = self._views.get(platform)
        if view is None:
            view = self._views[platform] = _View(platform, self._listing)
            seconds = LISTING_SECONDS if self._listing else RECALL_SECONDS
            asyncio.get_running_loop().call_later(seconds, self._drop, platform, view)
        view.uses += 1
        if view.uses <= BURST:
            return platform
        if trail := trails.current.get():
            trail.platform, trail.platform_name = platform, name
        return cast(Platform, view)

    async def reads_the_same(self, namespace: str, trail: Trail) -> bool:
        try:
            view = await self.get(namespace, trail.platform_name)
            return isinstance(view, _View) and await view.replay(trail)
        except Problem:
            return False

    def forget(self) -> None:
        self._views.clear()

    def _drop(self, platform: Platform, view: "_View") -> None:
        if self._views.get(platform) is view:
            del self._views[platform]


class _View:
    def __init__(self, platform: Platform, listing: bool) -> None:
        self.uses = 0
        self._platform = platform
        self._answers: dict[Hashable, Any] = {}
        self._fingerprints: dict[Hashable, int] = {}
        self._asking: dict[Hashable, asyncio.Lock] = {}
        if listing:
            self.eval_configs, self.metric_configs = (
                _Listed[str]("eval_configs", platform),
                _Listed[Pin]("metric_configs", platform),
            )

    def __getattr__(self, name: str) -> Any:
        return getattr(self._platform, name)

    async def registry(self) -> Mapping[str, Metric]:
        return await self._recall(self._platform.registry)

    async def check(self, sketch: Sketch, ceilings: Mapping[str, float]) -> Plan | None:
        return await self._platform.check(sketch, ceilings, self._recall)

    async def replay(self, trail: Trail) -> bool:
        if trail.platform is not self._platform:
            return False
        with trails.recording() as again:
            for what, arguments, _ in trail.reads:
                await (getattr(self, what).find(arguments) if isinstance(what, str) else self._recall(what, *arguments))
        return again.reads == trail.reads

    async def _recall(self, lookup: Callable[..., Awaitable[T]], /, *args: str) -> T:
        answer, key = await self._shared(lookup, *args), (lookup, args)
        if answer and key not in self._fingerprints:
            self._fingerprints[key] = hash(repr(answer))
        trails.note(lookup, args, self._fingerprints[key] if answer else 0)
        return answer

    async def _shared(self, lookup: Callable[..., Awaitable[T]], /, *args: str) -> T:
        """Only what was found is kept: what is missing may arrive at any moment."""
        key = (lookup, args)
        if key not in self._answers:
            lock = self._asking.setdefault(key, asyncio.Lock())
            if lock.locked():
                async with lock:
                    pass
                # After a failure each asks for itself, or they would wait out each other's timeouts in turn.
                return self._answers.get(key) or await lookup(*args)
            async with lock:
                if not (answer := await lookup(*args)):
                    return answer
                self._answers[key] = answer
        return cast(T, self._answers[key])


class _Listed(Generic[Key]):
    """Good for finding that all is well. No write may rest on it."""

    def __init__(self, name: str, platform: Platform) -> None:
        self._name = name
        self._store: Store[Key] = getattr(platform, name)
        #: Bodies as JSON text, which takes a fifth of the memory.
        self._records: dict[Key, tuple[Record, str]] = {}
        self._lock = asyncio.Lock()
        self._finds, self._next_try = 0, 1

    async def find(self, key: Key) -> Record | None:
        async with self._lock:
            self._finds += 1
            if self._finds == self._next_try:
                await self._list()
        found = self._records.get(key)
        record = replace(found[0], body=json.loads(found[1])) if found else await self._store.find(key)
        trails.note(self._name, key, hash(repr(record)))
        return record

    async def _list(self) -> None:
        """A few objects beside a huge store are cheaper to find one by one, so the page budget grows with use."""
        pages, self._next_try = 16 * self._finds, self._finds * 8
        try:
            async for key, record in self._store.listing(pages):
                self._records[key] = (replace(record, body={}), json.dumps(record.body, separators=(",", ":")))
        except Problem:
            return
        if self._records:
            self._next_try = 0

    async def create(self, key: Key, description: str, body: Mapping[str, Any]) -> Record:
        if trail := trails.current.get():
            trail.platform = None
        return await self._store.create(key, description, body)

    async def update(self, *_: object) -> Record:
        raise Stale

    async def delete(self, *_: object) -> None:
        raise Stale

"""Views of a platform for reconciling configs, so that requests don't grow by one for each object.

A launch never uses them: it asks for everything afresh.
"""

import asyncio
import json
import time
from collections.abc import Awaitable, Callable, Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Generic, TypeVar, cast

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

#: A few objects are cheaper to look up one by one than by listing the store.
FEW = 8
#: How long a view is kept, and so how long a resync may rest on one listing.
VIEW_SECONDS = 60.0


class Recall:
    """With `listing`, records are read from pages of the whole store."""

    def __init__(self, platforms: Platforms, *, listing: bool) -> None:
        self._platforms = platforms
        self._listing = listing
        self._views: dict[Platform, _View] = {}

    def since(self, moment: float) -> Platforms:
        """Shares only answers that were asked for after this moment, so none is older than the reason to ask."""
        return _Since(self, moment)

    async def view(self, namespace: str, name: str | None, moment: float) -> Platform:
        platform = await self._platforms.get(namespace, name)
        view = self._views.get(platform)
        if view is None or view.born < moment:
            if view:
                view.expiry.cancel()
            expiry = asyncio.get_running_loop().call_later(VIEW_SECONDS, self._views.pop, platform)
            view = self._views[platform] = _View(platform, self._listing, expiry)
        view.uses += 1
        if self._listing and view.uses <= FEW:
            return platform
        if trail := trails.current.get():
            trail.platform, trail.platform_name = platform, name
        return cast(Platform, view)

    async def reads_the_same(self, namespace: str, trail: Trail, moment: float) -> bool:
        try:
            view = await self.view(namespace, trail.platform_name, moment)
            return isinstance(view, _View) and await view.replay(trail)
        except Problem:
            return False


@dataclass(frozen=True)
class _Since:
    recall: Recall
    moment: float

    async def get(self, namespace: str, name: str | None) -> Platform:
        return await self.recall.view(namespace, name, self.moment)


class _View:
    def __init__(self, platform: Platform, listing: bool, expiry: asyncio.TimerHandle) -> None:
        self.born, self.expiry, self.uses = time.monotonic(), expiry, 0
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

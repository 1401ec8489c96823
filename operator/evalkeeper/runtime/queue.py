"""A keyed work queue: deduplicated, one reconcile for a key at a time, with delays and backoff."""

import asyncio
import random
from collections.abc import Hashable
from contextlib import suppress
from typing import Generic, TypeVar

Key = TypeVar("Key", bound=Hashable)

FIRST_BACKOFF = 0.25
MAX_BACKOFF = 30.0


class WorkQueue(Generic[Key]):
    def __init__(self) -> None:
        self._ready: asyncio.Queue[Key] = asyncio.Queue()
        self._wanted: set[Key] = set()
        self._working: set[Key] = set()
        self._timers: dict[Key, asyncio.TimerHandle] = {}
        self._failures: dict[Key, int] = {}
        self._drained: asyncio.Event | None = None

    def __len__(self) -> int:
        return len(self._wanted)

    def add(self, key: Key) -> None:
        """A key that is being worked on is taken up again when that work is done."""
        if timer := self._timers.pop(key, None):
            timer.cancel()
        if key not in self._wanted:
            self._wanted.add(key)
            if key not in self._working:
                self._ready.put_nowait(key)

    def in_hand(self, key: Key) -> bool:
        return key in self._working

    async def take(self) -> Key:
        key = await self._ready.get()
        if self._drained:
            await asyncio.Event().wait()
        self._wanted.remove(key)
        self._working.add(key)
        return key

    def done(self, key: Key, *, again_after: float | None = None) -> None:
        self._working.remove(key)
        if self._drained and not self._working:
            self._drained.set()
        if key in self._wanted:
            self._ready.put_nowait(key)
        elif again_after is not None:
            self._timers[key] = asyncio.get_running_loop().call_later(again_after, self.add, key)

    async def drain(self, patience: float) -> None:
        """Hand out no more keys, and wait for those in hand."""
        self._drained = asyncio.Event()
        if self._working:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._drained.wait(), patience)

    def backoff(self, key: Key) -> float:
        """Counts a failure. The jitter keeps objects that failed together from returning together."""
        failures = self._failures[key] = self._failures.get(key, 0) + 1
        return min(FIRST_BACKOFF * 2.0 ** min(failures - 1, 16), MAX_BACKOFF) * random.uniform(0.75, 1)

    def forgive(self, key: Key) -> None:
        self._failures.pop(key, None)

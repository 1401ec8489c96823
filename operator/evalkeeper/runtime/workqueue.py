"""Queues keys fairly and without duplicates, with delays and backoff. One worker at a time processes a key."""

import asyncio
import random
import time
from collections import Counter, OrderedDict, deque
from collections.abc import Callable, Hashable
from contextlib import suppress
from typing import Generic, NamedTuple, TypeVar

Key = TypeVar("Key", bound=Hashable)

FIRST_BACKOFF = 0.25
#: The limits per platform and per namespace keep platforms that hang from taking all the workers.
WORKERS = 256
WORKERS_PER_PLATFORM = 16
WORKERS_PER_NAMESPACE = 48
#: While an urgent key is being processed, other keys get only this many workers per platform. That leaves the API
#: server and the CPU to the urgent key.
WORKERS_BESIDE_URGENT = 2


class QueueGroup(NamedTuple):
    """Groups are served round-robin, so that a flood in one delays the others by one reconcile each."""

    namespace: str
    platform: Hashable
    stage: Hashable = None
    #: Work is routine if nothing is known to have changed: a resync, a routine requeue, or the first reconcile after a
    #: start.
    routine: bool = False
    urgent: bool = False

    @property
    def quotas(self) -> list[Hashable]:
        """Names the counts of busy workers that a key of this group adds to."""
        pressing = ["urgent"] if self.urgent and not self.routine else []
        return [("namespace", self.namespace), ("platform", self.platform), *pressing]


class WorkQueue(Generic[Key]):
    def __init__(self, group_of: Callable[[Key], QueueGroup]) -> None:
        self.group_of = group_of
        self._groups: OrderedDict[QueueGroup, OrderedDict[Key, None]] = OrderedDict()
        self._queued: dict[Key, QueueGroup] = {}
        self._processing: dict[Key, tuple[QueueGroup, float]] = {}
        self._changed_at: dict[Key, float] = {}
        self._busy: Counter[Hashable] = Counter()
        self._idle: deque[asyncio.Future[tuple[Key, bool]]] = deque()
        self._timers: dict[Key, asyncio.TimerHandle] = {}
        self._failures: dict[Key, int] = {}
        self._drained: asyncio.Event | None = None

    def __len__(self) -> int:
        return len(self._queued)

    def add(self, key: Key, *, routine: bool = False) -> None:
        """Queues a key. If the key is being processed, it is queued again when that is done."""
        if not routine:
            self._changed_at[key] = time.monotonic()
        queued = self._queued.get(key)
        if queued and (routine or not queued.routine):
            return
        if routine and key in self._failures and key in self._timers:
            # The key is backing off, perhaps because the platform asked for that.
            return
        if timer := self._timers.pop(key, None):
            timer.cancel()
        if queued and key not in self._processing:
            self._remove(queued, key)
        self._queued[key] = self.group_of(key)._replace(routine=routine)
        if key not in self._processing:
            self._push(key)

    def is_processing(self, key: Key) -> bool:
        return key in self._processing

    def changed_at(self, key: Key) -> float:
        """Returns when the key was last added because of a change. A resync does not count."""
        return self._changed_at.get(key, 0)

    def longest_processing(self) -> float:
        return max((time.monotonic() - since for _, since in self._processing.values()), default=0)

    async def take(self) -> tuple[Key, bool]:
        """Waits for a key to process, and returns it with whether the work is routine."""
        turn: asyncio.Future[tuple[Key, bool]] = asyncio.get_running_loop().create_future()
        self._idle.append(turn)
        self._dispatch()
        return await turn

    def done(self, key: Key, *, again_after: float | None = None, routine: bool = False) -> None:
        group, _ = self._processing.pop(key)
        self._busy -= Counter(group.quotas)
        if self._drained and not self._processing:
            self._drained.set()
        if key in self._queued:
            self._push(key)
            return
        self._changed_at.pop(key, None)
        if again_after is not None:
            self._timers[key] = asyncio.get_running_loop().call_later(
                again_after, lambda: self.add(key, routine=routine)
            )

    async def drain(self, seconds: float) -> None:
        """Stops handing out keys, and waits for those that are being processed."""
        self._drained = asyncio.Event()
        if self._processing:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._drained.wait(), seconds)

    def backoff(self, key: Key, longest: float) -> float:
        """Counts a failure and returns the delay. Jitter keeps objects that failed together from retrying together."""
        failures = self._failures[key] = self._failures.get(key, 0) + 1
        return min(FIRST_BACKOFF * 2.0 ** min(failures - 1, 16), longest) * random.uniform(0.75, 1)

    def forget(self, key: Key) -> None:
        self._failures.pop(key, None)

    def _push(self, key: Key) -> None:
        self._groups.setdefault(self._queued[key], OrderedDict())[key] = None
        self._dispatch()

    def _remove(self, group: QueueGroup, key: Key) -> None:
        del self._groups[group][key]
        if not self._groups[group]:
            del self._groups[group]

    def _dispatch(self) -> None:
        while self._idle and not self._drained and (group := next(filter(self._has_room, self._groups), None)):
            if (turn := self._idle.popleft()).cancelled():
                continue
            self._groups.move_to_end(group)
            self._remove(group, key := next(iter(self._groups[group])))
            self._processing[key] = (self._queued.pop(key), time.monotonic())
            self._busy.update(group.quotas)
            turn.set_result((key, group.routine))

    def _has_room(self, group: QueueGroup) -> bool:
        most = WORKERS_BESIDE_URGENT if self._busy["urgent"] and not group.urgent else WORKERS_PER_PLATFORM
        return (
            self._busy["platform", group.platform] < most
            and self._busy["namespace", group.namespace] < WORKERS_PER_NAMESPACE
        )

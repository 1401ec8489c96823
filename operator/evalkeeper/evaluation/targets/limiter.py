"""Limits the calls in flight on each connection, across all of this server's runs."""

import asyncio
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass

from evalkeeper.evaluation.connections import AnyConnection
from evalkeeper.evaluation.targets.rate_limits import Throttle


@dataclass(frozen=True)
class SlotDemand:
    """A worker's request for its share of a connection's concurrency."""

    concurrency: int
    #: The most calls that the worker may have in flight until its next share is granted.
    held: int


class Limiter:
    """A semaphore whose size can change. Each run waits with one call at a time, so runs take turns."""

    def __init__(self) -> None:
        self.concurrency = 0
        self.users = 0
        self._slots = 0
        self._busy = 0
        self._waiting: deque[asyncio.Future[None]] = deque()
        self.throttle = Throttle()

    @property
    def demand(self) -> SlotDemand:
        return SlotDemand(self.concurrency, max(self._slots, self._busy))

    def resize(self, slots: int) -> None:
        self._slots = slots
        self._admit()

    async def acquire(self) -> None:
        admitted = asyncio.get_running_loop().create_future()
        self._waiting.append(admitted)
        self._admit()
        try:
            await admitted
        except asyncio.CancelledError:
            if not admitted.cancelled():
                self.release()
            raise

    def release(self, *_: object) -> None:
        self._busy -= 1
        self._admit()

    def _admit(self) -> None:
        while self._waiting and self._busy < self._slots:
            if not (admitted := self._waiting.popleft()).cancelled():
                self._busy += 1
                admitted.set_result(None)


class Limiters:
    """One limiter for each connection. Replicas pass `ask_for_slots`, and then have only the slots from `grant`."""

    def __init__(self, ask_for_slots: Callable[[], None] | None) -> None:
        self._ask_for_slots = ask_for_slots
        self._limiters: dict[str, Limiter] = {}

    @contextmanager
    def using(self, workspace: str, connection: AnyConnection) -> Iterator[Limiter]:
        """If runs were launched with different concurrencies, that of the last one to start applies."""
        name = connection.key(workspace)
        limiter = self._limiters.setdefault(name, Limiter())
        limiter.users += 1
        limiter.concurrency = connection.concurrency
        if self._ask_for_slots:
            self._ask_for_slots()
        else:
            limiter.resize(connection.concurrency)
        try:
            yield limiter
        finally:
            limiter.users -= 1
            if not limiter.users:
                del self._limiters[name]

    def demands(self) -> dict[str, SlotDemand]:
        return {name: limiter.demand for name, limiter in self._limiters.items()}

    def grant(self, slots: Mapping[str, int]) -> None:
        for name, limiter in self._limiters.items():
            limiter.resize(slots.get(name, 0))

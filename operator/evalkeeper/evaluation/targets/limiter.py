"""Limits the calls in flight on each connection, across all runs of this process."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass

import anyio

from evalkeeper.evaluation.connections import AnyConnection
from evalkeeper.evaluation.targets.rate_limits import Throttle


@dataclass(frozen=True)
class SlotDemand:
    """A process sends this to ask for its share of a connection's concurrency."""

    concurrency: int
    #: The process may have at most this many calls in flight until its next share is granted.
    held: int


class Limiter:
    """Limits the calls in flight on one connection to a number of slots, which may change and may be 0.

    Slots are given out first come, first served. Each run waits with only one call at a time, so runs take turns.
    """

    def __init__(self) -> None:
        #: This is the connection's `concurrency` setting. If several processes share it, each has only a part.
        self.concurrency = 0
        #: This many runs use the limiter.
        self.users = 0
        self.throttle = Throttle()
        self._slots = anyio.CapacityLimiter(0)

    @property
    def demand(self) -> SlotDemand:
        return SlotDemand(self.concurrency, max(int(self._slots.total_tokens), self._slots.borrowed_tokens))

    def resize(self, slots: int) -> None:
        self._slots.total_tokens = slots

    async def acquire(self) -> Callable[..., None]:
        """Waits for a slot, and returns the function that releases it, which can serve as a task's done-callback."""
        call = object()
        if self._slots.available_tokens > 0:
            # The awaited form always yields to the event loop, which would start only one call in each iteration.
            self._slots.acquire_on_behalf_of_nowait(call)
        else:
            await self._slots.acquire_on_behalf_of(call)
        return lambda *_: self._slots.release_on_behalf_of(call)


class Limiters:
    """Keeps one limiter for each connection that a run is using.

    A process that works alone passes None, and has each connection's whole concurrency. One that shares it with others
    passes `ask_for_slots`, and then has only the slots that `grant` gives it.
    """

    def __init__(self, ask_for_slots: Callable[[], None] | None) -> None:
        self._ask_for_slots = ask_for_slots
        self._limiters: dict[str, Limiter] = {}

    @contextmanager
    def using(self, workspace: str, connection: AnyConnection) -> Iterator[Limiter]:
        """Yields the connection's limiter for the length of a run.

        If runs were launched with different concurrencies, that of the last one to start applies.
        """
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

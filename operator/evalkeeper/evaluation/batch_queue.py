"""This queue passes rows from one stage of a run to the next, in batches."""

import asyncio
import time
from contextlib import suppress
from typing import Generic, TypeVar

ItemT = TypeVar("ItemT")


class BatchQueue(Generic[ItemT]):
    """Gives out a full batch at once, and a partial one at most every `pace_seconds`.

    Each batch has a fixed cost in the next stage, such as a write to the store, so fewer batches are faster.
    """

    def __init__(self, batch: int, pace_seconds: float) -> None:
        self._batch = batch
        self._pace = pace_seconds
        self._items: list[ItemT] = []
        self._closed = False
        self._not_before = 0.0
        self._not_empty = asyncio.Event()
        self._urgent = asyncio.Event()

    def put(self, item: ItemT) -> None:
        self._items.append(item)
        self._not_empty.set()
        if len(self._items) >= self._batch:
            self._urgent.set()

    def close(self) -> None:
        self._closed = True
        self._not_empty.set()
        self._urgent.set()

    async def take(self) -> list[ItemT]:
        """Waits for the next batch and returns it. The batch is empty only when the queue is closed and drained."""
        await self._not_empty.wait()
        if (early := self._not_before - time.monotonic()) > 0:
            with suppress(TimeoutError):
                async with asyncio.timeout(early):
                    await self._urgent.wait()
        self._not_before = time.monotonic() + self._pace
        taken = self._items[: self._batch]
        del self._items[: self._batch]
        if not self._closed and len(self._items) < self._batch:
            self._urgent.clear()
            if not self._items:
                self._not_empty.clear()
        return taken

"""Lets a backlog of launches share their reads. Each sees what it could have seen, had it been first in the queue.

So every answer was asked for after the run was queued, and after the answer that the launch had before it.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, cast

from evalkeeper.controllers.base import SHARED_READ_AGE
from evalkeeper.providers.port import LookupCache, T


@dataclass
class _Slot:
    """One look-up, with its latest answer."""

    turn: asyncio.Lock = field(default_factory=asyncio.Lock)
    answer: Any = None
    asked_at: float = -1
    answered_at: float = -1
    failed: bool = False


class SharedReads:
    def __init__(self) -> None:
        self._slots: dict[Hashable, _Slot] = {}

    def view(self, queued_at: float) -> LookupCache:
        """For one reconcile, which must not change the answers. The time is by `time.monotonic`."""
        since = max(queued_at, time.monotonic() - SHARED_READ_AGE.total_seconds())

        async def read(lookup: Callable[..., Awaitable[T]], /, *args: object) -> T:
            nonlocal since
            slot = self._slot((lookup, args))
            async with slot.turn:
                if slot.asked_at < since and not slot.failed:
                    slot.failed, asked_at = True, time.monotonic()
                    slot.answer = await lookup(*args)
                    slot.failed, slot.asked_at, slot.answered_at = False, asked_at, time.monotonic()
                if not slot.failed:
                    since = slot.answered_at
                    return cast(T, slot.answer)
            # After a failure each asks for itself, or they would sit out each other's timeouts.
            answer = await lookup(*args)
            since = time.monotonic()
            return answer

        return read

    def _slot(self, key: Hashable) -> _Slot:
        if key not in self._slots:
            self._slots[key] = _Slot()
            asyncio.get_running_loop().call_later(SHARED_READ_AGE.total_seconds(), self._slots.pop, key)
        return self._slots[key]

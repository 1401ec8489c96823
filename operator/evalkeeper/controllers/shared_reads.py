"""Launches that ask the same thing at the same time share one request. It is no cache: no answer is ever stale."""

import asyncio
from collections.abc import Awaitable, Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, cast
from weakref import WeakValueDictionary

from evalkeeper.providers.port import T


@dataclass
class _Line:
    """Those who wait for one look-up. Its requests are numbered from 1."""

    turn: asyncio.Lock = field(default_factory=asyncio.Lock)
    sent: int = 0
    answered: int = 0
    answer: Any = None
    failed: bool = False


class SharedReads:
    def __init__(self) -> None:
        self._lines: WeakValueDictionary[Hashable, _Line] = WeakValueDictionary()

    async def __call__(self, lookup: Callable[..., Awaitable[T]], /, *args: object) -> T:
        """Gives the answer to a request that was sent after this call began. The caller must not change it."""
        line = self._lines.setdefault((lookup, args), _Line())
        sent_before = line.sent
        async with line.turn:
            if line.answered > sent_before:
                return cast(T, line.answer)
            if not line.failed:
                line.sent, line.failed = line.sent + 1, True
                line.answer = await lookup(*args)
                line.answered, line.failed = line.sent, False
                return cast(T, line.answer)
        # After a failure each asks for itself, or they would sit out each other's timeouts.
        self._lines.pop((lookup, args), None)
        return await lookup(*args)

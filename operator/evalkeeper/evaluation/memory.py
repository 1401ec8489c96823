"""Budgets and locks bound the memory that all runs and requests of a process use together."""

import asyncio
import ctypes
import os
import platform
from collections import deque
from collections.abc import Awaitable, Callable, Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")

KIB, MIB = 2**10, 2**20
#: Each setting of glibc's allocator has an environment variable, a number for mallopt(3), and our value.
_ALLOCATOR = {
    "MALLOC_TRIM_THRESHOLD_": (-1, 8 * MIB),
    "MALLOC_MMAP_THRESHOLD_": (-3, 512 * KIB),
    "MALLOC_ARENA_MAX": (-8, 2),
}


class Budget:
    """Shares out a number of bytes among accounts, in the order in which they ask.

    An account gets its first `allowance` bytes at once, so runs that hang on one endpoint cannot block the others.
    A request for more than the whole budget is granted once nothing else is drawn from it.
    """

    def __init__(self, size: int, allowance: int) -> None:
        self.allowance = allowance
        self.drawn = 0
        self._size = size
        self._waiting: deque[tuple[Account, int, asyncio.Future[None]]] = deque()

    def admits(self, account: "Account", size: int) -> bool:
        """Returns whether the account may take `size` more bytes now."""
        if not (extra := account.extra_for(size)):
            return True
        fits = not self.drawn or self.drawn + extra <= self._size
        return fits and not self._waiting

    def request(self, account: "Account", size: int) -> asyncio.Future[None]:
        granted = asyncio.get_running_loop().create_future()
        self._waiting.append((account, size, granted))
        return granted

    def grant(self) -> None:
        """Grants the waiting requests that fit now."""
        if not self._waiting:
            return
        requests, self._waiting = self._waiting, deque()
        for account, size, granted in requests:
            if granted.cancelled():
                continue
            if self.admits(account, size):
                account.change(size)
                granted.set_result(None)
            else:
                self._waiting.append((account, size, granted))


class Account:
    """Tracks the bytes that one run or request holds of a budget. Once closed, it holds nothing and never waits."""

    def __init__(self, budget: Budget) -> None:
        self._budget = budget
        self._held = 0
        self._closed = False

    async def take(self, size: int) -> None:
        """Waits until the bytes are free. If the caller is cancelled, closing the account returns what was granted."""
        if self._budget.admits(self, size):
            self.change(size)
        else:
            await self._budget.request(self, size)

    def give_back(self, size: int) -> None:
        self.change(-size)
        self._budget.grant()

    def close(self) -> None:
        self.change(-self._held)
        self._closed = True
        self._budget.grant()

    def extra_for(self, size: int) -> int:
        """Returns how many of the budget's shared bytes the account would need in order to hold `size` more."""
        allowance = self._budget.allowance
        return 0 if self._closed else max(self._held + size, allowance) - max(self._held, allowance)

    def change(self, size: int) -> None:
        self._budget.drawn += self.extra_for(size)
        self._held += size


class WorkLock:
    """Lets one piece of work run at a time, in the order of asking, so that their peaks of memory cannot add up."""

    def __init__(self) -> None:
        self._lock = asyncio.Lock()

    async def run(self, work: Callable[[], Awaitable[T]]) -> T:
        """Runs `work` under the lock.

        A caller that is cancelled returns at once. The work's thread or process cannot be stopped, so it keeps the lock
        until it ends.
        """

        def end(finished: asyncio.Future[T]) -> None:
            self._lock.release()
            if not finished.cancelled():
                finished.exception()  # Otherwise asyncio would log an error that a cancelled caller has no use for.

        async def start() -> T:
            return await work()

        await self._lock.acquire()
        (task := asyncio.create_task(start())).add_done_callback(end)
        return await asyncio.shield(task)


def return_freed_memory() -> None:
    """Makes glibc give large blocks back to the system when they are freed, here and in child processes.

    By default it keeps blocks of up to 32 MiB for the thread that freed them, so peaks add up even if they take turns.
    """
    if glibc := _glibc():
        for variable, (parameter, value) in _ALLOCATOR.items():
            glibc.mallopt(parameter, int(os.environ.setdefault(variable, str(value))))


def trim_heap() -> None:
    """Gives the free pages between small blocks back to the system. It takes some milliseconds."""
    if glibc := _glibc():
        glibc.malloc_trim(0)


def _glibc() -> ctypes.CDLL | None:
    return ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def batched(items: Iterable[T], size_of: Callable[[T], int], limit: int) -> Iterator[list[T]]:
    """Yields lists of consecutive items whose sizes add up to at most `limit`. A larger item comes alone."""
    batch: list[T] = []
    total = 0
    for item in items:
        size = size_of(item)
        if batch and total + size > limit:
            yield batch
            batch, total = [], 0
        batch.append(item)
        total += size
    if batch:
        yield batch


def row_memory(stored_bytes: int) -> int:
    """Returns the most memory that a row takes once it is read: Python needs up to four bytes for a character."""
    return 4 * stored_bytes + KIB

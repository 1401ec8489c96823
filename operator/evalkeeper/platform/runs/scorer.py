"""The process in which metrics are computed.

In a thread they would hold the GIL, and every request and every model's reply would wait behind them.
"""

import asyncio
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import BrokenExecutor, Executor, ProcessPoolExecutor

from evalkeeper.platform.errors import PlatformError
from evalkeeper.platform.runs.plan import Plan
from evalkeeper.platform.runs.scoring import Outcome, Row, score_some


def own_process() -> Executor:
    """It starts with its first batch."""
    # Or the new interpreter would begin by importing from the working directory.
    os.environ["PYTHONSAFEPATH"] = "1"
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), initializer=_follow_the_server)


def _follow_the_server() -> None:
    """A signal to the whole group must not end it before the server has drained. A killed server must."""
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, signal.SIG_IGN)

    def watch() -> None:
        if server := multiprocessing.parent_process():
            server.join()
            os._exit(0)

    threading.Thread(target=watch, daemon=True).start()


class Scorer:
    def __init__(self, start: Callable[[], Executor] = own_process) -> None:
        self._start = start
        self._executor = start()
        # One batch at a time, so that a crash is charged only to the run that caused it.
        self._turn = asyncio.Lock()

    async def score(self, plan: Plan, rows: Sequence[Row]) -> list[list[Outcome]]:
        """The outcomes of the first rows, at least one: slow rows give way to other runs."""
        async with self._turn:
            for _ in range(2):
                try:
                    return await asyncio.get_running_loop().run_in_executor(self._executor, score_some, plan, rows)
                except BrokenExecutor:
                    self._executor = self._start()
        raise PlatformError("the scoring process died twice on the same rows: the platform may be short of memory")

    async def close(self) -> None:
        await asyncio.to_thread(self._executor.shutdown, cancel_futures=True)

"""Keeps a task going for each run that has work left.

The database is the queue. So a new run and one that a stopped server left behind start the same way.
"""

import asyncio
import logging
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress

from evalkeeper.domain.problems import clip
from evalkeeper.platform.credentials import Keyring
from evalkeeper.platform.errors import PlatformError
from evalkeeper.platform.runs import ending
from evalkeeper.platform.runs.execution import Execution
from evalkeeper.platform.store import runs
from evalkeeper.platform.store.database import Database

log = logging.getLogger(__name__)

MAX_ACTIVE_RUNS = 32
_RETRY_SECONDS = 5


class Supervisor:
    def __init__(self, database: Database, keyring: Keyring) -> None:
        self._database = database
        self._keyring = keyring
        self._active: dict[str, asyncio.Task[None]] = {}
        self._changed = asyncio.Event()
        # One thread: scoring holds the GIL, so more would only take turns away from the API.
        self._scorer = ThreadPoolExecutor(max_workers=1, thread_name_prefix="scorer")

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """On the way out, runs stop where they are and stay `running`, for the next start to resume."""
        watcher = asyncio.create_task(self._watch())
        try:
            yield
        finally:
            tasks = [watcher, *self._active.values()]
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)
            await asyncio.to_thread(self._scorer.shutdown, cancel_futures=True)

    def wake(self) -> None:
        self._changed.set()

    def stop(self, run_id: str) -> None:
        if (task := self._active.get(run_id)) and not task.cancelling():
            task.cancel()

    async def _watch(self) -> None:
        while True:
            self._changed.clear()
            try:
                for run_id in await asyncio.to_thread(self._unfinished):
                    if run_id not in self._active:
                        self._begin(run_id)
            except Exception:
                log.exception("cannot look for runs to start")
            with suppress(TimeoutError):
                async with asyncio.timeout(_RETRY_SECONDS):
                    await self._changed.wait()

    def _begin(self, run_id: str) -> None:
        def forget(_: object) -> None:
            del self._active[run_id]
            self.wake()

        self._active[run_id] = asyncio.create_task(self._execute(run_id))
        self._active[run_id].add_done_callback(forget)

    async def _execute(self, run_id: str) -> None:
        try:
            run = await asyncio.to_thread(self._start, run_id)
            if run.status is not runs.Status.RUNNING:
                return
            log.info(
                "run %s: %s, from row %d of %d",
                run_id,
                run.plan.dataset,
                run.rows_done + 1,
                run.plan.row_count,
            )
            await Execution(run, self._database, self._keyring, self._scorer).finish()
            run = await asyncio.to_thread(ending.complete, self._database, run_id)
            log.info("run %s: %s, gate %s", run_id, run.status, run.gate or "none")
        except Exception as error:
            cause = _cause(error)
            log.error("run %s failed: %s", run_id, cause, exc_info=not isinstance(error, PlatformError))
            await self._record_failure(run_id, cause)

    async def _record_failure(self, run_id: str, cause: str) -> None:
        """Keeps trying, as on a full disk. Giving up would restart the run, and pay for its rows again."""
        while True:
            try:
                await asyncio.to_thread(ending.fail, self._database, run_id, cause)
            except Exception:
                log.exception("run %s: cannot record its failure", run_id)
                await asyncio.sleep(_RETRY_SECONDS)
            else:
                return

    def _unfinished(self) -> list[str]:
        with self._database.read() as db:
            return runs.unfinished(db, MAX_ACTIVE_RUNS)

    def _start(self, run_id: str) -> runs.Run:
        with self._database.write() as db:
            return runs.start(db, run_id)


def _cause(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return clip(error.message if isinstance(error, PlatformError) else f"{type(error).__name__}: {error}", 500)

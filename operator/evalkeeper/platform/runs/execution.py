"""One run's work: read the rows that are left, get their responses, score them, store them."""

import asyncio
import time
from collections.abc import AsyncIterator
from concurrent.futures import Executor
from dataclasses import replace

from evalkeeper.platform.catalog.entries import Connection
from evalkeeper.platform.credentials import Keyring
from evalkeeper.platform.errors import Unscorable
from evalkeeper.platform.runs.chat import Chat
from evalkeeper.platform.runs.scoring import Row, ScoredRow, score_row
from evalkeeper.platform.schemas import PROMPT
from evalkeeper.platform.store import results, units
from evalkeeper.platform.store.database import Database
from evalkeeper.platform.store.runs import Run

_BATCH_ROWS = 256
# How long one run may hold the scoring thread before it stores what it has and lets the next run in.
_BATCH_SECONDS = 0.25
# Well inside the 30 s that Kubernetes gives a pod to stop.
_DRAIN_SECONDS = 10


class Execution:
    """Memory is bounded whatever the dataset's size: calls wait when scoring falls behind."""

    def __init__(self, run: Run, database: Database, keyring: Keyring, scorer: Executor) -> None:
        self._run = run
        self._database = database
        self._keyring = keyring
        self._scorer = scorer
        # Rows that can be scored. None says that no more will come.
        self._ready: asyncio.Queue[Row | None] = asyncio.Queue()
        self._room = asyncio.Semaphore(2 * _BATCH_ROWS)

    async def finish(self) -> None:
        """Returns once every row is stored. When cancelled, it still stores the replies already paid for."""
        storing = asyncio.create_task(self._store_all())
        gathering = asyncio.create_task(self._gather())
        try:
            await asyncio.wait([storing, gathering], return_when=asyncio.FIRST_EXCEPTION)
        finally:
            gathering.cancel()
            await asyncio.wait([gathering])
            self._ready.put_nowait(None)
            await asyncio.wait([storing], timeout=_DRAIN_SECONDS)
            storing.cancel()
        for task in (storing, gathering):
            if task.done() and not task.cancelled():
                task.result()

    async def _gather(self) -> None:
        if connection := self._run.plan.connection:
            await self._call_all(connection)
        else:
            async for row in self._rows_to_do():
                self._ready.put_nowait(row)
        self._ready.put_nowait(None)

    async def _call_all(self, connection: Connection) -> None:
        key = self._keyring.key(connection.api_key_env) if connection.api_key_env else None
        slots = asyncio.Semaphore(connection.concurrency)
        async with Chat(connection, key) as chat, asyncio.TaskGroup() as calls:
            async for row in self._rows_to_do():
                await slots.acquire()
                calls.create_task(self._call(chat, row)).add_done_callback(lambda _: slots.release())

    async def _call(self, chat: Chat, row: Row) -> None:
        try:
            self._ready.put_nowait(replace(row, reply=await chat.ask(row.cells[PROMPT])))
        except Unscorable as error:
            self._ready.put_nowait(replace(row, failure=error.message))

    async def _rows_to_do(self) -> AsyncIterator[Row]:
        after = -1
        while rows := await asyncio.to_thread(self._read, after):
            for row in rows:
                await self._room.acquire()
                yield row
            after = rows[-1].position

    async def _store_all(self) -> None:
        waiting: list[Row] = []
        more = True
        while more or waiting:
            while more and len(waiting) < _BATCH_ROWS and not (waiting and self._ready.empty()):
                if row := await self._ready.get():
                    waiting.append(row)
                else:
                    more = False
            scored = await asyncio.get_running_loop().run_in_executor(self._scorer, self._score, waiting)
            await asyncio.to_thread(self._store, scored)
            del waiting[: len(scored)]
            for _ in scored:
                self._room.release()

    def _read(self, after: int) -> list[Row]:
        rows_to_do = units.rows_to_do if self._run.plan.pipeline else results.rows_to_do
        with self._database.read() as db:
            return rows_to_do(db, self._run, after, _BATCH_ROWS)

    def _score(self, rows: list[Row]) -> list[ScoredRow]:
        deadline = time.monotonic() + _BATCH_SECONDS
        scored = []
        for row in rows:
            scored.append(score_row(row, self._run.plan.target_of(row.position).metrics))
            if time.monotonic() > deadline:
                break
        return scored

    def _store(self, rows: list[ScoredRow]) -> None:
        with self._database.write() as db:
            results.add(db, self._run, rows)

"""This server's part of one run: claim rows, get their responses, score them, have them judged, store them."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack
from dataclasses import dataclass, replace

from evalkeeper.platform.catalog.entries import Connection
from evalkeeper.platform.credentials import Keyring
from evalkeeper.platform.errors import Unscorable
from evalkeeper.platform.metrics.judging import read_verdict
from evalkeeper.platform.runs.breaker import Breaker
from evalkeeper.platform.runs.chat import Chat
from evalkeeper.platform.runs.completions import judge_body, prompt_body
from evalkeeper.platform.runs.conveyor import Conveyor
from evalkeeper.platform.runs.lanes import Lanes
from evalkeeper.platform.runs.scorer import Scorer
from evalkeeper.platform.runs.scoring import Inquiry, Row, Score, ScoredRow, check_versions
from evalkeeper.platform.runs.worker import Worker
from evalkeeper.platform.schemas import PROMPT
from evalkeeper.platform.store.runs import Run

log = logging.getLogger(__name__)

_BATCH_ROWS = 250
_PACE_SECONDS = 0.025
# Well inside the 30 s that Kubernetes gives a pod to stop.
_DRAIN_SECONDS = 10


@dataclass(frozen=True)
class Facilities:
    """What all of a server's runs share."""

    worker: Worker
    scorer: Scorer
    lanes: Lanes
    keyring: Keyring


class Execution:
    """Memory is bounded whatever the dataset's size: a stage waits when a later one falls behind."""

    def __init__(self, run: Run, facilities: Facilities) -> None:
        self._run = run
        self._plan = run.plan
        self._shared = facilities
        self._to_score = Conveyor[Row](_BATCH_ROWS, _PACE_SECONDS)
        self._to_judge = Conveyor[tuple[ScoredRow, list[Inquiry]]](_BATCH_ROWS, 0)
        self._to_store = Conveyor[ScoredRow](_BATCH_ROWS, _PACE_SECONDS)
        # Rows that are begun and not stored are what a crash costs, so few may queue for a slow judge.
        sut, judge = self._plan.connection, self._plan.judge_in_use
        self._room = asyncio.Semaphore(
            (sut.concurrency if sut else 0) + (2 * judge.concurrency + 8 if judge else 4 * _BATCH_ROWS)
        )

    async def finish(self) -> None:
        """Returns once no chunk is free and ours are stored. When cancelled, it stores what needs no more calls."""
        if (claimed := await self._shared.worker.claim(self._run, 0)) is None:
            return
        check_versions(self._plan)
        if not self._plan.row_count:
            await self._shared.worker.store(self._run, [])
            return
        log.info(
            "run %s: %s, %d of %d rows done",
            self._run.id,
            self._plan.dataset,
            self._run.rows_done,
            self._plan.row_count,
        )
        opens_the_run = claimed[0].start == self._run.rows_done == 0
        async with AsyncExitStack() as stack:
            sut = await self._chat(stack, self._plan.connection, opens_the_run)
            judge = await self._chat(stack, self._plan.judge_in_use, opens_the_run)
            await self._flow(self._rows_to_do(claimed), sut, judge)

    async def _chat(self, stack: AsyncExitStack, connection: Connection | None, opens_the_run: bool) -> Chat | None:
        if connection is None:
            return None
        key = self._shared.keyring.key(connection.api_key_env) if connection.api_key_env else None
        lane = stack.enter_context(self._shared.lanes.using(self._run.workspace_id, connection))
        return await stack.enter_async_context(Chat(connection, key, lane, Breaker(opens_the_run=opens_the_run)))

    async def _flow(self, rows: AsyncIterator[Row], sut: Chat | None, judge: Chat | None) -> None:
        steps = (self._answer_all(rows, sut), self._score_all(), self._judge_all(judge), self._store_all())
        stages = answering, scoring, judging, storing = [asyncio.create_task(step) for step in steps]
        try:
            await asyncio.wait(stages, return_when=asyncio.FIRST_EXCEPTION)
        finally:
            answering.cancel()
            judging.cancel()
            try:
                await asyncio.wait([answering, judging])
                self._to_score.close()
                await asyncio.wait([scoring], timeout=_DRAIN_SECONDS / 2)
                self._to_store.close()
                await asyncio.wait([storing], timeout=_DRAIN_SECONDS / 2)
            finally:
                scoring.cancel()
                storing.cancel()
            errors = [stage.exception() for stage in stages if stage.done() and not stage.cancelled()]
        if error := next(filter(None, errors), None):
            raise error

    async def _rows_to_do(self, claimed: tuple[range, list[Row]] | None) -> AsyncIterator[Row]:
        while claimed:
            chunk, rows = claimed
            for row in rows:
                await self._room.acquire()
                yield row
            is_last = chunk.stop == self._plan.row_count
            claimed = None if is_last else await self._shared.worker.claim(self._run, chunk.stop)

    async def _answer_all(self, rows: AsyncIterator[Row], sut: Chat | None) -> None:
        async with asyncio.TaskGroup() as calls:
            async for row in rows:
                if sut is None:
                    self._to_score.put(row)
                else:
                    await sut.lane.acquire()
                    calls.create_task(self._answer(sut, row)).add_done_callback(sut.lane.release)
        self._to_score.close()

    async def _answer(self, sut: Chat, row: Row) -> None:
        try:
            self._to_score.put(replace(row, reply=await sut.ask(prompt_body(sut.connection, row.cells[PROMPT]))))
        except Unscorable as error:
            self._to_score.put(replace(row, failure=error.message))

    async def _score_all(self) -> None:
        rows: list[Row] = []
        while rows := rows or await self._to_score.take():
            scored = await self._shared.scorer.score(self._plan, rows)
            for row, outcomes in zip(rows, scored, strict=False):
                result = ScoredRow(row.position, row.reply, [each for each in outcomes if isinstance(each, Score)])
                if inquiries := [each for each in outcomes if isinstance(each, Inquiry)]:
                    self._to_judge.put((result, inquiries))
                else:
                    self._to_store.put(result)
            del rows[: len(scored)]
        self._to_judge.close()

    async def _judge_all(self, judge: Chat | None) -> None:
        async with asyncio.TaskGroup() as calls:
            while batch := await self._to_judge.take():
                if judge is None:
                    raise TypeError("a metric that does not declare requires_judge asked for one")
                for row, inquiries in batch:
                    for inquiry in inquiries:
                        await judge.lane.acquire()
                        calls.create_task(self._judge(judge, row, inquiry)).add_done_callback(judge.lane.release)
        self._to_store.close()

    async def _judge(self, judge: Chat, row: ScoredRow, inquiry: Inquiry) -> None:
        metric = inquiry.metric
        try:
            reply = await judge.ask(judge_body(judge.connection, inquiry.question, metric.params))
            row.scores.append(Score.of(metric.name, read_verdict(inquiry.question, reply.text)))
        except Unscorable as error:
            row.scores.append(Score(metric.name, error=error.message))
        if len(row.scores) == len(self._plan.target_of(row.position).metrics):
            self._to_store.put(row)

    async def _store_all(self) -> None:
        while rows := await self._to_store.take():
            await self._shared.worker.store(self._run, rows)
            for _ in rows:
                self._room.release()

"""Runs metrics in a child process. In a thread they would hold the GIL, and delay every request and every reply."""

import asyncio
import gc
import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import BrokenExecutor, Executor, ProcessPoolExecutor
from contextlib import suppress
from importlib import import_module
from typing import Any, TypeVar
from weakref import WeakValueDictionary

from evalkeeper.evaluation.errors import EvaluationError
from evalkeeper.evaluation.plan import RunPlan
from evalkeeper.evaluation.results import RunRow, Score
from evalkeeper.evaluation.scorers.registry import METRICS
from evalkeeper.evaluation.scoring.scores import Outcome, cut_off_score, score_row, score_some
from evalkeeper.evaluation.scoring.time_limit import clock_seconds, enable_time_limits

T = TypeVar("T")
# A batch that takes this share of a scorer's limit counts as having hung.
_NEARLY = 0.8


def own_process() -> Executor:
    """A child that can be started at any time, to replace one that has died. It starts with its first batch."""
    # Without this, the child would import from the working directory.
    os.environ["PYTHONSAFEPATH"] = "1"
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), initializer=_follow_the_server)


def forked_process() -> Executor:
    """A child that is ready at once: it shares what the server has imported, which would take it half a second.

    Call it before the server has a thread, a socket or a database, since the child would inherit them.
    """
    gc.freeze()  # A collection would write to each inherited object, and so copy its page.
    executor = ProcessPoolExecutor(1, multiprocessing.get_context("fork"), initializer=_follow_the_server)
    executor.submit(_import_libraries)
    return executor


def _import_libraries() -> None:
    for metric in METRICS.values():
        for library in metric.libraries:
            import_module(library)


def _follow_the_server() -> None:
    """The child ignores signals to the process group, so that the server can drain, and exits when the server dies."""
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, signal.SIG_IGN)
    enable_time_limits()

    def watch() -> None:
        if server := multiprocessing.parent_process():
            server.join()
            os._exit(0)

    threading.Thread(target=watch, daemon=True).start()


def _timed(plan: RunPlan, rows: Sequence[RunRow]) -> tuple[list[list[Outcome]], float]:
    started = time.thread_time()
    return score_some(plan, rows), time.thread_time() - started


class _Child:
    """One scoring process, which starts when it is needed and is replaced when it has died."""

    def __init__(self, start: Callable[[], Executor], started: Executor | None = None) -> None:
        self._start = start
        self._executor = started
        # One call at a time, so that a crash is charged only to the run that caused it.
        self._lock = asyncio.Lock()

    async def call(self, work: Callable[..., T], *arguments: Any) -> T:
        """Raises `BrokenExecutor` only if the process died during this very call."""
        async with self._lock:
            return await asyncio.get_running_loop().run_in_executor(await self._living(), work, *arguments)

    async def _living(self) -> Executor:
        for _ in range(3):
            self._executor = executor = self._executor or self._start()
            with suppress(BrokenExecutor):
                await asyncio.get_running_loop().run_in_executor(executor, os.getpid)
                return executor
            self._executor = None
        raise EvaluationError("the scoring process dies as it starts: the platform may be short of memory")

    def release(self) -> None:
        """Lets the process end. It may still be busy for a run that was cancelled, so nobody waits for that."""
        executor, self._executor = self._executor, None
        if executor:
            executor.shutdown(wait=False)

    async def close(self) -> None:
        if executor := self._executor:
            await asyncio.to_thread(executor.shutdown, cancel_futures=True)


class ScoringProcess:
    """A run whose scorer has hung or crashed moves to a second process, so that it delays the others only once."""

    def __init__(self, start: Callable[[], Executor] = own_process, *, started: Executor | None = None) -> None:
        self._shared, self._apart = _Child(start, started), _Child(start)
        #: The plans of those runs, for as long as the runs are executed here.
        self._set_apart = WeakValueDictionary[int, RunPlan]()

    async def score(self, plan: RunPlan, rows: Sequence[RunRow]) -> list[list[Outcome]]:
        """The outcomes of as many rows as fit in one time slice, and at least one."""
        if not self._set_apart:
            self._apart.release()
        child = self._apart if id(plan) in self._set_apart else self._shared
        try:
            scored, seconds = await child.call(_timed, plan, rows)
        except BrokenExecutor:
            self._set_apart[id(plan)] = plan
            return await self._up_to_the_crash(plan, rows)
        # The timer counts the kernel's ticks, so on a busy machine it may cut a row off well before `seconds` says.
        cut_off = any(cut_off_score(metric) in scored[-1] for metric in plan.metrics)
        if cut_off or seconds > _NEARLY * min(METRICS[metric.name].cpu_seconds for metric in plan.metrics):
            self._set_apart[id(plan)] = plan
        return scored

    async def call(self, work: Callable[..., T], *arguments: Any) -> T:
        """Does other short work with the metrics. Raises `BrokenExecutor` if the process dies of it."""
        return await self._shared.call(work, *arguments)

    async def _up_to_the_crash(self, plan: RunPlan, rows: Sequence[RunRow]) -> list[list[Outcome]]:
        """Scores one row and metric at a time. Only the one on which the process dies again gets an error."""
        scored: list[list[Outcome]] = []
        crashed = False
        for row in rows:
            scored.append([])
            for metric in plan.target_of(row.position).metrics:
                try:
                    scored[-1] += await self._apart.call(score_row, row, [metric])
                except BrokenExecutor:
                    crashed, limit = True, clock_seconds(METRICS[metric.name].cpu_seconds)
                    cause = f"it hung for {limit:g} s, crashed, or ran out of memory"
                    error = f"{metric.name} ended the scoring process twice on this row: {cause}"
                    scored[-1].append(Score(metric.name, error=error))
            if crashed:
                break
        return scored

    async def close(self) -> None:
        await asyncio.gather(self._shared.close(), self._apart.close())

"""Scores rows. Each metric gives a row a number or an error, never both and never neither.

Metrics run in a child process. In a thread they would hold the GIL, and delay every request and every model's reply.
"""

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
from dataclasses import dataclass
from importlib import import_module
from typing import Any, TypeVar
from weakref import WeakValueDictionary

from evalkeeper.domain.errors import clip
from evalkeeper.platform.engine.live_cells import cells_for
from evalkeeper.platform.engine.time_limit import OutOfTime, clock_seconds, enable_time_limits, time_limit
from evalkeeper.platform.errors import PlatformError, Unscorable
from evalkeeper.platform.model import MetricPlan, RunPlan, RunRow, Score
from evalkeeper.platform.schemas import SUT_RESPONSE
from evalkeeper.platform.scorers.judging import with_conversation
from evalkeeper.platform.scorers.metric import (
    Grade,
    Metric,
    Question,
    TraceMetric,
    has_content,
    is_blank,
)
from evalkeeper.platform.scorers.references import best_of_references
from evalkeeper.platform.scorers.registry import METRICS

T = TypeVar("T")

# How long one run may occupy the scoring process before another gets it.
TIME_SLICE_SECONDS = 0.25
# A batch that takes this share of a scorer's limit counts as having hung.
_NEARLY = 0.8


@dataclass(frozen=True, slots=True)
class JudgeRequest:
    """A score that only the judge, or a scoring service, can give."""

    metric: MetricPlan
    question: Question


Outcome = Score | JudgeRequest


def check_versions(plan: RunPlan) -> None:
    """Fails a run whose metric has changed since its launch: the mean would mix two versions."""
    for planned in plan.metrics:
        if planned.name not in METRICS or METRICS[planned.name].version != planned.version:
            raise PlatformError(
                f"the run was launched with version {planned.version} of {planned.name}, "
                "which the platform no longer has after an upgrade: launch it again"
            )


def score_some(plan: RunPlan, rows: Sequence[RunRow]) -> list[list[Outcome]]:
    deadline = time.monotonic() + TIME_SLICE_SECONDS
    scored = []
    for row in rows:
        scored.append(score_row(row, plan.target_of(row.position).metrics))
        if time.monotonic() > deadline:
            break
    return scored


def score_row(row: RunRow, metrics: Sequence[MetricPlan]) -> list[Outcome]:
    return [_score_safely(row, metric) for metric in metrics]


def _score_safely(row: RunRow, planned: MetricPlan) -> Outcome:
    """Whatever a scorer does costs only its own score of this row."""
    try:
        with time_limit(METRICS[planned.name].cpu_seconds):
            return _score(row, planned)
    except OutOfTime:
        return _cut_off(planned)
    except BaseException as error:  # a panic in a Rust extension is no `Exception`
        return Score(planned.name, error=f"{planned.name} failed on this row: {clip(repr(error), 300)}")


def _cut_off(planned: MetricPlan) -> Score:
    seconds = METRICS[planned.name].cpu_seconds
    return Score(planned.name, error=f"{planned.name} was cut off after {seconds:g} s of CPU time on this row")


def _score(row: RunRow, planned: MetricPlan) -> Outcome:
    metric = METRICS[planned.name]
    try:
        cells = cells_for(row, metric, planned)
        if not isinstance(metric, TraceMetric):
            found = best_of_references(metric, metric.score, cells, planned.params)
        elif row.unit is not None:
            found = metric.score(row.unit, planned.params)
        else:
            raise TypeError(f"{metric.name} was given a row that is no part of a trace")
    except Unscorable as error:
        return Score(metric.name, error=error.message)
    outcome = found if isinstance(found, Grade | Question) else Grade(found)
    if SUT_RESPONSE in metric.required_columns and _rewards_silence(metric, cells.get(SUT_RESPONSE, ""), outcome):
        return Score(metric.name, error=f"the response is blank, and saying nothing would do well on {metric.name}")
    if isinstance(outcome, Question):
        return JudgeRequest(planned, with_conversation(outcome, cells))
    return checked_score(metric.name, outcome)


def checked_score(metric: str, grade: Grade) -> Score:
    """A value outside the metric's range becomes an error."""
    low, high = METRICS[metric].score_range
    if not low <= grade.value <= high:
        return Score(metric, error=f"{metric} gave {grade.value}, which is outside {low:g}..{high:g}")
    # A reason may quote half a surrogate pair from a response's JSON, which no database can store.
    reason = grade.reason and grade.reason.encode(errors="backslashreplace").decode()
    return Score(metric, float(grade.value), reason=reason, weight=grade.weight)


def _rewards_silence(metric: Metric, response: str, outcome: Grade | Question) -> bool:
    """True if an empty response would score well. Where lower is better, bare punctuation counts as empty."""
    if metric.direction == "lower_is_better":
        return not has_content(response)
    return isinstance(outcome, Grade) and outcome.value > metric.score_range[0] and is_blank(response)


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
        raise PlatformError("the scoring process dies as it starts: the platform may be short of memory")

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
        cut_off = any(_cut_off(metric) in scored[-1] for metric in plan.metrics)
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

"""Scores rows. Each metric gives a row a number or an error, never both and never neither.

Metrics run in a child process. In a thread they would hold the GIL, and delay every request and every model's reply.
"""

import asyncio
import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import BrokenExecutor, Executor, ProcessPoolExecutor
from dataclasses import dataclass

import regex

from evalkeeper.platform.engine.live_cells import cells_for
from evalkeeper.platform.errors import PlatformError, Unscorable
from evalkeeper.platform.model import MetricPlan, RunPlan, RunRow, Score
from evalkeeper.platform.schemas import SUT_RESPONSE
from evalkeeper.platform.scorers.metric import (
    Grade,
    Metric,
    Question,
    TraceMetric,
    is_blank,
)
from evalkeeper.platform.scorers.registry import METRICS

# How long one run may occupy the scoring process before another gets it.
_TIME_SLICE_SECONDS = 0.25
# A letter, a digit or a symbol that can be seen. U+2800 is the blank of Braille.
_CONTENT = regex.compile(r"[[\p{L}\p{N}\p{S}]--[\p{Default_Ignorable_Code_Point}\u2800]]", regex.VERSION1)


@dataclass(frozen=True, slots=True)
class JudgeRequest:
    """A score that only the judge can give."""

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
    deadline = time.monotonic() + _TIME_SLICE_SECONDS
    scored = []
    for row in rows:
        scored.append(score_row(row, plan.target_of(row.position).metrics))
        if time.monotonic() > deadline:
            break
    return scored


def score_row(row: RunRow, metrics: Sequence[MetricPlan]) -> list[Outcome]:
    return [_score(row, metric) for metric in metrics]


def _score(row: RunRow, planned: MetricPlan) -> Outcome:
    metric = METRICS[planned.name]
    try:
        cells = cells_for(row, metric, planned)
        if not isinstance(metric, TraceMetric):
            found = metric.score(cells, planned.params)
        elif row.unit is not None:
            found = metric.score(row.unit, planned.params)
        else:
            raise TypeError(f"{metric.name} was given a row that is no part of a trace")
    except Unscorable as error:
        return Score(metric.name, error=error.message)
    outcome = found if isinstance(found, Grade | Question) else Grade(found)
    if SUT_RESPONSE in metric.required_columns and _rewards_silence(metric, cells.get(SUT_RESPONSE, ""), outcome):
        return Score(metric.name, error=f"the response is blank, and saying nothing would do well on {metric.name}")
    return JudgeRequest(planned, outcome) if isinstance(outcome, Question) else checked_score(metric.name, outcome)


def checked_score(metric: str, grade: Grade) -> Score:
    """A value outside the metric's range becomes an error."""
    low, high = METRICS[metric].score_range
    if not low <= grade.value <= high:
        return Score(metric, error=f"{metric} gave {grade.value}, which is outside {low:g}..{high:g}")
    return Score(metric, float(grade.value), reason=grade.reason, weight=grade.weight)


def _rewards_silence(metric: Metric, response: str, outcome: Grade | Question) -> bool:
    """True if an empty response would score well. Where lower is better, bare punctuation counts as empty."""
    if metric.direction == "lower_is_better":
        return not _CONTENT.search(response)
    return isinstance(outcome, Grade) and outcome.value > metric.score_range[0] and is_blank(response)


def own_process() -> Executor:
    """The child process starts with the first batch."""
    # Without this, the child would import from the working directory.
    os.environ["PYTHONSAFEPATH"] = "1"
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), initializer=_follow_the_server)


def _follow_the_server() -> None:
    """The child ignores signals to the process group, so that the server can drain, and exits when the server dies."""
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, signal.SIG_IGN)

    def watch() -> None:
        if server := multiprocessing.parent_process():
            server.join()
            os._exit(0)

    threading.Thread(target=watch, daemon=True).start()


class ScoringProcess:
    def __init__(self, start: Callable[[], Executor] = own_process) -> None:
        self._start = start
        self._executor = start()
        # One batch at a time, so that a crash is charged only to the run that caused it.
        self._lock = asyncio.Lock()

    async def score(self, plan: RunPlan, rows: Sequence[RunRow]) -> list[list[Outcome]]:
        """The outcomes of as many rows as fit in one time slice, and at least one."""
        async with self._lock:
            for _ in range(2):
                try:
                    return await asyncio.get_running_loop().run_in_executor(self._executor, score_some, plan, rows)
                except BrokenExecutor:
                    self._executor = self._start()
        raise PlatformError("the scoring process died twice on the same rows: the platform may be short of memory")

    async def close(self) -> None:
        await asyncio.to_thread(self._executor.shutdown, cancel_futures=True)

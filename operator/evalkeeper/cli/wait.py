"""Follows an EvalRun to its verdict. Progress goes to standard error, and the result to standard output."""

import asyncio
import time
from collections.abc import Iterator
from datetime import timedelta

from evalkeeper.cli.options import Format
from evalkeeper.cli.output import fail, print_json, print_table, say
from evalkeeper.domain.errors import Reason
from evalkeeper.domain.verdict.baseline import AGAINST_BASELINE
from evalkeeper.domain.verdict.decision import Phase
from evalkeeper.kube.client import Kube
from evalkeeper.kube.follower import Follower
from evalkeeper.resources.evalrun import EvalRun
from evalkeeper.resources.runstatus import EvalRunStatus, without_key
from evalkeeper.resources.scores import Threshold

#: The least time between lines that differ only in their progress, so that a CI log stays short.
PROGRESS_SECONDS = 5
#: This is how long past the run's own timeout to wait for an operator to end the run.
PATIENCE = timedelta(seconds=30)
#: This is how long an object may have no status before the command suggests `doctor`.
UNSEEN = timedelta(seconds=15)


async def follow(kube: Kube, run: EvalRun, output: Format) -> int:
    """Follows the run until it ends, and returns the exit code."""
    name, progress, began = run.meta.name, ProgressPrinter(run.meta.name), time.monotonic()

    def age() -> timedelta:
        return max(kube.clock.now() - run.meta.creation_timestamp, timedelta(seconds=time.monotonic() - began))

    try:
        async with Follower(kube, run) as follower:
            while not (status := run.status).terminal:
                unseen = "no operator has seen it yet; try: evalkeeper doctor" if age() > UNSEEN else "created"
                progress.show(f"{status.phase}: {status.message}" if status.phase else unseen, status.progress or "")
                run = await follower.next()
                if not run.status.terminal and age() > run.spec.time_limit + PATIENCE:
                    fail(f"{run} is past its timeout with no verdict. Is the operator running? Try: evalkeeper doctor")
    except asyncio.CancelledError:
        cancel = (
            f"""kubectl -n {run.meta.namespace} patch evalrun {name} --type=merge -p '{{"spec":{{"cancel":true}}}}'"""
        )
        say(f"The run continues. To stop it: {cancel}", err=True)
        raise
    if output is Format.JSON:
        print_json(without_key(run.raw))
    else:
        _print_result(name, run.status)
    if run.status.phase and run.status.phase.green:
        return 0
    return 1 if run.status.phase is Phase.FAILED else 2


class ProgressPrinter:
    """Prints each new state at once, and new progress within a state at most every few seconds."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._state = self._progress = ""
        self._shown_at = 0.0

    def show(self, state: str, progress: str) -> None:
        due = progress != self._progress and time.monotonic() - self._shown_at > PROGRESS_SECONDS
        if state != self._state or due:
            say(f"{self._name}: {state}" + (f" ({progress})" if progress else ""), err=True)
            self._state, self._progress, self._shown_at = state, progress, time.monotonic()


def _print_result(name: str, status: EvalRunStatus) -> None:
    for notice in status.notices or ():
        say(f"notice: {notice}", err=True)
    for warning in status.warnings or ():
        say(f"the platform warns: {warning}", err=True)
    for note in status.call_notes:
        say(note, err=True)
    if status.shared:
        say(f"shared: the scores are those of run {status.run_id}, which had the same runKey and pins", err=True)
    print_scores(status)
    say(f"{name}: {status.phase}: {status.message}")


def print_scores(status: EvalRunStatus) -> None:
    rows, by_rows = [], [each for each in status.thresholds or () if each.limit.needs_rows]
    for score in status.scores or ():
        limits = [each for each in status.thresholds or () if each.scope.fits(score.scope) and each not in by_rows]
        bounds = ", ".join(f"{each.comparison} {each.threshold:.12g}{each.limit.scale.suffix}" for each in limits)
        outcomes = {each.passed for each in limits}
        result = "FAIL" if False in outcomes else "pass" if outcomes == {True} else None
        mean = f"{score.mean:.4g} {score.unit}" if score.unit and score.mean is not None else score.mean
        rows.append((score.scope, mean, score.count, score.error_count, bounds, result))
    if rows:
        print_table(("metric", "mean", "rows", "unscored", "gate", "result"), rows)
    if rows and (others := list(_other_limits(status, by_rows))):
        words = {True: "pass", False: "FAIL", None: None}
        print_table(("gate", "found", "result"), [(title, found, words[passed]) for title, found, passed in others])


def _other_limits(status: EvalRunStatus, by_rows: list[Threshold]) -> Iterator[tuple[str, str | None, bool | None]]:
    """Yields the title, the figure and the result of each limit that is on something other than a mean."""
    yield from ((each.limit.title(), each.summary, each.passed) for each in by_rows)
    for each in status.baseline.gates if status.baseline else ():
        change = None if each.difference is None else f"{each.difference:+.4g}"
        yield f"{each.scope}{AGAINST_BASELINE}", change, each.passed
    if status.reason == Reason.UNRELIABLE:
        yield "maxRetryRate", status.worst_gate, False

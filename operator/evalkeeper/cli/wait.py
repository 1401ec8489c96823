"""Follows an EvalRun to its verdict: progress on standard error, the result on standard output."""

import asyncio
import time
from datetime import timedelta
from http import HTTPStatus
from urllib.parse import quote

from evalkeeper.cli.options import Format
from evalkeeper.cli.output import fail, print_json, print_table, say
from evalkeeper.domain.verdict import Phase
from evalkeeper.kube.client import Kube, KubeError, path_of
from evalkeeper.resources.base import Kind, KubeObject, SpecT, StatusT
from evalkeeper.resources.evalrun import EVAL_RUN, EvalRun
from evalkeeper.resources.runstatus import EvalRunStatus

POLL_SECONDS = 0.5
#: The least time between lines that differ only in their progress, so that a CI log stays short.
PROGRESS_SECONDS = 5
#: How long past the run's own timeout to wait for an operator to end the run.
PATIENCE = timedelta(seconds=30)
#: After this long with no status, suggest `doctor`.
UNSEEN = timedelta(seconds=15)


async def fetch(
    kube: Kube, kind: Kind[SpecT, StatusT], namespace: str | None, name: str, advice: str = ""
) -> KubeObject[SpecT, StatusT]:
    """Gets an object, or fails. It also accepts `kind/name`, as kubectl prints it."""
    namespace, name = namespace or kube.namespace, name.rpartition("/")[2]
    raw = await kube.get(path_of(kind, quote(namespace, safe=""), quote(name, safe=""))) if name.strip(".") else None
    if raw is None:
        fail(f"namespace {namespace} has no {kind.name} {name!r}{advice}")
    return KubeObject(kind, raw)


async def follow(kube: Kube, run: EvalRun, output: Format) -> int:
    """Polls until the run ends, and returns the exit code."""
    name, progress, began = run.meta.name, _Progress(), time.monotonic()
    try:
        while not run.status.terminal:
            age = max(kube.clock.now() - run.meta.creation_timestamp, timedelta(seconds=time.monotonic() - began))
            progress.show(run, age)
            await asyncio.sleep(POLL_SECONDS)
            run = await _refetch(kube, run)
            if not run.status.terminal and age > run.spec.time_limit + PATIENCE:
                fail(f"{run} is past its timeout with no verdict. Is the operator running? Try: evalkeeper doctor")
    except asyncio.CancelledError:
        cancel = (
            f"""kubectl -n {run.meta.namespace} patch evalrun {name} --type=merge -p '{{"spec":{{"cancel":true}}}}'"""
        )
        say(f"The run continues. To stop it: {cancel}", err=True)
        raise
    if output is Format.JSON:
        print_json(run.raw)
    else:
        _print_result(name, run.status)
    return 0 if run.status.phase and run.status.phase.green else 1 if run.status.phase is Phase.FAILED else 2


async def _refetch(kube: Kube, run: EvalRun) -> EvalRun:
    try:
        raw = await kube.get(path_of(EVAL_RUN, run.meta.namespace, run.meta.name))
    except KubeError as error:
        if HTTPStatus.BAD_REQUEST <= error.status < HTTPStatus.TOO_MANY_REQUESTS and error.status != 401:
            raise
        return run  # a transient error does not affect the run: poll again
    if raw is None or raw["metadata"]["uid"] != run.meta.uid:
        fail(f"{run} was deleted before its verdict was seen")
    raw["metadata"].pop("managedFields", None)
    return KubeObject(EVAL_RUN, raw)


class _Progress:
    def __init__(self) -> None:
        self._state = self._progress = ""
        self._shown_at = 0.0

    def show(self, run: EvalRun, age: timedelta) -> None:
        status = run.status
        unseen = "no operator has seen it yet; try: evalkeeper doctor" if age > UNSEEN else "created"
        state, progress = f"{status.phase}: {status.message}" if status.phase else unseen, status.progress or ""
        due = progress != self._progress and time.monotonic() - self._shown_at > PROGRESS_SECONDS
        if state != self._state or due:
            say(f"{run.meta.name}: {state}" + (f" ({progress})" if progress else ""), err=True)
            self._state, self._progress, self._shown_at = state, progress, time.monotonic()


def _print_result(name: str, status: EvalRunStatus) -> None:
    for notice in status.notices or ():
        say(f"notice: {notice}", err=True)
    for warning in status.warnings or ():
        say(f"the platform warns: {warning}", err=True)
    if status.shared:
        say(f"shared: the scores are those of run {status.run_id}, which had the same runKey and pins", err=True)
    rows, by_rows = [], [each for each in status.thresholds or () if each.gate.needs_rows]
    for score in status.scores or ():
        gates = [gate for gate in status.thresholds or () if gate.scope.fits(score.scope) and gate not in by_rows]
        bounds = ", ".join(f"{gate.comparison} {gate.threshold:.12g}{gate.gate.scale.suffix}" for gate in gates)
        result = ("pass" if all(gate.passed for gate in gates) else "FAIL") if gates else None
        mean = f"{score.mean:.4g} {score.unit}" if score.unit and score.mean is not None else score.mean
        rows.append((score.scope, mean, score.count, score.error_count, bounds, result))
    if rows:
        print_table(("metric", "mean", "rows", "unscored", "gate", "result"), rows)
    if rows and by_rows:
        words = {True: "pass", False: "FAIL", None: None}
        print_table(("gate", "found", "result"), [(g.gate.title(), g.summary, words[g.passed]) for g in by_rows])
    say(f"{name}: {status.phase}: {status.message}")

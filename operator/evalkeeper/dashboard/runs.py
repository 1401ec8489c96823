"""A run with its rows, its report, and two runs side by side."""

import re
from http import HTTPStatus

from aiohttp import web

from evalkeeper.dashboard.reading import NAME, bad_address, fetch
from evalkeeper.dashboard.rendering import link, page
from evalkeeper.dashboard.rows import read_rows, reader
from evalkeeper.domain.errors import ReconcileError
from evalkeeper.domain.rollout.templates import GATE_LABEL
from evalkeeper.kube.client import Kube
from evalkeeper.reporting.diff import build_diff
from evalkeeper.reporting.report import NoPlatform, Report, RowSource, build_report
from evalkeeper.resources.evalrun import EVAL_RUN, EvalRun

#: In each list of a report or a diff.
EXAMPLES = 10


async def show(request: web.Request, kube: Kube) -> web.Response:
    run = await _run(request, kube, "name")
    counted = re.fullmatch(r"(\d+)/(\d+)", run.status.progress or "")
    return page(
        request,
        "run.html",
        report=Report(run),
        gate=run.meta.labels.get(GATE_LABEL),
        progress=counted and counted.groups(),
        rows=await read_rows(request, kube, run) if run.status.run_id else None,
    )


async def show_report(request: web.Request, kube: Kube) -> web.Response:
    """Reading every row takes long, so the page comes first without them, and its script asks again with `rows`."""
    run, with_rows = await _run(request, kube, "name"), "rows" in request.query
    report = await build_report(run, await _whole(request, kube, run), EXAMPLES) if with_rows else Report(run)
    return page(request, "run_report.html", report=report, with_rows=with_rows)


async def choose_diff(request: web.Request, _: Kube) -> web.Response:
    """Leads a form to the diff's own URL."""
    names = [request.query.get(side, "") for side in "ab"]
    if not all(re.fullmatch(NAME, each) for each in names):
        raise bad_address("a and b must name two runs")
    target = link(request.match_info["namespace"], "diff", *names)
    return web.Response(status=HTTPStatus.SEE_OTHER, headers={"Location": target})


async def show_diff(request: web.Request, kube: Kube) -> web.Response:
    """In two steps, like a report."""
    a, b, with_rows = await _run(request, kube, "a"), await _run(request, kube, "b"), "rows" in request.query
    unread = NoPlatform("they are not read yet")
    diff = await build_diff(a, b, await _whole(request, kube, b, a) if with_rows else unread, EXAMPLES)
    diff.gaps = [each for each in diff.gaps if unread.why not in each]
    return page(request, "diff.html", diff=diff, reports=[Report(a), Report(b)], with_rows=with_rows)


async def show_diff_rows(request: web.Request, kube: Kube) -> web.Response:
    a, b = await _run(request, kube, "a"), await _run(request, kube, "b")
    return page(request, "diff_rows.html", reports=[Report(a), Report(b)], rows=await read_rows(request, kube, b, a))


async def _run(request: web.Request, kube: Kube, part: str) -> EvalRun:
    return await fetch(kube, EVAL_RUN, request.match_info["namespace"], request.match_info[part])


async def _whole(request: web.Request, kube: Kube, run: EvalRun, other: EvalRun | None = None) -> RowSource:
    try:
        return await reader(request, kube).whole(run, other)
    except ReconcileError as problem:
        return NoPlatform(problem.message)

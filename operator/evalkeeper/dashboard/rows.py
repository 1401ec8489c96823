"""One page of a run's rows, alone or beside another run's, as the URL's parameters choose it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from urllib.parse import unquote

from aiohttp import web

from evalkeeper.dashboard.reading import Paging, bad_address, page_number
from evalkeeper.dashboard.rendering import slice_parameter
from evalkeeper.domain.entities import ResultRow
from evalkeeper.domain.errors import ReconcileError
from evalkeeper.domain.rows import MAX_SEARCH_LENGTH, Row, RowQuery, SliceCounts
from evalkeeper.domain.slices import MAX_COLUMNS, Slicing
from evalkeeper.kube.client import Kube
from evalkeeper.kube.rows import RowReader
from evalkeeper.providers.aip.client import Aip
from evalkeeper.reporting.row_stats import REQUESTED_TEXT, Answer, Example, example_of
from evalkeeper.resources.evalrun import EvalRun

PAGE_SIZE = 25
#: Set only where the user who started the dashboard has the platform's token.
PLATFORM = web.AppKey("platform", Aip)


@dataclass(frozen=True)
class Result:
    metric: str
    shown: Example
    #: Unscored, or beyond a gate's limit. A gate judges a statistic of many rows, so this is no verdict.
    failing: bool


@dataclass(frozen=True)
class RowCard:
    texts: Example
    repeat: int
    #: The label and the URL's parameter of each slice that it is in.
    slices: list[tuple[str, str]]
    results: list[Result]


@dataclass
class Rows:
    query: RowQuery
    #: The column whose values are listed.
    by: str
    cards: list[RowCard] = field(default_factory=list)
    paging: Paging | None = None
    columns: Sequence[str] = ()
    counts: SliceCounts | None = None
    #: Why there are none.
    gap: str | None = None

    @property
    def filtered(self) -> bool:
        return bool(self.query.search or self.query.slice or self.query.failures)


def reader(request: web.Request, kube: Kube) -> RowReader:
    return RowReader(kube, request.app.get(PLATFORM))


async def read_rows(request: web.Request, kube: Kube, run: EvalRun, earlier: EvalRun | None = None) -> Rows:
    """A platform's error costs the page only its rows."""
    gated = [column for each in run.status.thresholds or () for column in each.gate.slicing.columns]
    rows = Rows(replace(_query(request), columns=list(dict.fromkeys(gated))), request.query.get("by", ""))
    source = reader(request, kube)
    try:
        if earlier:
            before, found = await source.side_by_side(earlier, run, rows.query)
        else:
            found = await source.page(run, rows.query)
            before = [None] * len(found.rows)
        if rows.by:
            rows.counts = await source.slices(run, rows.by)
    except ReconcileError as problem:
        rows.gap = problem.message
        return rows
    keys = [each.status.rows.key for each in (run, earlier) if each and each.status.rows]
    platform = request.app.get(PLATFORM)

    def redact(text: str) -> str:
        for key in keys:
            text = text.replace(key, "[redacted]")
        return platform.redact(text) if platform else text

    rows.cards = [_card(run, row, then, redact) for row, then in zip(found.rows, before, strict=True)]
    rows.paging, rows.columns = Paging(rows.query.page, PAGE_SIZE, found.total), found.columns
    return rows


def _query(request: web.Request) -> RowQuery:
    search = request.query.get("search", "").strip()
    if len(search) > MAX_SEARCH_LENGTH:
        raise bad_address(f"a search has at most {MAX_SEARCH_LENGTH} characters")
    slices = [each.partition("=") for each in request.query.getall("slice", ()) if each]
    if len(slices) > MAX_COLUMNS or not all(column and sign for column, sign, _ in slices):
        raise bad_address(f"write slice=COLUMN=VALUE, at most {MAX_COLUMNS} times")
    return RowQuery(
        page=page_number(request),
        size=PAGE_SIZE,
        search=search,
        slice={unquote(column): unquote(value) for column, _, value in slices},
        failures=request.query.get("failures", "") not in ("", "0", "false"),
        max_text_length=REQUESTED_TEXT,
    )


def _card(run: EvalRun, row: Row, earlier: Row | None, redact: Callable[[str], str]) -> RowCard:
    before = {each.scope: example_of(each, redact) for each in earlier.results} if earlier else {}
    results = []
    for each in row.results:
        shown = example_of(each, redact, run.status.scale_of(each.scope.metric).unit)
        shown.baseline = before.get(each.scope)
        results.append(Result(str(each.scope), shown, _failing(run, each)))
    # The row's texts are shown once, and each metric's reason and error beside its score.
    then = Answer(response=next(iter(before.values())).response) if before else None
    texts = results[0].shown.model_copy(update={"reason": None, "error": None, "baseline": then})
    first = row.results[0]
    slices = [(Slicing((cell,)).label(), slice_parameter(*cell)) for cell in first.cells.items()]
    return RowCard(texts, first.repeat, slices, results)


def _failing(run: EvalRun, result: ResultRow) -> bool:
    gates = (each.gate for each in run.status.thresholds or () if each.scope.fits(result.scope))
    return result.score is None or any(
        not gate.holds(result.score)
        for gate in gates
        if set(gate.slicing.columns) <= result.cells.keys() and gate.slicing.slice_of(result.cells) is not None
    )

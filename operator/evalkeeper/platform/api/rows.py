"""What a person asks of one run: its rows by page and filter, its slices, and what its metrics mean."""

from typing import Annotated

from fastapi import APIRouter, Query
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, TypeAdapter, ValidationError

from evalkeeper.domain.rows import MAX_PAGE_SIZE, MAX_SEARCH_LENGTH, RowLimit
from evalkeeper.domain.slices import MAX_COLUMNS
from evalkeeper.platform.api.registry import Op, Registry
from evalkeeper.platform.api.results import Columns, MaxTextLength, Memory, streamed
from evalkeeper.platform.api.routing import MAX_PAGE, AnyWorkspace, Db, StrictRoute
from evalkeeper.platform.errors import InvalidInput, field_faults
from evalkeeper.platform.scorers.registry import METRICS
from evalkeeper.platform.store import pages, runs
from evalkeeper.platform.store.pages import Result
from evalkeeper.platform.store.records import PageRequest
from evalkeeper.platform.store.row_search import RowFilter, RowSearch

router = APIRouter(prefix="/runs", tags=["runs"], route_class=StrictRoute)

_LIMITS = TypeAdapter(RowLimit)
_MAX_LIMITS = 256


class ListedRow(BaseModel):
    position: int
    #: How many of `results` are its own.
    result_count: int


class RowsPage(BaseModel):
    #: The rows that pass the filters, on all pages.
    total: int
    #: The dataset's.
    columns: list[str]
    rows: list[ListedRow]
    #: Row by row, and within a row by metric.
    results: list[Result]


class SliceCounts(BaseModel):
    counts: dict[str, int]
    #: False if the column has more values than are listed. The counts may then be too low.
    complete: bool


@router.get("/{run_id}/rows", response_model=RowsPage)
def get_rows(
    database: Db,
    memory: Memory,
    run_id: str,
    page: Annotated[int, Query(ge=1, le=MAX_PAGE)] = 1,
    page_size: Annotated[int, Query(ge=1, le=MAX_PAGE_SIZE)] = 25,
    search: Annotated[str, Query(max_length=MAX_SEARCH_LENGTH)] = "",
    slice_column: Annotated[list[str] | None, Query(max_length=MAX_COLUMNS)] = None,
    slice_value: Annotated[list[str] | None, Query(description="One for each slice_column.")] = None,
    unscored: Annotated[bool, Query(description="Rows with an error. With `limit`, either is enough.")] = False,
    limit: Annotated[
        list[str] | None,
        Query(
            max_length=_MAX_LIMITS,
            description='Rows that breach any of these, as in {"metric": "llm.rouge", "comparison": ">=", "limit": 1}.',
        ),
    ] = None,
    ids: Annotated[list[str] | None, Query(alias="id", max_length=MAX_PAGE_SIZE)] = None,
    position: Annotated[list[int] | None, Query(max_length=MAX_PAGE_SIZE)] = None,
    max_text_length: MaxTextLength = None,
    column: Columns = None,
    workspace: AnyWorkspace = None,
) -> StreamingResponse:
    if len(slice_column or ()) != len(slice_value or ()):
        raise InvalidInput("query.slice_value: give one for each slice_column")
    try:
        limits = [_LIMITS.validate_json(each) for each in limit or ()]
    except ValidationError as error:
        raise InvalidInput(f"query.limit: {field_faults(error.errors())}") from None
    where = dict(zip(slice_column or (), slice_value or (), strict=True))
    wanted = RowFilter(search, where, unscored, limits, ids or (), position or ())
    with database.read() as db:
        rows = RowSearch(db, run := runs.get(db, workspace, run_id))
        positions, total = rows.page(wanted, PageRequest(page, page_size))
        listed = pages.whole_rows(db, run, positions)
    entries = [ListedRow(position=each.position, result_count=len(each.metrics)) for each in listed]
    empty = RowsPage(total=total, columns=rows.columns, rows=entries, results=[])
    return streamed(empty, database, memory, run, listed, max_text_length, column or ())


@router.get("/{run_id}/slices")
def get_run_slices(database: Db, run_id: str, column: str, workspace: AnyWorkspace = None) -> SliceCounts:
    with database.read() as db:
        counts, complete = RowSearch(db, runs.get(db, workspace, run_id)).slices(column)
    return SliceCounts(counts=counts, complete=complete)


@router.get("/{run_id}/registry")
def get_run_registry(database: Db, run_id: str, workspace: AnyWorkspace = None) -> Registry:
    """The registry's entries for the run's own metrics."""
    with database.read() as db:
        used = {metric.name.partition("/")[0] for metric in runs.get(db, workspace, run_id).plan.metrics}
    return Registry(ops=[Op.of(metric) for name, metric in METRICS.items() if name in used])

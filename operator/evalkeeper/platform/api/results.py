"""This route gives a run's results. A page is streamed, so its size in bytes does not decide the server's memory."""

from collections.abc import AsyncIterator, Sequence
from contextlib import closing
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse
from pydantic import BaseModel
from pydantic_core import to_json

from evalkeeper.domain.verdict.slices import MAX_COLUMNS
from evalkeeper.evaluation.memory import KIB, MIB, Account, Budget, batched, row_memory
from evalkeeper.evaluation.tallies import Summary, summaries
from evalkeeper.platform.api.routing import MAX_PAGE, AnyWorkspace, Db, StrictRoute
from evalkeeper.platform.store import pages, runs
from evalkeeper.platform.store.database import Database
from evalkeeper.platform.store.pages import PageRow, Result
from evalkeeper.platform.store.records import PageRequest

_READ_BYTES = 2 * MIB
_WRITE_BYTES = 256 * KIB

router = APIRouter(prefix="/runs", tags=["runs"], route_class=StrictRoute)


class ResultsPage(BaseModel):
    metrics: list[Summary]
    total: int
    page: int
    page_size: int
    results: list[Result]


def page_budget() -> Budget:
    """Returns the memory budget for the rows that all requests together have read and not yet sent."""
    return Budget(32 * MIB, _READ_BYTES)


async def _account(request: Request) -> AsyncIterator[Account]:
    """Opens the request's memory account.

    As a dependency, it is closed when the response ends, even if the client has hung up.
    """
    with closing(Account(request.app.state.page_budget)) as account:
        yield account


Memory = Annotated[Account, Depends(_account)]
MaxTextLength = Annotated[
    int | None, Query(ge=0, description="Cuts each of a row's texts to so many characters. 0 leaves them out.")
]
Columns = Annotated[
    list[str] | None, Query(max_length=MAX_COLUMNS, description="Gives each result its row's cell in this column.")
]


@router.get("/{run_id}/results", response_model=ResultsPage)
def get_results(
    database: Db,
    memory: Memory,
    run_id: str,
    page: Annotated[int, Query(ge=1, le=MAX_PAGE)] = 1,
    page_size: Annotated[int, Query(ge=1, le=1000)] = 100,
    max_text_length: MaxTextLength = None,
    column: Columns = None,
    workspace: AnyWorkspace = None,
) -> StreamingResponse:
    with database.read() as db:
        run = runs.get(db, workspace, run_id)
        listed = pages.locate(db, run, PageRequest(page, page_size), max_text_length)
    metrics = summaries(run.plan, run.tallies)
    empty = ResultsPage(metrics=metrics, total=run.result_count, page=page, page_size=page_size, results=[])
    return streamed(empty, database, memory, run, listed, max_text_length, column or ())


def streamed(
    empty: BaseModel,
    database: Database,
    memory: Account,
    run: runs.StoredRun,
    listed: Sequence[PageRow],
    max_text_length: int | None,
    columns: Sequence[str],
) -> StreamingResponse:
    """Streams the page `empty` with the listed rows' results in it. Its last field must be the list of results."""
    results = _results(database, memory, run, listed, max_text_length, columns)
    return StreamingResponse(_filled(empty, results), media_type="application/json")


async def _filled(empty: BaseModel, results: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    """Yields the page's JSON in pieces.

    A failure midway leaves the JSON unclosed, so no client takes a part of the page for the whole.
    """
    pending = bytearray(to_json(empty).removesuffix(b"]}"))
    async for piece in results:
        pending += piece
        if len(pending) >= _WRITE_BYTES:
            yield bytes(pending)
            pending.clear()
    yield bytes(pending) + b"]}"


async def _results(
    database: Database,
    memory: Account,
    run: runs.StoredRun,
    listed: Sequence[PageRow],
    max_text_length: int | None,
    columns: Sequence[str],
) -> AsyncIterator[bytes]:
    def read(batch: Sequence[PageRow]) -> list[Result]:
        with database.read() as db:
            return pages.read(db, run, batch, max_text_length, columns)[::-1]

    separator = b""
    for batch in batched(listed, _memory, _READ_BYTES):
        await memory.take(size := sum(map(_memory, batch)))
        results = await run_in_threadpool(read, batch)
        while results:
            text = to_json(results.pop())
            for start in range(0, len(text), _WRITE_BYTES):
                yield (b"" if start else separator) + text[start : start + _WRITE_BYTES]
            separator = b","
            del text
        memory.give_back(size)


def _memory(row: PageRow) -> int:
    return row_memory(row.stored_bytes)

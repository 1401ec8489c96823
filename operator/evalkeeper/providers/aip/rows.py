"""A run's rows with their texts, one page in memory at a time."""

import itertools
from collections.abc import AsyncIterator
from typing import Any

from evalkeeper.providers.aip import wire
from evalkeeper.providers.aip.api import Api
from evalkeeper.providers.port import Unavailable


class TextRow(wire.Row):
    """A text may be absent, or structured, or broken Unicode. None of that may cost the reader the other rows."""

    prompt: Any = None
    expected_output: Any = None
    sut_response: Any = None
    reason: Any = None


class RowsPage(wire.Wire):
    results: list[TextRow] | None = None
    total: int | None = None


async def stream_rows(api: Api, run_id: str) -> AsyncIterator[TextRow]:
    pages: set[int] = set()
    received = 0
    for number in itertools.count(1):
        page = await api.get(RowsPage, wire.run_results(run_id), page=number, page_size=wire.RESULTS_PAGE_SIZE)
        rows = page.results or []
        # A server that ignores the page's number would be read for ever.
        mark = hash(tuple((row.scorer, row.partition_type, row.partition_id, row.input_id) for row in rows))
        if not rows or mark in pages:
            if page.total is not None and received < page.total:
                raise Unavailable(f"the platform at {api.session.url} gave only a part of the run's results")
            return
        pages.add(mark)
        for row in rows:
            yield row
        received += len(rows)
        if page.total is not None and received >= page.total:
            return

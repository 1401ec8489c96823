"""The built-in platform's row queries, and several runs that are each read with a key of their own."""

from collections.abc import AsyncIterator, Collection, Mapping, Sequence
from itertools import islice

from evalkeeper.domain.entities import Metric, ResultRow, Results, Run
from evalkeeper.domain.errors import Invalid, Reason
from evalkeeper.domain.instances import MetricRegistry
from evalkeeper.domain.rows import MAX_PAGE_SIZE, Row, RowLimit, RowPage, RowQuery, SliceCounts
from evalkeeper.providers.aip import wire
from evalkeeper.providers.aip.client import Aip, metric_of
from evalkeeper.providers.aip.results import result_row

#: So that a request's URL stays short.
_IDS_PER_REQUEST = 25


class NoRows(Invalid):
    """The message says what is missing."""

    def __init__(self, message: str) -> None:
        super().__init__(Reason.PLATFORM_UNAVAILABLE, message)


class RunRows:
    def __init__(self, platform: Aip, run_id: str) -> None:
        self._api, self._run_id = platform.api, run_id

    async def page(self, query: RowQuery, limits: Sequence[RowLimit]) -> RowPage:
        """`limits` say which scores are failures."""
        failures = query.failures and not query.unscored
        return await self._read(
            query,
            page=query.page,
            page_size=query.size,
            search=query.search,
            slice_column=list(query.slice),
            slice_value=list(query.slice.values()),
            unscored=int(query.unscored or query.failures),
            limit=[each.model_dump_json(exclude_defaults=True) for each in limits if failures],
        )

    async def slices(self, column: str) -> SliceCounts:
        found = await self._api.get(wire.SliceCounts, wire.of_run(self._run_id, "slices"), column=column)
        return SliceCounts(found.counts, found.complete)

    async def counterparts(self, rows: Sequence[Row], query: RowQuery) -> list[Row | None]:
        """This run's row for each of another run's. The same place is tried first, since an id takes a scan."""
        found: dict[object, Row] = {}
        if rows:
            page = await self._read(query, page_size=MAX_PAGE_SIZE, position=[str(row.position) for row in rows])
            found = {row.identity: row for row in page.rows}
        ids = list(dict.fromkeys(row.id for row in rows if row.identity not in found))
        for start in range(0, len(ids), _IDS_PER_REQUEST):
            number, total = 0, 1
            while number * MAX_PAGE_SIZE < total:
                number += 1
                some = ids[start : start + _IDS_PER_REQUEST]
                page = await self._read(query, page=number, page_size=MAX_PAGE_SIZE, id=some)
                found, total = found | {row.identity: row for row in page.rows}, page.total
        return [found.get(row.identity) for row in rows]

    async def _read(self, query: RowQuery, **filters: str | int | list[str]) -> RowPage:
        filters |= {wire.MAX_TEXT_LENGTH: query.max_text_length, wire.COLUMN: list(query.columns)}
        page = await self._api.get(wire.FoundRows, wire.of_run(self._run_id, "rows"), **filters)
        results = map(result_row, page.results)
        rows = [Row(each.position, list(islice(results, each.result_count))) for each in page.rows]
        return RowPage([row for row in rows if row.results], page.total, page.columns)


class KeyedRuns:
    """Stands in for a platform in `report` and `diff`. For a run with no client, it holds the reason."""

    def __init__(self, address: str, runs: Mapping[str, Aip | str]) -> None:
        self.address, self._runs = address, runs
        self._clients = {run_id: each for run_id, each in runs.items() if isinstance(each, Aip)}

    async def registry(self) -> Mapping[str, Metric]:
        """Of these runs' metrics."""
        ops = [
            op
            for run_id, client in self._clients.items()
            for op in (await client.api.get(wire.Registry, wire.of_run(run_id, "registry"))).ops
        ]
        return MetricRegistry({op.name: metric_of(op) for op in ops})

    async def run(self, run_id: str) -> Run | None:
        return await self._client(run_id).run(run_id)

    async def results(self, run_id: str) -> Results:
        return await self._client(run_id).results(run_id)

    def rows(self, run_id: str, max_text_length: int, columns: Collection[str] = ()) -> AsyncIterator[ResultRow]:
        return self._client(run_id).rows(run_id, max_text_length, columns)

    def redact(self, text: str) -> str:
        for client in self._clients.values():
            text = client.redact(text)
        return text

    def _client(self, run_id: str) -> Aip:
        found = self._runs.get(run_id, f"no EvalRun holds the key of run {run_id}")
        if isinstance(found, str):
            raise NoRows(found)
        return found

"""A run's results, read page by page: as counts for a verdict, and as rows for a report."""

from collections import defaultdict
from collections.abc import AsyncIterator, Collection, Iterable
from typing import Any, TypeVar

from evalkeeper.domain.entities import Aggregate, Excerpt, ResultRow, Results, RowCounts, Scope
from evalkeeper.providers.aip import wire
from evalkeeper.providers.aip.api import AipApi
from evalkeeper.providers.http import ReplyTooLarge
from evalkeeper.providers.port import Gone, Unavailable

_SHRINK_BY = 5

PageT = TypeVar("PageT", bound=wire.ResultsPage | wire.RowsPage)


async def _pages(api: AipApi, model: type[PageT], run_id: str, max_text_length: int) -> AsyncIterator[PageT]:
    """Each page, to the last. When one is too large to read, the rest are asked for in smaller pages."""
    number, size, received = 1, wire.RESULTS_PAGE_SIZE, 0
    too_large: Unavailable | None = None
    seen: set[int] = set()
    while True:
        query = {"page": number, "page_size": size, wire.MAX_TEXT_LENGTH: max_text_length}
        try:
            page = await api.get(model, wire.run_results(run_id), **query)
        except ReplyTooLarge as error:
            if size == 1:
                raise
            too_large, size = error, _smaller(size, number, received)
            number = received // size + 1
            continue
        rows = page.results or ()
        before = len(seen)
        seen.update(hash((row.scorer, row.partition_type, row.partition_id, row.input_id)) for row in rows)
        is_new = len(seen) > before
        # The platform ignores the size, so this page's number has led to other rows than those that were too large.
        if too_large and (len(rows) > size or not is_new):
            raise too_large
        too_large = None
        if not is_new and page.total is not None and received < page.total:
            raise Unavailable(f"the platform at {api.session.url} gave only a part of the run's results")
        # A platform that ignores the page's number would be read for ever.
        if is_new or not received:
            yield page
        number, received = number + 1, received + len(rows)
        if not is_new or (page.total is not None and received >= page.total):
            return


def _smaller(size: int, number: int, received: int) -> int:
    """A page size at which a page begins right after the rows received. The platform may have capped ours."""
    served = min(size, received // (number - 1)) if number > 1 else size
    return next(each for each in range(max(served // _SHRINK_BY, 1), 0, -1) if received % each == 0)


#: A metric has at most one pin, so a few identities are enough to show a mismatch.
MAX_IDENTITIES = 3


async def read_results(api: AipApi, run_id: str, keep: Collection[str]) -> Results:
    try:
        return await _count_rows(api, run_id, keep)
    except Gone:
        if (kept := (await api.get(wire.PrunedRun, wire.item(wire.RUNS, run_id))).kept_results) is None:
            raise
    tallies = {
        _scope(each): RowCounts(
            each.count,
            each.error_count,
            each.first_error and api.session.quote(each.first_error, 200),
            {(identity.config_name, identity.config_version) for identity in each.config_identity},
            anonymous=each.anonymous_count,
        )
        for each in kept
    }
    return Results(_aggregates(kept), tallies, has_rows=False, pruned=True)


async def _count_rows(api: AipApi, run_id: str, keep: Collection[str]) -> Results:
    """Counts every row itself, since the documented aggregates don't say how many rows failed."""
    quote = api.session.quote
    tallies: defaultdict[Scope, RowCounts] = defaultdict(RowCounts)
    aggregates: list[wire.Aggregate] = []
    # A row that comes twice must not stand in for one that never came.
    seen: set[int] = set()
    async for page in _pages(api, wire.ResultsPage, run_id, max_text_length=0):
        aggregates = aggregates or page.metrics or []
        for row in page.results or ():
            scope = _scope(row)
            tally, key = tallies[scope], hash((scope, row.input_id))
            for identity in row.config_identity or ():
                if len(tally.identities) < MAX_IDENTITIES:
                    tally.identities.add((identity.config_name, identity.config_version))
            if row.error or row.score is None:
                tally.unscored += 1
                tally.first_error = tally.first_error or (row.error and quote(row.error, 200))
            elif key not in seen:
                tally.scored += 1
                tally.anonymous += "served_model" in row.model_fields_set and not row.served_model
                if row.scorer in keep:
                    tally.ids.append(key)
                    tally.scores.append(row.score)
            seen.add(key)
    return Results(_aggregates(aggregates), dict(tallies))


def _scope(scoped: wire.Scoped) -> Scope:
    return Scope(scoped.scorer, scoped.partition_type, scoped.partition_id)


def _aggregates(reported: Iterable[wire.Aggregate]) -> tuple[Aggregate, ...]:
    return tuple(Aggregate(_scope(each), each.mean, each.count, each.error_count) for each in reported)


async def read_rows(api: AipApi, run_id: str, max_text_length: int) -> AsyncIterator[ResultRow]:
    async for page in _pages(api, wire.RowsPage, run_id, max_text_length):
        for row in page.results or ():
            yield ResultRow(
                _scope(row),
                row.input_id,
                score=None if row.error else row.score,
                error=row.error,
                prompt=_text(row, "prompt"),
                expected=_text(row, "expected_output"),
                response=_text(row, "sut_response"),
                reason=row.reason,
                finish_reason=row.finish_reason,
                reasoning=_text(row, "reasoning"),
                contexts=_text(row, "retrieved_context"),
                tool_calls=_text(row, "tool_calls"),
            )


def _text(row: wire.TextRow, name: str) -> Any:
    text = getattr(row, name)
    return Excerpt(str(text), cut.length, cut.sha256) if row.cut and (cut := row.cut.get(name)) else text

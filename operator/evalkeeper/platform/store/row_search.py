"""Finds a run's rows by text, slice, score or id. The database scans them a window at a time, so memory stays flat."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import Connection, Table, Text, cast, func, or_, select

from evalkeeper.domain.entities import Scope
from evalkeeper.domain.errors import did_you_mean
from evalkeeper.domain.rows import RowLimit
from evalkeeper.domain.slices import MAX_SLICES, Slicing, cell_text
from evalkeeper.platform.errors import InvalidInput
from evalkeeper.platform.model import TargetPlan
from evalkeeper.platform.schemas import EXPECTED_OUTPUT, INPUT_ID, PROMPT, SUT_RESPONSE
from evalkeeper.platform.store.json_text import JsonText, Sql, storable
from evalkeeper.platform.store.records import PageRequest
from evalkeeper.platform.store.results import beyond
from evalkeeper.platform.store.runs import StoredRun, check_not_pruned
from evalkeeper.platform.store.tables import dataset_rows, dataset_versions, run_rows, run_units, scores

_WINDOW = 10_000
#: When a filter has left no more rows of a window than this, the next one reads only those.
_FEW = 1_000
#: Few, since a column's values may be long.
_VALUES_PER_FETCH = 100


@dataclass(frozen=True)
class RowFilter:
    """A row must pass each part that is set. `unscored` and `limits` are one part: failing either is enough."""

    search: str = ""
    slice: Mapping[str, str] = field(default_factory=dict)
    unscored: bool = False
    limits: Sequence[RowLimit] = ()
    ids: Sequence[str] = ()
    positions: Sequence[int] = ()


class RowSearch:
    """Each condition is a scan of one table by its primary key. A join would be planned badly for a new run."""

    def __init__(self, db: Connection, run: StoredRun) -> None:
        check_not_pruned(db, run)
        self._db, self._run, self._text = db, run, JsonText(db)
        names = select(dataset_versions.c.column_names).filter_by(seq=run.version_seq)
        self.columns: list[str] = [] if run.plan.pipeline else db.execute(names).scalar_one()

    def page(self, wanted: RowFilter, paging: PageRequest) -> tuple[list[int], int]:
        """The positions on the page, and the number of rows on all pages."""
        self._check_columns(*wanted.slice, *(column for limit in wanted.limits for column in limit.where))
        found: list[int] = []
        total = 0
        for target, window in self._windows():
            passing = self._passing(wanted, target, window)
            start = max(paging.start - total, 0)
            if start < len(passing) and len(found) < paging.size:
                found += sorted(passing)[start : start + paging.size - len(found)]
            total += len(passing)
        return found, total

    def slices(self, column: str) -> tuple[dict[str, int], bool]:
        """The rows of each value, the largest first, and whether those are all. Case is ignored, as in the filter."""
        self._check_columns(column)
        counts = Counter[str]()
        spellings: dict[str, str] = {}
        for _, window in self._windows():
            stored = self._stored(window)
            for value, positions in self._values(column, window, stored):
                if count := len(stored & positions):
                    if value.casefold() not in spellings and len(spellings) == MAX_SLICES:
                        return dict(counts.most_common()), False
                    counts[spellings.setdefault(value.casefold(), value)] += count
        return dict(counts.most_common()), True

    def _check_columns(self, *columns: str) -> None:
        for column in columns:
            if self._run.plan.pipeline:
                raise InvalidInput("a run on traces has no columns to slice it by")
            if column not in self.columns:
                raise InvalidInput(f"the dataset has no column {column!r}; {did_you_mean(column, self.columns)}")

    def _windows(self) -> Iterator[tuple[TargetPlan, range]]:
        for target in self._run.plan.targets:
            for start in range(0, target.row_count, _WINDOW):
                yield target, target.rows[start : start + _WINDOW]

    def _passing(self, wanted: RowFilter, target: TargetPlan, window: range) -> set[int]:
        rows = self._stored(window)
        if wanted.positions:
            rows.intersection_update(wanted.positions)
        if rows and wanted.ids:
            rows &= self._with_ids(wanted.ids, window)
        if rows and (wanted.unscored or wanted.limits):
            rows &= self._failing(wanted, target, window)
        rows = self._in_slice(wanted.slice, rows, window)
        return self._holding(wanted.search, rows, window) if wanted.search else rows

    def _stored(self, window: range) -> set[int]:
        return set(window) if self._run.has_every_row else self._scan(run_rows, window)

    def _with_ids(self, ids: Sequence[str], window: range) -> set[int]:
        table, text = (
            (run_units, self._text.string(run_units.c.input_id))
            if self._run.plan.pipeline
            else (dataset_rows, self._text.cell(dataset_rows.c.cells, INPUT_ID))
        )
        return self._scan(table, window, text.in_([storable(each) for each in ids]))

    def _failing(self, wanted: RowFilter, target: TargetPlan, window: range) -> set[int]:
        by_slice: dict[Slicing, list[Sql]] = {Slicing(): [scores.c.error.is_not(None)]} if wanted.unscored else {}
        scope = target.scope
        for each in wanted.limits:
            for metric in target.metrics:
                if metric.per_row and each.scope.fits(Scope(metric.name, scope.partition_type, scope.partition_id)):
                    failing = (scores.c.metric == metric.name) & beyond(each.comparison, each.limit)
                    by_slice.setdefault(Slicing.of(each.where, None), []).append(failing)
        found: set[int] = set()
        for slicing, conditions in by_slice.items():
            found |= self._in_slice(dict(slicing.where), self._scan(scores, window, or_(*conditions)), window)
        return found

    def _in_slice(self, where: Mapping[str, str], rows: set[int], window: range) -> set[int]:
        for column, value in where.items():
            if rows:
                slicing, values = Slicing.of({column: storable(value)}, None), self._values(column, window, rows)
                rows = rows & {at for cell, some in values if slicing.slice_of({column: cell}) == "" for at in some}
        return rows

    def _holding(self, wanted: str, rows: set[int], window: range) -> set[int]:
        text, plan = self._text, self._run.plan

        def in_string(column: Sql) -> Sql:
            return text.holds(column, wanted, text.string(column))

        places: list[tuple[Table, Sql]] = [(scores, in_string(scores.c.reason) | in_string(scores.c.error))]
        if plan.connection:
            places.append((run_rows, in_string(run_rows.c.response)))
        if plan.pipeline:
            places.append((run_units, in_string(run_units.c.input_id)))
        else:
            shown = [PROMPT, *([] if plan.connection else [SUT_RESPONSE]), EXPECTED_OUTPUT, INPUT_ID]
            cells = [text.cell(dataset_rows.c.cells, name) for name in shown]
            places.append((dataset_rows, text.holds(dataset_rows.c.cells, wanted, *cells)))
        left = set(rows)
        for table, condition in reversed(places):
            if left:
                left -= self._scan(table, window, *self._among(table, left), condition)
        return rows - left

    def _values(self, column: str, window: range, rows: set[int]) -> Iterator[tuple[str, set[int]]]:
        """Each value of the column, as gates see it, with its rows. Those include `rows`, and may be more."""
        value = self._text.cell(dataset_rows.c.cells, column).label("value")
        wanted = self._within(dataset_rows, window), *self._among(dataset_rows, rows)
        # The limit cuts nothing. It keeps SQLite from merging the two queries, and then sorting whole rows.
        cells = select(value, dataset_rows.c.position).where(*wanted).limit(_WINDOW).subquery()
        query = select(cells.c.value, _listed(cells.c.position)).group_by(cells.c.value)
        with self._db.execute(query.execution_options(yield_per=_VALUES_PER_FETCH)) as found:
            for cell, listed in found:
                yield cell_text(cell), self._positions(dataset_rows, listed)

    def _scan(self, table: Table, window: range, *conditions: Sql) -> set[int]:
        query = select(_listed(table.c.position)).where(self._within(table, window), *conditions)
        return self._positions(table, self._db.scalar(query))

    def _within(self, table: Table, window: range) -> Sql:
        run, first, last = self._run, window[0], window[-1]
        if table is dataset_rows:
            first, last = run.plan.dataset_position(first), run.plan.dataset_position(last)
            return (table.c.version_seq == run.version_seq) & table.c.position.between(first, last)
        return (table.c.run_seq == run.seq) & table.c.position.between(first, last)

    def _among(self, table: Table, rows: set[int]) -> list[Sql]:
        if len(rows) > _FEW:
            return []
        positions = set(map(self._run.plan.dataset_position, rows)) if table is dataset_rows else rows
        return [table.c.position.in_(sorted(positions))]

    def _positions(self, table: Table, listed: str | None) -> set[int]:
        """In the run. A row of the dataset is there once for each repeat."""
        found, repeats = set(map(int, listed.split(",") if listed else ())), self._run.plan.repeats
        if table is dataset_rows and repeats > 1:
            return {at * repeats + repeat for at in found for repeat in range(repeats)}
        return found


def _listed(position: Sql) -> Any:
    """As one string, which a driver fetches many times faster than as many rows."""
    return func.aggregate_strings(cast(position, Text), ",")

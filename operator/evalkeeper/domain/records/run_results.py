"""Describes the results of a platform run: each metric's mean, its row counts, and single rows."""

from array import array
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from evalkeeper.domain.records.entities import Scope
from evalkeeper.domain.verdict.slices import Samples, Slicing


@dataclass(frozen=True)
class Aggregate:
    """A metric's mean, as the platform reports it."""

    scope: Scope
    mean: float | None
    count: int | None = None
    error_count: int | None = None
    #: Another aggregate, under a shorter name by which a gate may refer to it.
    alias: bool = False


@dataclass
class RowCounts:
    """What a metric's rows hold, counted on our side so that no row need be kept."""

    scored: int = 0
    unscored: int = 0
    first_error: str | None = None
    #: Scored rows whose response, the platform says, named no model.
    anonymous: int = field(default=0, kw_only=True)
    #: Where they were asked for, each score with its row's hashed id, at 16 bytes. Repeats share an id.
    ids: "array[int]" = field(default_factory=lambda: array("q"), kw_only=True)
    scores: "array[float]" = field(default_factory=lambda: array("d"), kw_only=True)
    #: The scores of each slicing that a gate asked for.
    samples: dict[Slicing, Samples] = field(default_factory=dict, kw_only=True)
    #: The name and version of each stored config that a row reports.
    identities: set[tuple[str, str]] = field(default_factory=set)


@dataclass(frozen=True)
class Results:
    aggregates: tuple[Aggregate, ...]
    tallies: Mapping[Scope, RowCounts]
    #: False where the platform counts its samples, but gives none.
    has_rows: bool = True
    #: The tasks that have a result, where a run is made of tasks.
    tasks: frozenset[str] = frozenset()
    #: A digest of each task, dataset and judge, where only a finished run tells them. Read only for a comparison.
    scored_by: Mapping[str, str] = field(default_factory=dict)
    #: True if the rows have been removed, and the tallies are those that the platform kept.
    pruned: bool = False

    def rows(self, metric: str) -> Iterator[tuple[int, float]]:
        for scope, tally in self.tallies.items():
            if scope.metric == metric:
                yield from zip(tally.ids, tally.scores, strict=True)

    def tally(self, scope: Scope) -> RowCounts:
        if scope in self.tallies:
            return self.tallies[scope]
        parts = self._parts(scope)
        first_error = next((part.first_error for part in parts if part.first_error), None)
        return RowCounts(sum(part.scored for part in parts), sum(part.unscored for part in parts), first_error)

    def samples(self, scope: Scope, slicing: Slicing) -> Samples:
        joined = Samples(slicing)
        for part in self._parts(scope):
            joined.extend(part.samples.get(slicing, Samples(slicing)))
        return joined

    def _parts(self, scope: Scope) -> list[RowCounts]:
        """The rows behind an aggregate. A platform may key its rows more finely than its means."""
        if scope in self.tallies:
            return [self.tallies[scope]]
        reported = {aggregate.scope for aggregate in self.aggregates}
        return [tally for key, tally in self.tallies.items() if key not in reported and scope.fits(key)]


@dataclass(frozen=True, slots=True)
class Excerpt:
    """The start of a long text, with the length and the digest of the whole."""

    text: str
    length: int
    digest: str


@dataclass(frozen=True, slots=True)
class ResultRow:
    """One metric's result for one input. The texts are as the platform sent them: any JSON value, or an Excerpt."""

    scope: Scope
    id: str
    score: float | None
    error: str | None = None
    prompt: Any = None
    expected: Any = None
    response: Any = None
    reason: Any = None
    finish_reason: Any = None
    reasoning: Any = None
    contexts: Any = None
    tool_calls: Any = None
    failed_attempts: tuple[str, ...] = ()
    repeat: int = 0
    #: The dataset's cells in the columns that were asked for.
    cells: Mapping[str, str] = field(default_factory=dict)

"""What a platform holds, in our own terms."""

import math
from array import array
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from evalkeeper.domain.config.inputs import Inputs
from evalkeeper.domain.errors import Path, Reason
from evalkeeper.domain.verdict.calls import CallCounts
from evalkeeper.domain.verdict.slices import Samples, Slicing


@dataclass(frozen=True)
class Scale:
    """The scores that a metric can give. An end is infinite where there is none, or the registry does not say."""

    low: float = -math.inf
    high: float = math.inf
    #: Of a quantity, such as "s".
    unit: str | None = None

    @classmethod
    def of(cls, low: float | None, high: float | None, unit: str | None) -> "Scale":
        return cls(-math.inf if low is None else low, math.inf if high is None else high, unit)

    @property
    def known(self) -> bool:
        return self != Scale()

    @property
    def suffix(self) -> str:
        """What follows a number."""
        return f" {self.unit}" if self.unit else ""

    def __str__(self) -> str:
        if math.isinf(self.high):
            return f"{self.low:g}{self.suffix} or more"
        return f"from {self.low:g} to {self.high:g}{self.suffix}"


@dataclass(frozen=True)
class Metric:
    name: str
    config_schema: Mapping[str, Any] = field(default_factory=dict)
    #: None where the registry gives no direction.
    higher_is_better: bool | None = None
    per_row: bool = True
    on_traces: bool = False
    #: The dataset schemas that it scores.
    accepts: tuple[str, ...] = ()
    required_columns: tuple[str, ...] = ()
    #: The last three are None where the registry does not say.
    version: str | None = None
    judged: bool | None = None
    #: False if it scores only what the dataset records, even when the run calls a model.
    reads_response: bool | None = None
    scale: Scale = Scale()
    #: True if the platform takes `name/instance` for it.
    named_instances: bool = False


@dataclass(frozen=True)
class Project:
    default_metrics: tuple[str, ...]


@dataclass(frozen=True)
class Dataset:
    version: int
    rows: int | None
    schema: str | None = None
    columns: tuple[str, ...] | None = None
    #: A schema's name does not tell, so this is None unless the platform says.
    holds_traces: bool | None = None
    id: str | None = field(default=None, compare=False)
    digest: str | None = None
    workspace: str | None = None


@dataclass(frozen=True)
class Sut:
    connection_id: str | None = None
    #: False where the platform does not say whether it has a connection.
    reported: bool = False


@dataclass(frozen=True)
class Partition:
    #: Both None where the platform cannot tell.
    type: str | None = None
    #: Its type and its selector, in the form that a run pins.
    selection: Mapping[str, Any] | None = None


@dataclass(frozen=True)
class Record:
    """Its body is an eval config's content, a metric config's params, or what a dataset or a connection declares."""

    id: str
    description: str
    body: Mapping[str, Any]
    usage_count: int = 0
    name: str = field(default="", compare=False)
    #: For a declared dataset: the version that holds its rows.
    stored: Dataset | None = None


class RunState(StrEnum):
    #: It exists, and costs nothing until it is started.
    CREATED = "created"
    PENDING = "pending"
    RUNNING = "running"
    COMPLETED = "completed"
    FAILED = "failed"
    CANCELLED = "cancelled"

    @property
    def active(self) -> bool:
        return self in (RunState.CREATED, RunState.PENDING, RunState.RUNNING)


@dataclass(frozen=True)
class Run:
    id: str
    state: RunState
    gate_failed: bool = False
    progress: str | None = None
    tags: Mapping[str, str] = field(default_factory=dict)
    project: str | None = None
    served_models: tuple[str, ...] = ()
    judge_served_models: tuple[str, ...] = ()
    url: str | None = None
    error: str | None = None
    warnings: tuple[str, ...] = ()
    #: Where its calls went, in place of its connection's host.
    addresses: tuple[str, ...] = ()
    inputs: Inputs = field(default_factory=Inputs)
    #: What each metric is scored with. None where the platform does not report that.
    params: "Mapping[Scope, Mapping[str, Any]] | None" = None
    #: True once the platform has removed its rows.
    pruned: bool = False
    token_budget: int | None = None
    tokens_spent: int | None = None
    #: Opens this run alone, for reading. Only the built-in platform gives one.
    read_key: str | None = field(default=None, repr=False)
    #: Set on a completed run that did not ask all its rows.
    stop: "EarlyStop | None" = None
    #: To the system under test, and to the judge and the scoring services. None where none were counted.
    calls: CallCounts | None = None
    judge_calls: CallCounts | None = None
    #: Why it failed, if that is one of `UNPAID_FAILURES`.
    unpaid_failure: Reason | None = None

    def ran_out(self, budget: int | None) -> bool:
        """True if it failed on a token budget of at least that size, so that a run with `budget` would too."""
        spent_it_all = self.token_budget and budget and (self.tokens_spent or 0) >= self.token_budget >= budget
        return self.state is RunState.FAILED and bool(spent_it_all)


@dataclass(frozen=True)
class Scope:
    """What a score is keyed by: a metric and, on traces, the target that it scored."""

    metric: str
    partition_type: str | None = None
    partition_id: str | None = None

    def fits(self, other: "Scope") -> bool:
        """A part that either side leaves unsaid is no difference."""
        parts = ((self.partition_type, other.partition_type), (self.partition_id, other.partition_id))
        return self.metric == other.metric and all(None in pair or pair[0] == pair[1] for pair in parts)

    def __str__(self) -> str:
        target = "/".join(filter(None, (self.partition_type, self.partition_id)))
        return f"{self.metric} [{target}]" if target else self.metric


@dataclass(frozen=True)
class EarlyStop:
    """The slice whose gate was lost, so that the platform stopped the run. Each repeat counts as a row."""

    scope: Scope
    slicing: Slicing
    slice: str
    #: All of the slice's, asked or not.
    rows: int
    #: Both of the whole run.
    unasked: int
    total: int


@dataclass(frozen=True)
class MetricSelection:
    """One target, or the whole of a flat config, so that both versions are read in one way."""

    path: Path
    metrics: tuple[str, ...]
    inline: Mapping[str, Mapping[str, Any]]
    partition_type: str | None = None
    partition_id: str | None = None

    def scope(self, metric: str) -> Scope:
        return Scope(metric, self.partition_type, self.partition_id)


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

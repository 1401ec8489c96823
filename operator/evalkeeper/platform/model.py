"""What planning, the engine and the store share: a run's plan, its rows and their scores."""

from dataclasses import dataclass, field
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import BaseModel, Field

from evalkeeper.domain.calls import CallCounts
from evalkeeper.domain.datasets import PartitionType, Selector
from evalkeeper.domain.entities import Scale, Scope
from evalkeeper.domain.gates import Comparison, Gate
from evalkeeper.domain.slices import Slicing
from evalkeeper.domain.statistics import Statistic
from evalkeeper.platform.catalog.entries import AnyConnection
from evalkeeper.platform.errors import Unscorable
from evalkeeper.platform.fields import Input, Label
from evalkeeper.platform.scorers.metric import Cells
from evalkeeper.platform.scorers.registry import METRICS
from evalkeeper.platform.traces.partitions import Unit

Pipeline = Literal["trace_metric_invoke"]
TRACE_PIPELINE: Pipeline = "trace_metric_invoke"
MAX_REPLY_BYTES = 2**20


class Pin(Input):
    config_name: Label
    config_version: Label


class MetricPlan(BaseModel, frozen=True):
    name: str
    version: str
    per_row: bool
    judged: bool
    #: The metric's defaults, the pin, `metric_configs` and `op_config`, merged.
    params: dict[str, Any]
    pin: Pin | None
    pin_id: str | None
    #: The connection that gives this metric's scores, for `http.scorer`.
    service: AnyConnection | None = None
    #: True if it scores something that the run's connection returns. Older plans lack it, and had only the response.
    live: bool = False


class TargetScope(BaseModel, frozen=True):
    """The partition that a target scores. With nothing set, it scores the dataset's own rows."""

    partition_type: PartitionType | None = None
    partition_id: str | None = None
    selector: Selector = Selector()

    @property
    def unit_type(self) -> PartitionType:
        return self.partition_type or "trace"


class TargetPlan(BaseModel, frozen=True):
    scope: TargetScope
    metrics: list[MetricPlan]
    #: A run's rows are numbered consecutively, one target after another. Each repeat counts as a row.
    first_row: int
    row_count: int

    @property
    def rows(self) -> range:
        return range(self.first_row, self.first_row + self.row_count)


class StoppingGate(Input):
    """The run stops once no result of its remaining rows could make this gate hold."""

    metric: Label
    partition_type: PartitionType | None = None
    partition_id: Label | None = None
    statistic: Annotated[Statistic, Field(strict=False)] = Statistic.MEAN
    comparison: Comparison
    limit: float
    where: Annotated[dict[str, str], Field(max_length=4)] = Field(default_factory=dict)
    for_each: str | None = None

    @property
    def gate(self) -> Gate:
        scope, slicing = (
            Scope(self.metric, self.partition_type, self.partition_id),
            Slicing.of(self.where, self.for_each),
        )
        scale = Scale(*METRICS[self.metric].score_range) if self.metric in METRICS else Scale()
        return Gate(scope, self.statistic, self.comparison, self.limit, slicing, scale)


class Stop(BaseModel, frozen=True):
    """Why a completed run did not ask all its rows. Each repeat counts as a row."""

    gate: StoppingGate
    #: The value in the gate's `for_each` column, and how many rows that slice has in all.
    slice: str
    rows: int
    #: Both of the whole run. Rows whose calls were in flight count as unasked.
    unasked: int
    total: int


class RunPlan(BaseModel, frozen=True):
    """What a launch resolved. A run reads nothing else, so later edits to configs or the catalog never affect it."""

    eval_config_id: str | None
    project: str
    dataset: str
    #: None for a run over a table of rows.
    pipeline: Pipeline | None
    sut_id: str | None
    #: None scores the responses that the dataset records.
    connection: AnyConnection | None
    #: Where `connection` is called, in place of its host and port.
    addresses: list[str] | None = None
    #: How many times each dataset row is asked. The repeats of one row have consecutive positions.
    repeats: int = 1
    token_budget: int | None = None
    judge_connection: AnyConnection | None
    #: A flat list of metrics is one target with an empty scope.
    targets: list[TargetPlan]
    thresholds: dict[str, float]
    fail_fast: list[StoppingGate] = []
    tags: dict[str, str]
    warnings: list[str]

    @property
    def row_count(self) -> int:
        return sum(target.row_count for target in self.targets)

    @property
    def metrics(self) -> list[MetricPlan]:
        """A metric comes once for each target that computes it, always with the same pin."""
        return [metric for target in self.targets for metric in target.metrics]

    @property
    def judge_in_use(self) -> AnyConnection | None:
        return self.judge_connection if any(metric.judged for metric in self.metrics) else None

    def dataset_position(self, position: int) -> int:
        return position // self.repeats

    def repeat_of(self, position: int) -> int:
        return position % self.repeats

    @property
    def services(self) -> dict[str, AnyConnection]:
        """The scoring services, by id."""
        return {metric.service.id: metric.service for metric in self.metrics if metric.service}

    @property
    def called(self) -> list[AnyConnection]:
        return list(filter(None, (self.connection, self.judge_in_use, *self.services.values())))

    def target_index(self, position: int) -> int:
        return next(index for index, target in enumerate(self.targets) if position in target.rows)

    def target_for(self, gate: StoppingGate) -> TargetPlan:
        wanted = gate.partition_type, gate.partition_id
        return next(each for each in self.targets if (each.scope.partition_type, each.scope.partition_id) == wanted)

    def target_of(self, position: int) -> TargetPlan:
        return self.targets[self.target_index(position)]


class Usage(NamedTuple):
    """What a call took. Its latency includes its failed attempts. None is unknown, and never stands for 0."""

    latency_seconds: float | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost: float | None = None


@dataclass(frozen=True, slots=True)
class Reply:
    """A reply of the system under test. Texts are held as UTF-8, since one emoji makes a `str` four times as large."""

    encoded_text: bytes | None
    encoded_reasoning: bytes | None
    model: str | None
    finish_reason: str | None
    #: JSON arrays. None where the connection does not return them.
    encoded_contexts: bytes | None = None
    encoded_tool_calls: bytes | None = None
    usage: Usage | None = None

    @classmethod
    def of(
        cls,
        text: str | None,
        reasoning: str | None,
        model: str | None,
        finish_reason: str | None,
        *,
        contexts: str | None = None,
        tool_calls: str | None = None,
        usage: Usage | None = None,
    ) -> Self:
        texts = _encoded(text), _encoded(reasoning or None)
        return cls(*texts, model, finish_reason, _encoded(contexts), _encoded(tool_calls), usage)

    @property
    def text(self) -> str | None:
        return None if self.encoded_text is None else self.encoded_text.decode()

    @property
    def reasoning(self) -> str | None:
        return None if self.encoded_reasoning is None else self.encoded_reasoning.decode()

    @property
    def contexts(self) -> str | None:
        return None if self.encoded_contexts is None else self.encoded_contexts.decode()

    @property
    def tool_calls(self) -> str | None:
        return None if self.encoded_tool_calls is None else self.encoded_tool_calls.decode()

    @property
    def size(self) -> int:
        parts = (self.encoded_text, self.encoded_reasoning, self.encoded_contexts, self.encoded_tool_calls)
        return sum(len(part) for part in parts if part)


def _encoded(text: str | None) -> bytes | None:
    return None if text is None else text.encode()


@dataclass(frozen=True, slots=True)
class RunRow:
    """A dataset row. After the call, it has the reply, the reason why it cannot be scored, or both."""

    position: int
    cells: Cells
    reply: Reply | None = None
    failure: str | None = None
    #: In a trace run, the session, trace or span that the row stands for.
    unit: Unit | None = None


@dataclass(frozen=True, slots=True)
class Score:
    metric: str
    value: float | None = None
    error: str | None = None
    reason: str | None = None
    weight: int = 1


@dataclass(slots=True)
class Attempts:
    """The client notes here what becomes of each attempt of one call."""

    #: Why each failed attempt failed. A 429 is no failure.
    failures: list[str] = field(default_factory=list)
    #: True if the first failure was of a kind that is not retried.
    not_retried: bool = False
    throttled: int = 0
    #: The time of all attempts but the throttled ones, without the pauses between them.
    seconds: float = 0
    answered: bool = False
    cached: bool = False
    refused_fields: frozenset[str] = frozenset()

    def failed(self, cause: str, *, retryable: bool) -> None:
        if not self.failures:
            self.not_retried = not retryable
        self.failures.append(cause)

    def add_to(self, counts: CallCounts) -> None:
        counts.total += 1
        counts.answered += self.answered
        counts.throttled += self.throttled
        counts.cached += self.cached
        if self.failures:
            counts.failed_at_first += 1
            counts.not_retried += self.not_retried
            counts.failed_attempts += len(self.failures)
            counts.first_failure = counts.first_failure or self.failures[0]
        if self.refused_fields:
            counts.refused_fields = sorted(self.refused_fields.union(counts.refused_fields))


@dataclass(frozen=True, slots=True)
class ScoredRow:
    position: int
    reply: Reply | None
    scores: list[Score]
    #: The models that the judge's replies about this row named.
    judge_models: set[str] = field(default_factory=set)
    #: Its slice for each gate that takes it, by the gate's place in the plan's `fail_fast`.
    slices: dict[int, str] = field(default_factory=dict)
    #: The call to the system under test, if there was one, and each call to a judge or a scoring service.
    call: Attempts | None = None
    judge_calls: list[Attempts] = field(default_factory=list)


class NoAnswer(Unscorable):
    """The reply is incomplete. The row is not scored, and keeps the reply to show why."""

    def __init__(self, message: str, reply: Reply) -> None:
        super().__init__(message)
        self.reply = reply


@dataclass(frozen=True)
class SlotDemand:
    """A worker's request for its share of a connection's concurrency."""

    concurrency: int
    #: The most calls that the worker may have in flight until its next share is granted.
    held: int

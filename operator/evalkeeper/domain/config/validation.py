"""Decides which metrics, targets and settings can work. The operator, `lint` and the built-in platform share this."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

from evalkeeper.domain.connections.interface import Interface, missing_columns
from evalkeeper.domain.errors import FieldError, Invalid, Reason, did_you_mean
from evalkeeper.domain.records.entities import Dataset, Metric, MetricSelection

MAX_TARGETS = 32
MAX_REPEATS = 100
#: This caps a run's rows times its repeats.
MAX_REPEATED_ROWS = 1_000_000
MAX_TOKEN_BUDGET = 10**12

_PER_ROW_BY_SCHEMA = {"gdi_text_v1": True, "gdi_image_v1": False}


@dataclass(frozen=True)
class Mismatch:
    # This is one entry of a launch's refusal, with the platform's codes. It has no docstring, because that would enter
    # the platform's OpenAPI document.
    error_code: str
    op_name: str
    detail: str


class Incompatible(Invalid):
    def __init__(
        self, reason: Reason, message: str, mismatches: Sequence[Mismatch] = (), fields: Sequence[FieldError] = ()
    ) -> None:
        super().__init__(reason, message, fields)
        self.mismatches = mismatches


def mismatches(
    metric: Metric, dataset: Dataset | None, *, targeted: bool, connection: Interface | None, exhaustive: bool = False
) -> Iterator[Mismatch]:
    """Yields each reason why the metric cannot score the dataset. What the platform does not report is assumed to fit.

    A wrong schema explains the other mismatches, so they follow it only when `exhaustive`.
    """
    name = metric.name
    if metric.on_traces:  # it accepts partitions, whatever the dataset's schema
        if dataset and dataset.holds_traces is False:
            yield Mismatch("OpSchemaIncompatible", name, f"{name} scores traces, and the dataset holds none")
        return
    if targeted:
        yield Mismatch("OpSchemaIncompatible", name, f'{name} is no trace metric: use it in a version "1" config')
        return
    if dataset is None:
        yield from (Mismatch("OpMissingColumns", name, cause) for cause in missing_columns(metric, None, connection))
        return
    if dataset.schema and metric.accepts and dataset.schema not in metric.accepts:
        detail = f"{name} scores {' or '.join(metric.accepts)}, but the dataset is {dataset.schema}"
        yield Mismatch("OpSchemaIncompatible", name, detail)
        if not exhaustive:
            return
    if _PER_ROW_BY_SCHEMA.get(dataset.schema or "", metric.per_row) != metric.per_row:
        scores = "row by row" if metric.per_row else "a dataset as a whole"
        yield Mismatch("ScorerContractMismatch", name, f"{name} scores {scores}, which {dataset.schema} rules out")
    for cause in missing_columns(metric, dataset.columns, connection):
        yield Mismatch("OpMissingColumns", name, cause)


def uncalled_sut(sut_id: str, schema: str | None) -> str | None:
    """Returns why a SUT that has no connection cannot be scored on a dataset of this schema, or None if it can."""
    if schema != "gdi_text_v1":  # only its rows are sent to a model
        return None
    cause = f"the SUT {sut_id!r} has no connection, so it would not be called"
    return f"{cause}: give it one on the platform, or leave sut_id out to score the recorded responses"


def unrepeatable(repeats: int, rows: int | None, *, calls_a_model: bool) -> str | None:
    """Returns why a run cannot ask each of its rows that many times, or None if it can."""
    if repeats == 1:
        return None
    if not calls_a_model:
        return (
            "the run scores recorded responses or traces, so nothing would be asked again: "
            "name a connection_id that the metrics measure, or leave repeats out"
        )
    if rows and rows * repeats > MAX_REPEATED_ROWS:
        return f"{repeats} times {rows:,} rows is over the limit of {MAX_REPEATED_ROWS:,} calls"
    return None


class TargetFields(Protocol):
    @property
    def partition_type(self) -> str | None: ...

    @property
    def partition_id(self) -> str | None: ...

    @property
    def span_kind(self) -> str | None: ...

    @property
    def metrics(self) -> Sequence[str] | None: ...


def target_errors(targets: Sequence[TargetFields]) -> Iterator[FieldError]:
    for number, target in enumerate(targets):
        errors = _target_errors(target, earlier=targets[:number], alone=len(targets) == 1)
        yield from (error.under("targets", number) for error in errors)


def _target_errors(target: TargetFields, earlier: Sequence[TargetFields], alone: bool) -> Iterator[FieldError]:
    if target.span_kind:
        yield FieldError(("span_kind",), "a run would score every span: name a span partition in partition_id instead")
    if not target.metrics:
        yield FieldError(("metrics",), "a run on traces has no default metrics: name at least one")
    if not target.partition_type and not alone:
        yield FieldError(("partition_type",), "is needed beside other targets, or their results cannot be told apart")
    place = (target.partition_type, target.partition_id)
    taken = {name for t in earlier if (t.partition_type, t.partition_id) == place for name in t.metrics or ()}
    for name in sorted(taken.intersection(target.metrics or ())):
        yield FieldError(("metrics",), f"an earlier target scores {name} on the same partition: keep one")


def unused_settings(named: Iterable[str], computed: Collection[str], by: str = "the config") -> Iterator[FieldError]:
    for name in named:
        if name not in computed:
            hint = did_you_mean(name, computed)
            yield FieldError((name,), f"{by} does not compute this metric here, so this would be ignored; {hint}")


def unused_params(selections: Sequence[MetricSelection], pinned: Iterable[str]) -> Iterator[FieldError]:
    for selection in selections:
        unused = unused_settings(selection.inline, selection.metrics)
        yield from (error.under(*selection.path, "metric_configs") for error in unused)
    computed = {name for selection in selections for name in selection.metrics}
    yield from (error.under("metric_config_refs") for error in unused_settings(pinned, computed))


def uncomputed_limits(gated: Iterable[str], computed: Collection[str]) -> Iterator[FieldError]:
    for name in gated:
        if name not in computed:
            fix = f"add it to the metrics, or remove the limit; {did_you_mean(name, computed)}"
            yield FieldError((name,), f"the config does not compute this metric: {fix}")

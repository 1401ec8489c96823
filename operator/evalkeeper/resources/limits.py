"""Models the entries of an EvalConfig's spec.gates, each of which is a limit."""

import json
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import BeforeValidator, ConfigDict, Field

from evalkeeper.domain.config.fields import NO_BLANK_ENTRY, MetricName, Name, checked, rule
from evalkeeper.domain.config.parsing import ANY
from evalkeeper.domain.datasets.declarations import PartitionType
from evalkeeper.domain.errors import FieldError, Path
from evalkeeper.domain.records.entities import Scope
from evalkeeper.domain.verdict.limits import Limit
from evalkeeper.domain.verdict.slices import MAX_CELL, MAX_COLUMNS, Slicing
from evalkeeper.domain.verdict.statistics import Statistic
from evalkeeper.resources.base import Spec

MAX_LIMITS = 32
#: The size is capped because each run's status repeats all the limits.
MAX_LIMITS_BYTES = 8 * 1024

_ONE_LIMIT = "give one of atLeast and atMost"

if TYPE_CHECKING:
    StatisticName = str
else:
    StatisticName = Literal[tuple(each.value for each in Statistic)]


def _is_text(value: Any) -> Any:
    if isinstance(value, bool | int | float):
        kind = "a boolean, as it does yes and no" if isinstance(value, bool) else "a number"
        raise ValueError(f"a cell is text, and YAML reads this as {kind}: put it in quotes, as the dataset spells it")
    return value


ColumnName = Annotated[str, Field(min_length=1, max_length=100)]
CellValue = Annotated[str, Field(max_length=MAX_CELL, pattern=r"\S"), BeforeValidator(_is_text)]


class LimitSpec(Spec):
    """A limit on a statistic of one metric's scores."""

    model_config = ConfigDict(json_schema_extra=checked(rule("has(self.atLeast) != has(self.atMost)", _ONE_LIMIT)))

    metric: MetricName
    """A metric that the content computes."""
    statistic: StatisticName = Statistic.MEAN.value
    """The statistic of the scores that the limit applies to. Percentiles are by nearest rank."""
    at_least: float | None = None
    """The lowest passing value, in the metric's own unit, where higher is better."""
    at_most: float | None = None
    """The highest passing value, in the metric's own unit, where lower is better."""
    where: Annotated[dict[ColumnName, CellValue], Field(min_length=1, max_length=4)] | None = Field(
        None, json_schema_extra=checked(NO_BLANK_ENTRY)
    )
    """Selects the rows that have all these values in these columns, ignoring case. Quote numbers, yes and no."""
    for_each: ColumnName | None = None
    """A column for each of whose values the limit must hold. Rows with a blank cell form one more slice."""
    partition_type: PartitionType | None = None
    """The target's partition_type, where several targets of a version 2 config compute the metric."""
    partition_id: Name | None = None
    """The target's partition_id, where several targets of a version 2 config compute the metric."""

    @property
    def limit(self) -> Limit:
        bound = self.at_most if self.at_least is None else self.at_least
        assert bound is not None
        return Limit(
            Scope(self.metric, self.partition_type, self.partition_id),
            Statistic(self.statistic),
            "<=" if self.at_least is None else ">=",
            bound,
            Slicing.of(self.where, self.for_each),
        )

    def document(self) -> dict[str, Any]:
        return self.model_dump(by_alias=True, exclude_none=True)


#: If a blank in one of these fields were dropped, the limit would apply to the mean, to all rows, or to another target.
LIMIT_NO_BLANKS: tuple[Path, ...] = (
    *((name,) for name in ("statistic", "atLeast", "atMost", "where", "forEach", "partitionType", "partitionId")),
    ("where", ANY),
)


def limit_list_errors(limits: Sequence[LimitSpec]) -> Iterator[FieldError]:
    for number, each in enumerate(limits):
        if (each.at_least is None) == (each.at_most is None):
            yield FieldError((number,), _ONE_LIMIT)
    if len({column for each in limits for column in Slicing.of(each.where, each.for_each).columns}) > MAX_COLUMNS:
        yield FieldError((), f"may name at most {MAX_COLUMNS} columns in all")
    if len(json.dumps([each.document() for each in limits])) > MAX_LIMITS_BYTES:
        yield FieldError((), f"larger than the limit of {MAX_LIMITS_BYTES // 1024} KiB as JSON")

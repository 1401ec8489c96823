"""Describes a platform's metrics, datasets and other records, in terms that are the same for every provider."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from evalkeeper.domain.errors import Path


@dataclass(frozen=True)
class Scale:
    """Gives the range and the unit of a metric's scores. An end is infinite if there is none, or if it is unknown."""

    low: float = -math.inf
    high: float = math.inf
    #: A metric that measures a quantity has a unit, such as "s".
    unit: str | None = None

    @classmethod
    def of(cls, low: float | None, high: float | None, unit: str | None) -> "Scale":
        return cls(-math.inf if low is None else low, math.inf if high is None else high, unit)

    @property
    def known(self) -> bool:
        return self != Scale()

    @property
    def suffix(self) -> str:
        """Returns the unit as it is written after a number, with its leading space."""
        return f" {self.unit}" if self.unit else ""

    def __str__(self) -> str:
        if math.isinf(self.high):
            return f"{self.low:g}{self.suffix} or more"
        return f"from {self.low:g} to {self.high:g}{self.suffix}"


@dataclass(frozen=True)
class Metric:
    """Describes one entry of a platform's metric registry."""

    name: str
    config_schema: Mapping[str, Any] = field(default_factory=dict)
    #: This is None where the registry gives no direction.
    higher_is_better: bool | None = None
    per_row: bool = True
    on_traces: bool = False
    #: The metric can score datasets of these schemas.
    accepts: tuple[str, ...] = ()
    required_columns: tuple[str, ...] = ()
    #: `version`, `judged` and `reads_response` are None where the registry does not say.
    version: str | None = None
    judged: bool | None = None
    #: This is False if the metric scores only what the dataset records, even when the run calls a model.
    reads_response: bool | None = None
    scale: Scale = Scale()
    #: This is True if the platform accepts named instances of the metric, as in `llm.rubric/tone`.
    named_instances: bool = False


@dataclass(frozen=True)
class Project:
    default_metrics: tuple[str, ...]


@dataclass(frozen=True)
class Dataset:
    """Describes one version of a dataset."""

    version: int
    rows: int | None
    schema: str | None = None
    columns: tuple[str, ...] | None = None
    #: This is None unless the platform says, because the schema's name does not tell.
    holds_traces: bool | None = None
    id: str | None = field(default=None, compare=False)
    digest: str | None = None
    workspace: str | None = None


@dataclass(frozen=True)
class Sut:
    """Describes a system under test (SUT) that is registered on the platform."""

    connection_id: str | None = None
    #: This is False where the platform does not say whether the SUT has a connection.
    reported: bool = False


@dataclass(frozen=True)
class Partition:
    """Describes a saved selection of the sessions, traces or spans in recorded traces."""

    #: Both fields are None where the platform does not report them.
    type: str | None = None
    #: This holds the partition's type and selector, in the form that a run pins.
    selection: Mapping[str, Any] | None = None


@dataclass(frozen=True)
class Record:
    """Describes a record that an object was published as.

    Its body is an eval config's content, a metric config's params, or the declaration of a dataset or a connection.
    """

    id: str
    description: str
    body: Mapping[str, Any]
    usage_count: int = 0
    name: str = field(default="", compare=False)
    #: A declared dataset's record also names the version that holds its rows.
    stored: Dataset | None = None


@dataclass(frozen=True)
class Scope:
    """Identifies a score by its metric and, in a run on traces, by the target that was scored."""

    metric: str
    partition_type: str | None = None
    partition_id: str | None = None

    def fits(self, other: "Scope") -> bool:
        """Tells whether two scopes can mean the same score. A part that either of them omits matches anything."""
        parts = ((self.partition_type, other.partition_type), (self.partition_id, other.partition_id))
        return self.metric == other.metric and all(None in pair or pair[0] == pair[1] for pair in parts)

    def __str__(self) -> str:
        target = "/".join(filter(None, (self.partition_type, self.partition_id)))
        return f"{self.metric} [{target}]" if target else self.metric


@dataclass(frozen=True)
class MetricSelection:
    """Holds the metrics and inline params of one target, or of a whole version 1 config.

    This lets other code read both versions of a config in the same way.
    """

    path: Path
    metrics: tuple[str, ...]
    inline: Mapping[str, Mapping[str, Any]]
    partition_type: str | None = None
    partition_id: str | None = None

    def scope(self, metric: str) -> Scope:
        return Scope(metric, self.partition_type, self.partition_id)

"""What a platform holds, in our own terms."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from evalkeeper.domain.errors import Path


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
class MetricSelection:
    """One target, or the whole of a flat config, so that both versions are read in one way."""

    path: Path
    metrics: tuple[str, ...]
    inline: Mapping[str, Mapping[str, Any]]
    partition_type: str | None = None
    partition_id: str | None = None

    def scope(self, metric: str) -> Scope:
        return Scope(metric, self.partition_type, self.partition_id)

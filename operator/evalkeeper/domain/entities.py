"""What a platform holds, in our own terms."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any


@dataclass(frozen=True)
class Metric:
    name: str
    config_schema: Mapping[str, Any] = field(default_factory=dict)
    #: None where the registry gives no direction.
    higher_is_better: bool | None = None
    per_row: bool = True


@dataclass(frozen=True)
class Project:
    default_metrics: tuple[str, ...]


@dataclass(frozen=True)
class Dataset:
    version: int
    rows: int | None


@dataclass(frozen=True)
class Record:
    """A stored eval config, whose body is its content, or a stored metric config, whose body is its params."""

    id: str
    description: str
    body: Mapping[str, Any]
    usage_count: int = 0


class RunState(StrEnum):
    PENDING = "pending"
    RUNNING = "running"
    COMPLETED = "completed"
    FAILED = "failed"
    CANCELLED = "cancelled"

    @property
    def active(self) -> bool:
        return self in (RunState.PENDING, RunState.RUNNING)


@dataclass(frozen=True)
class Run:
    id: str
    state: RunState
    gate_failed: bool = False
    progress: str | None = None
    tags: Mapping[str, str] = field(default_factory=dict)
    dataset: str | None = None
    served_models: tuple[str, ...] = ()
    url: str | None = None
    error: str | None = None


@dataclass(frozen=True)
class Aggregate:
    """A metric's mean, as the platform reports it."""

    metric: str
    mean: float | None
    count: int | None = None
    error_count: int | None = None


@dataclass
class Tally:
    """What a metric's rows hold, counted on our side so that no row need be kept."""

    scored: int = 0
    unscored: int = 0
    first_error: str | None = None
    #: The name and version of each stored config that a row reports.
    identities: set[tuple[str, str]] = field(default_factory=set)


@dataclass(frozen=True)
class Results:
    aggregates: tuple[Aggregate, ...]
    tallies: Mapping[str, Tally]

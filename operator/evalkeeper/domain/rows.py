"""Reading one run's rows: the header for its key, where its platform is, and what a query can ask."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from pydantic import BaseModel, ConfigDict, Field

from evalkeeper.domain.entities import ResultRow, Scope
from evalkeeper.domain.gates import Comparison
from evalkeeper.domain.slices import MAX_COLUMNS

#: Not Authorization, which the API server takes for itself and does not pass on.
READ_KEY_HEADER = "X-Evalkeeper-Read-Key"
MAX_PAGE_SIZE = 100
MAX_SEARCH_LENGTH = 200

_LABEL = r"[a-z0-9](?:[a-z0-9-]*[a-z0-9])?"
_SERVICE_HOST = re.compile(rf"(?P<name>(?=[a-z]){_LABEL})(?:\.(?P<namespace>{_LABEL})(?P<svc>\.svc(?:\.[\w.-]*)?)?)?")


def service_of(url: str, own_namespace: str) -> tuple[str, str] | None:
    """The namespace of the Service that a pod reaches at this URL, and its name as the service proxy takes it."""
    parts = urlsplit(url)
    found = _SERVICE_HOST.fullmatch(parts.hostname or "")
    if found is None or parts.hostname == "localhost" or parts.path.strip("/"):
        return None
    if parts.scheme == "http":
        return found["namespace"] or own_namespace, f"{found['name']}:{parts.port or 80}"
    # With TLS, two labels are far more often a public domain than a Service and its namespace.
    if found["namespace"] and not found["svc"]:
        return None
    return found["namespace"] or own_namespace, f"https:{found['name']}:{parts.port or 443}"


class RowLimit(BaseModel):
    """A bound that one row's score is held to."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    metric: str
    partition_type: str | None = None
    partition_id: str | None = None
    comparison: Comparison
    limit: float
    #: It holds only for the rows with these values.
    where: dict[str, str] = Field(default_factory=dict, max_length=MAX_COLUMNS)

    @property
    def scope(self) -> Scope:
        return Scope(self.metric, self.partition_type, self.partition_id)


@dataclass(frozen=True)
class RowQuery:
    """A row must pass every filter that is set."""

    #: Counts from 1.
    page: int = 1
    size: int = 25
    #: Text in the row's id, prompt, expected answer or response, or in a score's reason or error.
    search: str = ""
    #: Columns of the dataset and their values. Case is ignored, as in a gate's `where`.
    slice: Mapping[str, str] = field(default_factory=dict)
    #: Only rows that some metric could not score.
    unscored: bool = False
    #: Only rows that are unscored, or whose own score is beyond the limit of one of the run's gates.
    failures: bool = False
    #: Columns whose cells come with each result.
    columns: Sequence[str] = ()
    max_text_length: int = 4000


@dataclass(frozen=True)
class Row:
    """One input, or one repeat of it, with the result of each metric. Every result has the row's texts."""

    #: Its place in the run, from 0.
    position: int
    results: Sequence[ResultRow]

    @property
    def id(self) -> str:
        return self.results[0].id

    @property
    def identity(self) -> tuple[object, ...]:
        """Equal for the same row of two runs."""
        first = self.results[0]
        return first.scope.partition_type, first.scope.partition_id, first.id, first.repeat


@dataclass(frozen=True)
class RowPage:
    rows: Sequence[Row]
    #: The rows that pass the filters, on all pages.
    total: int
    #: The dataset's columns, by which rows can be sliced. A run on traces has none.
    columns: Sequence[str]


@dataclass(frozen=True)
class SliceCounts:
    #: Each value of the column, with its number of rows, the largest first.
    counts: Mapping[str, int]
    #: False if the column has more values than are listed. The counts may then be too low.
    complete: bool

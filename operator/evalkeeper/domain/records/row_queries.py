"""Reading one run's rows: the header for its key, where its platform is, and what a query can ask."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from evalkeeper.domain.records.run_results import ResultRow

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


def pairing_key(row: ResultRow) -> tuple[object, ...]:
    """Returns what is equal for the same row of two runs, and for each of its repeats.

    It includes the prompt, since another version of a dataset may give an id to another question.
    """
    return row.scope.partition_type, row.scope.partition_id, row.id, str(row.prompt)


@dataclass(frozen=True)
class RowQuery:
    """A row must pass every filter that is set."""

    #: Counts from 1.
    page: int = 1
    size: int = 25
    #: Text in the row's id, prompt, expected answer or response, or in a score's reason or error.
    search: str = ""
    #: Columns of the dataset and their values. Case counts, as in a gate's `forEach`.
    slice: Mapping[str, str] = field(default_factory=dict)
    #: The same, but case is ignored, as in a gate's `where`.
    where: Mapping[str, str] = field(default_factory=dict)
    #: Only rows that fail in some metric.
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
    #: The metrics in which it fails.
    failing: Collection[str] = ()

    @property
    def id(self) -> str:
        return self.results[0].id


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
    #: False if the column has more values than are listed.
    complete: bool

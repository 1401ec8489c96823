"""A dataset's rows on their way to the store: how they are uploaded, and what each must satisfy.

An upload is lines of JSON: the catalog's entries, then one row a line. So the server never holds a table in memory.
"""

import hashlib
import json
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import IO, Any, Protocol

from pydantic import TypeAdapter, ValidationError

from evalkeeper.domain.datasets.declarations import TRACE_SCHEMA, SchemaName
from evalkeeper.domain.errors import clip
from evalkeeper.evaluation.catalog import MAX_DOCUMENT_BYTES, MAX_ROW_BYTES, Upload
from evalkeeper.evaluation.cells.schemas import (
    INPUT_ID,
    MESSAGES,
    PROMPT,
    REFERENCES,
    RETRIEVED_CONTEXT,
    SCHEMAS,
    SESSION_ID,
    SPANS,
    DatasetSchema,
)
from evalkeeper.evaluation.datasets.advice import NO_HEADER, how_to_find
from evalkeeper.evaluation.datasets.list_columns import check_added_cells, unreadable_list
from evalkeeper.evaluation.errors import InvalidInput, field_faults
from evalkeeper.evaluation.traces.otlp import read_traces
from evalkeeper.evaluation.traces.trace import Trace

MEDIA_TYPE = "application/x-ndjson"

_ROW = TypeAdapter(list[str | None])


class RereadableRows(Protocol):
    """Checked rows, which can be read more than once."""

    @property
    def digest(self) -> str: ...

    def __len__(self) -> int: ...

    def __iter__(self) -> Iterator[dict[str, Any]]: ...


class _Digest:
    """Made row by row, to hold no second copy of a large dataset. The order of the columns doesn't count."""

    def __init__(self, schema: str, columns: Iterable[str]) -> None:
        self._hasher = hashlib.sha256(json.dumps([schema, sorted({INPUT_ID, *columns})]).encode())
        self._encode = json.JSONEncoder(sort_keys=True, check_circular=False).encode

    def add(self, row: dict[str, Any]) -> int:
        """The row's size as JSON."""
        self._hasher.update(encoded := self._encode(row).encode())
        return len(encoded)

    def __str__(self) -> str:
        return f"sha256:{self._hasher.hexdigest()}"


@dataclass(frozen=True)
class StreamedRows:
    """One dataset's lines of the file, read again for each iteration."""

    file: IO[bytes]
    offset: int
    count: int

    def __len__(self) -> int:
        return self.count

    def __iter__(self) -> Iterator[list[str | None]]:
        self.file.seek(self.offset)
        for number, line in enumerate(islice(self.file, self.count), 1):
            if len(line) > MAX_ROW_BYTES:
                raise too_large(number)
            try:
                yield _ROW.validate_json(line, strict=True)
            except ValidationError:
                raise InvalidInput(f"row {number} is not a JSON array of strings and nulls") from None


def too_large(number: int) -> InvalidInput:
    return InvalidInput(f"row {number} is over the limit of {MAX_ROW_BYTES // 2**20} MiB as JSON")


def write_stream(upload: Upload, file: IO[bytes]) -> None:
    announced = [table.model_copy(update={"rows": [], "streamed_rows": len(table.rows)}) for table in upload.datasets]
    file.write(upload.model_copy(update={"datasets": announced}).model_dump_json(by_alias=True).encode() + b"\n")
    file.writelines(_ROW.dump_json(row) + b"\n" for table in upload.datasets for row in table.rows)


def read_stream(file: IO[bytes], *, in_lines: bool) -> tuple[Upload, dict[str, StreamedRows]]:
    """Unless it is `in_lines`, the file is one JSON document."""
    document = (file.readline if in_lines else file.read)(MAX_DOCUMENT_BYTES + 1)
    if len(document) > MAX_DOCUMENT_BYTES:
        raise InvalidInput(f"the catalog with its traces is over the limit of {MAX_DOCUMENT_BYTES // 2**20} MiB")
    try:
        upload = Upload.model_validate_json(document)
    except ValidationError as error:
        raise InvalidInput(field_faults(error.errors(include_input=False))) from None
    streamed = {}
    for table in upload.datasets:
        if table.streamed_rows:
            streamed[table.name] = StreamedRows(file, file.tell(), table.streamed_rows)
            if (found := sum(1 for _ in islice(file, table.streamed_rows))) < table.streamed_rows:
                raise InvalidInput(f"dataset {table.name!r} announces {table.streamed_rows} rows, and {found} follow")
    if file.read(1):
        raise InvalidInput("more lines follow the catalog than its datasets' streamed_rows announce")
    return upload, streamed


def trace_rows(otlp: str) -> tuple[list[str], RereadableRows]:
    """The columns and the rows of an OTLP JSON file."""
    rows = TraceRows(read_traces(otlp))
    return rows.columns, rows


@dataclass(frozen=True)
class TraceRows:
    """Traces as a dataset's rows, made one at a time."""

    traces: Sequence[Trace]

    @property
    def columns(self) -> list[str]:
        filled = {INPUT_ID, SPANS, *([SESSION_ID] if any(trace.session_id for trace in self.traces) else [])}
        return [column for column in SCHEMAS[TRACE_SCHEMA].columns if column in filled]

    @cached_property
    def digest(self) -> str:
        digest = _Digest(TRACE_SCHEMA, self.columns)
        for row in self:
            digest.add(row)
        return str(digest)

    def __len__(self) -> int:
        return len(self.traces)

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return map(Trace.row, self.traces)


class CheckedRows:
    """Each row's cells by column, with an `input_id` and without the nulls.

    They are made as they are read, so that a large dataset is not in memory twice.
    """

    def __init__(
        self,
        columns: list[str],
        rows: Iterable[list[str | None]],
        schema_name: SchemaName,
        max_characters: float = math.inf,
    ) -> None:
        """`rows` must start again for each iteration."""
        self._columns, self._rows = columns, rows
        _check_columns(columns, rows, schema := SCHEMAS[schema_name])
        digest, required = _Digest(schema_name, columns), (INPUT_ID, *schema.required)
        # As UTF-8, since one emoji makes a `str` four times as large.
        first_with: dict[bytes, int] = {}
        number, total, names, has_ids = 0, 0, sum(map(len, columns)), INPUT_ID in columns
        has_added = MESSAGES in columns or REFERENCES in columns
        has_lists = RETRIEVED_CONTEXT in schema.columns
        #: About the first cell that should be a list, or may be one, and cannot be read with certainty.
        self.warning: str | None = None
        for number, cells in enumerate(self, 1):
            if has_added:
                check_added_cells(cells, number)
            if has_lists and not self.warning:
                self.warning = unreadable_list(cells, number, columns)
            if digest.add(cells) > MAX_ROW_BYTES:
                raise too_large(number)
            if (total := total + names + sum(map(len, cells.values()))) > max_characters:
                raise InvalidInput(
                    f"by row {number}, the rows are over the limit of {max_characters:,} characters, "
                    "each counted with its prompt and the columns' names"
                )
            for column in required:
                if not cells.get(column, "").strip():
                    raise InvalidInput(f"row {number} has a blank {column}")
            if has_ids and (first := first_with.setdefault(cells[INPUT_ID].strip().encode(), number)) != number:
                raise InvalidInput(f"rows {first} and {number} have the same input_id, {clip(cells[INPUT_ID], 80)!r}")
        if not number:
            raise InvalidInput("it has no rows")
        self._count, self.digest = number, str(digest)

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[dict[str, str]]:
        columns, has_ids = self._columns, INPUT_ID in self._columns
        for number, values in enumerate(self._rows, 1):
            if len(values) != len(columns):
                raise InvalidInput(f"row {number} has {len(values)} cell(s) for {len(columns)} columns")
            cells: dict[str, Any] = dict(zip(columns, values, strict=False))
            if None in values:
                cells = {column: cell for column, cell in cells.items() if cell is not None}
            if not has_ids:
                cells[INPUT_ID] = str(number)
            yield cells


def _check_columns(columns: list[str], rows: Iterable[list[str | None]], schema: DatasetSchema) -> None:
    for column, count in Counter(columns).items():
        if count > 1:
            raise InvalidInput(
                f"{count} columns are named {column!r}" + ("" if PROMPT in columns else f"; {NO_HEADER}")
            )
    for column in schema.required:
        if column not in columns:
            advice = how_to_find(column, dict(zip(columns, next(iter(rows), ()), strict=False)))
            raise InvalidInput(f"it has no {column!r} column, only {clip(str(columns), 200)}: {advice}")

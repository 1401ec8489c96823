"""A dataset's rows on their way to the store: how they are uploaded, and what each must satisfy.

An upload is lines of JSON: the catalog's entries, then one row a line. So the server never holds a table in memory.
"""

import json
import math
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import IO, Any, Protocol

from pydantic import TypeAdapter, ValidationError

from evalkeeper.domain.datasets import TRACE_SCHEMA
from evalkeeper.domain.errors import clip
from evalkeeper.platform.catalog.entries import MAX_DOCUMENT_BYTES, MAX_ROW_BYTES, Upload
from evalkeeper.platform.catalog.lists import check_added_cells, unsplit_list
from evalkeeper.platform.errors import InvalidInput, field_faults
from evalkeeper.platform.schemas import (
    INPUT_ID,
    MESSAGES,
    REFERENCE_CONTEXTS,
    REFERENCES,
    RETRIEVED_CONTEXT,
    SCHEMAS,
    DatasetSchema,
)
from evalkeeper.platform.traces.otlp import read_traces
from evalkeeper.platform.traces.trace import TraceRows

MEDIA_TYPE = "application/x-ndjson"

_ROW = TypeAdapter(list[str | None])


class Rows(Protocol):
    """Checked rows, which can be read more than once."""

    def __len__(self) -> int: ...

    def __iter__(self) -> Iterator[dict[str, Any]]: ...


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


def trace_rows(otlp: str) -> tuple[list[str], Rows]:
    """The columns and the rows of an OTLP JSON file."""
    rows = TraceRows(read_traces(otlp))
    return [column for column in SCHEMAS[TRACE_SCHEMA].columns if column in rows.columns], rows


class CheckedRows:
    """Each row's cells by column, with an `input_id` and without the nulls.

    They are made as they are read, so that a large dataset is not in memory twice.
    """

    def __init__(
        self,
        columns: list[str],
        rows: Iterable[list[str | None]],
        schema: DatasetSchema,
        max_characters: float = math.inf,
    ) -> None:
        """`rows` must start again for each iteration."""
        self._columns, self._rows = columns, rows
        _check_columns(columns, schema)
        # As UTF-8, since one emoji makes a `str` four times as large.
        first_with: dict[bytes, int] = {}
        number, total, names, has_ids = 0, 0, sum(map(len, columns)), INPUT_ID in columns
        has_added = MESSAGES in columns or REFERENCES in columns
        has_lists = RETRIEVED_CONTEXT in schema.columns and {RETRIEVED_CONTEXT, REFERENCE_CONTEXTS} & set(columns)
        #: About the first cell that should be a list, and is bare text.
        self.warning: str | None = None
        for number, cells in enumerate(self, 1):
            if has_added:
                check_added_cells(cells, number)
            if has_lists and not self.warning:
                self.warning = unsplit_list(cells, number)
            characters = names + sum(map(len, cells.values()))
            # No character takes more than 12 bytes.
            if characters * 12 > MAX_ROW_BYTES and len(json.dumps(cells)) > MAX_ROW_BYTES:
                raise too_large(number)
            if (total := total + characters) > max_characters:
                raise InvalidInput(
                    f"by row {number}, the rows are over the limit of {max_characters:,} characters, "
                    "each counted with its prompt and the columns' names"
                )
            for column in (INPUT_ID, *schema.required):
                if not cells.get(column, "").strip():
                    raise InvalidInput(f"row {number} has a blank {column}")
            if has_ids and (first := first_with.setdefault(cells[INPUT_ID].strip().encode(), number)) != number:
                raise InvalidInput(f"rows {first} and {number} have the same input_id, {clip(cells[INPUT_ID], 80)!r}")
        if not number:
            raise InvalidInput("it has no rows")
        self._count = number

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[dict[str, str]]:
        columns = self._columns
        for number, values in enumerate(self._rows, 1):
            if len(values) != len(columns):
                raise InvalidInput(f"row {number} has {len(values)} cell(s) for {len(columns)} columns")
            cells = {key: value for key, value in zip(columns, values, strict=True) if value is not None}
            if INPUT_ID not in columns:
                cells[INPUT_ID] = str(number)
            yield cells


def _check_columns(columns: list[str], schema: DatasetSchema) -> None:
    for column, count in Counter(columns).items():
        if count > 1:
            raise InvalidInput(f"{count} columns are named {column!r}")
    for column in schema.required:
        if column not in columns:
            raise InvalidInput(
                f"it has no {column!r} column, only {clip(str(columns), 200)}: "
                f"rename one, or map it with `columns: {{{column}: <its name>}}`"
            )

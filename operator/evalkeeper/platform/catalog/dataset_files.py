"""Reads CSV, TSV, JSON and JSONL files as tables of text. No cell is converted, so `007` and `N/A` stay as they are."""

import csv
import json
import math
import re
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any, BinaryIO, TypeVar

from evalkeeper.domain.datasets import TRACE_SCHEMA
from evalkeeper.domain.errors import did_you_mean
from evalkeeper.domain.row_template import RowTemplate
from evalkeeper.platform.catalog.entries import MAX_ROW_BYTES, MAX_UPLOAD_BYTES, ReadingOptions
from evalkeeper.platform.catalog.json_files import read_objects
from evalkeeper.platform.catalog.rows import too_large
from evalkeeper.platform.catalog.text import HEAD_CHARACTERS, lines_of, read_text, row_too_long
from evalkeeper.platform.errors import InvalidInput
from evalkeeper.platform.schemas import PROMPT, SCHEMAS, TEXT_COLUMNS
from evalkeeper.platform.traces.otlp import looks_like_otlp

T = TypeVar("T")
Row = list[str | None]

#: As many as a spreadsheet has.
MAX_COLUMNS = 16_384

_SEPARATORS = {",": "comma", ";": "semicolon", "\t": "tab", "|": "bar"}
_EXCEL_HINT = re.compile(r"\Asep=([,;\t|])[,;\t|]*\n", re.IGNORECASE)
_QUOTED = re.compile(r'"[^"]*"')
# A quoted name may hold a line break.
_LINE = re.compile(r'(?:"[^"]*"|[^"\n])*+')
_MEANINGFUL = {column for name, schema in SCHEMAS.items() if name != TRACE_SCHEMA for column in schema.columns}


def holds_traces(file: BinaryIO, options: ReadingOptions, *, declared: bool) -> bool:
    """Whether it is to be read as OTLP: because it is `declared` to hold traces, or starts as they do."""
    if not (declared or looks_like_otlp(read_text(file, HEAD_CHARACTERS))):
        return False
    if options.columns:
        raise InvalidInput("columns must be left out: traces have none to map")
    if options.prompt_template:
        raise InvalidInput("prompt_template must be left out: traces have no prompt")
    return True


class Table:
    """A file's rows, read again for each iteration, so that they are never in memory together."""

    def __init__(self, file: BinaryIO, suffix: str, options: ReadingOptions, max_rows: float = math.inf) -> None:
        mapping = options.columns
        if unknown := sorted(mapping.keys() - _MEANINGFUL):
            hint = did_you_mean(unknown[0], _MEANINGFUL)
            raise InvalidInput(f"columns.{unknown[0]} is not a schema's column: {hint}")
        self._max_rows = max_rows
        template = RowTemplate.parse(options.prompt_template) if options.prompt_template else None
        self._rows: Callable[[], Iterator[Row]]
        match suffix.lower():
            case ".csv" | ".tsv" as kind:
                known = {
                    _plain(name) for name in (*_MEANINGFUL, *mapping.values(), *(template.columns if template else ()))
                }
                delimited = _Delimited(file, "," if kind == ".csv" else "\t", lambda name: _plain(name) in known)
                header, self._rows = delimited.names, delimited.rows
                named = _named(header, mapping)
            case ".json" | ".jsonl" | ".ndjson":
                objects = partial(read_objects, file, named_jsonl=suffix.lower() != ".json")
                header = _keys(found for _, found in self._limited(objects()))
                named = _named(header, mapping)
                keys = list(zip(header, named, strict=True))
                self._rows = lambda: ([_cell(place, found, *key) for key in keys] for place, found in objects())
            case _:
                raise InvalidInput("a dataset's file name must end in .csv, .tsv, .json or .jsonl")
        self._prompt = _Prompt(template, header, named) if template else None
        #: Under the schema's names.
        self.columns = [*named, PROMPT] if template and PROMPT not in named else named

    def __iter__(self) -> Iterator[Row]:
        rows = self._limited(self._rows())
        return self._prompt.added_to(rows) if self._prompt else rows

    def _limited(self, rows: Iterator[T]) -> Iterator[T]:
        for number, row in enumerate(rows, 1):
            if number > self._max_rows:
                raise InvalidInput(f"the file is over the limit of {self._max_rows:,} rows")
            yield row


class _Prompt:
    """A template whose placeholders have been found among the columns."""

    def __init__(self, template: RowTemplate, header: list[str], named: list[str]) -> None:
        self._template = template
        self._sources = {column: _position(column, header, named) for column in template.columns}
        self._target = named.index(PROMPT) if PROMPT in named else len(named)

    def added_to(self, rows: Iterator[Row]) -> Iterator[Row]:
        for number, row in enumerate(rows, 1):
            cells = {}
            for column, at in self._sources.items():
                if (cell := row[at]) is None:
                    raise InvalidInput(f"row {number} has no {column!r}, which prompt_template needs")
                cells[column] = cell
            if self._template.length(cells) > MAX_ROW_BYTES:
                raise too_large(number)
            yield [*row[: self._target], self._template.render(cells), *row[self._target + 1 :]]


def _position(column: str, header: list[str], named: list[str]) -> int:
    """The file's own name for a column comes before the schema's, and an exact spelling before a loose one."""
    for names in (header, named):
        for spelled in (str.strip, _plain):
            found = [at for at, name in enumerate(names) if spelled(name) == spelled(column)]
            if len(found) > 1:
                raise InvalidInput(f"prompt_template names {column!r}, which could be any of {len(found)} columns")
            if found:
                return found[0]
    raise InvalidInput(f"prompt_template names {column!r}, not in the file: {did_you_mean(column, header)}")


def _keys(objects: Iterator[dict[str, Any]]) -> list[str]:
    keys: dict[str, None] = {}
    empty = True
    for found in objects:
        keys |= dict.fromkeys(found)
        empty = False
        _check_width(len(keys))
    if empty:
        raise InvalidInput("the file has no rows")
    return list(keys)


def _check_width(columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise InvalidInput(f"the file is over the limit of {MAX_COLUMNS:,} columns")


def _cell(place: str, found: Mapping[str, Any], key: str, column: str) -> str | None:
    if column in TEXT_COLUMNS and key not in found:
        raise InvalidInput(f"{place} has no {key!r}, which others have")
    value = found.get(key)
    if value is None or isinstance(value, str):
        return value
    # A whole number has one spelling. 1.10 and true have several, and a metric compares spellings.
    if column in TEXT_COLUMNS and type(value) is not int:
        raise InvalidInput(f"{place}: {key!r} must be text: put the value in double quotes")
    return json.dumps(value, ensure_ascii=False, sort_keys=True)


def _named(header: list[str], mapping: Mapping[str, str]) -> list[str]:
    """`Input ID` is `input_id`: left as an unknown column, the ids would quietly become row numbers."""
    targets = {_plain(column): column for column in _MEANINGFUL}
    present = [_plain(name) for name in header]
    for column, source in mapping.items():
        if _plain(source) not in present:
            raise InvalidInput(f"columns.{column} names {source!r}, not in the file: {did_you_mean(source, header)}")
    if len({_plain(source) for source in mapping.values()}) < len(mapping):
        raise InvalidInput("columns gives one of the file's columns two meanings")
    # A column that the mapping displaces is kept, under a name that no metric reads.
    targets |= {_plain(column): f"unmapped_{column}" for column in mapping}
    targets |= {_plain(source): column for column, source in mapping.items()}
    return [targets.get(plain, name.strip()) for plain, name in zip(present, header, strict=True)]


def _plain(name: str) -> str:
    return re.sub(r"[\s_\-\u200b\ufeff]", "", name).casefold()


class _Delimited:
    """A header and rows. `usual` is the separator that the file's name suggests."""

    def __init__(self, file: BinaryIO, usual: str, is_known: Callable[[str], bool]) -> None:
        self._file = file
        head = read_text(file, MAX_ROW_BYTES)
        hint = _EXCEL_HINT.match(head)
        header_line = _header_line(head[hint.end() :] if hint else head)
        self._skipped = 1 if hint else 0
        self._separator = hint[1] if hint else _separator(header_line, usual, is_known)
        # Under a header typed as `a, b`, that space is no part of a cell. Elsewhere it may be a prompt's indent.
        self._padded = f"{self._separator} " in _QUOTED.sub("", header_line)
        _, header = next(self._records(), (0, []))
        if not header:
            raise InvalidInput("the file has no rows")
        _check_width(len(header))
        self.names = [name for name in header if name.strip()]
        # A title above the header shows in the first row, and explains more than the columns that it lacks.
        next(self.rows(), None)

    def rows(self) -> Iterator[Row]:
        records = self._records()
        first, header = next(records)
        # pandas writes its index as a first column with no name. Any other such column must be empty.
        named = [at for at, name in enumerate(header) if name.strip()]
        unnamed = [at for at, name in enumerate(header) if at and not name.strip()]
        for line, cells in records:
            if len(cells) != len(header):
                raise InvalidInput(
                    f"line {line} has {len(cells)} cell(s), but the header on line {first} has {len(header)}: "
                    f"the header comes first, and a cell with a {_SEPARATORS[self._separator]} needs double quotes"
                )
            if cells == header:
                raise InvalidInput(f"line {line} repeats the header")
            for at in unnamed:
                if cells[at].strip():
                    raise InvalidInput(
                        f"line {first}, the header, gives column {at + 1} no name, and line {line} fills it: "
                        "the header is the first line, with no title above it, and names every column"
                    )
            yield [cells[at] for at in named]

    def _records(self) -> Iterator[tuple[int, list[str]]]:
        """Each record that is not blank, with the line on which it starts."""
        line, length = 1, 0

        def lines() -> Iterator[str]:
            nonlocal length
            for text in lines_of(self._file):
                if (length := length + len(text)) > MAX_ROW_BYTES:
                    raise row_too_long(line, ", or has a quote that is never closed")
                yield text

        csv.field_size_limit(MAX_UPLOAD_BYTES)
        reader = csv.reader(lines(), delimiter=self._separator, strict=True, skipinitialspace=self._padded)
        try:
            for cells in reader:
                if line > self._skipped and any(map(str.strip, cells)):
                    yield line, cells
                line, length = reader.line_num + 1, 0
        except csv.Error as error:
            kind = _SEPARATORS[self._separator]
            raise InvalidInput(f"line {line} is not {kind}-separated text with matching quotes: {error}") from None


def _header_line(text: str) -> str:
    found = re.search(r"[^\s,;|]", text)
    start = text.rfind("\n", 0, found.start()) + 1 if found else 0
    line = _LINE.match(text, start)
    return line[0] if line else ""


def _separator(header: str, usual: str, is_known: Callable[[str], bool]) -> str:
    """Only the header decides: a prompt may hold any of them, any number of times."""
    present = [each for each in _SEPARATORS if each in _QUOTED.sub("", header)]
    if len(present) > 1:
        present = [each for each in present if any(is_known(name.strip(' "')) for name in header.split(each))]
        if len(present) != 1:
            raise InvalidInput("the header holds several kinds of separator: put double quotes around its names")
    return present[0] if present else usual

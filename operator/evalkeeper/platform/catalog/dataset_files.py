"""Reads CSV, TSV, JSON and JSONL files as tables of text. No cell is converted, so `007` and `N/A` stay as they are."""

import csv
import json
import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from evalkeeper.domain.datasets import TRACE_SCHEMA
from evalkeeper.domain.errors import did_you_mean
from evalkeeper.platform.catalog.entries import MAX_UPLOAD_BYTES
from evalkeeper.platform.errors import InvalidInput
from evalkeeper.platform.fields import check_is_text, without_repeats
from evalkeeper.platform.schemas import SCHEMAS, TEXT_COLUMNS

Objects = dict[str, dict[str, Any]]

_ARRAY_OF_OBJECTS = re.compile(r"\s*\[\s*\{")
_SEPARATORS = {",": "comma", ";": "semicolon", "\t": "tab", "|": "bar"}
_EXCEL_HINT = re.compile(r"\Asep=([,;\t|])[,;\t|]*\n", re.IGNORECASE)
_QUOTED = re.compile(r'"[^"]*"')
# A quoted name may hold a line break.
_LINE = re.compile(r'(?:"[^"]*"|[^"\n])*+')
_MEANINGFUL = {column for name, schema in SCHEMAS.items() if name != TRACE_SCHEMA for column in schema.columns}


def read_text(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_UPLOAD_BYTES:
            raise InvalidInput(f"the file is over the limit of {MAX_UPLOAD_BYTES // 2**20} MiB")
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InvalidInput(f"line {line} is not UTF-8: save the file as UTF-8") from None
    except OSError as error:
        raise InvalidInput(f"cannot be read: {error.strerror}") from None


def read_table(text: str, suffix: str, mapping: Mapping[str, str]) -> tuple[list[str], list[list[str | None]]]:
    """The columns, under the schema's names, and the rows."""
    if unknown := sorted(mapping.keys() - _MEANINGFUL):
        raise InvalidInput(f"columns.{unknown[0]} is not a schema's column: {did_you_mean(unknown[0], _MEANINGFUL)}")
    match suffix.lower():
        case ".csv" | ".tsv" as kind:
            known = {_plain(name) for name in (*_MEANINGFUL, *mapping.values())}
            header, rows = read_delimited(text, "," if kind == ".csv" else "\t", lambda name: _plain(name) in known)
            return _named(header, mapping), rows
        case ".json":
            return _from_objects(read_json(text), mapping)
        case ".jsonl" | ".ndjson":
            return _from_objects(read_jsonl(text), mapping)
        case _:
            raise InvalidInput("a dataset's file name must end in .csv, .tsv, .json or .jsonl")


def _from_objects(objects: Objects, mapping: Mapping[str, str]) -> tuple[list[str], list[list[str | None]]]:
    if not objects:
        raise InvalidInput("the file has no rows")
    keys = list(dict.fromkeys(key for found in objects.values() for key in found))
    columns = _named(keys, mapping)
    return columns, [
        [_cell(place, found, key, column) for key, column in zip(keys, columns, strict=True)]
        for place, found in objects.items()
    ]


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


def read_delimited(text: str, usual: str, is_known: Callable[[str], bool]) -> tuple[list[str], list[list[str | None]]]:
    """The header and the rows. `usual` is the separator that the file's name suggests."""
    hint = _EXCEL_HINT.match(text)
    if hint:
        text = "\n" + text[hint.end() :]
    header_line = _header_line(text)
    separator = hint[1] if hint else _separator(header_line, usual, is_known)
    # Under a header typed as `a, b`, that space is no part of a cell. Elsewhere it may be a prompt's indent.
    records = _records(text, separator, padded=f"{separator} " in _QUOTED.sub("", header_line))
    first, header = next(records, (0, []))
    if not header:
        raise InvalidInput("the file has no rows")
    # pandas writes its index as a first column with no name. Any other such column must be empty.
    named = [at for at, name in enumerate(header) if name.strip()]
    unnamed = [at for at in range(1, len(header)) if at not in named]
    rows: list[list[str | None]] = []
    for line, cells in records:
        if len(cells) != len(header):
            raise InvalidInput(
                f"line {line} has {len(cells)} cell(s), but the header on line {first} has {len(header)}: "
                f"the header comes first, and a cell with a {_SEPARATORS[separator]} needs double quotes"
            )
        if cells == header:
            raise InvalidInput(f"line {line} repeats the header")
        for at in unnamed:
            if cells[at].strip():
                raise InvalidInput(
                    f"line {first}, the header, gives column {at + 1} no name, and line {line} fills it: "
                    "the header is the first line, with no title above it, and names every column"
                )
        rows.append([cells[at] for at in named])
    return [header[at] for at in named], rows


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


def _records(text: str, separator: str, *, padded: bool) -> Iterator[tuple[int, list[str]]]:
    """Each record that is not blank, with the line on which it starts."""
    csv.field_size_limit(MAX_UPLOAD_BYTES)
    reader = csv.reader(_lines(text), delimiter=separator, strict=True, skipinitialspace=padded)
    line = 1
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        kind = _SEPARATORS[separator]
        raise InvalidInput(f"line {line} is not {kind}-separated text with matching quotes: {error}") from None


def _lines(text: str) -> Iterator[str]:
    """Not StringIO, which would copy the text at four bytes a character."""
    return (line[0] for line in re.finditer(r"[^\n]*\n|[^\n]+", text))


def read_jsonl(text: str) -> Objects:
    if _ARRAY_OF_OBJECTS.match(text):
        return read_json(text)
    # Not splitlines(), which also splits at U+2028 inside a string.
    lines = ((number, line) for number, line in enumerate(text.split("\n"), 1) if line.strip())
    return dict(_objects((f"line {number}", _parsed(line, number)) for number, line in lines))


def read_json(text: str) -> Objects:
    """An array of objects, bare or as the one array of an object. Some tools give JSONL this file name too."""
    first, _, rest = text.strip().partition("\n")
    if not first or (first.startswith("{") and first.rstrip().endswith("}") and rest.lstrip().startswith("{")):
        return read_jsonl(text)
    found = _parsed(text, None)
    if isinstance(found, dict):
        arrays = [value for value in found.values() if isinstance(value, list) and value and isinstance(value[0], dict)]
        found = arrays[0] if len(arrays) == 1 else None
    if not isinstance(found, list):
        raise InvalidInput("the file must be an array of objects, one for each row, or an object with one such array")
    return dict(_objects((f"row {number}", item) for number, item in enumerate(found, 1)))


def _parsed(source: str, line: int | None) -> Any:
    try:
        found = json.loads(source, object_pairs_hook=without_repeats)
        check_is_text(found)
    except json.JSONDecodeError as error:
        fault = f"line {line} is not one JSON object" if line else f"line {error.lineno} is not valid JSON"
        raise InvalidInput(f"{fault}: {error.msg} at column {error.colno}") from None
    except (ValueError, RecursionError) as error:
        raise InvalidInput(f"{f'line {line}' if line else 'the file'} cannot be read: {error}") from None
    return found


def _objects(items: Iterator[tuple[str, Any]]) -> Iterator[tuple[str, dict[str, Any]]]:
    for place, item in items:
        if not isinstance(item, dict):
            raise InvalidInput(f"{place} is not a JSON object")
        yield place, item

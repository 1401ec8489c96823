"""CSV and JSONL files as tables of text. No cell is converted, so `007` and `N/A` stay what they are."""

import csv
import io
import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from evalkeeper.domain.problems import did_you_mean
from evalkeeper.platform.catalog.entries import MAX_UPLOAD_BYTES
from evalkeeper.platform.errors import Refused
from evalkeeper.platform.json_objects import check_is_text, without_repeats
from evalkeeper.platform.schemas import SCHEMAS, TRACE_SCHEMA

Row = list[str | None]

_MEANINGFUL = {column for name, schema in SCHEMAS.items() if name != TRACE_SCHEMA for column in schema.columns}


def read_text(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_UPLOAD_BYTES:
            raise Refused(f"the file is over the limit of {MAX_UPLOAD_BYTES // 2**20} MiB")
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise Refused(f"line {line} is not UTF-8: save the file as UTF-8") from None
    except OSError as error:
        raise Refused(f"cannot be read: {error.strerror}") from None


def read_table(path: Path, mapping: Mapping[str, str]) -> tuple[list[str], list[Row]]:
    """The columns, under the schema's names, and the rows."""
    if unknown := sorted(mapping.keys() - _MEANINGFUL):
        raise Refused(f"columns.{unknown[0]} is not a schema's column: {did_you_mean(unknown[0], _MEANINGFUL)}")
    match path.suffix.lower():
        case ".csv":
            return _from_csv(read_text(path), mapping)
        case ".jsonl" | ".ndjson":
            return _from_jsonl(read_text(path), mapping)
        case _:
            raise Refused("a dataset's file name must end in .csv or .jsonl, unless it holds OTLP JSON traces")


def _from_csv(text: str, mapping: Mapping[str, str]) -> tuple[list[str], list[Row]]:
    records = _csv_records(text)
    first, header = next(records, (0, []))
    if not header:
        raise Refused("the file has no rows")
    if len(header) == 1 and re.search(r"[;\t|]", header[0]):
        raise Refused(f"line {first}, the header, is one cell: separate the columns with commas")
    if blank := [number for number, name in enumerate(header, 1) if not name.strip()]:
        raise Refused(f"line {first}, the header, gives column {blank[0]} no name")
    rows: list[Row] = []
    for line, cells in records:
        if len(cells) != len(header):
            raise Refused(
                f"line {line} has {len(cells)} cell(s), but the header on line {first} has {len(header)}: "
                "the header comes first, and a cell with a comma needs double quotes"
            )
        if cells == header:
            raise Refused(f"line {line} repeats the header")
        rows.append(list(cells))
    return _named(header, mapping), rows


def _csv_records(text: str) -> Iterator[tuple[int, list[str]]]:
    """Each record that is not blank, with the line on which it starts."""
    csv.field_size_limit(MAX_UPLOAD_BYTES)
    # Under a header typed as `a, b`, that space is no part of a cell. Elsewhere it may be a prompt's indent.
    padded = ", " in re.sub(r'"[^"]*"', "", text.lstrip().partition("\n")[0])
    reader = csv.reader(io.StringIO(text), strict=True, skipinitialspace=padded)
    line = 1
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise Refused(f"line {line} is not comma-separated text with matching quotes: {error}") from None


def _from_jsonl(text: str, mapping: Mapping[str, str]) -> tuple[list[str], list[Row]]:
    # Not splitlines(), which also splits at U+2028 inside a string.
    lines = enumerate(text.split("\n"), 1)
    objects = {line: _json_object(line, source) for line, source in lines if source.strip()}
    if not objects:
        raise Refused("the file has no rows")
    keys = list(dict.fromkeys(key for found in objects.values() for key in found))
    columns = _named(keys, mapping)
    return columns, [
        [_cell(line, found, key, column) for key, column in zip(keys, columns, strict=True)]
        for line, found in objects.items()
    ]


def _json_object(line: int, source: str) -> dict[str, Any]:
    try:
        found = json.loads(source, object_pairs_hook=without_repeats)
        check_is_text(found)
    except json.JSONDecodeError as error:
        raise Refused(f"line {line} is not one JSON object: {error.msg} at column {error.colno}") from None
    except (ValueError, RecursionError) as error:
        raise Refused(f"line {line} cannot be read: {error}") from None
    if not isinstance(found, dict):
        raise Refused(f"line {line} is not a JSON object")
    return found


def _cell(line: int, found: Mapping[str, Any], key: str, column: str) -> str | None:
    if column in _MEANINGFUL and key not in found:
        raise Refused(f"line {line} has no {key!r}, which other lines have")
    value = found.get(key)
    if value is None or isinstance(value, str):
        return value
    # A whole number has one spelling. 1.10 and true have several, and a metric compares spellings.
    if column in _MEANINGFUL and type(value) is not int:
        raise Refused(f"line {line}: {key!r} must be text: put the value in double quotes")
    return json.dumps(value, ensure_ascii=False)


def _named(header: list[str], mapping: Mapping[str, str]) -> list[str]:
    """`Input ID` is `input_id`: left as an unknown column, the ids would quietly become row numbers."""
    targets = {_plain(column): column for column in _MEANINGFUL}
    present = [_plain(name) for name in header]
    for column, source in mapping.items():
        if _plain(source) not in present:
            raise Refused(f"columns.{column} names {source!r}, not in the file: {did_you_mean(source, header)}")
    if len({_plain(source) for source in mapping.values()}) < len(mapping):
        raise Refused("columns gives one of the file's columns two meanings")
    # A column that the mapping displaces is kept, under a name that no metric reads.
    targets |= {_plain(column): f"unmapped_{column}" for column in mapping}
    targets |= {_plain(source): column for column, source in mapping.items()}
    return [targets.get(plain, name.strip()) for plain, name in zip(present, header, strict=True)]


def _plain(name: str) -> str:
    return re.sub(r"[\s_\-\u200b\ufeff]", "", name).casefold()

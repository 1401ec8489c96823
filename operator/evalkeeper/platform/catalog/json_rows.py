"""JSON and JSONL files as a sequence of objects, each with its place for a message."""

import json
import re
from collections.abc import Iterator
from typing import Any

from evalkeeper.platform.errors import Refused
from evalkeeper.platform.json_objects import check_is_text, without_repeats

Objects = dict[str, dict[str, Any]]

_ARRAY_OF_OBJECTS = re.compile(r"\s*\[\s*\{")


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
        raise Refused("the file must be an array of objects, one for each row, or an object with one such array")
    return dict(_objects((f"row {number}", item) for number, item in enumerate(found, 1)))


def _parsed(source: str, line: int | None) -> Any:
    try:
        found = json.loads(source, object_pairs_hook=without_repeats)
        check_is_text(found)
    except json.JSONDecodeError as error:
        fault = f"line {line} is not one JSON object" if line else f"line {error.lineno} is not valid JSON"
        raise Refused(f"{fault}: {error.msg} at column {error.colno}") from None
    except (ValueError, RecursionError) as error:
        raise Refused(f"{f'line {line}' if line else 'the file'} cannot be read: {error}") from None
    return found


def _objects(items: Iterator[tuple[str, Any]]) -> Iterator[tuple[str, dict[str, Any]]]:
    for place, item in items:
        if not isinstance(item, dict):
            raise Refused(f"{place} is not a JSON object")
        yield place, item

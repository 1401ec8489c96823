"""Parses cells that hold an object or a list as text, as the exports of tracing tools and of pandas do."""

import json
import re
from contextlib import suppress
from typing import Any

from evalkeeper.domain.datasets.columns import ABSENT, value_at
from evalkeeper.evaluation.cells.lists import literal_as_json
from evalkeeper.evaluation.datasets.json_files import decode
from evalkeeper.evaluation.errors import InvalidInput

OPENS_A_STRUCTURE = re.compile(r"\s*[\[{]")


def parsed(cell: Any) -> Any:
    """Returns the object or list that a cell holds as JSON or as a Python literal.

    Any other cell is returned as it is.
    """
    if not (isinstance(cell, str) and OPENS_A_STRUCTURE.match(cell)):
        return cell
    try:
        return decode(cell)
    except (ValueError, RecursionError) as error:
        if isinstance(error, json.JSONDecodeError):
            with suppress(ValueError, SyntaxError):
                return decode(literal_as_json(cell))
        raise InvalidInput(f"is not valid JSON: {error}") from None


def nested_value(place: str, row: dict[str, Any], path: str) -> Any:
    """Returns the value at a dotted path as `value_at` does, and also follows the path into text."""
    value: Any = row
    for step in path.split("."):
        try:
            value = value_at(parsed(value), step)
        except InvalidInput as error:
            raise InvalidInput(f"{place}: the text that {path!r} leads into {error.message}") from None
        if value is ABSENT:
            break
    return value

"""Finds a file's column by the name that a declaration gives: a loose spelling, or a dotted path into nested JSON."""

import re
from typing import Any

ABSENT: Any = object()
#: The header is looked for among this many lines that are not blank.
MAX_HEADER_LINE = 50


def plain_name(name: str) -> str:
    """Returns a name without case or separators, so that `Input ID` equals `input_id`."""
    return re.sub(r"[\s_\-\u200b\ufeff]", "", name).casefold()


def value_at(row: Any, path: str) -> Any:
    """Returns the value at a path such as `answers.text` or `choices.0`.

    The result is None if the path leads through a null, and ABSENT if the row has no such field.
    """
    for step in path.split("."):
        if isinstance(row, dict) and step in row:
            row = row[step]
        elif isinstance(row, list) and re.fullmatch(r"[0-9]{1,9}", step) and int(step) < len(row):
            row = row[int(step)]
        else:
            return None if row is None else ABSENT
    return row

"""How a declaration names a file's columns: loosely, or by a dotted path into nested JSON."""

import re
from typing import Any

ABSENT: Any = object()
#: The header is looked for among this many lines that are not blank.
MAX_HEADER_LINE = 50


def plain_name(name: str) -> str:
    """Equal for `Input ID` and `input_id`."""
    return re.sub(r"[\s_\-\u200b\ufeff]", "", name).casefold()


def value_at(row: Any, path: str) -> Any:
    """The value at `answers.text` or `choices.0`. None below a null, and ABSENT where the row has no such field."""
    for step in path.split("."):
        if isinstance(row, dict) and step in row:
            row = row[step]
        elif isinstance(row, list) and re.fullmatch(r"[0-9]{1,9}", step) and int(step) < len(row):
            row = row[int(step)]
        else:
            return None if row is None else ABSENT
    return row

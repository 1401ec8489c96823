"""Reads a list that a cell holds as text: as JSON, or as pandas and NumPy write it."""

import ast
import io
import json
import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import Any

from pydantic_core import from_json

from evalkeeper.domain.errors import clip
from evalkeeper.evaluation.cells.schemas import EXPECTED_OUTPUT, REFERENCES, SUT_RESPONSE
from evalkeeper.evaluation.errors import Unscorable

_MAX_DEPTH = 100
_TOKEN = re.compile(
    r"""\s*+(?:
      (?P<string>'(?:[^'\\\n]++|\\.)*+'|"(?:[^"\\\n]++|\\.)*+")
    | (?P<number>-?\d++(?:\.\d*+)?+(?:e[+-]?\d++)?+)(?![\w.-])
    | (?P<constant>True|False|None)\b
    | (?P<wrapper>(?:array|list|np\.\w++)\()
    | (?P<dtype>,\s*+dtype=(?:\w++|'[^']*+'))
    | (?P<opening>[\[({]) | (?P<closing>[\])}]) | (?P<separator>[,:])
    | (?P<other>\S)
    )""",
    re.VERBOSE,
)
# Python puts a text in single quotes, unless it has an apostrophe. A JSON array has none outside its texts.
_PANDAS_LIST = re.compile(r"""\[(?:"[^"]*+",?\s*+)*+(?:np\.str_\()?'""")
_CONSTANTS = {"True": "true", "False": "false", "None": "null"}
_CLOSING = {"[": "]", "(": ")", "{": "}"}


def read_list(text: str, column: str) -> list[Any]:
    """Returns the list in a cell. Raises `Unscorable`, with the cause and the fix, if the cell holds none."""
    if (items := parse_list(text)) is not None:
        return items
    if re.search(r"[\s,]\.\.\.[\s,]", text) and text.lstrip().startswith("["):
        raise Unscorable(f"{column} is a list that NumPy shortened with '...': save the file with `to_json` instead")
    raise Unscorable(f"{column} must be a JSON array, and is {clip(text.strip(), 80)!r}")


def check_reference_is_text(cells: Mapping[str, str], columns: Collection[str]) -> None:
    """Refuses a reference that is a list as pandas writes it, unless the file or its recorded answer says what it is.

    If that list were the answer itself, to take it for several references would give one item of it full marks.
    """
    text = cells.get(EXPECTED_OUTPUT, "")
    if REFERENCES in columns or not _PANDAS_LIST.match(text):
        return
    if parse_list(text) and parse_list(cells.get(SUT_RESPONSE, "")) is None:
        raise Unscorable(
            f"{EXPECTED_OUTPUT} is {clip(text, 40)!r}, which may be several references or one answer. For several, "
            f'declare `list_separators: {{{EXPECTED_OUTPUT}: ","}}` (listSeparators in an EvalDataset). '
            'For one, declare a separator that no cell has, such as "|||"'
        )


def parse_list(text: str) -> list[Any] | None:
    """Returns the list that the whole text spells, or None if it spells none or could be read in several ways."""
    if not (text := text.strip()).startswith(("[", "(", "array(")):
        return None
    items = None
    try:
        items = from_json(text)
    except ValueError:
        with suppress(ValueError, SyntaxError):
            items = from_json(literal_as_json(text))
    return items if isinstance(items, list) else None


def literal_as_json(text: str) -> str:
    """Rewrites Python's or NumPy's notation, and raises `ValueError` or `SyntaxError` for any other.

    `ast.literal_eval` would read NumPy's `['a' 'b']` as the one item `ab`.
    """
    written = io.StringIO()
    #: Each open bracket has an entry: the bracket that closes it, what to write for that, and the separators seen so
    #: far.
    open_brackets: list[tuple[str, str, set[str]]] = []
    after_value = False
    for token in _TOKEN.finditer(text):
        kind = token.lastgroup or "other"
        spelled = token[kind]
        is_outside = not open_brackets and (after_value or kind not in ("opening", "wrapper"))
        if kind == "other" or is_outside or len(open_brackets) > _MAX_DEPTH:
            raise ValueError("this is no list")
        if kind == "closing":
            closing, as_json, separators = open_brackets.pop()
            if spelled != closing or {",", " "} <= separators:
                raise ValueError("a bracket or a comma is missing")
            written.write(as_json)
        elif kind == "separator":
            open_brackets[-1][2].add(spelled)
            written.write(spelled)
        elif kind != "dtype":
            if after_value:
                # Without a space, this is a quote that was not escaped, as in ['it''s'].
                if token.start() == token.start(kind):
                    raise ValueError("a comma is missing")
                open_brackets[-1][2].add(" ")
                written.write(",")
            if kind == "wrapper":
                open_brackets.append((")", "", set()))
            elif kind == "opening":
                open_brackets.append((_CLOSING[spelled], "}" if spelled == "{" else "]", set()))
                written.write("{" if spelled == "{" else "[")
            else:
                written.write(_scalar(kind, spelled))
        after_value = kind not in ("wrapper", "opening", "separator")
    return written.getvalue()


def _scalar(kind: str, spelled: str) -> str:
    if kind == "string":
        return json.dumps(ast.literal_eval(spelled) if "\\" in spelled else spelled[1:-1], ensure_ascii=False)
    return _CONSTANTS.get(spelled) or (f"{spelled}0" if spelled.endswith(".") else spelled)

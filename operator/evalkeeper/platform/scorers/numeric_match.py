"""llm.numeric_match."""

import re
from collections import deque
from collections.abc import Iterator
from fractions import Fraction
from typing import NamedTuple

import regex

from evalkeeper.domain.errors import clip
from evalkeeper.platform.errors import Unscorable
from evalkeeper.platform.schemas import EXPECTED_OUTPUT, SUT_RESPONSE
from evalkeeper.platform.scorers import metric
from evalkeeper.platform.scorers.metric import Cells, Grade, Params

_MINUS = "\\-\u2212\u2013\u2011\uff0d"
# Digits and all that joins them, so that no part of `3,14`, `10:30`, `5-7` or `2^10` is taken for the last number.
_NUMERAL = re.compile(
    rf"""\d++(?:
        (?:[.,:/_'\u2019\u066b\u066c\u2044\uff0e{_MINUS}] | [eE][+{_MINUS}]? | \^[{{(]?[{_MINUS}]?) \d++
      | [ \u00a0\u2009\u202f] (?:\d{{3}}(?!\d) | \d++/\d++)
      | [ ]?[x*\u00d7][ ]?10(?=[\^\u00b2\u00b3\u00b9\u2070-\u207b])
      | [ ]?[\u00bc-\u00be\u2150-\u215e] | [\u00b2\u00b3\u00b9\u2070-\u207b]
    )*+""",
    re.VERBOSE,
)
_LATEX_FRACTION = re.compile(r"\\[dt]?frac\{(-?\d+)\}\{(\d+)\}")
_LATEX = {"{,}": ",", ",\\!": ",", "\\,": " ", "\\$": "$", "\\times": "x"}
# The digits of `CO2`, `GPT-4` and `m^2`. A currency's code may touch its amount.
_IN_A_NAME = re.compile(rf"(?:[A-Za-z][A-Za-z][{_MINUS}]|[A-Za-z](?<!USD|EUR|GBP|INR)(?<!Rs)|\^[{{(]?[{_MINUS}]?)\Z")
_BEFORE = regex.compile(
    rf"(?r)(?P<minus>(?<![\d{_MINUS}])[{_MINUS}]|(?i:\b(?:minus|negative)) )?(?:(?P<currency>\p{{Sc}}) ?)?"
    rf"(?P<minus>(?<=\p{{Sc}})[{_MINUS}])?(?P<point>(?<![\w.)\]])\.)?\Z"
)
_AFTER = regex.compile(
    r"(?:(?P<scale>k|M|bn)\b| (?P<scale>(?i:hundred|thousand|million|billion|trillion))\b)?(?: ?(?P<currency>\p{Sc}))?"
)
_SCALES = {"hundred": 2, "k": 3, "thousand": 3, "m": 6, "million": 6, "bn": 9, "billion": 9, "trillion": 12}
_SEPARATOR = re.compile(r"[,_'\u2019\u066c \u00a0\u2009\u202f]")
_DECIMAL = re.compile(
    rf"(?:\d*|(?!0)\d{{1,3}}(?:{_SEPARATOR.pattern}\d{{3}})+|(?!0)\d\d?(?:,\d\d)+,\d{{3}})(?:\.\d+)?(?:[eE][+-]?\d{{1,3}})?"
)
_FRACTION = re.compile(r"(?:(\d+) )?(\d+)/(\d+)")
_TWO_LETTERS = regex.compile(r"(?r)\p{L}\p{L}")
_STRETCH = 80
_MAX_LENGTH = 200
_CONTEXT = 16


class _Number(NamedTuple):
    spelled: str
    #: None for what has no one value, such as `10:30`, `5-7` or `3,14`. That is compared as it is spelled.
    value: Fraction | None
    currency: str | None

    def __str__(self) -> str:
        return f"{self.currency or ''}{clip(self.spelled, 60)}"


def _score(cells: Cells, params: Params) -> Grade:
    reference, response = metric.reference_and_response(cells)
    if (wanted := _last_number(reference)) is None:
        raise Unscorable("expected_output holds no number to compare the response with")
    if (given := _last_number(response)) is None:
        return Grade(0, f"the response holds no number, and the reference's is {wanted}")
    if wanted.value is None or given.value is None:
        equal = wanted.spelled == given.spelled
    else:
        equal = abs(wanted.value - given.value) <= Fraction(str(params["tolerance"]))
    one_currency = len({wanted.currency, given.currency} - {None}) < 2
    return Grade(float(equal and one_currency), f"the last number is {given}, and the reference's is {wanted}")


def _last_number(text: str) -> _Number | None:
    if "\\" in text or "{,}" in text:
        text = _LATEX_FRACTION.sub(r"\1/\2", text)
        for latex, plain in _LATEX.items():
            text = text.replace(latex, plain)
    for found in _numerals_from_the_end(text):
        lead = text[max(found.start() - _CONTEXT, 0) : found.start()]
        if not _IN_A_NAME.search(lead):
            return _read(lead, found[0], text[found.end() : found.end() + _CONTEXT])
    return None


def _numerals_from_the_end(text: str) -> Iterator[re.Match[str]]:
    """Reads only as far back as the caller asks. Each stretch begins at a place where no numeral can be under way."""
    end = len(text)
    while end:
        start = cut.start() if (cut := _TWO_LETTERS.search(text, 0, max(end - _STRETCH, 0))) else 0
        yield from reversed(deque(_NUMERAL.finditer(text, start, end), maxlen=1000))
        end = start


def _read(lead: str, numeral: str, rest: str) -> _Number:
    before, after = _BEFORE.search(lead), _AFTER.match(rest)
    assert before  # each may match nothing
    assert after
    numeral = (before["point"] or "") + re.sub(f"[{_MINUS}]", "-", numeral)
    value, scale = _value(numeral), (after["scale"] or "").lower()
    if value is not None:
        value *= (-1 if before["minus"] else 1) * 10 ** _SCALES.get(scale, 0)
    spelled = f"{'-' if before['minus'] else ''}{numeral} {scale}".rstrip()
    return _Number(spelled, value, before["currency"] or after["currency"])


def _value(numeral: str) -> Fraction | None:
    if len(numeral) > _MAX_LENGTH:
        return None
    if _DECIMAL.fullmatch(numeral):
        return Fraction(_SEPARATOR.sub("", numeral))
    if (parts := _FRACTION.fullmatch(numeral)) and int(parts[3]):
        return int(parts[1] or 0) + Fraction(int(parts[2]), int(parts[3]))
    return None


NUMERIC_MATCH = metric.RowMetric(
    name="llm.numeric_match",
    description="1 when the last number of the response is the last number of expected_output, and otherwise 0.",
    score=_score,
    required_columns=(EXPECTED_OUTPUT, SUT_RESPONSE),
    config_schema=metric.params_schema(
        tolerance={"type": "number", "minimum": 0, "default": 0, "description": "The largest absolute difference."}
    ),
)

"""Reads one numeral, whose commas and full stops may be decimal marks or may group its thousands."""

import re
from fractions import Fraction

from evalkeeper.evaluation.scorers.numbers.notation import DECIMAL_MARK, GROUP_MARK

_GROUPERS = f"_'\u2019 {GROUP_MARK}"
#: This matches digits and all that joins them, so that no part of `3,14` or `12 500` is taken for a number.
NUMERAL = (
    rf"(?:\d{{1,3}}(?: \d{{3}}(?!\d))++|\d++|(?<![\w.)\]])\.\d++)"
    rf"(?:[.,'\u2019{DECIMAL_MARK}{GROUP_MARK}]\d++|_\d{{3}}(?!\d))*+(?:[eE][+-]?\d++)?"
)
_MAX_LENGTH = 200


def _grammar(decimal: str, group: str) -> re.Pattern[str]:
    western, indian = rf"\d{{1,3}}(?:[{group}{_GROUPERS}]\d{{3}})+", rf"\d\d?(?:[{group}]\d\d)+[{group}]\d{{3}}"
    return re.compile(rf"(\d*|(?!0)(?:{western}|{indian}))(?:[{decimal}{DECIMAL_MARK}](\d+))?(?:[eE]([+-]?\d{{1,3}}))?")


_GRAMMARS = {".": _grammar(".", ","), ",": _grammar(",", ".")}
_NO_DIGIT = re.compile(r"\D")


def value_with(decimal_mark: str, numeral: str) -> Fraction | None:
    """Returns the numeral's value, or None if it cannot be written with this decimal mark."""
    if len(numeral) > _MAX_LENGTH:
        return None
    if numeral.isdecimal():
        return Fraction(int(numeral))
    if not (parts := _GRAMMARS[decimal_mark].fullmatch(numeral)):
        return None
    whole, decimals, exponent = parts.groups("")
    digits, power = int(_NO_DIGIT.sub("", whole) + decimals), int(exponent or 0) - len(decimals)
    return Fraction(digits * 10**power) if power >= 0 else Fraction(digits, 10**-power)


def values_of(numeral: str, decimal_mark: str | None) -> tuple[Fraction, ...]:
    """Returns what the numeral may mean, the likeliest first. Unless the mark is declared, `60.000` has two values."""
    if decimal_mark == ",":
        # A reference that was a number in JSON or in a spreadsheet has a full stop in any language.
        found = [value_with(",", numeral), value_with(".", numeral)]
        return tuple(value for value in found if value is not None)[:1]
    with_point = value_with(".", numeral)
    if decimal_mark == "." or (with_point is not None and "." not in numeral):
        return () if with_point is None else (with_point,)
    with_comma = None if with_point is not None and "e" in numeral.lower() else value_with(",", numeral)
    return tuple(value for value in (with_point, with_comma) if value is not None)

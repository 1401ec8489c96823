"""Defines the string formats and the regular expressions of JSON Schema as its specification does.

The operator checks a user's schema against these, and the scorer `json.valid` validates responses with them.
"""

import re
from datetime import date
from functools import lru_cache, partial

import regress
from jsonschema import FormatChecker

# Without Unicode mode these sequences would match their own characters, which is never what their writer meant.
_MISREAD_WITHOUT_UNICODE_MODE = re.compile(r"\\[^\W\d_bBcdDfknrsStuvwWx]|\\[ux]\{|\[:\^?[a-z]+:\]|\{,\d+\}")
_DATE_TIME = re.compile(
    r"(\d{4}-\d\d-\d\d)T(?:(?:[01]\d|2[0-3]):[0-5]\d:[0-5]\d|23:59:60(?=(?:\.\d+)?Z))(?:\.\d+)?"
    r"(?:Z|[+-](?:[01]\d|2[0-3]):[0-5]\d)",
    re.ASCII | re.IGNORECASE,
)
_URI_TEXT = r"(?:[-\w.~:/?@!$&'()*+,;=]|%[0-9a-f]{2})*+"
_HOST_TEXT = r"(?:[-\w.~!$&'()*+,;=]|%[0-9a-f]{2})*+"
_AUTHORITY = rf"//(?:{_HOST_TEXT}(?::{_HOST_TEXT})*+@)?(?:\[[0-9a-f:.]+\]|{_HOST_TEXT})(?::\d*+)?(?![^/?#])"
_MAIL_WORD = r"[-\w!#$%&'*+/=?^`{|}~]++"
_HOST_LABEL = r"(?!-)[-a-z0-9]{1,63}+(?<!-)"
_FORMAT_PATTERNS = {
    "uri": rf"[a-z][a-z0-9+.-]*+:(?:{_AUTHORITY}|(?!//)){_URI_TEXT}(?:#{_URI_TEXT})?",
    "email": rf'(?:{_MAIL_WORD}(?:\.{_MAIL_WORD})*+|"[ !#-\[\]-~]*+")@{_HOST_LABEL}(?:\.{_HOST_LABEL})*+',
    "uuid": r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}",
}


def _has_format(pattern: re.Pattern[str], value: object) -> bool:
    return not isinstance(value, str) or bool(pattern.fullmatch(value))


def _is_date_time(value: object) -> bool:
    return not isinstance(value, str) or bool((found := _DATE_TIME.fullmatch(value)) and date.fromisoformat(found[1]))


def _format_checker() -> FormatChecker:
    """Returns a checker for a fixed list of formats.

    The library's own list depends on what is installed, and its check takes any text with an @ for an email address.
    """
    checker = FormatChecker(["date", "ipv4", "ipv6"])
    checker.checks("date-time", raises=ValueError)(_is_date_time)
    for name, pattern in _FORMAT_PATTERNS.items():
        checker.checks(name)(partial(_has_format, re.compile(pattern, re.ASCII | re.IGNORECASE)))
    return checker


FORMATS = _format_checker()


@lru_cache(maxsize=1024)
def ecma_pattern(pattern: str) -> regress.Regex:
    r"""Compiles in Unicode mode if it can. Many schemas have `\-` or `[\w-.]`, which only the older mode allows."""
    try:
        return regress.Regex(pattern, "u")
    except regress.RegressError:
        if _MISREAD_WITHOUT_UNICODE_MODE.search(pattern.replace("\\\\", "")):
            raise
        return regress.Regex(pattern)

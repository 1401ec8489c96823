"""Checks the regular expressions that users write. Only the scoring process ever runs one, under a time limit."""

import re
from collections.abc import Iterable

MAX_PATTERN_LENGTH = 2000
#: Compiling takes some milliseconds for each range that reaches beyond Latin-1.
MAX_WIDE_RANGES = 64

_WIDE_RANGE = re.compile(r"-(?:\\[uUN]|\\?[^\x00-\xff])")
_POSIX_CLASS = re.compile(r"\[:\^?[a-z]+:\]")


def pattern_fault(pattern: str) -> str | None:
    if len(pattern) > MAX_PATTERN_LENGTH:
        return f"is longer than the limit of {MAX_PATTERN_LENGTH} characters"
    if fault := too_costly([pattern]):
        return fault
    if posix := _POSIX_CLASS.search(pattern):
        return rf"has the POSIX class {posix[0]}, which Python reads as single characters: write \d, \w or a range"
    try:
        re.compile(pattern)
    except (re.error, OverflowError, ValueError) as error:
        return f"is no regular expression: {error}"
    except RecursionError:
        return "is no regular expression: its groups are nested too deeply"
    return None


def too_costly(patterns: Iterable[str]) -> str | None:
    if sum(len(_WIDE_RANGE.findall(pattern)) for pattern in patterns) > MAX_WIDE_RANGES:
        return f"has more than the limit of {MAX_WIDE_RANGES} ranges of characters beyond Latin-1"
    return None

"""The result of one check."""

from collections.abc import AsyncIterator
from dataclasses import dataclass
from enum import StrEnum


class CheckStatus(StrEnum):
    OK = "ok"
    WARN = "warn"
    FAIL = "FAIL"
    #: It could not be checked from here, which does not mean that it is healthy.
    SKIP = "skip"


Outcomes = AsyncIterator[tuple[CheckStatus, str]]


@dataclass(frozen=True)
class Check:
    name: str
    result: CheckStatus
    detail: str

"""Defines the result of one check."""

from collections.abc import AsyncIterator
from dataclasses import dataclass
from enum import StrEnum


class CheckStatus(StrEnum):
    OK = "ok"
    WARN = "warn"
    FAIL = "FAIL"
    #: The check could not be made from here, which does not mean that all is well.
    SKIP = "skip"


Outcomes = AsyncIterator[tuple[CheckStatus, str]]


@dataclass(frozen=True)
class Check:
    name: str
    result: CheckStatus
    detail: str

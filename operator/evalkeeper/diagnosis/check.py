from collections.abc import AsyncIterator
from dataclasses import dataclass
from enum import StrEnum


class Result(StrEnum):
    OK = "ok"
    WARN = "warn"
    FAIL = "FAIL"
    #: It could not be checked from here, which is not the same as being well.
    SKIP = "skip"


Findings = AsyncIterator[tuple[Result, str]]


@dataclass(frozen=True)
class Check:
    name: str
    result: Result
    detail: str

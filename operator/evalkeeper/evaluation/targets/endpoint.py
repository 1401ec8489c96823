"""An endpoint that a run calls, and its failures: the error in a reply, when to retry, and when to fail the run."""

import itertools
import re
from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from typing import Protocol

from pydantic_core import from_json

from evalkeeper.evaluation.connections import AnyConnection
from evalkeeper.evaluation.errors import EvaluationError, Unscorable
from evalkeeper.evaluation.targets.addresses import AddressRule
from evalkeeper.evaluation.targets.headers import CallHeaders
from evalkeeper.evaluation.targets.limiter import Limiter

OUTAGE_CALLS = 10
#: Higher, because a dataset may begin with some prompts that a model refuses.
OPENING_CALLS = 50
_CODES_OF_SUCCESS = (0, "0", 200, "200", "OK")
#: OpenAI, Anthropic and Google have these names for a 429.
_NAMES_OF_A_RATE_LIMIT = ("rate_limit_exceeded", "rate_limit_error", "RESOURCE_EXHAUSTED")


class Outage(Unscorable):
    """A failure that the row's own text did not cause."""


class EndpointError(Exception):
    """An error inside an HTTP 200: a gateway sends its status before the model has answered."""

    def __init__(self, status: int | None, message: str) -> None:
        super().__init__(message)
        #: The HTTP status that the error gives as its code, if any.
        self.status = status
        self.message = message


def error_in(body: str) -> EndpointError | None:
    try:
        return error_of(from_json(body))
    except ValueError:
        return None


def error_of(document: object) -> EndpointError | None:
    match document:
        case {"error": error} | [{"error": error}] | ({"object": "error"} as error) if is_error(error):
            return reported(error)
    return None


def is_error(error: object) -> bool:
    """Some APIs send an `error` object with every reply, which is empty or has the code of success if all went well."""
    if isinstance(error, dict):
        return any(error.values()) and error.get("code") not in _CODES_OF_SUCCESS
    return bool(error)


def reported(error: object) -> EndpointError:
    if not isinstance(error, dict):
        return EndpointError(None, str(error))
    codes = (str(error.get(field)) for field in ("code", "status"))
    status = next((int(code) for code in codes if re.fullmatch("[45][0-9][0-9]", code)), None)
    if status is None and any(error.get(field) in _NAMES_OF_A_RATE_LIMIT for field in ("code", "type", "status")):
        status = 429
    return EndpointError(status, str(error.get("message") or error))


class CircuitBreaker:
    """Fails a run whose endpoint keeps failing.

    Calls are numbered as they start. Failures return sooner than answers, so in arrival order they look like a streak.
    """

    def __init__(self, *, from_first_row: bool) -> None:
        self._call_numbers = itertools.count()
        self._outages: set[int] = set()
        self._opening = set(range(OPENING_CALLS)) if from_first_row else None

    def next_call_number(self) -> int:
        return next(self._call_numbers)

    def failed(self, call_number: int, cause: str, *, outage: bool) -> None:
        """Raises `EvaluationError` at a limit. An outage is a failure that the row's text cannot have caused."""
        if outage:
            self._outages.add(call_number)
            if self._streak(call_number, -1) + 1 + self._streak(call_number, 1) >= OUTAGE_CALLS:
                raise EvaluationError(f"{OUTAGE_CALLS} calls in a row failed: {cause}")
        if self._opening is not None:
            self._opening.discard(call_number)
            if not self._opening:
                raise EvaluationError(f"the first {OPENING_CALLS} calls all failed: {cause}")

    def _streak(self, call_number: int, step: int) -> int:
        return next(length for length in itertools.count() if call_number + step * (length + 1) not in self._outages)


@dataclass
class CallTokens:
    """What one request used, as its reply reports it."""

    count: int = 0


class Meter(Protocol):
    def call(self) -> AbstractAsyncContextManager[CallTokens]:
        """Wraps one request. It waits for room in the run's token budget, and raises `EvaluationError` to end the run."""


@dataclass(frozen=True)
class EndpointAccess:
    """What one run needs to call a connection."""

    run_id: str
    connection: AnyConnection
    headers: CallHeaders
    address_rule: AddressRule
    #: Called in turn, in place of the connection's host and port.
    addresses: Sequence[str] | None
    limiter: Limiter
    breaker: CircuitBreaker
    meter: Meter

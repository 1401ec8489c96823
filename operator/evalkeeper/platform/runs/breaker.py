"""When failed calls mean that the endpoint is at fault, and the rest of the run would be wasted on it."""

import itertools

from evalkeeper.platform.errors import PlatformError

OUTAGE_CALLS = 10
#: More, because a dataset may well begin with some prompts that a model refuses.
OPENING_CALLS = 50


class Breaker:
    """Counts calls in the order in which they began. Failures come back sooner, and would look like a streak."""

    def __init__(self, *, opens_the_run: bool) -> None:
        self._tickets = itertools.count()
        self._outages: set[int] = set()
        self._opening = set(range(OPENING_CALLS)) if opens_the_run else None

    def ticket(self) -> int:
        return next(self._tickets)

    def failed(self, ticket: int, cause: str, *, outage: bool) -> None:
        """An outage is a failure that the row's own text cannot have caused."""
        if outage:
            self._outages.add(ticket)
            if self._streak(ticket, -1) + 1 + self._streak(ticket, 1) >= OUTAGE_CALLS:
                raise PlatformError(f"{OUTAGE_CALLS} calls in a row failed: {cause}")
        if self._opening is not None:
            self._opening.discard(ticket)
            if not self._opening:
                raise PlatformError(f"the first {OPENING_CALLS} calls all failed: {cause}")

    def _streak(self, ticket: int, step: int) -> int:
        return next(length for length in itertools.count() if ticket + step * (length + 1) not in self._outages)

"""Waits out an endpoint's rate limit: reads what a 429 says, and slows down every call on the connection."""

import asyncio
import math
import random
import re
import time
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager

from evalkeeper.outbound import retry_after

_FIRST_PAUSE_SECONDS = 0.5
_LONGEST_PAUSE_SECONDS = 8
# A reset header gives the time until the whole allowance is back, and one call may fit long before that.
_LONGEST_RESET_SECONDS = 60
# Matches google.rpc.RetryInfo. Gemini's error may come in a list, or as a string inside a gateway's own error.
_RETRY_DELAY = re.compile(r'retryDelay\\*"\s*:\s*\\*"([0-9]+(?:\.[0-9]+)?)s')
_RESET_HEADER = re.compile(r"(?:x-)?ratelimit-reset(?:-.+)?")
_DURATION_PART = re.compile(r"([0-9]+(?:\.[0-9]+)?)(ms|[hms]|$)")
_SECONDS_IN = {"h": 3600, "m": 60, "s": 1, "ms": 0.001, "": 1}
# OpenAI's and LiteLLM's codes for an account whose money is spent.
_OUT_OF_QUOTA = re.compile(r"""["']\s*:\s*\\*["'](?:insufficient_quota|budget_exceeded)\\*["']""")
# OpenAI answers 429 also to one request that is larger than a minute's whole allowance.
_NEVER_FITS = "Request too large for "


def is_out_of_quota(body: str) -> bool:
    return bool(_OUT_OF_QUOTA.search(body))


def can_never_fit(body: str) -> bool:
    return _NEVER_FITS in body


def retry_delay(headers: Mapping[str, str], body: str, *, throttled: bool) -> float:
    """Returns the seconds that a reply asks us to wait, or 0 if it does not say."""
    if (seconds := retry_after(headers)) is not None:
        return seconds
    if found := _RETRY_DELAY.search(body):
        return float(found[1])
    return min(max(_seconds_until_resets(headers), default=0), _LONGEST_RESET_SECONDS) if throttled else 0


def _seconds_until_resets(headers: Mapping[str, str]) -> Iterator[float]:
    """Yields one time for each allowance that is used up. A header has a duration such as 1m30s, or a Unix time."""
    for name, value in headers.items():
        if not _RESET_HEADER.fullmatch(name := name.lower()):
            continue
        if headers.get(name.replace("reset", "remaining"), "0") != "0":
            continue
        seconds = sum(float(number) * _SECONDS_IN[unit] for number, unit in _DURATION_PART.findall(value))
        if seconds > 1e12:  # Only a Unix time in milliseconds is this large.
            seconds /= 1000
        is_unix_time = seconds > 1e9
        yield max(seconds - time.time() if is_unix_time else seconds, 0)


class Throttle:
    """Paces the attempts on one connection, as TCP paces packets.

    A 429 pauses them all, and halves how many may be in flight. If the next ones are throttled too, single attempts
    probe the endpoint, with longer and longer pauses. Each answer lets one more attempt in.
    """

    def __init__(self) -> None:
        self._in_flight = 0
        self._most_in_flight = math.inf
        self._pause_seconds = 0.0
        self._paused_until = 0.0
        self._slowed_at = -math.inf
        self._throttled_since: float | None = None
        self._queue = asyncio.Lock()
        self._attempt_ended = asyncio.Event()

    @asynccontextmanager
    async def attempt(self) -> AsyncIterator[None]:
        """Waits for this attempt's turn."""
        async with self._queue:
            while (left := self._paused_until - time.monotonic()) > 0 or self._in_flight >= self._most_in_flight:
                self._attempt_ended.clear()
                await (asyncio.sleep(left) if left > 0 else self._attempt_ended.wait())
        self._in_flight += 1
        try:
            yield
        finally:
            self._in_flight -= 1
            self._attempt_ended.set()

    def pause(self, seconds: float) -> None:
        self._paused_until = max(self._paused_until, time.monotonic() + seconds)

    def slow_down(self, sent_at: float) -> None:
        """Records a 429. The attempts that were in flight together slow the connection down only once."""
        if sent_at < self._slowed_at:
            return
        self._slowed_at = time.monotonic()
        if self._throttled_since is None:
            self._throttled_since = self._slowed_at
            self._most_in_flight = max(1, (self._in_flight + 1) // 2)
            self._pause_seconds = _FIRST_PAUSE_SECONDS
        else:
            self._most_in_flight = 1
            self._pause_seconds = min(2 * self._pause_seconds, _LONGEST_PAUSE_SECONDS)
        self.pause(random.uniform(self._pause_seconds / 2, self._pause_seconds))

    def speed_up(self) -> None:
        """Records a reply that is not a 429, and lets one more attempt be in flight."""
        self._throttled_since = None
        self._most_in_flight += 1

    @property
    def seconds_throttled(self) -> float:
        """Returns for how long the endpoint has answered nothing but 429."""
        return 0 if self._throttled_since is None else time.monotonic() - self._throttled_since

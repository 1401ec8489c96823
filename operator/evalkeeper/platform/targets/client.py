"""Calls to an endpoint of any kind: retries, limits, redaction, and what each HTTP status means."""

import asyncio
import random
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field
from typing import Any, Generic, Self, TypeVar

import aiohttp
from pydantic_core import from_json

from evalkeeper.domain.errors import clip
from evalkeeper.outbound import read_at_most
from evalkeeper.platform.errors import PlatformError, Unscorable
from evalkeeper.platform.model import MAX_REPLY_BYTES, NoAnswer
from evalkeeper.platform.targets.endpoint import CallTokens, EndpointAccess, EndpointError, Outage, retry_delay
from evalkeeper.platform.targets.transport import Transport

T = TypeVar("T")
ParsedT = TypeVar("ParsedT")

#: The longest total Retry-After that one call waits for.
MAX_THROTTLED_SECONDS = 300
_FIRST_BACKOFF_SECONDS = 0.5
_MAX_BACKOFF_SECONDS = 30
# What an error inside an HTTP 200 counts as when its code is not an HTTP status.
_BAD_GATEWAY = 502


@dataclass(frozen=True)
class Call(Generic[ParsedT, T]):
    body: Mapping[str, Any]
    #: Raises `Unscorable` for an unusable reply.
    read: Callable[[ParsedT], T]
    #: How many replies to ask for before giving up on a usable one.
    tries: int = 1
    #: For a field of the body, what to do when the endpoint refuses the request and names that field.
    fixes: Mapping[str, str] = field(default_factory=dict)


class _Forbidden(Outage):
    """HTTP 403."""


class _Unauthorized(PlatformError):
    """HTTP 401, which ends the run."""


class _Transient(Outage):
    """A failure that is worth a retry."""

    def __init__(self, message: str, retry_after: float | None = None, *, throttled: bool = False) -> None:
        super().__init__(message)
        self.retry_after = retry_after
        #: A rate limit that gives a delay uses up no retry.
        self.throttled = throttled and retry_after is not None


class EndpointClient(ABC, Generic[ParsedT]):
    #: True if its calls count against the run's token budget. It then implements `_tokens_in`.
    spends_tokens = False

    def __init__(self, endpoint: EndpointAccess) -> None:
        self.connection = endpoint.connection
        self.limiter = endpoint.limiter
        self._endpoint = endpoint
        self._headers = endpoint.headers
        self._breaker = endpoint.breaker

    async def __aenter__(self) -> Self:
        self._transport = Transport(self._endpoint)
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._transport.close()

    @abstractmethod
    def _parse(self, body: bytes, seconds: float) -> ParsedT:
        """Reads a reply of status 2xx. Raises `EndpointError` for an error inside it, and `Outage` if it is garbled."""

    def _tokens_in(self, document: Any) -> int:
        """What any reply in JSON says that it used, even an error. 0 if it does not say."""
        return 0

    async def ask(self, call: Call[ParsedT, T]) -> T:
        """The caller holds a limiter slot, also between retries, so that a struggling endpoint gets fewer calls.

        Raises `Unscorable` when this row has no usable reply, and `PlatformError` when the run should end.
        """
        call_number = self._breaker.next_call_number()
        attempt, failures, unusable, throttled = 0, 0, 0, 0.0
        while True:
            attempt += 1
            await self.limiter.unpaused()
            try:
                parsed = await self._attempt(call)
            except _Transient as error:
                backoff = min(_FIRST_BACKOFF_SECONDS * 2 ** (attempt - 1), _MAX_BACKOFF_SECONDS)
                wait = (error.retry_after or 0) + random.uniform(backoff / 2, backoff)
                failures += not error.throttled
                throttled += 0 if error.retry_after is None else wait
                if throttled > MAX_THROTTLED_SECONDS:
                    cause = f"told to wait for more than {MAX_THROTTLED_SECONDS} s: {error.message}"
                    raise self._given_up(call_number, attempt, cause, outage=True) from None
                self.limiter.pause(error.retry_after or 0)
                if failures > self.connection.max_retries:
                    raise self._given_up(call_number, attempt, error.message, outage=True) from None
            except Unscorable as error:
                raise self._given_up(call_number, attempt, error.message, outage=isinstance(error, Outage)) from None
            else:
                try:
                    return call.read(parsed)
                except Unscorable as error:
                    unusable += 1
                    if unusable < call.tries:
                        continue
                    failure = self._given_up(call_number, attempt, error.message, outage=False)
                    raise NoAnswer(failure.message, error.reply) if isinstance(error, NoAnswer) else failure from None
            await asyncio.sleep(wait)

    def _given_up(self, call_number: int, attempt: int, cause: str, *, outage: bool) -> Unscorable:
        # Redact before truncating, or half of the key could remain.
        cause = clip(" ".join(self.connection.reworded(self._headers.redact(cause)).replace("\0", " ").split()), 300)
        message = f"connection {self.connection.id!r}, attempt {attempt}: {cause}"
        self._breaker.failed(call_number, message, outage=outage)
        return Unscorable(message)

    async def _attempt(self, call: Call[ParsedT, T]) -> ParsedT:
        """Refused credentials are not a failure if they have been rotated meanwhile."""
        while True:
            sent = await self._headers.current()
            try:
                return await self._complete(call, sent)
            except (_Unauthorized, _Forbidden):
                if not await self._headers.replaced(sent):
                    raise

    async def _complete(self, call: Call[ParsedT, T], sent: dict[str, str]) -> ParsedT:
        async with self._endpoint.meter.call() if self.spends_tokens else nullcontext(CallTokens()) as used:
            started = time.perf_counter()
            status, headers, body = await self._post(call.body, sent)
            seconds = time.perf_counter() - started
            with suppress(ValueError):
                used.count = self._tokens_in(from_json(body))
            if status >= 300:
                cause = f"HTTP {status}: {body.decode(errors='replace')}"
                raise self._failure(call, status, cause, retry_delay(headers, body))
            try:
                return self._parse(body, seconds)
            except EndpointError as error:
                cause = f"error {error.status or 'reported'} inside an HTTP {status}: {error.message}"
                raise self._failure(call, error.status or _BAD_GATEWAY, cause, retry_delay(headers, body)) from None

    def _failure(self, call: Call[ParsedT, T], status: int, cause: str, retry_after: float | None) -> PlatformError:
        if status in (401, 403):
            # The body stays out: providers quote part of the key in it.
            cause = f"HTTP {status}: the endpoint refused the credentials; check {self.connection.credential_fields}"
            # A gateway's filter also answers 403, and for one prompt only.
            return _Forbidden(cause) if status == 403 else _Unauthorized(f"connection {self.connection.id!r}: {cause}")
        if status < 400:
            return Outage(f"HTTP {status}: redirects are not followed; give the final url")
        if status in (408, 429) or status >= 500:
            return _Transient(cause, retry_after, throttled=status == 429)
        if status not in (400, 413, 422):
            return Outage(cause)
        # The fix comes first, since a long message is cut.
        fixes = [fix for field, fix in call.fixes.items() if field in call.body and field in cause.lower()]
        return Unscorable("; ".join([*fixes, cause]))

    async def _post(self, request: Mapping[str, Any], headers: dict[str, str]) -> tuple[int, Mapping[str, str], bytes]:
        try:
            async with await self._transport.post(request, headers) as response:
                if (body := await read_at_most(response.content.iter_any(), MAX_REPLY_BYTES)) is None:
                    raise Unscorable(f"the reply is over the limit of {MAX_REPLY_BYTES // 2**20} MiB")
                return response.status, response.headers, body
        except TimeoutError:
            raise _Transient(f"no reply within {self.connection.timeout_seconds:g} s") from None
        except aiohttp.ClientHttpProxyError as error:
            # Its own message quotes the proxy's URL, password included.
            raise _Transient(f"the proxy answered HTTP {error.status}") from None
        except aiohttp.ClientConnectorCertificateError as error:
            cause = getattr(error.certificate_error, "verify_message", error.certificate_error)
            raise _Transient(
                f"the endpoint's certificate is not trusted ({cause}): it must be valid for the url's host, "
                "and a private CA that signed it must be in the connection's ca_bundle"
            ) from None
        except aiohttp.ClientError as error:
            raise _Transient(f"{type(error).__name__}: {error}") from None

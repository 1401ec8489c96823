"""Calls to an endpoint of any kind: retries, limits, redaction, and what each HTTP status means."""

import asyncio
import random
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field
from typing import Any, ClassVar, Generic, NamedTuple, Self, TypeVar

import aiohttp
from pydantic_core import from_json

from evalkeeper.domain.errors import clip
from evalkeeper.evaluation.errors import EvaluationError, RateLimited, Unscorable
from evalkeeper.evaluation.results import MAX_REPLY_BYTES, Attempts, NoAnswer
from evalkeeper.evaluation.targets.caches import comes_from_a_cache
from evalkeeper.evaluation.targets.endpoint import CallTokens, EndpointAccess, EndpointError, Outage
from evalkeeper.evaluation.targets.rate_limits import can_never_fit, is_out_of_quota, retry_delay
from evalkeeper.evaluation.targets.transport import Transport
from evalkeeper.outbound import read_at_most

T = TypeVar("T")
ParsedT = TypeVar("ParsedT")

#: The longest Retry-After that is waited for, and the longest that an endpoint may answer nothing but 429.
MAX_THROTTLED_SECONDS = 300
_TOO_LONG_A_WAIT = f"told to wait for more than {MAX_THROTTLED_SECONDS} s"
# An endpoint that lets other calls through and keeps refusing this one has something against its row.
_MAX_THROTTLED_ATTEMPTS = 100
GRADERS_PATIENCE = 3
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
    #: For a field of the body, what the user can do when the endpoint refuses the request and names that field.
    fixes: Mapping[str, str] = field(default_factory=dict)
    #: Takes the endpoint's reason for refusing the request, and returns a call that it may accept, if there is one.
    amend: "Callable[[str], Call[ParsedT, T] | None]" = lambda _: None


class Response(NamedTuple):
    status: int
    headers: Mapping[str, str]
    text: str


class _Refused(Unscorable):
    """HTTP 400, 413 or 422: the endpoint has something against this request."""


class _Forbidden(Outage):
    """HTTP 403."""


class _Unauthorized(EvaluationError):
    """HTTP 401, which ends the run."""


class _Transient(Outage):
    """A failure that is worth a retry."""

    def __init__(self, message: str, retry_after: float = 0) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class _Throttled(_Transient):
    """HTTP 429. It is waited out, uses up no retry, and is not held against the release."""


class EndpointClient(ABC, Generic[ParsedT]):
    #: True if its calls count against the run's token budget. It then implements `_tokens_in`.
    spends_tokens = False
    #: Once it has answered a call, the others get so many times the connection's `max_retries`. A grader's retries
    #: cannot hide a fault of the release, and a row that it gives up wastes what the whole run has cost.
    patience = 1
    is_under_test = False
    #: The connection's own headers outrank these.
    default_headers: ClassVar[Mapping[str, str]] = {}

    def __init__(self, endpoint: EndpointAccess) -> None:
        self.connection = endpoint.connection
        self.limiter = endpoint.limiter
        self._endpoint = endpoint
        self._headers = endpoint.headers
        self._breaker = endpoint.breaker
        self._throttle = endpoint.limiter.throttle
        self._has_answered = False

    async def __aenter__(self) -> Self:
        self._transport = Transport(self._endpoint, self.default_headers)
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._transport.close()

    @abstractmethod
    def _parse(self, response: Response) -> ParsedT:
        """Reads a reply of status 2xx. Raises `EndpointError` for an error inside it, and `Outage` if it is garbled."""

    def _tokens_in(self, document: Any) -> int:
        """What any reply in JSON says that it used, even an error. 0 if it does not say."""
        return 0

    async def ask(self, call: Call[ParsedT, T], attempts: Attempts) -> T:
        """Makes a call, with as many attempts as it needs and may have, and notes each one in `attempts`.

        The caller holds a limiter slot, also between retries, so that a struggling endpoint gets fewer calls.
        Raises `Unscorable` when this row has no usable reply, and `EvaluationError` when the run should end.
        """
        call_number = self._breaker.next_call_number()
        try:
            answer = await self._retrying(call, attempts)
        except Unscorable as error:
            attempt = max(len(attempts.failures) + attempts.throttled, 1)
            message = f"connection {self.connection.id!r}, attempt {attempt}: {self._for_users(error.message)}"
            self._breaker.failed(call_number, message, outage=isinstance(error, Outage))
            raise NoAnswer(message, error.reply) if isinstance(error, NoAnswer) else Unscorable(message) from None
        attempts.answered = self._has_answered = True
        return answer

    @property
    def _max_retries(self) -> int:
        return self.connection.max_retries * (self.patience if self._has_answered else 1)

    async def _retrying(self, call: Call[ParsedT, T], attempts: Attempts) -> T:
        retries, tries_left = 0, call.tries
        while True:
            try:
                parsed = await self._attempt(call, attempts)
            except _Throttled as error:
                attempts.throttled += 1
                self._wait_out(error, attempts)
            except _Transient as error:
                attempts.failed(self._for_users(error.message), retryable=True)
                self._pause_for(error)
                if (retries := retries + 1) > self._max_retries:
                    raise
                backoff = min(_FIRST_BACKOFF_SECONDS * 2 ** (retries - 1), _MAX_BACKOFF_SECONDS)
                await asyncio.sleep(random.uniform(backoff / 2, backoff))
            except Unscorable as error:
                if isinstance(error, _Refused) and (amended := call.amend(error.message)):
                    call = amended
                    continue
                # The fix comes first, since a long message is cut.
                fixes = [fix for name, fix in call.fixes.items() if name in call.body and name in error.message.lower()]
                error.message = "; ".join([*fixes, error.message])
                attempts.failed(self._for_users(error.message), retryable=False)
                raise
            else:
                try:
                    return call.read(parsed)
                except Unscorable as error:
                    if not attempts.cached:  # What a cache gave may be another release's fault.
                        attempts.failed(self._for_users(error.message), retryable=False)
                    if not (tries_left := tries_left - 1):
                        raise

    def _wait_out(self, error: _Throttled, attempts: Attempts) -> None:
        """Holds back the connection's next attempts, or raises where waiting would not help."""
        if self._throttle.seconds_throttled > MAX_THROTTLED_SECONDS:
            raise self._shut_out(f"it has answered nothing but 429 for {MAX_THROTTLED_SECONDS} s", error.message)
        if can_never_fit(error.message) or attempts.throttled >= _MAX_THROTTLED_ATTEMPTS:
            raise Unscorable(error.message)
        if error.retry_after > MAX_THROTTLED_SECONDS and not self._has_answered:
            raise self._shut_out(_TOO_LONG_A_WAIT, error.message)
        self._pause_for(error)

    def _shut_out(self, cause: str, reply: str) -> EvaluationError:
        """Returns the error that ends a run whose calls a rate limit or a quota no longer lets through."""
        kind = RateLimited if self.is_under_test and not self._has_answered else EvaluationError
        return kind(f"connection {self.connection.id!r}: {cause}: {self._for_users(reply)}")

    def _pause_for(self, error: _Transient) -> None:
        if error.retry_after > MAX_THROTTLED_SECONDS:
            raise Outage(f"{_TOO_LONG_A_WAIT}: {error.message}")
        self._throttle.pause(error.retry_after)

    def _for_users(self, cause: str) -> str:
        # Redact before truncating, or half of the key could remain.
        return clip(" ".join(self.connection.reworded(self._headers.redact(cause)).replace("\0", " ").split()), 300)

    async def _attempt(self, call: Call[ParsedT, T], attempts: Attempts) -> ParsedT:
        """Refused credentials are not a failure if they have been rotated meanwhile."""
        while True:
            try:
                async with self._throttle.attempt():
                    sent = await self._headers.current()
                    async with self._endpoint.meter.call() if self.spends_tokens else nullcontext(CallTokens()) as used:
                        return await self._timed(call, sent, attempts, used)
            except (_Unauthorized, _Forbidden):
                if not await self._headers.replaced(sent):
                    raise

    async def _timed(
        self, call: Call[ParsedT, T], sent: dict[str, str], attempts: Attempts, used: CallTokens
    ) -> ParsedT:
        sent_at, is_throttled, attempts.cached = time.monotonic(), False, False
        try:
            response = await self._post(call.body, sent)
            with suppress(ValueError):
                used.count = self._tokens_in(from_json(response.text))
            parsed = self._read(response)
            attempts.cached = comes_from_a_cache(response.headers)
            return parsed
        except _Throttled:
            is_throttled = True
            raise
        finally:
            if is_throttled:
                self._throttle.slow_down(sent_at)
            else:
                self._throttle.speed_up()
                attempts.seconds += time.monotonic() - sent_at

    def _read(self, response: Response) -> ParsedT:
        if response.status >= 300:
            raise self._failure(response, response.status, f"HTTP {response.status}: {response.text}")
        try:
            return self._parse(response)
        except EndpointError as error:
            cause = f"error {error.status or 'reported'} inside an HTTP {response.status}: {error.message}"
            raise self._failure(response, error.status or _BAD_GATEWAY, cause) from None

    def _failure(self, response: Response, status: int, cause: str) -> EvaluationError:
        name = f"connection {self.connection.id!r}"
        if status in (401, 403):
            # The body stays out: providers quote part of the key in it.
            cause = f"HTTP {status}: the endpoint refused the credentials; check {self.connection.credential_fields}"
            # A gateway's filter also answers 403, and for one prompt only.
            return _Forbidden(cause) if status == 403 else _Unauthorized(f"{name}: {cause}")
        if status < 400:
            return Outage(f"HTTP {status}: redirects are not followed; give the final url")
        if status == 402 or is_out_of_quota(response.text):
            return self._shut_out("its account has no quota left, so waiting is no use", cause)
        if status in (408, 429) or status >= 500:
            delay = retry_delay(response.headers, response.text, throttled=status == 429)
            return _Throttled(cause, delay) if status == 429 else _Transient(cause, delay)
        return _Refused(cause) if status in (400, 413, 422) else Outage(cause)

    async def _post(self, request: Mapping[str, Any], headers: dict[str, str]) -> Response:
        try:
            async with await self._transport.post(request, headers) as response:
                if (body := await read_at_most(response.content.iter_any(), MAX_REPLY_BYTES)) is None:
                    raise Unscorable(f"the reply is over the limit of {MAX_REPLY_BYTES // 2**20} MiB")
                return Response(response.status, response.headers, _decoded(body, response))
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


def _decoded(body: bytes, response: aiohttp.ClientResponse) -> str:
    """JSON is UTF-8, also from the many servers that declare Latin-1 for everything. Other bytes are as declared."""
    try:
        return body.decode("utf-8-sig")
    except UnicodeDecodeError:
        encoding = response.charset or "utf-8"
    try:
        return body.decode(encoding, errors="strict" if response.ok else "replace")
    except (UnicodeDecodeError, LookupError):
        raise Outage(f"the reply of HTTP {response.status} is not JSON: it is no text in {encoding}") from None

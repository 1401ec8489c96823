"""Sends JSON requests to a platform, and reads its replies.

A reply's size is bounded, and redirects are not followed. Unknown fields are ignored, but nothing that is missing is
guessed.
"""

import asyncio
import json
import re
import ssl
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any, TypeVar

import aiohttp
import httpx
from httpx_aiohttp import AiohttpTransport
from pydantic import ValidationError

from evalkeeper.domain.config.validation import Mismatch
from evalkeeper.domain.errors import Reason, ReconcileError, clip
from evalkeeper.domain.records.replies import Wire
from evalkeeper.outbound import proxy_for, read_at_most, retry_after, trust_for
from evalkeeper.providers.port import Absent, Contended, Gone, Refused, Unauthorized, Unavailable

MAX_REPLY_BYTES = 32 * 1024 * 1024
MAX_RETRY_AFTER = 300
TIMEOUT = 30.0
#: After this many calls in a row go unanswered, only one call is tried at a time, and the rest fail at once.
MAX_UNANSWERED = 3

Query = Mapping[str, str | int | list[str]]
#: An observer is given each request's method, path, status (0 if there was no answer) and duration in seconds.
Observer = Callable[[str, str, int, float], None]
#: These errors are raised before any byte of the request is sent. httpx's ConnectError proves nothing: the transport
#: also raises it for a connection that drops after the request.
_NEVER_SENT = (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError)


@dataclass(frozen=True)
class Credentials:
    #: This is called for each request, so that a rotated token needs no restart.
    token: Callable[[], str]
    #: Messages use this text to say where the token comes from.
    source: str
    header: str = "Authorization"
    prefix: str = "Bearer "


@dataclass(frozen=True)
class JsonReply:
    status: int
    #: This is None when the body is not JSON, as when a proxy answers in the platform's place.
    json: Any


class ReplyTooLarge(Unavailable):
    """The platform's reply is larger than `MAX_REPLY_BYTES`."""


class _NoAnswer(Unavailable):
    """The connection could not be made, or the platform did not answer in time."""


class Session:
    """Sends authenticated requests to one platform, and keeps its token out of every message."""

    def __init__(
        self,
        url: str,
        credentials: Credentials,
        *,
        verify: ssl.SSLContext | bool = True,
        timeout: float = TIMEOUT,
        transport: httpx.AsyncBaseTransport | None = None,
        observe: Observer | None = None,
    ) -> None:
        self._observe = observe
        self._unanswered = self._in_flight = 0
        self._silence = ""
        self.url = url.rstrip("/")
        self._credentials = credentials
        self.timeout = timeout
        self._client = httpx.AsyncClient(
            base_url=self.url,
            transport=transport or _transport(self.url, verify),
            timeout=httpx.Timeout(timeout, connect=min(timeout / 2, 5)),
            # Replies must be uncompressed, so that the cap on a reply is also a cap on memory.
            headers={"Accept": "application/json", "Accept-Encoding": "identity", "User-Agent": "evalkeeper"},
        )

    async def close(self) -> None:
        await self._client.aclose()

    def redact(self, text: str) -> str:
        return text.replace(self._token(), "[token]")

    def quote(self, text: str, limit: int = 300) -> str:
        """Makes a text from the platform fit for a status: short, on one line, and without the token."""
        printable = re.sub(r"[\x00-\x1f\x7f\ud800-\udfff]+", " ", self.redact(text))
        return clip(printable.strip(), limit)

    async def send(
        self,
        method: str,
        path: str,
        *,
        query: Query | None = None,
        body: Mapping[str, Any] | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> JsonReply:
        """Returns a reply that is a success or a client error, and raises for anything else. It never sends twice."""
        headers = {self._credentials.header: self._credentials.prefix + self._token(), **(headers or {})}
        if self._unanswered >= MAX_UNANSWERED and self._in_flight:
            raise Unavailable(self._silence, not_taken=True)
        self._in_flight += 1
        try:
            return await self._exchange(method, path, query, body, headers)
        except _NoAnswer as silence:
            self._unanswered, self._silence = self._unanswered + 1, silence.message
            raise
        finally:
            self._in_flight -= 1

    async def _exchange(
        self, method: str, path: str, query: Query | None, body: Mapping[str, Any] | None, headers: Mapping[str, str]
    ) -> JsonReply:
        status, began, observe = 0, time.monotonic(), self._observe
        try:
            async with (
                asyncio.timeout(self.timeout),
                self._client.stream(method, path, params=query, json=body, headers=headers) as response,
            ):
                status, self._unanswered = response.status_code, 0
                self._refuse_unusable(response)
                return JsonReply(response.status_code, _parse(await self._read(response)))
        except (httpx.HTTPError, aiohttp.ClientError, TimeoutError) as error:
            raise self._classify(error) from None
        except asyncio.CancelledError:
            observe = None  # we stopped waiting, which says nothing of the platform
            raise
        finally:
            if observe:
                observe(method, path, status, time.monotonic() - began)

    def _classify(self, error: Exception) -> ReconcileError:
        if isinstance(error.__cause__, aiohttp.ClientConnectorCertificateError):
            message = f"the certificate of {self.url} is not trusted: give its CA in caBundle or SSL_CERT_FILE"
            return Unauthorized(f"{message} ({self.quote(str(error.__cause__.certificate_error))})", Reason.UNTRUSTED)
        if isinstance(error.__cause__, _NEVER_SENT):
            cause = getattr(error.__cause__, "strerror", None) or "timed out"
            return _NoAnswer(f"cannot connect to the platform at {self.url}: {self.quote(cause)}", not_taken=True)
        if isinstance(error, TimeoutError | httpx.TimeoutException):
            return _NoAnswer(f"the platform at {self.url} gave no answer in {self.timeout:g} s")
        return Unavailable(f"the platform at {self.url} broke off its answer")

    def _token(self) -> str:
        try:
            token = self._credentials.token().strip()
        except (OSError, UnicodeError) as error:
            cause = getattr(error, "strerror", None) or "it is not text"
            raise Unauthorized(f"cannot read the token from {self._credentials.source}: {cause}") from None
        if not re.fullmatch(r"[\x21-\x7e]+", token):
            raise Unauthorized(f"the token in {self._credentials.source} is empty, or holds spaces or non-ASCII")
        return token

    def _refuse_unusable(self, response: httpx.Response) -> None:
        status = response.status_code
        answered = f"the platform at {self.url} answered HTTP {status}"
        if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
            raise Unauthorized(f"{answered}: check the token in {self._credentials.source}, and its rights")
        if 300 <= status < 400:
            raise Unavailable(f"{answered}, and redirects are not followed: check the URL")
        if status in (HTTPStatus.TOO_MANY_REQUESTS, HTTPStatus.REQUEST_TIMEOUT) or status >= 499:
            raise Unavailable(
                answered,
                not_taken=status == HTTPStatus.TOO_MANY_REQUESTS,
                retry_after=min(retry_after(response.headers) or 0, MAX_RETRY_AFTER),
            )

    async def _read(self, response: httpx.Response) -> bytes:
        if (body := await read_at_most(response.aiter_bytes(), MAX_REPLY_BYTES)) is None:
            raise ReplyTooLarge(f"the platform at {self.url} sent a reply of more than {MAX_REPLY_BYTES >> 20} MiB")
        return body


def _transport(url: str, verify: ssl.SSLContext | bool) -> httpx.AsyncBaseTransport:
    """Returns a transport on aiohttp, since httpx's own takes three times the CPU for each request."""
    proxy = proxy_for(url)
    if proxy and not re.fullmatch(r"https?://([^/\s]*@)?([\w.-]+|\[[\da-fA-F:.]+\])(:\d+)?/?", proxy):
        # The message does not quote the proxy's URL, which may hold a password.
        raise Unavailable(
            f"the proxy for {url} in HTTPS_PROXY or HTTP_PROXY is not http(s)://host:port", not_taken=True
        )
    # An idle connection is dropped well before the five seconds after which common servers close it. If a launch were
    # sent into a closing connection, we could not tell whether it had arrived.
    limits = httpx.Limits(max_connections=100, keepalive_expiry=2)
    return AiohttpTransport(verify=trust_for(url, verify), limits=limits, proxy=httpx.Proxy(proxy) if proxy else None)


def _parse(body: bytes) -> Any:
    try:
        return json.loads(body)
    except (ValueError, RecursionError):
        return None


W = TypeVar("W", bound=Wire)


def read(session: Session, model: type[W], data: Any) -> W:
    """Validates a reply's JSON with the model. Raises `Unavailable`, naming the first fault, if it does not fit."""
    try:
        return model.model_validate(data)
    except ValidationError as error:
        first = error.errors()[0]
        where = session.quote(".".join(map(str, first["loc"])), 80)
        cause = f"{where}: {first['msg']}" if where else "not a JSON object"
        what = model.__name__.removeprefix("Aip").removeprefix("LatticeFlow")
        raise Unavailable(f"the platform at {session.url} sent an unreadable {what} ({cause})") from None


def body_of(
    session: Session,
    request: str,
    reply: JsonReply,
    cause_field: str,
    mismatches: Callable[[dict[str, Any]], Sequence[Mismatch]] = lambda _: (),
) -> Any:
    """Returns the JSON of a successful reply. For a client error, it raises the port's matching error."""
    if reply.status < 400:
        return reply.json
    answered = f"the platform at {session.url} answered {request} with HTTP {reply.status}"
    if not isinstance(reply.json, dict):
        # An ingress says 404 too while its backend restarts, and that proves nothing.
        raise Unavailable(f"{answered}, and not in JSON: if this lasts, check the URL")
    message = f"{answered}: {session.quote(str(reply.json.get(cause_field) or 'no detail'))}"
    if reply.status == HTTPStatus.NOT_FOUND:
        raise Absent(message)
    if reply.status == HTTPStatus.GONE:
        raise Gone(message)
    if reply.status == HTTPStatus.CONFLICT:
        raise Contended(message)
    raise Refused(message, mismatches(reply.json))

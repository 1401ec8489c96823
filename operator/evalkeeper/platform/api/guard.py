"""Checks a request's token and size before any of its body is read."""

import hmac

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from evalkeeper.platform.catalog.entries import MAX_UPLOAD_BYTES

MAX_BODY_BYTES = 2**20
#: By the first step of the path. A declared dataset's file is a third larger in base64.
_LARGER_LIMITS = {"catalog": MAX_UPLOAD_BYTES, "declared-datasets": 2 * MAX_BODY_BYTES}


class RequestGuard:
    """Middleware and not a dependency, because FastAPI reads the body before it runs dependencies."""

    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app = app
        self._token = token.encode()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["path"] == "/healthz":
            return await self._app(scope, receive, send)
        headers = Headers(scope=scope)
        if not self._authorized(headers.get("authorization", "")):
            detail = "the bearer token is missing or wrong: send the platform's AIP_TOKEN"
            refusal = JSONResponse({"detail": detail}, 401, {"WWW-Authenticate": "Bearer"})
            return await refusal(scope, receive, send)
        limit = _LARGER_LIMITS.get(scope["path"].removeprefix("/").partition("/")[0], MAX_BODY_BYTES)
        return await self._app(scope, _limited(receive, limit, int(headers.get("content-length", 0))), send)

    def _authorized(self, header: str) -> bool:
        scheme, _, token = header.partition(" ")
        return scheme.lower() == "bearer" and hmac.compare_digest(token.strip().encode(), self._token)


def _limited(receive: Receive, limit: int, declared: int) -> Receive:
    """Also counts the bytes received, since a chunked body declares no length."""
    received = 0

    async def limited() -> Message:
        nonlocal received
        if declared <= limit:
            message = await receive()
            received += len(message.get("body", b""))
            if received <= limit:
                return message
        raise HTTPException(413, f"the request body is over the limit of {limit // 2**20} MiB")

    return limited

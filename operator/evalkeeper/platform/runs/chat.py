"""Calls to an OpenAI-compatible chat completions endpoint."""

import asyncio
import random
from typing import Self

import aiohttp
from pydantic import BaseModel, Field, ValidationError

from evalkeeper.domain.problems import clip
from evalkeeper.platform.catalog.entries import Connection
from evalkeeper.platform.errors import Unscorable, field_faults
from evalkeeper.platform.proxies import proxy_for
from evalkeeper.platform.runs.scoring import Reply

MAX_REPLY_BYTES = 2**20
_FIRST_BACKOFF_SECONDS = 0.5
_MAX_BACKOFF_SECONDS = 30
# Servers that check no key are often given a placeholder such as EMPTY, which an honest answer may contain.
_SHORTEST_REAL_KEY = 8


class _Transient(Unscorable):
    """Another attempt may go better."""


class _Message(BaseModel):
    content: str


class _Choice(BaseModel):
    message: _Message


class _Completion(BaseModel):
    choices: list[_Choice] = Field(min_length=1)
    model: str | None = None


class Chat:
    def __init__(self, connection: Connection, key: str | None) -> None:
        self._connection = connection
        self._key = key
        self._url = f"{connection.url.rstrip('/')}/chat/completions"
        self._proxy = proxy_for(self._url)

    async def __aenter__(self) -> Self:
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=self._connection.concurrency),
            timeout=aiohttp.ClientTimeout(total=self._connection.timeout_seconds),
            cookie_jar=aiohttp.DummyCookieJar(),
        )
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._session.close()

    async def ask(self, prompt: str) -> Reply:
        """Raises `Unscorable` once the retries are used up, or at once where they cannot help."""
        attempt = 1
        while True:
            try:
                return await self._attempt(prompt)
            except Unscorable as error:
                if not isinstance(error, _Transient) or attempt > self._connection.max_retries:
                    # The key goes before the cut, or the cut could leave half of it.
                    cause = clip(" ".join(self._without_key(error.message).split()), 300)
                    raise Unscorable(f"connection {self._connection.id!r}, attempt {attempt}: {cause}") from None
            backoff = min(_FIRST_BACKOFF_SECONDS * 2 ** (attempt - 1), _MAX_BACKOFF_SECONDS)
            await asyncio.sleep(random.uniform(backoff / 2, backoff))
            attempt += 1

    async def _attempt(self, prompt: str) -> Reply:
        status, body = await self._post(prompt)
        if status in (401, 403):
            # The body stays out: providers quote part of the key in it.
            raise Unscorable(f"HTTP {status}: the endpoint refused the credentials; check api_key_env")
        if 300 <= status < 400:
            raise Unscorable(f"HTTP {status}: redirects are not followed; give the final url")
        if status >= 400:
            failure = _Transient if status in (408, 429) or status >= 500 else Unscorable
            raise failure(f"HTTP {status}: {body.decode(errors='replace')}")
        try:
            completion = _Completion.model_validate_json(body)
        except ValidationError as error:
            raise Unscorable(f"the reply is no chat completion with text: {field_faults(error.errors())}") from None
        model = clip(self._without_key(completion.model), 256) if completion.model else None
        return Reply(self._without_key(completion.choices[0].message.content), model)

    async def _post(self, prompt: str) -> tuple[int, bytes]:
        try:
            async with self._session.post(
                self._url,
                json={"model": self._connection.model, "messages": [{"role": "user", "content": prompt}]},
                headers={"Authorization": f"Bearer {self._key}"} if self._key else None,
                proxy=self._proxy,
                allow_redirects=False,
            ) as response:
                body = bytearray()
                async for chunk in response.content.iter_any():
                    body += chunk
                    if len(body) > MAX_REPLY_BYTES:
                        raise Unscorable(f"the reply is over the limit of {MAX_REPLY_BYTES // 2**20} MiB")
                return response.status, bytes(body)
        except TimeoutError:
            raise _Transient(f"no reply within {self._connection.timeout_seconds:g} s") from None
        except aiohttp.ClientHttpProxyError as error:
            # Its own message quotes the proxy's URL, password included.
            raise _Transient(f"the proxy answered HTTP {error.status}") from None
        except aiohttp.ClientError as error:
            raise _Transient(f"{type(error).__name__}: {error}") from None

    def _without_key(self, text: str) -> str:
        if self._key is None or len(self._key) < _SHORTEST_REAL_KEY:
            return text
        return text.replace(self._key, "[redacted]")

"""Keeps a client for the default platform and for each EvalPlatform. No client is given another's token."""

import asyncio
import ssl
import time
from dataclasses import dataclass, field, replace
from functools import partial

from evalkeeper.controllers.secrets import read_credential
from evalkeeper.domain.errors import Invalid, Missing, Reason
from evalkeeper.providers.aip.client import Aip
from evalkeeper.providers.http import Credentials, Session
from evalkeeper.providers.latticeflow.client import LatticeFlow
from evalkeeper.providers.latticeflow.wire import KEY_HEADER
from evalkeeper.providers.port import Platform, Unauthorized
from evalkeeper.providers.settings import check_url
from evalkeeper.resources.base import ObjectKey
from evalkeeper.resources.evalplatform import EVAL_PLATFORM, EvalPlatform, EvalPlatformSpec
from evalkeeper.runtime.informer import Informer
from evalkeeper.runtime.metrics import PlatformCalls

#: A token's Secret is cached for this long. Watching Secrets would need the right to list all of them.
TOKEN_SECONDS = 5


@dataclass
class _Client:
    spec: EvalPlatformSpec
    calls: PlatformCalls
    session: Session = field(init=False)
    platform: Platform = field(init=False)
    token: str = field(default="", repr=False)
    read_at: float = -TOKEN_SECONDS
    reading: asyncio.Lock = field(default_factory=asyncio.Lock)


class PlatformPool:
    """Implements the controllers' `Platforms`."""

    def __init__(self, informer: Informer, default: Platform | None, timeout: float) -> None:
        self._informer = informer
        self._default = default
        self._timeout = timeout
        self._clients: dict[ObjectKey, _Client] = {}
        self._closing: set[asyncio.Task[None]] = set()

    async def get(self, namespace: str, name: str | None) -> Platform:
        return await (await self._shared(namespace, name)).within(namespace)

    async def _shared(self, namespace: str, name: str | None) -> Platform:
        if name is None:
            if self._default is None:
                message = "the operator has no default platform: give it AIP_API_URL, or set spec.platformRef"
                raise Missing(Reason.PLATFORM_NOT_FOUND, message)
            return self._default
        key = ObjectKey(EVAL_PLATFORM, namespace, name)
        obj: EvalPlatform | None = self._informer.cached(key)
        if obj is None:
            message = f"spec.platformRef.name: this namespace has no EvalPlatform {name!r}: ask an admin for it"
            raise Missing(Reason.PLATFORM_NOT_FOUND, message)
        try:
            client = self._client(key, obj.spec)
        except Invalid as error:
            # The object that names this platform is not at fault, so it must keep retrying.
            raise Unauthorized(f"{obj}: {error.message}", Reason.INVALID_PLATFORM) from None
        async with client.reading:
            if time.monotonic() - client.read_at >= TOKEN_SECONDS:
                ref, where = obj.spec.token_secret_ref, f"{obj}: spec.tokenSecretRef"
                client.token = (await read_credential(self._informer, namespace, ref.name, ref.key, where)).value
                client.read_at = time.monotonic()
        return client.platform

    def forget(self, key: ObjectKey) -> None:
        if client := self._clients.pop(key, None):
            client.calls.forget()
            task = asyncio.create_task(self._retire(client))
            self._closing.add(task)
            task.add_done_callback(self._closing.discard)

    async def close(self) -> None:
        for task in self._closing:
            task.cancel()
        for client in self._clients.values():
            await client.session.close()

    async def _retire(self, client: _Client) -> None:
        try:
            # Reconciles that are under way may still be using the client.
            await asyncio.sleep(10 * self._timeout)
        finally:
            await client.session.close()

    def _client(self, key: ObjectKey, spec: EvalPlatformSpec) -> _Client:
        if (client := self._clients.get(key)) and client.spec == spec:
            return client
        try:
            check_url(spec.url, "spec.url")
            verify = ssl.create_default_context(cadata=spec.ca_bundle) if spec.ca_bundle else True
        except (ValueError, TypeError, ssl.SSLError) as error:
            cause = str(error) if type(error) is ValueError else "spec.caBundle holds no readable certificate"
            raise Invalid(Reason.INVALID_SPEC, cause) from None
        self.forget(key)
        fresh = _Client(spec, PlatformCalls(f"{key.namespace}/{key.name}"))
        credentials = Credentials(lambda: fresh.token, f"the Secret {spec.token_secret_ref.name}")
        connect = partial(Session, verify=verify, timeout=self._timeout, observe=fresh.calls)
        if spec.provider == "latticeflow":
            fresh.session = connect(f"{spec.url.rstrip('/')}/api", replace(credentials, header=KEY_HEADER, prefix=""))
            fresh.platform = LatticeFlow(fresh.session, spec.ai_app or "")
        else:
            fresh.session = connect(spec.url, credentials)
            fresh.platform = Aip(fresh.session, spec.workspace_id)
        self._clients[key] = fresh
        return fresh

"""Serves the webhooks `hold` and `pin` with kopf.

kopf's server and admission engine run here without its operator loop. That loop would take the process's signals, make
the webhooks wait for API discovery, and stop them on SIGTERM while the API server still sends requests.
"""

import asyncio
import copy
import logging
import ssl
from collections.abc import AsyncGenerator, AsyncIterator, Collection, Mapping
from contextlib import aclosing, asynccontextmanager
from dataclasses import dataclass
from functools import partial
from http import HTTPStatus
from typing import Any, cast

import kopf
from aiohttp import web
from kopf._cogs.structs.references import Insights
from kopf._core.engines.admission import MemoGetter, serve_admission_request

from evalkeeper.kube.client import Json, Kube, KubeError
from evalkeeper.webhooks.admission import admit_deployment, admit_pod
from evalkeeper.webhooks.registration import Registration

logger = logging.getLogger(__name__)

#: A review holds an object twice, and the API server takes objects of 3 MiB. aiohttp's own limit is 1 MiB.
MAX_REVIEW_BYTES = 16 * 2**20
_DEPLOYMENTS = kopf.Resource("apps", "v1", "deployments")
_PODS = kopf.Resource("", "v1", "pods")


@dataclass(frozen=True)
class WebhookOptions:
    address: str
    port: int
    configuration: str
    #: The webhooks answer for this many seconds after SIGTERM, while the pod's endpoint is withdrawn.
    shutdown_delay: float


@asynccontextmanager
async def serve_webhooks(
    kube: Kube, options: WebhookOptions, namespaces: Collection[str], stop: asyncio.Event
) -> AsyncIterator[Registration]:
    """Listens and registers on entry. With no `namespaces`, the webhooks act in all of them."""
    registration = Registration(kube, options.configuration)
    review = partial(
        serve_admission_request,
        registry=_handlers(kube, namespaces),
        settings=kopf.OperatorSettings(),
        insights=Insights(webhook_resources={_DEPLOYMENTS, _PODS}),
        memories=_NoMemories(),
        memobase=cast(Any, None),
        indices={},
    )

    async def endpoint_is_withdrawn() -> None:
        await stop.wait()
        await asyncio.sleep(options.shutdown_delay if registration.registered else 0)

    server = _Server(options, registration.tls, stop)
    async with aclosing(cast(AsyncGenerator[kopf.WebhookClientConfig, None], server(review))) as listening:
        try:
            logger.info("serving the webhooks at %s", (await anext(listening))["url"])
        except OSError as error:
            raise OSError(f"cannot serve the webhooks: {error.strerror}: choose another --webhook-port") from None
        await registration.start()
        keeping, withdrawal = asyncio.create_task(registration.keep()), asyncio.create_task(endpoint_is_withdrawn())
        # Only a bug ends that task. A replica must not go on with a certificate that nobody renews.
        keeping.add_done_callback(lambda _: stop.set())
        try:
            yield registration
            await withdrawal
            if keeping.done():
                keeping.result()
        finally:
            keeping.cancel()
            withdrawal.cancel()


def _handlers(kube: Kube, namespaces: Collection[str]) -> kopf.OperatorRegistry:
    registry = kopf.OperatorRegistry()
    own_username: str | None = None

    def is_watched(namespace: str | None, **_: Any) -> bool:
        """Nothing here would end a hold in another namespace, which may have an operator of its own."""
        return not namespaces or namespace in namespaces

    @kopf.on.mutate(*_DEPLOYMENTS, id="hold", when=is_watched, registry=registry)
    async def hold(
        body: kopf.Body, patch: kopf.Patch, userinfo: kopf.UserInfo, warnings: list[str], dryrun: bool, **request: Any
    ) -> None:
        nonlocal own_username
        try:
            own_username = own_username or await _username(kube)
            by_operator = userinfo.get("username") == own_username
            old = dict(request["old"]) if request["old"] else None
            admitted = await admit_deployment(kube, _copy(body), old, by_operator=by_operator, dry_run=dryrun)
        except KubeError as error:
            raise kopf.AdmissionError(str(error), HTTPStatus.SERVICE_UNAVAILABLE) from None
        warnings += admitted.warnings
        patch.fns.append(partial(_replace, admitted.obj))

    @kopf.on.mutate(*_PODS, id="pin", when=is_watched, registry=registry)
    async def pin(body: kopf.Body, patch: kopf.Patch, namespace: str | None, **_: Any) -> None:
        try:
            patch.fns.append(partial(_replace, admit_pod(_copy(body))))
        except Exception:
            # kopf would refuse the pod, and a refusal is final even under `failurePolicy: Ignore`.
            logger.exception("a pod in %s starts without its pins", namespace)

    return registry


async def _username(kube: Kube) -> str:
    review = await kube.request("POST", "/apis/authentication.k8s.io/v1/selfsubjectreviews", {})
    return str(review["status"]["userInfo"]["username"])


def _copy(body: Mapping[str, Any]) -> Json:
    """kopf makes the patch by comparing with the request's own object, so nothing may change that one."""
    return copy.deepcopy(dict(body))


def _replace(admitted: Json, body: Any) -> None:
    body.clear()
    body.update(admitted)


class _NoMemories(MemoGetter):
    """kopf keeps a memo for each updated object until a watch sees its deletion, and no watch runs here."""

    async def recall_memo(self, *_: Any, **__: Any) -> Any:
        return None


class _Server(kopf.WebhookServer):
    """kopf's own server reads its certificate from files, and stops listening for a moment when they change."""

    def __init__(self, options: WebhookOptions, tls: ssl.SSLContext, stop: asyncio.Event) -> None:
        super().__init__(addr=options.address, port=options.port, context=tls)
        self._stop = stop

    def _build_ssl(self) -> tuple[None, ssl.SSLContext | None]:
        return None, self.context

    async def _serve(self, fn: kopf.WebhookFn, request: web.Request) -> web.Response:  # type: ignore[override]
        response = await super()._serve(fn, request.clone(client_max_size=MAX_REVIEW_BYTES))
        if self._stop.is_set():
            response.force_close()  # the API server's next request then goes to a replica that stays
        return response

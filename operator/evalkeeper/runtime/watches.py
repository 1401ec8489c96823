"""kopf's part: it logs in and keeps the watches going, and each event goes to the cache."""

import asyncio
import itertools
from collections.abc import Sequence
from typing import Any, cast

import kopf

from evalkeeper.resources.base import GROUP, VERSION, Kind, Stored
from evalkeeper.resources.kinds import KINDS
from evalkeeper.runtime.cache import Cache, key_of
from evalkeeper.runtime.kube import PAGE, Json, load_configuration


async def watch(cache: Cache, namespaces: Sequence[str], ready: asyncio.Event) -> None:
    """Returns on SIGTERM or SIGINT."""
    registry = kopf.OperatorRegistry()
    kopf.on.login(registry=registry)(_login)
    for kind in KINDS:
        _subscribe(registry, cache, kind)
    await kopf.operator(
        registry=registry,
        settings=_settings(),
        standalone=True,
        clusterwide=not namespaces,
        namespaces=namespaces,
        ready_flag=ready,
    )


def _subscribe(registry: kopf.OperatorRegistry, cache: Cache, kind: Kind[Any, Any]) -> None:
    @kopf.on.event(GROUP, VERSION, kind.plural, id=kind.plural, registry=registry)
    async def observe(event: kopf.RawEvent, **_: Any) -> None:
        raw = cast(Json, event["object"])
        if event["type"] == "DELETED":
            cache.remove(key_of(Stored(kind, raw)), raw["metadata"]["uid"], final=raw)
        else:
            cache.put(kind, raw)


def _settings() -> kopf.OperatorSettings:
    settings = kopf.OperatorSettings()
    # Scanning would need the right to watch every CRD and namespace.
    settings.scanning.disabled = True
    settings.posting.enabled = False
    settings.watching.chunk_size = PAGE
    settings.watching.connect_timeout = 10
    settings.watching.reconnect_backoff = 1
    settings.networking.request_timeout = 60
    # kopf gives a watch up for good when these run out.
    settings.networking.error_backoffs = itertools.repeat(2)
    settings.networking.trust_env = True
    settings.queueing.idle_timeout = 0.5
    return settings


async def _login(**_: Any) -> kopf.ConnectionInfo:
    """kopf's own login prefers a pod's credentials to KUBECONFIG, and could watch another cluster than we write."""
    configuration, _namespace = await load_configuration()
    scheme, _space, token = (await configuration.get_api_key_with_prefix("BearerToken") or "").rpartition(" ")
    return kopf.ConnectionInfo(
        server=configuration.host,
        ca_path=configuration.ssl_ca_cert,
        insecure=not configuration.verify_ssl,
        scheme=scheme or None,
        token=token or None,
        certificate_path=configuration.cert_file,
        private_key_path=configuration.key_file,
        proxy_url=configuration.proxy,
        trust_env=True,
    )

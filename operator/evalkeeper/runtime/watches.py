"""kopf's part: it logs in and keeps the watches going, and each event goes to the cache."""

import asyncio
import itertools
import logging
import signal
from collections.abc import Sequence
from typing import Any, cast

import kopf

from evalkeeper.resources.base import GROUP, VERSION, Kind, Stored
from evalkeeper.resources.kinds import KINDS
from evalkeeper.runtime.cache import Cache, key_of
from evalkeeper.runtime.kube import PAGE, Json, load_configuration
from evalkeeper.runtime.vitals import Vitals

logger = logging.getLogger(__name__)


async def watch(cache: Cache, vitals: Vitals, namespaces: Sequence[str], silence: float, stop: asyncio.Event) -> None:
    """Returns on SIGTERM or SIGINT."""
    registry = kopf.OperatorRegistry()
    kopf.on.login(registry=registry)(_login)
    for kind in KINDS:
        _subscribe(registry, cache, vitals, kind)
    ours = asyncio.all_tasks()
    tasks = await kopf.spawn_tasks(
        registry=registry,
        settings=_settings(silence),
        standalone=True,
        clusterwide=not namespaces,
        namespaces=namespaces,
        stop_flag=stop,
    )
    stop_on_signals(stop)  # kopf has just taken them
    try:
        await kopf.run_tasks(tasks, ignored=ours)
    except Exception as error:
        # A stop during kopf's discovery fails its requests. The reconciles under way must still be finished.
        if not stop.is_set():
            raise
        logger.debug("kopf stopped with %r", error)


def stop_on_signals(stop: asyncio.Event) -> None:
    for ending in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(ending, stop.set)


def _subscribe(registry: kopf.OperatorRegistry, cache: Cache, vitals: Vitals, kind: Kind[Any, Any]) -> None:
    @kopf.on.event(GROUP, VERSION, kind.plural, id=kind.plural, registry=registry)
    async def observe(event: kopf.RawEvent, **_: Any) -> None:
        vitals.heard(kind)
        raw = cast(Json, event["object"])
        if event["type"] == "DELETED":
            cache.remove(key_of(Stored(kind, raw)), raw["metadata"]["uid"], final=raw)
        else:
            cache.put(kind, raw)


class _NoDiffs(kopf.DiffBaseStorage):
    """kopf copies each object to compare it with its last state, which only its other handlers need."""

    def build(self, **_: Any) -> kopf.BodyEssence:
        return {}

    def fetch(self, **_: Any) -> None:
        return None

    def store(self, **_: Any) -> None:
        return None


def _settings(silence: float) -> kopf.OperatorSettings:
    settings = kopf.OperatorSettings()
    # Scanning would need the right to watch every CRD and namespace.
    settings.scanning.disabled = True
    settings.posting.enabled = False
    settings.watching.chunk_size = PAGE
    settings.watching.inactivity_timeout = silence
    settings.persistence.diffbase_storage = _NoDiffs()
    settings.watching.connect_timeout = 10
    settings.watching.reconnect_backoff = 1
    settings.networking.request_timeout = 60
    # kopf gives a watch up for good when these run out.
    settings.networking.error_backoffs = itertools.repeat(2)
    settings.networking.trust_env = True
    settings.queueing.idle_timeout = 0.1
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

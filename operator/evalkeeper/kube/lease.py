"""Elects a leader among the operator's replicas, with a Kubernetes Lease.

The election in the `kubernetes` package cannot release a Lease, so each handover would wait for it to expire. It also
goes on leading for its whole renew deadline after it has seen another holder.
"""

import asyncio
import logging
import os
import secrets
import socket
from contextlib import suppress
from typing import NoReturn

from evalkeeper.kube.client import Json, Kube, KubeError

logger = logging.getLogger(__name__)

#: No ConfigMap or Secret may have this name: kustomize would rewrite the Role's `resourceNames` to its hashed name.
NAME = "evalkeeper-leader"


def leases_path(namespace: str) -> str:
    return f"/apis/coordination.k8s.io/v1/namespaces/{namespace}/leases"


class Lease:
    """Acquires and renews the Lease. It expires by our monotonic clock, counted from its last observed change."""

    def __init__(self, kube: Kube, duration: int) -> None:
        self._kube = kube
        self._duration = duration
        self._identity = f"{socket.gethostname()}_{secrets.token_hex(4)}"
        self._path = f"{leases_path(kube.namespace)}/{NAME}"
        self._exit_timer: asyncio.TimerHandle | None = None

    async def acquire(self) -> None:
        loop, seen, since = asyncio.get_running_loop(), None, 0.0
        while True:
            try:
                lease = await self._kube.get(self._path)
                spec = lease["spec"] if lease else {}
                # A Lease that is deleted under its holder counts as a change, and not as free.
                if spec != (seen or {}) or (seen is None and spec):
                    seen, since = spec, loop.time()
                held_by_another = spec.get("holderIdentity") not in (None, "", self._identity)
                was_deleted = lease is None and seen is not None
                is_free = not (held_by_another or was_deleted)
                if is_free or loop.time() - since > spec.get("leaseDurationSeconds", self._duration):
                    return await self._claim(lease)
            except KubeError as error:
                if error.status == 403:
                    raise
                logger.debug("the Lease: %s", error)
            await asyncio.sleep(min(1, self._duration / 5))

    async def keep(self) -> NoReturn:
        while True:
            await asyncio.sleep(self._duration / 7.5)
            try:
                async with asyncio.timeout(self._duration / 3):
                    lease = await self._kube.get(self._path)
                    if lease and lease["spec"].get("holderIdentity") != self._identity:
                        _exit_at_once("another replica holds the Lease")
                    await self._claim(lease)
            except (KubeError, TimeoutError) as error:
                logger.warning("could not renew the Lease: %s", str(error) or "timed out")

    async def release(self) -> None:
        if self._exit_timer:
            self._exit_timer.cancel()
            with suppress(KubeError, TimeoutError):
                async with asyncio.timeout(3):
                    lease = await self._kube.get(self._path)
                    if lease and lease["spec"].pop("holderIdentity", None) == self._identity:
                        await self._kube.request("PUT", self._path, lease)

    async def _claim(self, lease: Json | None) -> None:
        """Takes or renews the Lease. The write carries its resourceVersion, so only one of two claims succeeds."""
        loop, now = asyncio.get_running_loop(), self._kube.clock.now().strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        began, body = loop.time(), lease or {"metadata": {"name": NAME}, "spec": {}}
        spec = body["spec"]
        if spec.get("holderIdentity") != self._identity:
            spec |= {"acquireTime": now, "leaseTransitions": spec.get("leaseTransitions", -1) + 1}
        spec |= {"holderIdentity": self._identity, "leaseDurationSeconds": self._duration, "renewTime": now}
        await self._kube.request(*(("PUT", self._path) if lease else ("POST", self._path.rpartition("/")[0])), body)
        if self._exit_timer:
            self._exit_timer.cancel()
        # Unless we renew the Lease, we exit well before another replica can consider it expired.
        self._exit_timer = loop.call_at(
            began + self._duration * 2 / 3, _exit_at_once, "the Lease was not renewed in time"
        )


def _exit_at_once(cause: str) -> NoReturn:
    """Exits without cleaning up, since reconciles would go on acting meanwhile. They are safe against a crash."""
    logger.error("stopping at once: %s", cause)
    os._exit(2)

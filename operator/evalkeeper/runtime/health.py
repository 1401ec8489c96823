"""Serves /healthz, /readyz and /metrics. A platform's outage fails no probe, since a restart would not help."""

import logging
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from evalkeeper.resources.base import Kind, ObjectKey
from evalkeeper.runtime.workqueue import WorkQueue

logger = logging.getLogger(__name__)


class HealthCheck:
    def __init__(self, queue: WorkQueue[ObjectKey], watch_timeout: float, reconcile_timeout: float) -> None:
        self.ready = False
        self._queue = queue
        self._watch_timeout = watch_timeout
        self._reconcile_timeout = reconcile_timeout
        self._missed_at: dict[Kind[Any, Any], float] = {}

    def event_seen(self, kind: Kind[Any, Any]) -> None:
        self._missed_at.pop(kind, None)

    def event_missed(self, kind: Kind[Any, Any]) -> None:
        """Notes that a list showed a change which the watch had not delivered.

        A working watch delivers the change when it reconnects, so a watch that stays silent is dead.
        """
        self._missed_at.setdefault(kind, time.monotonic())

    def failure(self) -> str | None:
        for kind, since in self._missed_at.items():
            if time.monotonic() - since > 2 * self._watch_timeout:
                return f"the watch of {kind.plural} is dead"
        if self._queue.longest_processing() > 1.5 * self._reconcile_timeout:
            return "a reconcile is stuck past its time limit"
        return None


@asynccontextmanager
async def serve_probes(host: str, port: int, health: HealthCheck) -> AsyncIterator[None]:
    async def healthz(_: web.Request) -> web.Response:
        failure = health.failure()
        if failure:
            logger.error("unhealthy: %s", failure)
        return web.Response(status=500 if failure else 200, text=f"{failure or 'ok'}\n")

    async def readyz(_: web.Request) -> web.Response:
        return web.Response(text="ok\n") if health.ready else web.Response(status=503, text="starting\n")

    async def metrics(_: web.Request) -> web.Response:
        return web.Response(body=generate_latest(), headers={"Content-Type": CONTENT_TYPE_LATEST})

    app = web.Application()
    app.add_routes([web.get("/healthz", healthz), web.get("/readyz", readyz), web.get("/metrics", metrics)])
    runner = web.AppRunner(app, access_log=None)
    await runner.setup()
    try:
        await web.TCPSite(runner, host, port).start()
        logger.info("serving probes and metrics on %s:%d", host, runner.addresses[0][1])
        yield
    finally:
        await runner.cleanup()

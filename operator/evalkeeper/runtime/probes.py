"""/healthz, /readyz and /metrics. A platform outage fails none of them: a restart would not help."""

import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from evalkeeper.runtime.vitals import Vitals

logger = logging.getLogger(__name__)


@asynccontextmanager
async def serve_probes(host: str, port: int, vitals: Vitals) -> AsyncIterator[None]:
    async def healthz(_: web.Request) -> web.Response:
        ailment = vitals.ailment()
        if ailment:
            logger.error("unhealthy: %s", ailment)
        return web.Response(status=500 if ailment else 200, text=f"{ailment or 'ok'}\n")

    async def readyz(_: web.Request) -> web.Response:
        return web.Response(text="ok\n") if vitals.ready else web.Response(status=503, text="starting\n")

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

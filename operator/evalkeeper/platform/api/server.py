"""Starts and stops the server process."""

import gc
import logging
import os
import signal
import socket
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import uvicorn

from evalkeeper.evaluation.datasets.catalog_file import read_catalog
from evalkeeper.evaluation.errors import EvaluationError
from evalkeeper.evaluation.memory import WorkLock, return_freed_memory
from evalkeeper.evaluation.scoring.large_rows import ScoringInTurn
from evalkeeper.evaluation.scoring.process import forked_process
from evalkeeper.evaluation.targets.addresses import AddressRule
from evalkeeper.platform.api.app import create_app
from evalkeeper.platform.client.token import platform_token
from evalkeeper.platform.store.catalog_loader import load_catalog
from evalkeeper.platform.store.keyring import Keyring
from evalkeeper.platform.store.postgres import open_postgres, parse_url
from evalkeeper.platform.store.sqlite import open_sqlite
from evalkeeper.platform.workers.dataset_loader import DatasetLoader
from evalkeeper.platform.workers.row_checker import RowChecker
from evalkeeper.platform.workers.supervisor import Supervisor

log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class Settings:
    host: str
    port: int
    #: This is SQLite's data directory, or PostgreSQL's URL.
    store: Path | str = field(repr=False)
    lease_seconds: float
    catalog: Path | None
    workspace: str
    #: A namespace may name only these hosts. If there are none, it may name any that the address rule allows.
    allowed_hosts: tuple[str, ...]


def serve(settings: Settings, environ: Mapping[str, str]) -> None:
    """Runs the server until SIGTERM or SIGINT. The catalog is loaded before the port is opened."""
    token = platform_token(environ)
    host, catalog = settings.host, settings.catalog
    address_rule = AddressRule.of(host, settings.allowed_hosts)
    if isinstance(settings.store, Path):
        opening, password = open_sqlite(settings.store), None
    else:
        url = parse_url(settings.store)
        opening, password = open_postgres(url), url.password
    return_freed_memory()
    # libuv resolves names on half of these threads. With its own four, two names that stall would block all others.
    os.environ.setdefault("UV_THREADPOOL_SIZE", "64")
    with forked_process() as child, opening as database:
        if catalog is not None:
            for line in load_catalog(database, read_catalog(catalog, settings.workspace)).lines():
                log.info("%s", line)
        keyring = Keyring(environ, token, password)
        large_work = WorkLock()
        scorer = ScoringInTurn(large_work, started=child)
        supervisor = Supervisor(database, keyring, scorer, settings.lease_seconds, address_rule)
        config = uvicorn.Config(
            create_app(
                database,
                token,
                supervisor,
                address_rule,
                keyring,
                DatasetLoader(database, address_rule, settings.lease_seconds, large_work),
                RowChecker(database, scorer),
            ),
            loop="uvloop",
            http="httptools",
            lifespan="on",
            ws="none",
            log_config=None,
            access_log=False,
            server_header=False,
            # This is longer than clients keep an idle connection, so that we never close one during a POST.
            timeout_keep_alive=75,
            timeout_graceful_shutdown=5,
        )
        server = uvicorn.Server(config)
        # uvicorn raises the signal again when it is done. The default handler would kill us before clean-up.
        for stop in (signal.SIGTERM, signal.SIGINT):
            signal.signal(stop, server.handle_exit)
        with _listen(host, settings.port) as listener:
            log.info("listening on http://%s:%d", f"[{host}]" if ":" in host else host, listener.getsockname()[1])
            # Objects loaded by now are never freed. Freezing them keeps full collections short.
            gc.freeze()
            server.run([listener])
    log.info("stopped")


def _listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise EvaluationError(f"cannot listen on {host} port {port}: {error.strerror}") from None
    # asyncio sets this only on sockets that it made. Without it, each reply waits for a delayed ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener

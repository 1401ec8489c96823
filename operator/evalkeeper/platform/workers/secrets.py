"""Finds a connection's secrets for a run: the catalog's in the environment, and a namespace's in the database."""

import asyncio
import logging
import time

from evalkeeper.evaluation.connections import AnyConnection, NamespaceConnection
from evalkeeper.evaluation.errors import EvaluationError
from evalkeeper.evaluation.targets.credentials import Secrets
from evalkeeper.evaluation.targets.headers import CallHeaders
from evalkeeper.platform.store.keyring import Keyring
from evalkeeper.platform.workers.worker import Worker

log = logging.getLogger(__name__)

#: After the platform's token is rotated, the operator sends the secrets again. It checks once a minute.
RESEND_SECONDS = 300
_POLL_SECONDS = 1


async def call_headers(connection: AnyConnection, run_id: str, keyring: Keyring, worker: Worker) -> CallHeaders:
    if not isinstance(connection, NamespaceConnection):
        return CallHeaders(connection, run_id, keyring.from_environment(connection))
    if not connection.has_secrets:
        return CallHeaders(connection, run_id, Secrets())

    async def load() -> Secrets | None:
        return await asyncio.to_thread(keyring.unseal, connection, await worker.sealed_secrets(connection))

    deadline = time.monotonic() + RESEND_SECONDS
    if (secrets := await load()) is None:
        log.warning("connection %s: waiting for its secrets to be sent again", connection.key(connection.workspace_id))
    while secrets is None:
        if time.monotonic() >= deadline:
            raise EvaluationError(
                f"connection {connection.id!r}: its secrets were stored under an earlier token of the platform, and "
                f"were not sent again within {RESEND_SECONDS} s: check that the EvalConnection is Ready, and run again"
            )
        await asyncio.sleep(_POLL_SECONDS)
        secrets = await load()
    return CallHeaders(connection, run_id, secrets, load)

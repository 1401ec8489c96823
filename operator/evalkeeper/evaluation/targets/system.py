"""The system under test, as the engine sees it. To add a kind, implement the protocol and open it in `open_system`."""

from contextlib import AbstractAsyncContextManager
from typing import Protocol

from evalkeeper.evaluation.results import Attempts, Reply
from evalkeeper.evaluation.scorers.metric import Cells
from evalkeeper.evaluation.targets.chat import ChatSystem
from evalkeeper.evaluation.targets.endpoint import EndpointAccess
from evalkeeper.evaluation.targets.json_api import JsonSystem
from evalkeeper.evaluation.targets.limiter import Limiter


class SystemUnderTest(Protocol):
    #: The engine holds one of its slots during each `respond`.
    limiter: Limiter

    async def respond(self, cells: Cells, attempts: Attempts) -> Reply:
        """Returns the complete answer to one dataset row, of at most `MAX_REPLY_BYTES`, and fills in `attempts`.

        Raises `Unscorable` for an error row (`NoAnswer` to keep the reply), and `PlatformError` to fail the run.
        """


def open_system(endpoint: EndpointAccess) -> AbstractAsyncContextManager[SystemUnderTest]:
    return JsonSystem(endpoint) if endpoint.connection.http else ChatSystem(endpoint)

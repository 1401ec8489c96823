"""A platform made of literal replies, so that the client is held to the contract and not to our own server."""

import json

import httpx
import pytest

from evalkeeper.providers.aip.client import Aip
from evalkeeper.providers.http import Credentials, Session


class Script:
    token = "tok-5ecret"

    def __init__(self):
        self.requests = []
        self._replies = []

    def reply(self, text, status=200, **headers):
        self._replies.append(httpx.Response(status, text=text, headers=headers))

    def fail(self, error):
        self._replies.append(error)

    def __call__(self, request):
        self.requests.append(request)
        reply = self._replies.pop(0)
        if isinstance(reply, Exception):
            raise reply
        return reply

    def lines(self):
        return [f"{request.method} {request.url.raw_path.decode()}" for request in self.requests]

    def body(self):
        return json.loads(self.requests[-1].content)


@pytest.fixture
def script():
    return Script()


@pytest.fixture
async def aip(script):
    credentials = Credentials(lambda: script.token, "AIP_TOKEN")
    session = Session("https://aip.test/api/", credentials, transport=httpx.MockTransport(script))
    yield Aip(session, "ws-1")
    await session.close()

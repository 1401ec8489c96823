import secrets

import pytest

from support.platform_endpoint import Endpoint
from support.platform_server import TOKEN, Server, Workspace


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    keys = {"BOT_KEY": "sk-test-0123456789abcdef", "TOKEN_UNDER_ANOTHER_NAME": TOKEN}
    with Server(tmp_path_factory.mktemp("platform"), **keys) as running:
        yield running


@pytest.fixture
def workspace(server):
    return Workspace(server, secrets.token_hex(4))


@pytest.fixture
def other_workspace(server):
    return Workspace(server, secrets.token_hex(4))


@pytest.fixture
def endpoint():
    with Endpoint() as running:
        yield running

import secrets

import pytest

from support.platform_postgres import Postgres
from support.platform_server import TOKEN, Server, Workspace

KEYS = {"BOT_KEY": "sk-test-0123456789abcdef", "TOKEN_UNDER_ANOTHER_NAME": TOKEN}


def pytest_generate_tests(metafunc):
    """A module that sets ON_BOTH_DATABASES runs its tests of a server twice."""
    if getattr(metafunc.module, "ON_BOTH_DATABASES", False) and "server" in metafunc.fixturenames:
        metafunc.parametrize("server", ["sqlite", "postgres"], indirect=True)


def pytest_itemcollected(item):
    """Puts every test on PostgreSQL in the slow tier. Most of them repeat a test on SQLite."""
    parameters = item.callspec.params.values() if hasattr(item, "callspec") else ()
    if "postgres" in (*item.fixturenames, *parameters):
        item.add_marker(pytest.mark.slow)


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as running:
        yield running


@pytest.fixture(scope="session")
def sqlite_server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("platform"), **KEYS) as running:
        yield running


@pytest.fixture(scope="session")
def postgres_server(tmp_path_factory, postgres):
    keys = KEYS | {"AIP_DATABASE_URL": postgres.new_database(), "PASSWORD_UNDER_ANOTHER_NAME": postgres.password}
    with Server(tmp_path_factory.mktemp("platform"), **keys) as running:
        yield running


@pytest.fixture
def server(request):
    return request.getfixturevalue(f"{getattr(request, 'param', 'sqlite')}_server")


@pytest.fixture
def workspace(server):
    return Workspace(server, secrets.token_hex(4))


@pytest.fixture
def other_workspace(server):
    return Workspace(server, secrets.token_hex(4))

"""Loads of declared datasets across crashes, replicas, proxies and pruning."""

import signal
from contextlib import contextmanager

import pytest
from sqlalchemy import create_engine, text

from evalkeeper.platform.store.postgres import parse_url
from support.declared_datasets import Files, Namespace, settled
from support.platform_server import Server, Workspace, until

SMALL, OTHER = b"prompt\nq\n", b"prompt\nr\n"
LARGE = b"prompt\n" + b"a longer prompt\n" * 100_000


def team_on(server):
    return Namespace(Workspace(server, "default"), "team")


@pytest.fixture
def files():
    with Files() as running:
        yield running


@contextmanager
def sql_on(url):
    engine = create_engine(url, isolation_level="AUTOCOMMIT")
    with engine.connect() as db:
        yield lambda statement: db.execute(text(statement))
    engine.dispose()


@pytest.fixture(params=["sqlite", "postgres"])
def own_server(request, tmp_path):
    """A server that the test may kill, and a function that runs SQL on its database."""
    url = request.getfixturevalue("postgres").new_database() if request.param == "postgres" else None
    with (
        Server(tmp_path, "--lease-seconds=3", **({"AIP_DATABASE_URL": url} if url else {})) as server,
        sql_on(parse_url(url) if url else f"sqlite:///{server.data_dir}/platform.db") as sql,
    ):
        yield server, sql
        assert "Traceback" not in server.log


@pytest.mark.slow
def test_a_crash_while_rows_are_written_leaves_the_last_version_and_nothing_else(own_server, files):
    server, sql = own_server
    team, url = team_on(server), files.serve("/file", LARGE, held=True)
    record = team.stored(SMALL)
    assert team.writer(LARGE, url=url)().status_code == 202
    files.held["/file"].set()
    until(lambda: sql("SELECT count(*) FROM dataset_rows").scalar() > 1, "the first rows")
    server.stop(signal.SIGKILL)
    server.start()
    assert team.record() == record
    assert team.get("/datasets/golden").json()["row_count"] == 1
    stored = team.stored(LARGE, url=url)["stored"]
    assert (stored["version"], stored["row_count"]) == (2, 100_000)
    until(lambda: sql("SELECT count(*) FROM dataset_versions").scalar() == 2, "the abandoned version to go")
    assert sql("SELECT count(*) FROM dataset_rows").scalar() == 100_001


def test_a_pruned_version_says_so_and_keeps_its_number(own_server):
    server, sql = own_server
    team = team_on(server)
    team.stored(SMALL)
    team.withdraw(team.stored(OTHER))
    sql("UPDATE dataset_versions SET state = 'pruned'")
    sql("DELETE FROM dataset_rows")
    assert team.stored(OTHER)["stored"]["version"] == 3
    assert "'golden@v2' was pruned" in team.get("/datasets/golden@v2").json()["detail"]
    assert "'golden@v1' was pruned" in team.try_launch(dataset="golden@v1").json()["detail"]


def test_replicas_share_one_fetch_and_a_later_write_wins(tmp_path, postgres, files):
    database = postgres.new_database()
    with Server(tmp_path / "a", AIP_DATABASE_URL=database) as a, Server(tmp_path / "b", AIP_DATABASE_URL=database) as b:
        first, second = team_on(a), team_on(b)
        url = files.serve("/file", SMALL, held=True)
        on_first, on_second = first.writer(SMALL, url=url), second.writer(SMALL, url=url)
        assert (on_first().status_code, on_second().status_code) == (202, 202)
        files.held["/file"].set()
        assert (settled(on_second).status_code, files.requests) == (201, ["/file"])

        url = files.serve("/slow", OTHER, held=True)
        assert first.writer(OTHER, url=url)().status_code == 202
        later = second.stored(SMALL, description="later")
        files.held["/slow"].set()
        first.stored(OTHER, name="afterwards", url=url)
        assert first.record() == later
        assert first.get("/datasets/golden@v2").status_code == 404


def test_each_hop_is_under_the_address_rule_and_has_its_own_proxy(tmp_path, files):
    options = "--allow-host=127.0.0.1", "--allow-host=files.invalid"
    with Files() as proxy, Files("127.0.0.2") as elsewhere, Server(tmp_path, *options, HTTP_PROXY=proxy.url) as server:
        team = team_on(server)
        unlisted = elsewhere.serve("/file", SMALL)
        redirected = files.serve("/away", (307, {"Location": unlisted}, b""))
        for url in (unlisted, redirected):
            assert "--allow-host" in team.refused(SMALL, "AddressRefused", url=url)
        proxy.serve("http://files.invalid/file", (302, {"Location": f"{files.url}/file"}, b""))
        files.serve("/file", SMALL)
        assert elsewhere.requests == []
        team.stored(SMALL, url="http://files.invalid/file")
        assert (proxy.requests, files.requests) == (["http://files.invalid/file"], ["/away", "/file"])

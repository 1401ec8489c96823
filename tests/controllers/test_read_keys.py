"""Which runs' keys reach a status."""

import pytest

from evalkeeper.domain.records.ownership import NAME_TAG
from evalkeeper.domain.records.row_queries import service_of
from support.proxy import answer, rewrite

RUN = "(POST /runs|GET /runs/[^/]+)"


def key_of(world, run):
    return world.ask("GET", f"/runs/{run.status['runId']}")["read_key"]


def test_a_run_has_its_key_while_it_is_scored_and_so_has_one_that_shares_it(world):
    config, held = world.config(connection_id="watched"), world.bot.hold()
    first = world.run(config, runKey="one")
    assert first.until(lambda status: status.get("runId"))["rows"] == {"key": key_of(world, first)}
    held.open()
    first.ends("Passed")
    assert world.run(config, runKey="one").ends("Passed")["rows"] == first.status["rows"]


def test_a_run_that_finished_with_no_key_gains_it_after_an_outage_and_nothing_else(world):
    world.proxy.on(RUN, rewrite(lambda run: run.pop("read_key")))
    run = world.run(world.config())
    before = run.ends("Passed")
    assert "rows" not in before
    world.proxy.heal()
    world.proxy.on(RUN, answer(503), times=2)
    world.restart_operator()
    assert run.until(lambda status: status.get("rows")) == before | {"rows": {"key": key_of(world, run)}}


def test_the_key_of_a_run_that_another_namespace_launched_is_never_recorded(world):
    forged = {NAME_TAG: "another/run"}
    assert "rows" in world.run(world.config()).ends("Passed")
    world.proxy.on(RUN, rewrite(lambda run: run["tags"].update(forged)))
    assert "rows" not in world.run(world.config()).ends("Passed")


@pytest.mark.parametrize(
    ("url", "service"),
    [
        ("http://evalkeeper-platform:8000", ("home", "evalkeeper-platform:8000")),
        ("http://evals.shop/", ("shop", "evals:80")),
        ("https://evals.shop.svc.cluster.local", ("shop", "https:evals:443")),
        ("https://example.com", None),
        ("http://aip.example.com", None),
        ("http://evals:8000/behind/a/gateway", None),
        ("http://127.0.0.1:8000", None),
        ("http://localhost:8000", None),
    ],
)
def test_the_service_is_worked_out_from_the_platforms_url(url, service):
    assert service_of(url, "home") == service

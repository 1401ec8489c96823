"""Requests to a platform don't grow by one for each object."""

import pytest

from support.proxy import answer
from support.world import CONTENT

pytestmark = pytest.mark.slow

MANY = 40


def test_drift_that_a_listing_shows_is_repaired(world):
    configs = [world.config() for _ in range(MANY)]
    ids = [config.ready()["configId"] for config in configs]
    world.stop_operator()
    for number, record_id in enumerate(ids):
        record = world.ask("GET", f"/eval-configs/{record_id}")
        edited = record | {"content": record["content"] | {"connection_id": "regressed"}}
        world.ask("PUT", f"/eval-configs/{record_id}", edited) if number % 2 else world.ask(
            "DELETE", f"/eval-configs/{record_id}"
        )
    world.restart_operator()
    for config in configs:
        config.event("DriftRepaired")
        assert world.record(config.name)["content"]["connection_id"] == "good"


def polls_are_batched(world, filter_key):
    world.bot.hold()
    config = world.config(connection_id="watched")
    runs = [world.run(config) for _ in range(12)]
    for run in runs:
        run.until(lambda status: status.get("phase") == "Running")
    world.eventually(
        lambda: (
            world.proxy.calls.clear()
            or (world.eventually(lambda: len(world.proxy.calls) >= 6) and not world.proxy.seen("GET /runs/.+"))
        )
    )
    assert all(filter_key in call.query for call in world.proxy.seen("GET /(active-)?runs"))
    world.bot.heal()
    for run in runs:
        run.ends("Passed")


def test_runs_in_flight_are_polled_together(world):
    polls_are_batched(world, "id")


def test_and_by_their_status_where_the_platform_cannot_list_by_id(world):
    world.proxy.on("GET /capabilities", answer(404))
    world.restart_operator()
    polls_are_batched(world, "status")


def test_a_config_that_resyncs_pass_over_is_still_repaired_and_still_checked(world):
    world.restart_operator(resync=1)
    configs = [world.config() for _ in range(MANY)]
    ids = [config.ready()["configId"] for config in configs]
    world.proxy.calls.clear()
    world.eventually(lambda: sum("name" not in call.query for call in world.proxy.seen("GET /eval-configs")) >= 8)
    for record_id in ids[::2]:
        world.ask("PUT", f"/eval-configs/{record_id}", {"content": CONTENT | {"connection_id": "regressed"}})
    for config in configs[::2]:
        config.event("DriftRepaired")
    world.proxy.on("GET /connections/good", answer(404, json={"detail": "gone"}))
    for config in configs:
        config.stalled("ConnectionNotFound")

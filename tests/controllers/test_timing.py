"""The shipped waits, at their full length: nothing happens before one is over, and it happens soon after."""

from itertools import pairwise

import pytest

from evalkeeper.controllers.base import Timing
from support import entries
from support.objects import condition
from support.proxy import answer
from support.scripted import MATCH

OPERATOR_OPTIONS = {"timing": Timing()}


def happens_after(world, seconds, check, within=1):
    """Timestamps in a status are whole seconds, so a wait may end up to a second early."""
    world.advance(seconds - 1.25)
    assert not check()
    world.eventually(check, timeout=1.25 + within)


def test_a_run_waits_two_seconds_for_the_config_that_is_applied_with_it(world):
    config = world.config(connection_id="regressed")
    config.ready()
    run = world.run(config)
    world.advance(1)
    assert run.reason == "Settling"
    config.patch(spec={"content": {"connection_id": "good"}})
    world.advance(1.25)
    assert "launch" in run.status
    run.ends("Passed")


FIRST_ENTRIES = {
    "dataset": lambda world: entries.dataset(world, entries.csv("never said"), "golden", project="support-bot"),
    "connection": lambda world: entries.connection(world, "good"),
}


@pytest.mark.parametrize("entry", FIRST_ENTRIES)
@pytest.mark.parametrize("config_comes", ["before", "late"])
def test_a_run_with_a_digest_uses_the_namespaces_first_entry_though_it_follows(world, entry, config_comes):
    """The catalog has a dataset and a connection of these names, on which the run would pass."""
    config = world.config(dataset="golden", connection_id="good")
    exact = {"name": config.name, "digest": config.ready()["digest"]}
    world.advance(5)
    if config_comes == "late":
        exact["name"] = "late"
    run = world.run(config, configRef=exact)
    if config_comes == "late":
        world.advance(5)
        world.config("late", dataset="golden", connection_id="good")
    world.advance(0.75)
    declared = FIRST_ENTRIES[entry](world)
    run.ends("Failed")
    declared.delete().gone()
    world.run(config, configRef=exact).ends("Passed")


def test_a_gate_whose_config_comes_late_uses_the_dataset_that_follows_it(world, gated, app, tmp_path):
    (file := tmp_path / "faq.csv").write_text(entries.csv("yes"))
    rows = {"name": "faq", "project": "own", "file": str(file), "columns": {"prompt": "question"}}
    world.load(projects=[{"name": "own"}], datasets=[rows])
    gate = gated.create_gate(configRefs=[{"name": "late"}])
    app.apply("yes")
    world.advance(5)
    world.config("late", project="own", dataset="faq", connection_id="good", thresholds={MATCH: 1})
    world.advance(1)
    entries.dataset(world, entries.csv("no"), "faq", project="own")
    gate.stalled("Rejected")


def test_only_settle_false_saves_that_wait(world):
    config = world.config()
    config.ready()
    run = world.run(config, settle=False)
    world.advance(0.25)
    assert "launch" in run.status


def test_a_run_with_a_digest_sees_an_eval_platform_that_follows_it(world):
    config = world.config()
    digest = config.ready()["digest"]
    world.team_platform()
    run = world.run(config, configRef={"name": config.name, "digest": digest})
    world.advance(0.25)
    assert run.reason == "Settling"


def test_what_is_missing_stalls_a_config_after_a_minute(world):
    config = world.config(dataset="absent")
    happens_after(world, 60, lambda: condition(config.get(), "Stalled")["status"] == "True")
    assert config.reason == "DatasetNotFound"


def test_a_launch_in_doubt_is_looked_for_for_two_minutes_and_a_late_arrival_for_thirty(world):
    world.proxy.on("GET /capabilities", answer(404))
    swallowed = world.proxy.on("POST /runs", answer(504))
    run = world.run(world.config())
    run.eventually(lambda: swallowed.calls)
    sent = world.clock.monotonic()
    # Both windows are checked at each look, and those back off to half a minute.
    happens_after(world, 120, lambda: run.reason == "LaunchUnknown", within=30)
    happens_after(world, sent + 30 * 60 - world.clock.monotonic(), lambda: not run.finalizers, within=30)
    assert len(swallowed.calls) == 1


def test_a_deletion_waits_two_minutes_for_a_platform_that_is_down(world):
    config = world.config(spec={"deletionPolicy": "Delete"})
    config.ready()
    world.proxy.on(".*", answer(503))
    config.delete()
    happens_after(world, 120, lambda: config.get() is None)
    assert config.event("CleanupAbandoned")["type"] == "Warning"


def test_a_run_times_out_after_an_hour(world):
    config = world.config()
    run = world.run(config, configRef={"name": config.name, "digest": "sha256:" + "0" * 64})
    happens_after(world, 3600, lambda: run.reason == "TimedOut")


def test_the_ttl_counts_from_the_verdict(world):
    run = world.run(world.config(), ttlSecondsAfterFinished=600)
    run.ends("Passed")
    happens_after(world, 600, lambda: run.get() is None)


@pytest.fixture
def pauses(world):
    """Has the platform refuse every launch, and gives the seconds between the first attempts."""

    def measure(refusal, count):
        times = []
        world.proxy.on("POST /runs", lambda call: times.append(world.clock.monotonic()) or refusal(call))
        world.run(world.config())
        world.eventually(lambda: len(times) > count, timeout=1000)
        return [later - earlier for earlier, later in pairwise(times)]

    return measure


def test_retries_back_off_to_half_a_minute(pauses):
    for number, pause in enumerate(pauses(answer(429), 10)):
        longest = min(0.25 * 2**number, 30)
        assert 0.75 * longest <= pause <= longest + 0.01


def test_retry_after_outranks_the_backoff(pauses):
    assert pauses(answer(429, headers={"Retry-After": "200"}), 2) == pytest.approx([200, 200], abs=0.01)

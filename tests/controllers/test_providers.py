"""One behaviour suite, run against both providers."""

import pytest

from support.providers import OnAip, OnLatticeFlow
from support.proxy import HANG_UP, answer

OPERATOR_OPTIONS = {"resync": 1}


@pytest.fixture(params=[OnAip, OnLatticeFlow])
def provider(request):
    return request.param


def running(world, on):
    on.hold()
    run = world.run(on.config("held"))
    run.until(lambda status: status.get("phase") == "Running" and on.paid(run))
    return run


def test_a_good_model_passes_a_regressed_one_fails_and_one_without_a_gate_completes(world, on):
    good, regressed, ungated = (
        world.run(each) for each in (on.config(), on.config("regressed"), on.config(floor=None))
    )
    (gate,) = good.ends("Passed")["thresholds"]
    assert (gate["metric"], gate["score"] > 0.6) == (on.metric, True)
    assert regressed.ends("Failed")["worstGate"].endswith("< 0.6")
    assert [(score["metric"], score["count"]) for score in ungated.ends("Completed")["scores"]] == [(on.metric, 40)]


def test_a_config_is_published_left_alone_repaired_and_deleted(world, on):
    config = on.config(deletionPolicy="Delete")
    assert config.ready("Published")["configId"] == on.record(config.name)["id"]
    seen = len(on.proxy.calls)
    config.eventually(lambda: len(on.proxy.calls) > seen + 15)
    assert {call.method for call in on.proxy.calls[seen:]} == {"GET"}
    on.tamper(config.name)
    config.event("DriftRepaired")
    assert not on.is_tampered(config.name)
    config.delete().gone()
    assert on.record(config.name) is None


def test_a_record_that_is_not_ours_is_neither_overwritten_nor_deleted(world, on):
    first = on.config()
    first.ready()
    first.delete().gone()
    on.tamper(first.name, description="made by hand")
    config = on.config(name=first.name, deletionPolicy="Delete")
    config.stalled("Conflict")
    config.delete().gone()
    assert on.is_tampered(first.name)


def test_no_run_is_launched_on_a_snapshot_that_was_tampered_with(world, on):
    config = on.config(frozen=True)
    assert config.ready()["frozen"]
    created = next(
        call.json for call in on.proxy.seen("POST .*(eval-configs|evaluations)") if b"Frozen copy" in call.body
    )
    on.tamper(created.get("name") or created["key"])
    run = world.run(config)
    run.ends("Error")
    assert ("was changed on the platform" in run.message, on.paid(run)) == (True, [])


def test_a_lost_reply_to_the_launch_costs_one_run(world, on):
    on.proxy.on(on.launch, lambda call: on.forward(call) and HANG_UP, times=1)
    run = world.run(on.config())
    run.ends("Passed")
    assert on.paid(run) == ["completed"]


def test_an_operator_killed_in_mid_run_finishes_the_same_run(world, on):
    run = running(world, on)
    world.restart_operator()
    on.release()
    run.ends("Passed")
    assert on.paid(run) == ["completed"]


@pytest.mark.parametrize(
    "stop", [lambda run: run.patch(spec={"cancel": True}).released(), lambda run: run.delete().gone()]
)
def test_cancel_and_deletion_stop_the_platforms_run(world, on, stop):
    run = running(world, on)
    stop(run)
    assert on.paid(run) == ["cancelled"]


def test_an_outage_in_mid_run_reads_reconciling_and_heals(world, on):
    run = running(world, on)
    on.proxy.on(".*", answer(503))
    run.reaches("Reconciling", "PlatformUnavailable")
    on.proxy.heal()
    on.release()
    run.ends("Passed")


def test_a_run_that_fell_behind_its_baseline_fails(world, on):
    baseline = {"runRef": {"name": world.run(on.config()).name}, "maxRegression": {on.metric: 0.02}}
    world.run(on.config("regressed", floor=0.1), baseline=baseline).ends("Failed", "Regressed")
    world.run(on.config(), baseline=baseline).ends("Passed")


def test_a_wrong_token_stalls_the_platform_and_its_configs(world, on):
    on.proxy.on(".*", answer(401))
    assert "the Secret" in on.config().stalled("Unauthorized")
    on.platform.stalled("Unauthorized")

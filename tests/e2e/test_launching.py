"""One EvalRun, one platform run, through kills, stop signals and a second operator."""

import pytest

from support.proxy import HANG_UP, answer, without_key


def test_an_operator_killed_in_mid_run_finishes_the_same_run(world):
    world.bot.hold()
    run = world.run(world.config(connection_id="watched"))
    run_id = run.until(lambda status: status.get("phase") == "Running")["runId"]
    world.restart_operator()
    world.bot.heal()
    assert run.ends("Passed")["runId"] == run_id
    assert len(world.proxy.seen("POST /runs")) == 1


@pytest.mark.usefixtures("no_idempotency")
def test_an_operator_killed_before_it_records_the_id_finds_the_run_again(world):
    def die_before_the_reply(call):
        without_key(call)
        world.operator.kill()
        return HANG_UP

    world.proxy.on("POST /runs", die_before_the_reply)
    run = world.run(world.config())
    run.eventually(lambda: world.platform_runs(run))
    assert "runId" not in run.status
    world.restart_operator()
    assert [each["id"] for each in world.platform_runs(run)] == [run.ends("Passed")["runId"]]
    assert len(world.proxy.seen("POST /runs")) == 1


def test_a_run_deleted_while_its_launch_is_under_way_is_cancelled(world):
    world.bot.hold()
    gate = world.proxy.hold("POST /runs")
    run = world.run(world.config(connection_id="watched"))
    run.eventually(lambda: gate.held)
    run.delete()
    gate.open()
    run.gone()
    assert world.platform_states(run) == ["cancelled"]


@pytest.mark.usefixtures("no_idempotency")
def test_two_operators_at_once_launch_each_run_once(world):
    world.proxy.on("POST /runs", without_key)
    with world.start_operator(name="second") as second:
        second.wait_ready()
        config = world.config()
        runs = [world.run(config) for _ in range(8)]
        for run in runs:
            run.ends("Passed")
    assert [len(world.platform_runs(run)) for run in runs] == [1] * 8


def test_a_stop_signal_lets_a_launch_under_way_finish(world):
    gate = world.proxy.hold("POST /runs")
    run = world.run(world.config())
    run.eventually(lambda: gate.held)
    world.operator.signal_stop()
    run.eventually(lambda: "finishing the reconciles" in world.operator.log.read_text())
    gate.open()
    assert world.operator.wait() == 0
    assert run.status["runId"] == world.platform_runs(run)[0]["id"]
    world.restart_operator()
    run.ends("Passed")


def test_a_run_is_not_sent_to_another_platform(world):
    world.proxy.on("POST /runs", answer(503))
    run = world.run(world.config())
    run.until(lambda status: "launch" in status)
    world.operator.kill()
    with world.start_operator(name="moved", env={"AIP_API_URL": world.platform_service.url}):
        run.eventually(lambda: "but the operator now uses" in run.message)
        assert world.platform_runs(run) == []
    world.proxy.heal()
    world.restart_operator()
    run.ends("Passed")

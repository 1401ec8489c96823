"""One EvalRun, one platform run, judged by the platform's own records."""

import pytest

from support.proxy import answer, lose_reply, rewrite, without_key


@pytest.mark.usefixtures("no_idempotency")
def test_a_lost_reply_is_settled_by_the_tag_even_where_filters_are_ignored(world):
    config = world.config()
    world.run(config).ends("Passed")

    def unfiltered(call):
        del call.query["tag"]
        return call.forward()

    world.proxy.on("GET /runs", unfiltered)
    launches = world.proxy.on("POST /runs", lose_reply)
    run = world.run(config)
    status = run.ends("Passed")
    assert [each["id"] for each in world.platform_runs(run)] == [status["runId"]]
    assert len(launches.calls) == 1


def test_a_launch_in_doubt_is_sent_again_where_idempotency_keys_are_declared(world):
    world.proxy.on("GET /runs", rewrite(lambda page: page.update(items=[], total=0)))
    world.proxy.on("POST /runs", lose_reply, times=1)
    run = world.run(world.config())
    assert run.ends("Passed")["launch"]["attempts"] == 2
    assert len(world.platform_runs(run)) == 1


@pytest.mark.usefixtures("no_idempotency")
def test_otherwise_it_is_never_sent_again_and_a_late_arrival_is_cancelled(world):
    world.bot.hold()
    swallowed = world.proxy.on("POST /runs", answer(504))
    run = world.run(world.config(connection_id="watched"))
    run.ends("Error", "LaunchUnknown")
    (call,) = swallowed.calls
    assert run.finalizers
    without_key(call)
    run.released()
    assert world.platform_states(run) == ["cancelled"]
    assert run.status["phase"] == "Error"


@pytest.mark.usefixtures("no_idempotency")
def test_a_launch_that_was_certainly_not_taken_is_tried_again(world):
    def label_then_refuse(call):
        run.patch(metadata={"labels": {"edited": "meanwhile"}})
        return answer(429, headers={"Retry-After": "1"})(call)

    gate = world.proxy.hold("POST /runs", label_then_refuse, times=1)
    run = world.run(world.config())
    gate.open()
    run.ends("Passed")
    assert len(world.proxy.seen("POST /runs")) == 2
    assert len(world.platform_runs(run)) == 1


def test_a_run_that_vanishes_is_an_error(world):
    world.proxy.on("GET /runs/[^/]+", answer(404, json={"detail": "no such run"}))
    world.run(world.config()).ends("Error", "RunLost")


def test_retry_after_is_honoured(world):
    config = world.config()
    config.ready()
    refusals = world.proxy.on("POST /runs", answer(429, headers={"Retry-After": "200"}), times=10)
    runs = [world.run(config) for _ in range(10)]
    for run in runs:
        run.reaches("Reconciling", "PlatformUnavailable")
        run.released()
    world.run(world.config()).ends("Passed")
    assert len(world.proxy.seen("POST /runs")) == len(refusals.calls) + 1

"""What is particular to LatticeFlow, against the contract double."""

import httpx
import pytest

from support.proxy import answer


def test_templates_and_secrets_are_published_as_written_and_gates_are_not_sent(world, on):
    config = on.config(model=None)
    config.ready("Published")
    (task,) = on.record(config.name)["task_specifications"]
    assert (task["key"], task["model_key"], task["task_config"]) == (
        "safety",
        "<< config.model >>",
        {"token": "<< secrets.TOKEN >>"},
    )
    assert world.run(config, config={"model": "acme$regressed"}).ends("Failed")["pinned"]["values"] == {
        "model": "acme$regressed"
    }
    assert not [call for call in on.proxy.calls if b"thresholds" in call.body]


def test_a_start_that_lands_late_is_not_sent_again(world, on):
    late = on.proxy.on(f"{on.launch}/.+", answer(504), times=1)
    run = world.run(on.config())
    run.eventually(lambda: "neither confirmed nor refused the start" in (run.message or ""))
    on.double(*late.calls)
    assert [run.ends("Passed")["runId"]] == on.double.starts


def test_a_start_that_stays_in_doubt_is_an_error_and_is_cancelled_if_it_lands(world, on):
    on.hold()
    late = on.proxy.on(f"{on.launch}/.+", answer(504), times=1)
    run = world.run(on.config("held"))
    run.ends("Error", "LaunchUnknown")
    on.double(*late.calls)
    run.released()
    assert on.paid(run) == ["cancelled"]


def test_a_confirmed_start_is_not_repeated_while_the_state_lags(world, on):
    def not_started(call):
        return httpx.Response(200, json=on.double(call).json() | {"execution_status": "not_started"})

    on.proxy.on("GET .*/evaluation-runs/[^/]+", not_started, times=3)
    assert [world.run(on.config()).ends("Passed")["runId"]] == on.double.starts


@pytest.mark.parametrize("status", [409, 429])
def test_a_start_that_was_certainly_not_taken_is_sent_again(world, on, status):
    on.proxy.on(f"{on.launch}/.+", answer(status, json={"message": "busy"}), times=1)
    assert [world.run(on.config()).ends("Passed")["runId"]] == on.double.starts


@pytest.mark.parametrize(
    ("kind", "key", "change"),
    [
        ("tasks", "safety", {"definition": {}}),
        ("datasets", "attacks", {"dataset_metadata": {"data_version": "b"}}),
        ("models", "acme$judge", {"config": {"model": "lenient"}}),
    ],
)
def test_a_baseline_is_incomparable_once_what_scored_it_was_edited_behind_its_key(world, on, kind, key, change):
    def edit(kind, key, change):
        next(each for each in on.double.entities[kind] if each["key"] == key).update(change)

    content = on.content(thresholds={on.metric: 0.6})
    content["config_spec"].append({"type": "model", "key": "j", "display_name": "J", "default_value": "acme$judge"})
    content["task_specifications"][0]["task_config"]["judge_model"] = "<< config.j >>"
    config = world.create("EvalConfig", on.ref | {"content": content})
    (first := world.run(config)).ends("Passed")
    baseline = {"runRef": {"name": first.name}, "maxRegression": {on.metric: 0}}
    edit("models", "acme$good", {"config": {"model": "the next release"}})
    world.run(config, baseline=baseline).ends("Passed")
    edit(kind, key, change)
    (run := world.run(config, baseline=baseline)).ends("Error", "BaselineIncomparable")
    assert f"{key} was" in run.message


def test_progress_shows(world, on):
    on.hold()
    world.run(on.config("held")).until(lambda status: status.get("progress") == "25%")


@pytest.mark.parametrize(
    ("change", "reason", "words"),
    [
        (
            {"result_status": "failed", "errors": [{"error_type": "Timeout", "message": "no reply"}]},
            "RunFailed",
            "no reply",
        ),
        ({"failures": {"num_errors": 1, "num_total": 40}}, "TooManyErrors", "1 of 40"),
        ({"failures": None}, "RunFailed", "how many"),
        ({"is_cached": True}, "RunFailed", "cache"),
        ({"metrics": [{"values": {"accuracy": None}}]}, "NothingScored", "scored nothing"),
        ({"metrics": [{"values": {"other": 1}}]}, "ScoreMissing", "safety/accuracy"),
        ({"metrics": [{"values": {"accuracy": 1}}] * 2}, "ScoreMissing", "2 results"),
    ],
)
def test_finished_does_not_mean_succeeded(world, on, change, reason, words):
    on.double.spoil = lambda results: results[0].update(change)
    run = world.run(on.config())
    run.ends("Error", reason)
    assert words in run.message


def test_a_bare_metric_name_serves_only_where_one_task_yields_it(world, on):
    one = on.content(thresholds={"accuracy": 0.6})
    two = one | {"task_specifications": [one["task_specifications"][0] | {"key": key} for key in "ab"]}
    world.run(world.create("EvalConfig", on.ref | {"content": one})).ends("Passed")
    world.run(world.create("EvalConfig", on.ref | {"content": two})).ends("Error", "ScoreMissing")


def test_what_it_cannot_do_is_refused_by_name(world, on):
    config = on.config()
    fields = {"tags": {"a": "b"}, "runKey": "k", "expectModel": "m", "opConfig": {"m": {}}}
    run = world.run(config, **fields, baseline={"runId": "1", "maxRegression": {on.metric: 0}, "significantOnly": True})
    run.ends("Error", "Unsupported")
    assert [
        name for name in (*fields, "baseline.runId", "baseline.significantOnly") if f"spec.{name}" not in run.message
    ] == []
    ungated = world.run(config, baseline={"runRef": {"name": "x"}, "maxRegression": {"safety/other": 0}})
    ungated.ends("Error", "InvalidGate")
    pinned = world.metric_config(**on.ref, deletionPolicy="Delete")
    assert "no metric configs" in pinned.stalled("Unsupported")
    assert on.double.runs == {}


def test_bad_input_gives_a_condition_that_names_the_cause(world, on):
    assert "task_specifications" in world.config(spec=on.ref).stalled("WrongShape")
    assert "provider latticeflow" in world.create("EvalConfig", {"content": on.content()}).stalled("WrongShape")
    assert "'has.dots'" in on.config(name="has.dots").stalled("InvalidSpec")
    run, unknown = world.run(on.config(), config={"model": "acme$nobody"}), on.config("nobody")
    assert "'acme$nobody'" in unknown.stalled("ModelNotFound")
    run.ends("Error", "ModelNotFound")
    assert "'nothing'" in on.platform.patch(spec={"aiApp": "nothing"}).stalled("AiAppNotFound")
    unknown.stalled("AiAppNotFound")
    on.proxy.on(".*", answer(426, json={"message": "upgrade"}))
    assert "426" in on.platform.patch(spec={"aiApp": "support"}).stalled("ClientVersionRefused")


def test_a_task_that_has_no_result_is_an_error_even_without_a_gate_of_its_own(world, on):
    one = on.content(thresholds={"a/mean/accuracy": 0.6})
    content = one | {"task_specifications": [one["task_specifications"][0] | {"key": key} for key in "ab"]}
    config = world.create("EvalConfig", on.ref | {"content": content})
    world.run(config).ends("Passed")
    on.double.spoil = list.pop
    run = world.run(config)
    run.ends("Error", "ScoreMissing")
    assert "task b has no result" in run.message


def test_a_run_that_the_platform_refuses_to_start_ends_in_error(world, on):
    on.proxy.on(f"{on.launch}/.+", answer(400, json={"message": "no quota"}))
    run = world.run(on.config())
    run.ends("Error", "PlatformRefused")
    assert "no quota" in run.message

"""LatticeFlow's contract double, with kubectl, the commands and a kill."""

import json

import pytest

from support.latticeflow_files import EVERY_FIELD
from support.linting import invoke
from support.proxy import HANG_UP

pytestmark = pytest.mark.slow


def test_a_run_is_started_only_after_its_id_is_recorded_and_only_once(world, on):
    recorded = []

    def start_and_die(call):
        recorded.append(run.status.get("runId"))
        on.double(call)
        world.operator.kill()
        return HANG_UP

    gate = on.proxy.hold(f"{on.launch}/.+", start_and_die, times=1)
    run = world.run(on.config())
    gate.open()
    run.eventually(lambda: on.double.starts)
    world.restart_operator()
    assert [run.ends("Passed")["runId"]] == recorded == on.double.starts


def test_a_file_with_every_field_is_imported_and_published(world, on):
    manifests = invoke("import", "-", "--platform", on.platform.name, stdin=EVERY_FIELD).stdout
    world.kubectl("apply", "-f", "-", stdin=manifests)
    world.handle("EvalConfig", "everything").ready("Published")
    tasks = on.record("everything")["task_specifications"]
    assert [task.get("trials_config") for task in tasks] == [{"num_trials": 2}, None, None]


def test_a_run_file_is_imported_applied_run_and_reported(world, on, tmp_path):
    evaluation = on.content(model=None, thresholds={on.metric: 0.6}) | {"key": "From_File", "description": "Safety"}
    (file := tmp_path / "run.yaml").write_text(json.dumps({"evaluation": evaluation, "config": {"model": "acme$good"}}))
    world.kubectl("apply", "-f", "-", stdin=invoke("import", file, "--platform", on.platform.name).stdout)
    world.handle("EvalRun", "from-file").ends("Passed")
    assert on.record("From_File")["description"].startswith("Safety")

    (values := tmp_path / "config.yaml").write_text('config:\n  model: "acme$regressed"\n')
    assert world.cli("run", "from-file", "-c", values, "--name", "second", "-n", world.namespace).returncode == 1
    report = world.cli("report", "second", "-n", world.namespace)
    assert (report.returncode, "Failed" in report.stdout) == (0, True), report.stderr


def test_what_is_behind_a_key_is_pinned_and_a_frozen_config_refuses_other_rows(world, on):
    content = on.content(thresholds={on.metric: 0.6})
    content["config_spec"].append(
        {"type": "dataset", "key": "data", "display_name": "Data", "default_value": "attacks"}
    )
    content["task_specifications"][0]["task_config"]["dataset"] = "<< config.data >>"
    config = world.create("EvalConfig", on.ref | {"content": content, "frozen": True})
    first = world.run(config)
    assert first.ends("Passed")["pinned"]["entities"].keys() == {"dataset attacks", "model acme$good"}
    on.double.entities["datasets"][0]["dataset_metadata"]["data_version"] = "b"
    world.run(config).ends("Error", "DatasetChanged")
    config.patch(spec={"frozen": False}).ready()
    second = world.run(config)
    second.ends("Passed")
    diff = json.loads(world.cli("diff", first.name, second.name, "-n", world.namespace, "-o", "json").stdout)
    assert [each["what"] for each in diff["differences"]] == ["dataset attacks"]

    on.double.held = True
    edited = world.run(config, config={"model": "acme$held"})
    edited.until(lambda status: status.get("progress"))
    on.double.entities["models"][2]["config"] = {"model": "another"}
    on.double.held = False
    edited.ends("Error", "PinMismatch")

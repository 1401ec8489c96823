"""The API server refuses to change what a run used."""

import re

from support.world import CONTENT, pin

STRICT = {"params": {"ignore_case": False}}


def test_the_api_server_refuses_an_edit_of_what_a_run_used(world, used):
    status = used.status
    assert (status["frozenVersion"], status["frozenParams"], status["usageCount"]) == (
        "1.0.0",
        {"ignore_case": True},
        1,
    )
    for edit in (STRICT, {"params": None}, {"params": {"extra": 1}}, {"metric": "llm.rouge"}):
        assert "raise spec.configVersion" in used.refusal(spec=edit)
    used.patch(spec={"description": "still editable"}).ready()
    assert used.event("Frozen")["type"] == "Normal"


def test_a_version_bump_and_its_revert_are_both_accepted(world, used):
    original = used.status["configId"]
    bumped = used.patch(spec=STRICT | {"configVersion": "1.1.0"}).ready()
    assert bumped["configId"] != original
    assert not bumped["frozen"]
    assert "frozen" in used.refusal(spec={"configVersion": "1.0.0"})

    world.run(world.config(metric_config_refs=pin(used.name, "1.1.0"))).reaches("Finished")
    used.until(lambda status: status["frozenVersion"] == "1.1.0")
    reverted = used.patch(spec={"configVersion": "1.0.0", "params": {"ignore_case": True}}).ready()
    assert (reverted["configId"], reverted["frozen"], reverted["frozenVersion"]) == (original, True, "1.0.0")
    assert world.versions(used.name) == {"1.0.0": {"ignore_case": True}, "1.1.0": {"ignore_case": False}}


def test_spec_frozen_freezes_a_version_without_a_run_and_its_commit_can_be_reverted(world):
    config = world.metric_config(params={})
    config.ready()
    assert config.patch(spec=STRICT | {"frozen": True}).ready()["frozenBy"] == "Spec"
    assert "frozen" in config.refusal(spec={"params": None})
    status = config.patch(spec={"frozen": False, "params": None}).ready()
    assert "frozenVersion" not in status
    assert world.versions(config.name) == {"1.0.0": {}}


def test_a_frozen_eval_config_has_its_snapshot_at_once_and_refuses_edits(world):
    config = world.config(spec={"frozen": True})
    status = config.ready()
    assert status["frozen"]
    assert world.ask("GET", f"/eval-configs/{status['snapshotId']}")["content"] == CONTENT
    edit = {"content": {"thresholds": {"llm.exact_match": 0.1}}}
    assert "spec.content" in config.refusal(spec=edit)
    assert "spec.ceilings" in config.refusal(spec={"ceilings": {"llm.toxicity": 0.1}})
    assert "spec.gates" in config.refusal(spec={"gates": [{"metric": "llm.exact_match", "atLeast": 0.1}]})
    assert not config.patch(spec=edit | {"frozen": False}).ready()["frozen"]


def test_a_frozen_eval_config_keeps_its_repeats_and_its_token_budget(world):
    config = world.config(spec={"frozen": True, "tokenBudget": 5000})
    for edit in ({"repeats": 2}, {"tokenBudget": 6000}, {"tokenBudget": None}):
        assert f"spec.{next(iter(edit))}" in config.refusal(spec=edit)
    config.patch(spec={"repeats": 1})
    config.patch(spec={"repeats": 2, "frozen": False}).ready()


def test_a_frozen_configs_gates_judge_its_runs_and_cannot_be_loosened(world):
    gate = {"metric": "llm.exact_match", "statistic": "min", "atLeast": 1, "where": {"input_id": "q08"}}
    config = world.config(spec={"frozen": True, "gates": [gate]}, connection_id="bot-v1.2", thresholds=None)
    config.patch(spec={"description": "still editable"}).ready()
    for edit in (
        None,
        [gate | {"atLeast": 0.5}],
        [gate | {"statistic": "max"}],
        [gate | {"where": {"input_id": "q01"}}],
    ):
        assert "spec.gates" in config.refusal(spec={"gates": edit})
    run = world.run(config)
    run.ends("Failed")
    assert "llm.exact_match min [input_id=q08] 0 < 1" in world.kubectl("get", "evr")
    for command in (("wait", run.name), ("diff", run.name, run.name)):
        assert re.search(r"min \[input_id=q08\] +0 < 1  ", world.cli(*command, "-n", world.namespace).stdout)

"""EvalDataset: versions, bad files, drift, deletion, and what a run waits for."""

import hashlib

import pytest

from support.entries import config, config_map, connection, csv, dataset
from support.proxy import answer, rewrite
from support.scripted import refused

UNCLOSED = 'question,expected_output\nq0,yes\n"q1,yes\n'


def record(world, rows):
    return next(iter(world.ask("GET", "/declared-datasets", name=rows.name)["items"]), None)


def test_a_changed_config_map_makes_a_version_and_wakes_the_config(world):
    rows = dataset(world, csv())
    first = rows.ready("Published")
    assert (first["version"], first["rows"], first["columns"]) == (1, 3, ["input_id", "prompt", "expected_output"])
    pinned = config(world, f"{rows.name}@v2", connection(world))
    pinned.stalled("DatasetNotFound")
    world.advance(60)  # until its backoff is at its longest

    config_map(world, rows.name, golden_csv=csv(rows=4))
    world.advance(1)
    assert (rows.status["version"], rows.status["rows"], pinned.reason) == (2, 4, "Published")
    assert rows.status["digest"] != first["digest"]
    assert "DriftRepaired" not in [event["reason"] for event in rows.events()]


def test_the_same_rows_in_other_bytes_are_the_same_version(world):
    rows = dataset(world, csv())
    before = rows.ready()
    config_map(world, rows.name, golden_csv="\ufeff" + csv().replace("\n", "\r\n"))
    assert rows.until(lambda status: status["source"] != before["source"])["version"] == 1


def test_inline_rows_are_scored(world):
    rows = dataset(world, rows=[{"input_id": 7, "prompt": "q", "expected_output": "yes"}])
    status = world.run(config(world, rows, connection(world))).ends("Passed")
    assert status["pinned"]["datasetDigest"] == rows.status["digest"]


def test_a_run_is_judged_on_the_config_map_as_it_is_although_no_watch_has_said_so(world):
    rows, bot = dataset(world, csv()), connection(world)
    gate = config(world, rows, bot)
    gate.ready()
    with world.deaf():
        config_map(world, rows.name, golden_csv=csv("no"))
    assert world.run(gate).ends("Failed")["pinned"]["dataset"] == f"{rows.name}@v2"


def test_a_run_waits_while_its_rows_are_loading_for_longer_than_any_grace(world):
    rows, bot = dataset(world, csv()), connection(world)
    gate = config(world, rows, bot)
    gate.ready()
    world.proxy.on("PUT /declared-datasets/.*", answer(202, json={"detail": "still storing it"}))
    config_map(world, rows.name, golden_csv=csv("no"))
    run = world.run(gate)
    world.advance(30)
    assert (rows.reason, run.reason, world.platform_runs(run)) == ("Loading", "WaitingForConfig", [])
    assert "still storing it" in run.message
    world.proxy.heal()
    connection(world)
    run.ends("Failed")


def test_a_malformed_file_stalls_with_its_line_and_no_run_takes_the_old_rows(world):
    rows, bot = dataset(world, csv()), connection(world)
    latest, first = config(world, rows, bot), config(world, f"{rows.name}@v1", bot)
    latest.ready()
    config_map(world, rows.name, golden_csv=UNCLOSED)
    run = world.run(latest)
    assert "line 3" in rows.stalled("InvalidDataset")
    assert rows.status["version"] == 1
    assert "line 3" in refused(world, run, "DatasetStalled")
    assert "line 3" in latest.stalled("DatasetStalled")
    world.run(first).ends("Passed")

    config_map(world, rows.name, golden_csv=csv("no"))
    assert world.run(latest).ends("Failed")["pinned"]["dataset"] == f"{rows.name}@v2"


def test_a_file_that_is_not_utf_8_is_named(world):
    assert "line 2 is not UTF-8" in dataset(world, csv("café").encode("cp1252")).stalled("InvalidDataset")


def test_a_missing_config_map_and_a_missing_key_are_named_and_no_shared_dataset_stands_in(world):
    rows = dataset(world, name="golden", project="support-bot")
    assert "no ConfigMap 'golden'" in rows.stalled("ConfigMapNotFound")
    assert "no ConfigMap 'golden'" in refused(world, world.run(world.config()), "ConfigMapNotFound")
    config_map(world, "golden", gold_csv=csv())
    world.eventually(lambda: "has no key 'golden.csv'; did you mean 'gold.csv'?" in rows.message)


@pytest.fixture
def served(world):
    world.bot.on("GET /files/golden.csv", answer(200, text=csv()))
    url, sha256 = f"{world.bot.url}/files/golden.csv", hashlib.sha256(csv().encode()).hexdigest()
    return {"url": url, "sha256": sha256, "columns": {"prompt": "question"}}


def test_a_url_is_fetched_once(world, served):
    rows = dataset(world, **served | {"sha256": served["sha256"].upper()})
    assert rows.ready()["rows"] == 3
    world.restart_operator()
    rows.patch(spec={"description": "edited"}).ready()
    assert len(world.bot.seen("GET .*")) == 1


def test_a_wrong_checksum_and_a_missing_file_are_named(world, served):
    assert served["sha256"] in dataset(world, **served | {"sha256": "0" * 64}).stalled("ChecksumMismatch")
    world.bot.on("GET .*", answer(404))
    assert "404" in dataset(world, **served).stalled("FetchFailed")


def test_drift_is_repaired_before_a_launch(world):
    rows = dataset(world, csv())
    gate = config(world, rows, connection(world))
    gate.ready()
    world.ask("DELETE", f"/declared-datasets/{rows.status['configId']}")
    world.run(gate).ends("Passed")
    assert "deleted" in rows.event("DriftRepaired")["message"]


def test_deleting_it_stops_new_runs_and_takes_no_rows_from_an_old_one(world):
    rows = dataset(world, csv())
    gate = config(world, rows, connection(world))
    run_id = world.run(gate).ends("Passed")["runId"]
    rows.delete().gone()
    refused(world, world.run(gate), "DatasetNotFound")
    assert [row["prompt"] for row in world.ask("GET", f"/runs/{run_id}/results")["results"]] == ["q0", "q1", "q2"]
    assert dataset(world, csv("no"), rows.name).ready()["version"] == 2


def test_what_a_deletion_during_an_outage_left_behind_is_never_scored(world):
    rows = dataset(world, csv())
    gate = config(world, rows, connection(world))
    gate.ready()
    world.proxy.on(".*", answer(503))
    rows.delete().gone()
    world.proxy.heal()
    assert record(world, rows)
    refused(world, world.run(gate), "DatasetNotFound")
    assert record(world, rows) is None


def test_a_renamed_object_takes_the_name_over_once_the_old_one_is_gone(world):
    old = dataset(world, csv())
    old.ready()
    new = dataset(world, csv("no"), configName=old.name)
    new.stalled("Conflict")
    refused(world, world.run(config(world, old, connection(world))), "DatasetStalled")
    old.delete()
    assert new.ready("Published")["version"] == 2


def test_a_hosted_platform_refuses_both_kinds_by_name_and_has_one_workspace(world):
    world.proxy.on("GET /ops/registry", rewrite(lambda body: body.pop("namespace_workspaces")))
    world.restart_operator()
    assert "an EvalDataset needs the built-in platform" in dataset(world, csv()).stalled("Unsupported")
    assert "an EvalConnection needs the built-in platform" in connection(world).stalled("Unsupported")
    run_id = world.run(world.config()).ends("Passed")["runId"]
    assert world.ask("GET", f"/runs/{run_id}")["workspace_id"] == world.workspace
    assert world.proxy.seen(".* /declared-.*") == []

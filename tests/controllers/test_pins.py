"""A run is pinned by what its names stand for, and is green only if it measured the system that it names."""

import pytest

from support.proxy import answer, rewrite
from support.scripted import MATCH, ROWS, against, refused


def test_a_catalog_load_between_the_pinning_and_the_launch_is_an_error(world, scripted):
    config = world.config(dataset="ten", connection_id=scripted("raced", system_prompt="Be rude."))
    held = world.proxy.hold("POST /runs")
    run = world.run(config)
    run.eventually(lambda: held.held)
    scripted("raced", system_prompt="Be kind.")
    held.open()
    run.ends("Error", "PinMismatch")
    assert "the connection's system_prompt was" in run.message


@pytest.mark.parametrize("frozen", [True, False], ids=["by-its-spec", "by-a-run"])
def test_a_frozen_config_refuses_other_rows_under_its_version(world, frozen):
    config = world.config(spec={"frozen": frozen})
    if not frozen:
        world.run(config).ends("Passed")
    (noted,) = config.until(lambda status: status.get("datasets"))["datasets"]
    assert noted == {"dataset": "golden@v1", "digest": world.ask("GET", "/datasets/golden@v1")["digest"]}
    # As after a restore and a load of other rows.
    world.proxy.on("GET /datasets/.*", rewrite(lambda dataset: dataset.update(digest=f"sha256:{'f' * 64}")))
    assert "golden@v1 has other rows" in refused(world, world.run(config), "DatasetChanged")
    config.patch(spec={"description": "again"}).stalled("DatasetChanged")
    world.proxy.heal()
    world.run(config).ends("Passed")


def test_baselines_go_by_the_rows_and_not_by_their_version(world):
    def run(rows, **spec):
        world.load_rows("set", rows)
        return world.run(world.config(dataset="set", connection_id=None), **spec)

    first = run(ROWS)
    first.ends("Passed")
    assert "the dataset was" in refused(world, run(ROWS[1:], baseline=against(first)), "BaselineIncomparable")
    assert run(ROWS, baseline=against(first)).ends("Passed")["pinned"]["dataset"] == "set@v3"


def test_a_baseline_of_another_workspace_on_other_rows_of_the_same_name_is_incomparable(world):
    def load(workspace, response):
        dataset = {"name": "set", "project": "p", "columns": list(ROWS[0]), "rows": [["q", "yes", response]]}
        catalog = {"workspace_id": workspace, "projects": [{"name": "p"}], "datasets": [dataset]}
        world.platform.post("/catalog", json=catalog).raise_for_status()

    load("default", "yes")
    load("elsewhere", "no")
    launch = {"workspace_id": "elsewhere", "project": "p", "dataset": "set", "metrics": [MATCH]}
    theirs = world.platform.post("/runs", json=launch).json()["id"]
    platform, ref = world.team_platform(workspaceId=None)
    world.secret(platform.name)
    config = world.config(spec=ref, project="p", dataset="set@v1", connection_id=None)
    baseline = {"runId": theirs, "maxRegression": {MATCH: 0}}
    world.run(config, baseline=baseline).ends("Error", "BaselineNotFound")

    # With no workspace named, a hosted platform finds a run in any.
    world.proxy.on("GET /ops/registry", rewrite(lambda body: body.pop("namespace_workspaces")))
    world.restart_operator()
    run = world.run(config, baseline=baseline)
    run.ends("Error", "BaselineIncomparable")
    assert "the digest of set@v1 was" in run.message


def test_rows_that_only_the_candidate_lost_count_against_it(world, scripted):
    config = world.config(dataset="ten", connection_id=scripted("lossy"))
    first = world.run(config)
    first.ends("Passed")
    world.bot.on(".*", answer(400), times=1)
    run = world.run(config, maxErrorRate=0.1, baseline=against(first))
    (gate,) = run.ends("Failed", "Regressed")["baseline"]["gates"]
    assert (gate["difference"], gate["pairs"], gate["lost"]) == (pytest.approx(-0.1), 9, 1)
    assert "1 unscored here and not there" in run.message


def test_a_sut_is_pinned_by_its_connection_and_refused_without_one(world, scripted):
    world.load(suts=[{"id": "wired", "connection": scripted("behind")}, {"id": "bare"}])
    wired = world.run(world.config(dataset="ten", connection_id=None, sut_id="wired"))
    assert wired.ends("Passed")["pinned"]["connection"]["id"] == "behind"
    bare = world.run(world.config(dataset="ten", connection_id=None, sut_id="bare"))
    assert "has no connection" in refused(world, bare, "ConnectionNotFound")


def test_a_run_that_another_namespace_tagged_with_our_key_is_not_shared(world):
    config = world.config()
    first = world.run(config, runKey="forged")
    first.ends("Passed")
    first.delete().gone()
    forge = rewrite(lambda page: [run["tags"].update({"evalkeeper.dev/run": "other/x"}) for run in page["items"]])
    world.proxy.on("GET /runs", forge)
    assert world.run(config, runKey="forged").ends("Passed")["launch"]["attempts"] == 1

"""Pruning removes the rows of old runs and dataset versions, and nothing that is still needed."""

import json
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import datetime, timedelta, timezone

import httpx
import pytest
from sqlalchemy import create_engine, text

from evalkeeper.domain.records.ownership import BASELINE_TAG, NAME_TAG, SHARE_TAG, SNAPSHOT, frozen_marker_name, marked
from evalkeeper.domain.records.workspaces import workspace_of
from evalkeeper.platform.store import pruning
from evalkeeper.platform.store.postgres import open_postgres, parse_url
from evalkeeper.platform.store.retention import Selection
from evalkeeper.platform.store.sqlite import open_sqlite
from support.linting import invoke
from support.platform_endpoint import completion
from support.platform_server import TOKEN, Server, Workspace
from support.platform_traces import agent, declare

ON_BOTH_DATABASES = True


def rows(count, word="a"):
    return [[f"q{number}", word, word] for number in range(count)]


def plan(workspace, seconds=0):
    return workspace.get("/prune", older_than_seconds=seconds).json()


def prune(workspace, before=None):
    before = before or plan(workspace)["before"]
    while not workspace.post("/prune", before=before).raise_for_status().json()["done"]:
        pass


def kept(workspace):
    return {each["name"]: each["reason"] for entry in plan(workspace)["workspaces"] for each in entry["kept"]}


def is_whole(workspace, run):
    return workspace.get(f"/runs/{run['id']}/results").is_success


def database_url(server):
    return server._environment.get("AIP_DATABASE_URL")


def sql(server, statement, **values):
    url = database_url(server)
    engine = create_engine(parse_url(url) if url else f"sqlite:///{server.data_dir}/platform.db")
    try:
        with engine.begin() as db:
            result = db.execute(text(statement), values)
            return result.scalars().all() if result.returns_rows else None
    finally:
        engine.dispose()


def left_of(workspace, run):
    of_run = "run_seq = (SELECT seq FROM runs WHERE id = :id)"
    tables = ("run_rows", "scores", "run_units")
    return [sql(workspace.server, f"SELECT count(*) FROM {each} WHERE {of_run}", id=run["id"])[0] for each in tables]


def versions_with_rows(workspace):
    query = (
        "SELECT DISTINCT version FROM dataset_rows JOIN dataset_versions ON seq = version_seq "
        "JOIN datasets ON datasets.id = dataset_id WHERE workspace_id = :name ORDER BY version"
    )
    return sql(workspace.server, query, name=workspace.name)


def namespace(workspace, name):
    return Workspace(workspace.server, workspace_of(name, workspace.name))


def give_dataset_to(workspace, team, declaration):
    """Moves the catalog's dataset into the namespace's workspace. Without a declaration it is withdrawn."""
    statement = "UPDATE datasets SET workspace_id = :team, declaration = :declaration WHERE workspace_id = :shared"
    sql(workspace.server, statement, team=team.name, shared=workspace.name, declaration=declaration)


def store_config(workspace, name, dataset, owner=None):
    content = {"version": "1", "project": "bot", "dataset": dataset}
    description = marked("", owner) if owner else ""
    return workspace.post("/eval-configs", name=name, description=description, content=content).raise_for_status()


def command(workspace, *options):
    env = {"AIP_API_URL": workspace.server.url, "AIP_TOKEN": TOKEN, "AIP_WORKSPACE_ID": workspace.name}
    return invoke("platform", "prune", *options, env=env)


@pytest.fixture(params=["sqlite", "postgres"])
def alone(request, tmp_path):
    """A workspace on a server that no other test uses."""
    on_postgres = request.param == "postgres"
    variables = {"AIP_DATABASE_URL": request.getfixturevalue("postgres").new_database()} if on_postgres else {}
    with Server(tmp_path, **variables) as server:
        yield Workspace(server, "default")


def test_a_pruned_run_keeps_all_but_its_rows_and_its_key_still_pays_for_nothing(workspace, endpoint):
    replies = {"q0": completion("a", model=None), "q1": (400, {"error": {"message": "too long"}})}
    endpoint.answer = lambda call: replies.get(call.prompt) or completion("a")
    workspace.declare(rows(5), connections=[endpoint.connection()])
    launch = {"headers": {"Idempotency-Key": "k"}, "connection_id": "bot-v1", "tags": {"team": "a"}}
    run = workspace.run(**launch)
    results = workspace.results(run)
    [entry] = plan(workspace)["workspaces"]
    assert (entry["runs"], entry["run_rows"], entry["dataset_versions"]) == ([run["id"]], 5, [])
    assert plan(workspace, seconds=3600)["workspaces"] == []
    assert left_of(workspace, run) == [5, 5, 0]

    prune(workspace)
    after = workspace.current(run)
    assert after["pruned_at"]
    assert after | {"pruned_at": None, "kept_results": None} == run
    counted = {"anonymous_count": 1, "first_error": results["results"][1]["error"], "config_identity": []}
    assert after["kept_results"] == [results["metrics"][0] | counted]
    assert left_of(workspace, run) == [0, 0, 0]
    reply = workspace.get(f"/runs/{run['id']}/results")
    assert (reply.status_code, "was pruned on" in reply.json()["detail"]) == (410, True)
    assert workspace.try_launch(**launch).json()["id"] == run["id"]
    assert [each["id"] for each in workspace.get("/runs", tag="team:a").json()["items"]] == [run["id"]]
    assert len(endpoint.calls) == 5
    assert plan(workspace)["workspaces"][0]["runs"] == []


def test_a_trace_run_loses_its_units_and_keeps_a_result_for_each_target(workspace):
    declare(workspace, agent("boss"), part=("span", {"span_kind": "agent"}))
    metrics = ["agent.subagent_validity"]
    run = workspace.run(project="agents", dataset="traces", targets=[{"partition_id": "part", "metrics": metrics}])
    assert left_of(workspace, run) == [1, 1, 1]
    prune(workspace)
    assert left_of(workspace, run) == [0, 0, 0]
    assert [each["partition_id"] for each in workspace.current(run)["kept_results"]] == ["part"]


def test_unfinished_and_newer_runs_and_their_baselines_and_datasets_stay(workspace, endpoint):
    workspace.declare(rows(2, "one"), connections=[endpoint.connection()])
    of_newer, of_unfinished, of_old = (workspace.run() for _ in range(3))
    old = workspace.run(tags={BASELINE_TAG: of_old["id"]})
    workspace.declare(rows(2, "two"))
    endpoint.hold()
    unfinished = workspace.launch(connection_id="bot-v1", tags={BASELINE_TAG: of_unfinished["id"]})
    workspace.declare(rows(2, "three"))
    workspace.declare(rows(2, "four"))
    assert kept(workspace) == {
        unfinished["id"]: "not finished",
        of_unfinished["id"]: "the baseline of a newer run",
        "golden@v1": "used by a run that is kept",
        "golden@v2": "used by a run that is kept",
        "golden@v4": "the latest version",
    }
    before = datetime.fromisoformat(plan(workspace)["before"])
    newer = workspace.run(tags={BASELINE_TAG: of_newer["id"]})
    workspace.declare(rows(2, "five"))
    workspace.declare(rows(2, "six"))
    prune(workspace, before.astimezone(timezone(timedelta(hours=9))).isoformat())
    runs = of_newer, of_unfinished, newer, of_old, old
    assert [is_whole(workspace, run) for run in runs] == [True, True, True, False, False]
    assert versions_with_rows(workspace) == [1, 2, 4, 5, 6]
    endpoint.released.set()
    assert workspace.finished(unfinished)["status"] == "completed"


def test_a_config_keeps_its_version_and_a_snapshot_only_while_its_template_is_frozen(workspace):
    for word in "abcde":
        workspace.declare(rows(2, word))
    run = workspace.run(dataset="golden@v1")
    store_config(workspace, "gate", "golden@v2")
    store_config(workspace, "gate-0123456789ab", "golden@v1", SNAPSHOT)
    store_config(workspace, "template-0123456789ab", "golden@v3", SNAPSHOT)
    marker = store_config(workspace, frozen_marker_name("template", "c/team/template"), "<data>", "c/team/template")
    assert plan(workspace)["workspaces"][0]["dataset_versions"] == ["golden@v1", "golden@v4"]
    prune(workspace)
    assert versions_with_rows(workspace) == [2, 3, 5]
    assert workspace.current(run)["dataset_digest"] == run["dataset_digest"]
    workspace.delete(f"/eval-configs/{marker.json()['id']}")
    prune(workspace)
    assert versions_with_rows(workspace) == [2, 5]
    assert workspace.declare(rows(2, "a"))["version"] == 6


def test_a_name_means_what_it_does_in_the_configs_own_namespace(workspace):
    team, other = namespace(workspace, "team"), namespace(workspace, "other")
    for word in "abcde":
        workspace.declare(rows(1, word))
    give_dataset_to(workspace, team, "{}")
    for word in "abcde":
        workspace.declare(rows(1, word))
    store_config(team, "own", "golden@v1")
    store_config(workspace, "from-before-namespaces", "golden@v2", "c/team/gate")
    store_config(other, "falls-back", "golden@v3")
    store_config(workspace, "everyones", "golden@v4")
    prune(workspace)
    assert (versions_with_rows(team), versions_with_rows(workspace)) == ([1, 2, 4, 5], [3, 4, 5])


@pytest.mark.parametrize(("tags", "left"), [({}, []), ({SHARE_TAG: "key"}, [1])])
def test_a_withdrawn_dataset_goes_unless_its_return_would_give_a_run_key_a_second_try(workspace, tags, left):
    team = namespace(workspace, "team")
    workspace.declare(rows(2))
    workspace.run(tags=tags)
    give_dataset_to(workspace, team, None)
    prune(workspace)
    assert versions_with_rows(team) == left


def test_a_version_that_is_loading_is_left_alone_and_is_not_yet_the_latest(workspace):
    workspace.declare(rows(1, "a"))
    workspace.declare(rows(1, "b"))
    ours = "dataset_id IN (SELECT id FROM datasets WHERE workspace_id = :name)"
    second = f"WHERE version = 2 AND {ours}"
    # The version needs a running load. Without one it counts as abandoned, and the loader's own sweep deletes it.
    load = (
        "INSERT INTO dataset_loads (workspace_id, name, id, source, state, expires_at, version_seq) "
        f"SELECT :name, 'golden', :name, 'source', 'running', 1e12, seq FROM dataset_versions {second}"
    )
    for statement in (load, f"UPDATE dataset_versions SET state = 'loading' {second}"):
        sql(workspace.server, statement, name=workspace.name)
    prune(workspace)
    assert versions_with_rows(workspace) == [1, 2]
    sql(workspace.server, "DELETE FROM dataset_loads WHERE id = :name", name=workspace.name)


def test_a_launch_that_races_with_a_prune_keeps_its_version_or_is_refused(workspace):
    with ThreadPoolExecutor(2) as pool:
        for version in range(1, 30, 2):
            workspace.declare(rows(3, f"old {version}"))
            workspace.declare(rows(3, f"new {version}"))
            pruned = pool.submit(prune, workspace, plan(workspace)["before"])
            if version == 1:
                pruned.result()
            reply = workspace.try_launch(dataset=f"golden@v{version}")
            pruned.result()
            if reply.is_success:
                assert version > 1
                assert len(workspace.results(workspace.finished(reply.json()))["results"]) == 3
            else:
                assert (reply.status_code, "was pruned" in reply.text) == (422, True)


def test_a_page_that_is_pruned_while_it_is_read_breaks_off(workspace):
    for_each_row = "a" * 200_000
    workspace.declare([[f"q{number}", for_each_row, for_each_row] for number in range(100)])
    run = workspace.run()
    with workspace.server.http.stream("GET", f"/runs/{run['id']}/results") as reply:
        pieces = reply.iter_bytes()
        next(pieces)
        prune(workspace)
        with pytest.raises(httpx.RemoteProtocolError):
            list(pieces)


def test_the_next_prune_finishes_one_that_was_interrupted_at_any_step(alone):
    alone.declare(rows(2500, "old"))
    run = alone.run()
    alone.declare(rows(1, "new"))
    selection, url = Selection(datetime.fromisoformat(plan(alone)["before"]), None), database_url(alone.server)
    alone.server.stop()
    left = []
    with open_postgres(parse_url(url)) if url else open_sqlite(alone.server.data_dir) as database:
        for _ in range(6):
            steps = pruning.steps(database, selection)
            # While the run has rows, the first step only marks it.
            for _ in range(2 if left_of(alone, run)[0] else 1):
                next(steps)
            with database.read() as db:
                [entry] = pruning.plan(db, selection).workspaces
            left.append((entry.run_rows, entry.dataset_rows))
    alone.server.start()
    assert left == [(1500, 2500), (500, 2500), (0, 2500), (0, 1500), (0, 500), (0, 0)]
    assert alone.current(run)["kept_results"][0]["anonymous_count"] == 2500


def test_sqlite_uses_the_freed_space_again_and_the_estimate_is_close(tmp_path):
    def size():
        with closing(sqlite3.connect(server.data_dir / "platform.db")) as db:
            db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        return (server.data_dir / "platform.db").stat().st_size

    with Server(tmp_path) as server:
        workspace, empty, sizes = Workspace(server, "default"), size(), []
        for word in "abc":
            workspace.declare(rows(2000, word * 300))
            workspace.run()
            workspace.declare(rows(1, word))
            sizes.append(size() - empty)
            assert plan(workspace)["workspaces"][0]["bytes"] == pytest.approx(sizes[0], rel=0.3)
            prune(workspace)
    assert sizes[-1] < 1.05 * sizes[0]


def test_the_command_says_what_it_would_remove_and_removes_it_only_with_yes(alone):
    team, other, elsewhere = namespace(alone, "team"), namespace(alone, "other"), Workspace(alone.server, "elsewhere")
    alone.declare(rows(3))
    elsewhere.declare(rows(3))
    teams = [team.run(), alone.run(tags={NAME_TAG: "team/gate"})]
    others = [(other, other.run()), (alone, alone.run(tags={NAME_TAG: "other/gate"})), (alone, alone.run())]
    others.append((elsewhere, elsewhere.run()))
    assert command(alone, "--older-than=1d12h", "--yes").stdout == "Nothing to prune.\n"

    shown = [line.split() for line in command(alone, "--older-than=0s").stdout.splitlines()]
    assert ["default", "3", "9", "0", "0"] in [line[:5] for line in shown]
    assert ["elsewhere", "dataset", "the", "latest", "version", "golden@v1"] in shown
    assert shown[-1][-1] == "--yes."
    assert all(is_whole(team, run) for run in teams)

    result = command(alone, "--older-than=0s", "-n", "team", "-o", "json", "--yes")
    listed = [run_id for entry in json.loads(result.stdout)["workspaces"] for run_id in entry["runs"]]
    assert sorted(listed) == sorted(run["id"] for run in teams)
    assert not any(is_whole(team, run) for run in teams)
    assert all(is_whole(*each) for each in others)

    assert command(alone, "--older-than=0s", "--yes").stdout.endswith("Pruned.\n")
    assert not any(is_whole(*each) for each in others)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--older-than=90"], "as in 90d"),
        (["--older-than=-1d"], "d, h, m or s"),
        (["--older-than=3w"], "d, h, m or s"),
        (["--older-than="], "d, h, m or s"),
        (["--older-than=999999d"], "older_than_seconds"),
        (["--older-than=0s", "--namespace="], "not a namespace's name"),
        (["--older-than=0s", "--namespace=a/b"], "not a namespace's name"),
    ],
)
def test_the_command_refuses_bad_options(sqlite_server, options, cause):
    result = command(Workspace(sqlite_server, "unused"), *options)
    assert (result.exit_code, cause in result.stderr) == (2, True), result.stderr


@pytest.mark.parametrize("before", ["2999-01-01T00:00:00Z", "0001-01-01T00:00:00+09:00", "2020-01-01T00:00:00", None])
def test_a_cutoff_must_be_a_past_time_with_its_zone(workspace, before):
    reply = workspace.post("/prune", before=before)
    assert (reply.status_code, "before" in reply.json()["detail"]) == (422, True)

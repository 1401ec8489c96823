"""Loading a catalog, and looking up what it declared."""

import json

import pytest

from evalkeeper.evaluation.datasets.catalog_file import read_catalog
from evalkeeper.evaluation.errors import InvalidInput
from support.forked import run_command
from support.platform_server import TOKEN, environment

ON_BOTH_DATABASES = True
CATALOG = """
projects:
  - {name: bot, schema: gdi_text_v1, metrics: [llm.rouge]}
datasets:
  - {name: golden, project: bot, file: data/golden.csv, columns: {prompt: question}}
connections:
  - {id: bot-v1, url: "http://127.0.0.1:8000/v1", model: bot}
suts:
  - {id: support-bot, connection: bot-v1}
"""
FIRST, SECOND = [["q", "a", "a"]], [["q", "a", "changed"]]


@pytest.fixture
def catalog(tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data/golden.csv").write_text("question,expected_output\nWho?,007\n")
    (tmp_path / "catalog.yaml").write_text(CATALOG)
    return tmp_path / "catalog.yaml"


def load(workspace, catalog, **variables):
    env = environment(AIP_API_URL=workspace.server.url, AIP_WORKSPACE_ID=workspace.name, **variables)
    return run_command("platform", "load", catalog, env=env, timeout=60)


def test_load_sends_a_catalog_and_its_files_to_the_workspace(workspace, other_workspace, catalog, tmp_path):
    (tmp_path / "token").write_text(f"{TOKEN}\n")
    done = load(workspace, catalog, AIP_TOKEN_FILE=str(tmp_path / "token"))
    assert done.returncode == 0, done.stderr
    assert "golden@v1: 1 rows, new version" in done.stdout

    project = workspace.get("/projects/bot").json()
    assert project == {"id": project["id"], "name": "bot", "schema": "gdi_text_v1", "metrics": ["llm.rouge"]}
    dataset = workspace.get("/datasets/golden", project=project["id"]).json()
    assert (dataset["project"], dataset["schema"], dataset["version"]) == ("bot", "gdi_text_v1", 1)
    assert (dataset["columns"], dataset["row_count"]) == (["input_id", "prompt", "expected_output"], 1)
    assert workspace.get(f"/datasets/{dataset['id']}@v1").json() == dataset
    assert workspace.get("/suts/support-bot").json() == {"id": "support-bot", "connection_id": "bot-v1"}
    assert workspace.get("/connections/bot-v1").json()["model"] == "bot"
    for path in ("/projects/bot", f"/datasets/{dataset['id']}", "/suts/support-bot", "/connections/bot-v1"):
        assert other_workspace.get(path).status_code == 404


def test_load_with_a_wrong_token_says_so(workspace, catalog):
    done = load(workspace, catalog, AIP_TOKEN="wrong")
    assert (done.returncode, done.stdout) == (2, "")
    assert "401" in done.stderr


def test_the_same_rows_make_no_new_version(workspace):
    workspace.declare(FIRST)
    again = workspace.declare([["a", "a", "q"]], columns=["sut_response", "expected_output", "prompt"])
    assert (again["version"], again["new_version"]) == (1, False)


def test_a_revert_becomes_the_latest_version_and_old_versions_keep_their_rows(workspace):
    assert [workspace.declare(rows)["version"] for rows in (FIRST, SECOND, FIRST)] == [1, 2, 3]
    runs = [workspace.run(dataset=ref) for ref in ("golden@v1", "golden@v2", "golden")]
    assert [workspace.results(run)["results"][0]["sut_response"] for run in runs] == ["a", "changed", "a"]


@pytest.mark.parametrize("ref", ["golden@v0", "golden@1", "golden@", "golden@v" + "9" * 30])
def test_a_version_that_does_not_exist_is_never_read_as_the_latest(workspace, ref):
    workspace.declare(FIRST)
    assert workspace.get(f"/datasets/{ref}").status_code == 404


def test_a_catalog_with_faults_names_them_all_and_loads_nothing(workspace):
    reply = workspace.post(
        "/catalog",
        projects=[{"name": "bot", "metrics": ["rouge"]}],
        datasets=[
            {"name": "good", "project": "bot", "columns": ["prompt"], "rows": [["q"]]},
            {"name": "lost", "project": "bott", "columns": ["prompt"], "rows": [["q"]]},
        ],
        suts=[{"id": "sut", "connection": "nowhere"}],
    )
    assert reply.status_code == 422
    for named in ("metric 'rouge'", "dataset 'lost': project 'bott'", "SUT 'sut': connection 'nowhere'"):
        assert named in reply.json()["detail"]
    assert workspace.get("/projects/bot").status_code == workspace.get("/datasets/good").status_code == 404


def test_one_project_cannot_take_over_anothers_dataset(workspace):
    workspace.declare(FIRST)
    dataset = {"name": "golden", "project": "other", "columns": ["prompt"], "rows": [["q"]]}
    reply = workspace.post("/catalog", projects=[{"name": "other"}], datasets=[dataset])
    assert "taken by project 'bot'" in reply.json()["detail"]


def test_the_server_takes_no_path_over_http(workspace, catalog):
    dataset = {"name": "golden", "project": "bot", "file": str(catalog.parent / "data/golden.csv")}
    reply = workspace.post("/catalog", projects=[{"name": "bot"}], datasets=[dataset])
    assert "datasets[0].file: unknown key" in reply.json()["detail"]


@pytest.mark.parametrize("variable", ["AIP_TOKEN", "AIP_TOKEN_FILE"])
def test_a_connection_cannot_name_the_platforms_own_token(workspace, endpoint, variable):
    reply = workspace.post("/catalog", connections=[endpoint.connection(api_key_env=variable)])
    assert "connections[0].api_key_env" in reply.json()["detail"]


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ("suts:", "systems:", "systems: unknown key"),
        ("suts:", "datasets:", "line 8: key 'datasets' appears twice"),
        ("suts:", "suts: [", "not valid YAML"),
        ("  - {id: s", "\t- {id: s", "is indented with a tab"),
        ("suts:", "suts:\t[]", "line 8 holds a tab"),
        ("suts:", "suts:\xa0[]", "line 8 holds a no-break space"),
        ("name: golden", "name:\xa0golden", "holds a no-break space"),
        (CATALOG, "", "must be a mapping"),
        ("suts:", "suts:\n  - {id: support-bot}", "SUT 'support-bot' is declared 2 times"),
        ("name: golden", "name: golden@v1", "datasets[0].name"),
        ("data/golden", "golden", "dataset 'golden' (golden.csv): cannot be read"),
        ("model: bot", "model: bot, concurrency: 0", "connections[0].concurrency"),
        ("model: bot", "model: bot, api_key: sk-secret", "connections[0].api_key: unknown key"),
        ("model: bot", "model: bot, api_key_env: sk-secret", "connections[0].api_key_env"),
        ("http://", "http://me:sk-secret@", "no credentials"),
        ("http://", "", "http or https"),
        ("/v1", "/v1/chat/completions", "base URL"),
    ],
)
def test_a_mistake_in_the_file_is_named_without_quoting_a_key(catalog, old, new, named):
    catalog.write_text(CATALOG.replace(old, new))
    with pytest.raises(InvalidInput) as refusal:
        read_catalog(catalog, "default")
    assert named in refusal.value.message
    assert "sk-secret" not in refusal.value.message


def streamed(workspace, counts, *lines):
    tables = [{"name": f"d{n}", "project": "p", "columns": ["prompt"], "streamed_rows": n} for n in counts]
    head = json.dumps({"workspace_id": workspace.name, "projects": [{"name": "p"}], "datasets": tables})
    headers = {"Content-Type": "application/x-ndjson"}
    return workspace.server.http.post("/catalog", content="\n".join([head, *lines]), headers=headers)


def test_streamed_rows_go_to_their_datasets_as_if_they_were_inline(workspace):
    assert streamed(workspace, [1, 2], '["a"]', '["b"]', '["c"]').status_code == 200
    tables = {"d1": [["a"]], "d2": [["b"], ["c"]]}
    inline = [{"name": name, "project": "p", "columns": ["prompt"], "rows": rows} for name, rows in tables.items()]
    assert [each["new_version"] for each in workspace.post("/catalog", datasets=inline).json()["datasets"]] == [
        False
    ] * 2


@pytest.mark.parametrize(
    ("lines", "cause"),
    [(['["a"]'], "2 rows, and 1 follow"), (['["a"]'] * 3, "more lines"), (['["a"]', "[7]"], "row 2 is not")],
)
def test_a_stream_that_is_cut_short_or_malformed_loads_nothing(workspace, lines, cause):
    assert cause in streamed(workspace, [2], *lines).json()["detail"]
    assert workspace.get("/projects/p").status_code == 404

"""A run's read key, and the row queries that it opens."""

import json

import httpx

from evalkeeper.domain.rows import READ_KEY_HEADER
from evalkeeper.outbound import trust_for
from support.platform_endpoint import completion
from support.platform_server import Server, Workspace, until
from support.platform_traces import agent, declare

ON_BOTH_DATABASES = True

ODD = """it's "größe" $.x"""
COLUMNS = ("input_id", "prompt", "expected_output", "sut_response", "topic", ODD)
ROWS = [
    ["a", "Where is my Refund?", "soon", "soon", "billing", "x"],
    ["b", "one\nother", "100%", "Über_all", " Billing ", "y"],
    ["c", "it\u2019s \0 here", "yes", "no", "returns", "x"],
    ["d", "'; DROP TABLE runs; --", 'say "hi" \\', "no", "", "x"],
    ["e", "nothing expected", "", "1000", "returns", "y"],
]
READS = ("", "/results", "/rows", "/slices?column=topic", "/registry")


def scored(workspace):
    workspace.declare(ROWS, COLUMNS)
    return workspace.run(metrics=["llm.exact_match", "llm.rouge"])


def with_key(server, key):
    return httpx.Client(
        base_url=server.url, headers={READ_KEY_HEADER: key}, trust_env=False, verify=trust_for(server.url)
    )


def ids(workspace, run, **query):
    page = workspace.get(f"/runs/{run['id']}/rows", **query).raise_for_status().json()
    return "".join(each["input_id"] for each in page["results"] if each["scorer"] == "llm.exact_match")


def test_a_key_opens_its_own_run_for_reading_and_no_other_route(server, workspace):
    run, other = scored(workspace), workspace.run()
    paths = server.http.get("/openapi.json").json()["paths"]
    with with_key(server, run["read_key"]) as http:
        assert [http.get(f"/runs/{run['id']}{part}").status_code for part in READS] == [200] * len(READS)
        assert {http.get(f"/runs/{other['id']}{part}").status_code for part in READS} == {403}
        assert http.get(f"/runs/{run['id']}%2F..%2F{other['id']}").status_code == 403
        opened = {
            (method, path)
            for path in paths
            for method in ("GET", "POST", "PUT", "PATCH", "DELETE")
            if path != "/healthz" and http.request(method, path.replace("{run_id}", run["id"])).status_code != 403
        }
        assert opened == {("GET", f"/runs/{{run_id}}{part.partition('?')[0]}") for part in READS}
        ops = http.get(f"/runs/{run['id']}/registry").json()["ops"]
        assert {op["name"] for op in ops} == {"llm.exact_match", "llm.rouge"}
    bare = httpx.get(run["url"], trust_env=False)
    assert (bare.status_code, "evalkeeper report" in bare.json()["detail"]) == (401, True)
    assert run["read_key"] not in server.log


def test_a_key_outlasts_its_server_and_the_token_and_opens_nothing_in_another_database(
    tmp_path, postgres, sqlite_server
):
    database = {"AIP_DATABASE_URL": postgres.new_database()}
    with Server(tmp_path / "first", **database) as first:
        run = scored(Workspace(first, "default"))
    with Server(tmp_path / "second", AIP_TOKEN="rotated", **database) as second:
        for server, status in ((second, 200), (sqlite_server, 403)):
            with with_key(server, run["read_key"]) as http:
                assert http.get(f"/runs/{run['id']}/rows").status_code == status


def test_a_search_finds_the_text_as_typed_and_never_how_it_is_stored(workspace):
    run = scored(workspace)
    expected = {
        "REFUND": "a",
        "über": "b",
        "100%": "b",
        "r_a": "b",
        "10_": "",
        "one\no": "b",
        "nother": "",
        "2019": "",
        "\u2019s \0": "c",
        "prompt": "",
        "'; drop table": "d",
        '"hi" \\': "d",
    }
    assert {text: ids(workspace, run, search=text) for text in expected} == expected


def test_rows_are_paged_and_filtered_by_slice_failure_and_id(workspace):
    run = scored(workspace)
    route = f"/runs/{run['id']}"
    page = workspace.get(f"{route}/rows", page=2, page_size=2).json()
    assert (page["total"], set(page["columns"])) == (5, set(COLUMNS))
    assert page["rows"] == [{"position": 2, "result_count": 2}, {"position": 3, "result_count": 2}]
    assert page["results"] == workspace.results(run)["results"][4:8]
    counts = workspace.get(f"{route}/slices", column="topic").json()
    assert {value.lower(): count for value, count in counts["counts"].items()} == {"billing": 2, "returns": 2, "": 1}
    assert ids(workspace, run, slice_column="topic", slice_value="billing") == "ab"
    assert ids(workspace, run, slice_column="topic", slice_value="") == "d"
    assert ids(workspace, run, slice_column=["topic", ODD], slice_value=["returns", "x"]) == "c"
    limit = {"metric": "llm.exact_match", "comparison": ">=", "limit": 1}
    assert ids(workspace, run, unscored=True) == "e"
    assert ids(workspace, run, limit=json.dumps(limit)) == "bcd"
    assert ids(workspace, run, limit=json.dumps(limit | {"comparison": "<=", "limit": 0})) == "a"
    assert ids(workspace, run, limit=json.dumps(limit | {"where": {ODD: "y"}}), unscored=True) == "be"
    assert ids(workspace, run, limit=json.dumps(limit), search="no", page_size=1, page=2) == "d"
    assert (ids(workspace, run, id=["d", "b", "z"]), ids(workspace, run, position=[4, 9])) == ("bd", "e")
    for cause, query in {
        "no column 'topc'": {"slice_column": "topc", "slice_value": "x"},
        "one for each": {"slice_column": "topic"},
        "query.limit": {"limit": "{"},
    }.items():
        refusal = workspace.get(f"{route}/rows", **query)
        assert (refusal.status_code, cause in refusal.json()["detail"]) == (422, True)


def test_the_repeats_of_an_unfinished_run_are_found_as_they_are_stored(workspace, endpoint):
    workspace.declare(ROWS[:3], COLUMNS, connections=[endpoint.connection(concurrency=1)])
    endpoint.answer = lambda call: completion(f"live {call.prompt}")
    endpoint.hold(after=3)
    run = workspace.launch(connection_id="bot-v1", repeats=2)
    until(lambda: ids(workspace, run) == "aab", "three rows")
    assert ids(workspace, run, search="live one") == "b"
    assert list(workspace.get(f"/runs/{run['id']}/slices", column="topic").json()["counts"].values()) == [3]
    endpoint.released.set()
    workspace.finished(run)
    assert (ids(workspace, run, id="b"), ids(workspace, run, slice_column=ODD, slice_value="x")) == ("bb", "aacc")
    assert ids(workspace, run, search="über") == "", "the recorded response is not this run's"


def test_a_run_on_traces_is_searched_by_id_and_has_no_slices(workspace):
    declare(workspace, agent("boss"), part=("span", {"span_kind": "agent"}))
    target = {"partition_id": "part", "metrics": ["agent.subagent_validity"]}
    run = workspace.run(project="agents", dataset="traces", targets=[target])
    (result,) = workspace.results(run)["results"]
    for query in ({"search": result["input_id"]}, {"id": result["input_id"]}):
        assert workspace.get(f"/runs/{run['id']}/rows", **query).json()["results"] == [result]
    assert "no columns" in workspace.get(f"/runs/{run['id']}/slices", column="topic").json()["detail"]

"""Trace datasets and partitions in the catalog, and what a selector picks."""

import pytest

from evalkeeper.evaluation.datasets.catalog_file import read_catalog
from evalkeeper.evaluation.errors import InvalidInput
from support.platform_traces import agent, declare, otlp, span, tool, trace_id, units

TREES = [
    span(None, "POST /chat", agent("boss", agent("writer", tool("search", attributes={"retry": 1})), session="a")),
    agent("boss", tool("respond", attributes={"retry": True}), session="a"),
    agent("boss", tool("respond"), session="b"),
]
CATALOG = """
projects: [{name: agents, schema: gdi_trace_v1}]
datasets: [{name: traces, project: agents, file: traces.jsonl}]
partitions: [{id: subagents, project: agents, type: span, selector: {span_kind: agent}}]
"""


@pytest.fixture
def catalog(tmp_path):
    (tmp_path / "traces.jsonl").write_bytes(f"\ufeff{otlp(*TREES)}\r\n".encode())
    (tmp_path / "catalog.yaml").write_text(CATALOG)
    return tmp_path / "catalog.yaml"


@pytest.mark.parametrize(
    ("selector", "names"),
    [
        ({"span_kind": "AGENT"}, ["boss", "writer", "boss", "boss"]),
        ({"subagent": True}, ["writer"]),
        ({"span_kind": "tool", "name": "respond"}, ["respond", "respond"]),
        ({"span_kind": "agent", "name": "respond"}, []),
        ({"attributes": {"retry": 1}}, ["search"]),
        ({"attributes": {"retry": True}}, ["respond"]),
        ({"attributes": {"retry": "1"}}, []),
    ],
)
def test_a_span_is_selected_when_all_of_the_selector_holds(selector, names):
    assert [unit.nodes[0].span.name for unit in units("span", *TREES, **selector).values()] == names


def test_a_selected_span_brings_its_descendants_and_no_siblings():
    [unit] = units("span", agent("boss", agent("writer", tool("search")), tool("respond")), name="writer").values()
    assert [node.span.name for node in unit.nodes] == ["writer", "search"]


def test_a_trace_or_a_session_is_selected_whole_by_any_of_its_spans():
    sizes = {kind: units(kind, *TREES, name="search") for kind in ("trace", "session")}
    assert {name: len(unit.nodes) for found in sizes.values() for name, unit in found.items()} == {
        trace_id(1): 4,
        "a": 6,
    }


def test_a_catalog_file_declares_traces_and_partitions(workspace, other_workspace, catalog):
    upload = read_catalog(catalog, workspace.name).model_dump(mode="json", by_alias=True)
    assert workspace.post("/catalog", **upload).json()["partitions"] == 1
    dataset = workspace.get("/datasets/traces").json()
    assert (dataset["schema"], dataset["version"], dataset["row_count"]) == ("gdi_trace_v1", 1, 3)
    assert dataset["columns"] == ["input_id", "session_id", "spans"]
    assert workspace.get("/partitions/subagents", project="agents").json() == {
        "id": "subagents",
        "project": "agents",
        "type": "span",
        "selector": {"span_kind": "agent"},
    }
    workspace.declare([["q", "a", "a"]])
    assert workspace.get("/partitions/subagents", project="bot").status_code == 404
    assert other_workspace.get("/partitions/subagents").status_code == 404


def test_traces_are_recognised_when_another_catalog_declares_their_project(catalog):
    catalog.write_text("datasets: [{name: traces, project: agents, file: traces.jsonl}]")
    assert read_catalog(catalog, "default").datasets[0].otlp.strip() == otlp(*TREES)


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ("span_kind: agent", "span_kind: ", "partitions[0].selector.span_kind: is left blank"),
        ("span_kind: agent", "span_kind: agnet", "partitions[0].selector.span_kind"),
        ("span_kind: agent", "kind: agent", "partitions[0].selector.kind: unknown key"),
        ("type: span", "type: turn", "partitions[0].type"),
        ("partitions: [", "partitions: [{id: subagents, project: agents, type: trace}, ", "declared 2 times"),
        ("traces.jsonl", "traces.jsonl, columns: {prompt: q}", "columns must be left out"),
    ],
)
def test_a_mistake_in_a_trace_catalog_is_named(catalog, old, new, named):
    catalog.write_text(CATALOG.replace(old, new))
    with pytest.raises(InvalidInput) as refusal:
        read_catalog(catalog, "default")
    assert named in refusal.value.message


def test_traces_and_partitions_in_the_wrong_project_are_all_named_and_nothing_loads(workspace):
    declare(workspace, *TREES, mine=("span", {}))
    reply = workspace.post(
        "/catalog",
        projects=[{"name": "bot"}, {"name": "others", "schema": "gdi_trace_v1"}],
        datasets=[
            {"name": "a", "project": "bot", "otlp": otlp(*TREES)},
            {"name": "b", "project": "agents", "columns": ["spans"], "rows": [["[]"]]},
            {"name": "c", "project": "agents", "otlp": "{"},
        ],
        partitions=[{"id": "p", "project": "bot", "type": "span"}, {"id": "mine", "project": "others", "type": "span"}],
    )
    for named in (
        "dataset 'a': it holds traces",
        "dataset 'b': project 'agents' is gdi_trace_v1",
        "dataset 'c': line 1",
        "partition 'p': project 'bot' is gdi_text_v1",
        "partition 'mine': the id is taken by project 'agents'",
    ):
        assert named in reply.json()["detail"]
    assert workspace.get("/projects/bot").status_code == 404


def test_only_changed_traces_make_a_version_and_old_versions_can_still_be_scored(workspace):
    assert [declare(workspace, *trees)["version"] for trees in (TREES, TREES, TREES[:1], TREES)] == [1, 1, 2, 3]
    run = workspace.run(project="agents", dataset="traces@v2", metrics=["agent.subagent_validity"])
    assert run["progress"] == {"completed": 1, "total": 1}

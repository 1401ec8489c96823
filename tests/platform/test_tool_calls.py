"""Tools on a chat connection, tool calls from any, and agent.tool_call_accuracy."""

import json

import pytest

from evalkeeper.evaluation.errors import Unscorable
from evalkeeper.evaluation.scorers.registry import METRICS
from support.platform_endpoint import completion, verdict

ACCURACY, MATCH = "agent.tool_call_accuracy", "llm.exact_match"
TOOLS = [{"type": "function", "function": {"name": "find", "parameters": {"type": "object"}}}]
CALLED = [{"id": "1", "type": "function", "function": {"name": "find", "arguments": '{"id": 7}'}}]


def call(name, **arguments):
    return {"name": name, "arguments": arguments}


def grade(expected, made, **params):
    cells = {"expected_tool_calls": json.dumps(expected), "tool_calls": json.dumps(made)}
    return METRICS[ACCURACY].score(cells, METRICS[ACCURACY].default_params | params)


def declare(workspace, *connections):
    expected = json.dumps([call("find", id=7)])
    columns = ["prompt", "expected_output", "expected_tool_calls", "tool_calls"]
    workspace.declare([["Order 7?", "Sent", expected, expected]], columns, connections=connections)


@pytest.mark.parametrize(
    ("expected", "made", "params", "score"),
    [
        ([], [], {}, 1),
        ([], ["a"], {}, 0),
        (["a"], [], {}, 0),
        (["a"], [call("a", x=1), "b"], {}, 0.5),
        (["a", "a"], ["a"], {"ordered": False}, 0.5),
        (["a", "b"], ["b", "a"], {}, 0.5),
        (["a", "b"], ["b", "a"], {"ordered": False}, 1),
        (["a", call("a", x=1)], [call("a", x=1), call("a", x=2)], {"ordered": False}, 1),
        ([call("a", x=1, y={"p": 1, "q": 2})], [call("a", y={"q": 2, "p": 1}, x=1.0)], {}, 1),
        ([call("a", x=1)], [call("a", x=True)], {}, 0),
        ([call("a", x=1)], [call("a", x="1")], {}, 0),
        ([call("a", x=1)], [call("a", x=1, y=2)], {}, 0),
        ([call("a", x=1)], [call("a", x=1, y=2)], {"arguments": "subset"}, 1),
        ([call("a", x=1)], [call("a", x=2)], {"arguments": "ignore"}, 1),
        ([call("a")], [{"name": "a", "arguments": '{"x": '}], {"arguments": "subset"}, 0),
        ([call("a")], [{"name": "a", "arguments": ""}], {}, 1),
        ([{"name": "find", "args": {"id": 7}}], CALLED, {}, 1),
        ([{"name": "find", "input": {"id": 8}}], CALLED, {}, 0),
    ],
)
def test_missing_extra_and_wrong_calls_lower_the_score(expected, made, params, score):
    assert grade(expected, made, **params).value == score


def test_the_reason_shows_both_sides():
    assert grade([call("find", id=7)], ["cancel"]).reason == 'expected find({"id":7}); called cancel'


@pytest.mark.parametrize(
    ("expected", "cause"),
    [
        ([{"name": "a", "argumnets": {"x": 1}}], "unknown key 'argumnets'"),
        ([{"action": "a"}], r"expected_tool_calls\[0\] has no name"),
        ([{"name": "a", "arguments": [1]}], "must be a JSON object"),
        ({"name": "a"}, "must be a JSON array"),
        (["a"] * 257, "over the limit of 256"),
    ],
)
def test_a_reference_that_could_be_misread_has_no_score(expected, cause):
    with pytest.raises(Unscorable, match=cause):
        grade(expected, ["a"])


@pytest.mark.parametrize("finish_reason", ["tool_calls", "stop"])
def test_tool_calls_are_a_response_that_no_text_metric_scores(workspace, endpoint, judge, finish_reason):
    endpoint.answer = lambda _: completion(None, finish_reason=finish_reason, tool_calls=CALLED)
    judge.answer = lambda _: verdict(1)
    declare(workspace, endpoint.connection(tools=TOOLS), judge.connection(id="judge"))
    metrics = [ACCURACY, MATCH, "llm.toxicity", "llm.answer_relevance"]
    run = workspace.run(connection_id="bot-v1", judge_connection_id="judge", metrics=metrics)
    accuracy, *of_text = workspace.results(run)["results"]
    assert (accuracy["score"], json.loads(accuracy["tool_calls"])) == (1, [call("find", id=7)])
    assert ["only tool calls" in each["error"] for each in of_text] == [True] * 3
    assert (endpoint.calls[0].body["tools"], judge.calls[1:]) == (TOOLS, [])


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (completion(None, finish_reason="length", tool_calls=CALLED), "ran out of tokens"),
        (completion(None, finish_reason="tool_calls", tool_calls=[]), "incomplete"),
        (completion(None, tool_calls=[{"id": "1"}]), "tool"),
        (completion('<tool_call>{"name": "find"}</tool_call>'), "called a tool"),
    ],
)
def test_cut_or_unreadable_tool_calls_are_an_error_row(workspace, endpoint, reply, cause):
    endpoint.answer = lambda _: reply
    declare(workspace, endpoint.connection(tools=TOOLS))
    [result] = workspace.results(workspace.run(connection_id="bot-v1", metrics=[ACCURACY]))["results"]
    assert cause in result["error"]


def test_an_answer_in_words_calls_no_tool_whatever_is_recorded_and_a_judge_is_offered_none(workspace, endpoint):
    endpoint.answer = lambda asked: completion("Sent") if "tools" in asked.body else verdict(0)
    declare(workspace, endpoint.connection(tools=TOOLS))
    run = workspace.run(connection_id="bot-v1", judge_connection_id="bot-v1", metrics=[ACCURACY, MATCH, "llm.toxicity"])
    assert [each["score"] for each in workspace.results(run)["results"]] == [0, 1, 0]


def test_recorded_calls_cannot_gate_a_connection_without_tools(workspace, endpoint):
    declare(workspace, endpoint.connection())
    gate = {"metrics": [ACCURACY], "thresholds": {ACCURACY: 1}}
    assert "scores what the dataset records" in workspace.try_launch(connection_id="bot-v1", **gate).text
    assert workspace.run(**gate)["gate"] == "passed"

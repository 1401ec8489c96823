"""The trace metrics' definitions."""

import json

import pytest

from evalkeeper.evaluation.errors import Unscorable
from evalkeeper.evaluation.scorers.registry import METRICS
from support.platform_traces import EPOCH, agent, span, tool, units

FAILED = {"code": 2, "message": "timed out"}
JSON = {"output.mime_type": "application/json"}


def steps(*children, expected=("search", "summarize", "respond")):
    [unit] = units("trace", agent("boss", *children)).values()
    finding = METRICS["agent.step_accuracy"].score(unit, {"expected_steps": list(expected)})
    return finding.value, finding.reason


def validity(*children, kind="trace", selector=None, **params):
    metric = METRICS["agent.subagent_validity"]
    [unit] = units(kind, agent("boss", *children, output="a long final answer"), **selector or {}).values()
    finding = metric.score(unit, metric.default_params | params)
    return finding.value, finding.reason


def said(*parts):
    return [{"role": "assistant", "parts": list(parts), "finish_reason": "stop"}]


@pytest.mark.parametrize(
    ("taken", "score", "reason"),
    [
        ("search summarize respond", 1, None),
        ("search respond", 2 / 3, "missing or out of order: summarize"),
        ("summarize search respond", 2 / 3, "missing or out of order: search; not expected there: search"),
        ("search summarize refund respond", 3 / 4, "not expected there: refund"),
        ("search search summarize respond", 3 / 4, "not expected there: search"),
        ("", 0, "missing or out of order: search, summarize, respond"),
    ],
)
def test_a_missing_misplaced_or_extra_step_costs_points(taken, score, reason):
    assert steps(*map(tool, taken.split())) == (score, reason)


def test_a_step_that_failed_is_not_a_step_that_was_done():
    assert steps(tool("a", status=FAILED), expected="a") == (0, "missing or out of order: a; failed: a")
    assert steps(tool("a", status=FAILED), tool("a"), expected="a") == (0.5, "failed: a")


@pytest.mark.parametrize(
    ("result", "score"),
    [({"error": "declined"}, 0), ({"isError": True, "content": []}, 0), ({"error": None, "status": "failed"}, 1)],
)
def test_a_step_that_returned_an_error_has_failed_whatever_its_status(result, score):
    assert steps(tool("a", output=json.dumps(result)), expected="a")[0] == score


def test_a_span_that_is_no_tool_call_is_a_step_only_when_it_is_expected():
    researcher = agent("researcher", span("llm", "plan"), tool("search"))
    assert steps(researcher, agent("summarize"), span("llm", "respond")) == (1, None)


def test_an_agent_called_as_a_tool_is_one_step():
    assert steps(tool("writer", agent("writer")), expected=["writer"]) == (1, None)


def test_a_step_that_wraps_its_own_failure_has_failed():
    assert steps(tool("writer", agent("writer", status=FAILED)), expected=["writer"])[0] == 0


def test_steps_are_ordered_by_their_start_and_not_by_their_place_in_the_tree():
    assert steps(agent("slow", tool("b", startTimeUnixNano=str(EPOCH + 99))), tool("a"), expected="ab") == (1, None)


def test_a_reason_stays_short_however_long_the_trace():
    assert steps(*[tool("x")] * 500, expected="x")[1] == f"not expected there: {'x, ' * 8}and 491 more"


@pytest.mark.parametrize(
    ("recorded", "fault"),
    [
        ({"output": "0123456789"}, None),
        ({"output": "  012345678\n"}, "short response: 9 character(s)"),
        ({"output": "e\u0301" * 9}, "short response: 9 character(s)"),
        ({"output": "\u200b" * 20}, "blank response"),
        ({}, "no recorded response"),
        ({"output": "0123456789", "status": FAILED}, "failed: timed out"),
        ({"output": "0123456789", "status": {"code": 2}}, "failed: no cause"),
        ({"output": "0123456789", "attributes": {"error.type": "Timeout"}}, "failed: Timeout"),
        ({"output": '{"answer": "", "sources": []}', "attributes": JSON}, "blank response"),
        ({"output": '{"answer": "0123456789"}', "attributes": JSON}, None),
        ({"attributes": {"gen_ai.output.messages": said({"type": "text", "content": "0123456789"})}}, None),
        ({"attributes": {"gen_ai.output.messages": json.dumps(said({"type": "text", "content": "ok"}))}}, "short"),
        ({"attributes": {"gen_ai.output.messages": said({"type": "reasoning", "content": "x" * 20})}}, "blank"),
        ({"attributes": {"gen_ai.tool.call.result": "0123456789"}}, None),
        ({"attributes": {"llm.output_messages.0.message.content": "0123456789"}}, None),
    ],
)
def test_a_subagent_is_valid_when_it_succeeds_with_enough_of_an_answer(recorded, fault):
    score, reason = validity(agent("writer", **recorded))
    assert score == (0 if fault else 1)
    assert fault in reason if fault else reason is None


def test_a_blank_response_is_invalid_whatever_the_minimum():
    assert validity(agent("writer", output=""), min_response_length=0)[0] == 0


def test_a_trace_scores_the_share_of_its_subagents_and_never_its_main_agent():
    assert validity(agent("a", output="0123456789"), tool("t", agent("b"))) == (0.5, "b has no recorded response")


def test_a_span_target_scores_the_selected_span_alone_whatever_its_kind():
    helper = span("chain", "helper", agent("silent"), output="0123456789")
    assert validity(helper, kind="span", selector={"name": "helper"}) == (1, None)


@pytest.mark.parametrize(
    ("child", "cause"),
    [
        (tool("search"), "called no sub-agent"),
        (agent("writer", output="__REDACTED__"), "output hidden"),
        (agent("writer", attributes={"gen_ai.output.messages": '[{"role": "assistant", "pa'}), "length limit"),
    ],
)
def test_what_cannot_be_judged_is_an_error_and_no_score(child, cause):
    with pytest.raises(Unscorable, match=cause):
        validity(child)

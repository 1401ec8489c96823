"""The envelopes in which responses come, and the trees in which agents do, beyond those that are recorded."""

import json

import pytest

from evalkeeper.evaluation.errors import Unscorable
from evalkeeper.evaluation.scorers.registry import METRICS
from support.platform_traces import agent, span, tool, units

GOOD, ASKED = "Order 7 shipped on Monday.", "Where is my order number 7?"
USER = {"role": "user", "content": ASKED}
CALL = {"id": "call_0123456789", "type": "function", "function": {"name": "find_order", "arguments": "{}"}}
FAILED = {"code": 2, "message": "timed out"}


def said(text, **more):
    return {"role": "assistant", "content": text, **more}


def lc(kind, text, **more):
    return {"lc": 1, "type": "constructor", "id": ["langchain", kind], "kwargs": {"content": text, **more}}


def as_json(output, given=None):
    attributes = {"output.value": json.dumps(output), "output.mime_type": "application/json"}
    return attributes | ({"input.value": json.dumps(given)} if given else {})


def validity(*trees):
    (unit,) = units("trace", agent("boss", *trees)).values()
    finding = METRICS["agent.subagent_validity"].score(unit, {"min_response_length": 10})
    return finding.value, finding.reason


ENVELOPES = {
    "chat completion": lambda text: as_json({"id": "chatcmpl-0123456789", "choices": [{"message": said(text)}]}),
    "text completion": lambda text: as_json({"model": "a-model-name", "choices": [{"text": text}]}),
    "anthropic": lambda text: as_json(said([{"type": "thinking", "thinking": GOOD}, {"type": "text", "text": text}])),
    "gemini": lambda text: as_json({"candidates": [{"content": {"role": "model", "parts": [{"text": text}]}}]}),
    "history": lambda text: as_json({"messages": [USER, said(GOOD), USER, said(text)]}),
    "command": lambda text: as_json({"goto": "the_supervisor", "update": {"messages": [lc("AIMessage", text)]}}),
    "pairs": lambda text: as_json({"messages": [["user", ASKED], ["assistant", text]]}),
    "named user message": lambda text: as_json({"messages": [lc("HumanMessage", text, name="orders")]}),
    "state": lambda text: as_json({"question": ASKED, "finding": text}, {"question": ASKED}),
    "answer beside an id": lambda text: as_json({"request_id": "0123456789", "answer": text}),
    "json in a message": lambda text: as_json([said(json.dumps({"summary_of_it": text}))]),
    "structured by a tool": lambda text: as_json(
        {"messages": [said("", tool_calls=[CALL])], "structured_response": {"finding": text}}
    ),
    "no mime type": lambda text: {"output.value": json.dumps([USER, said(text)])},
    "think tags": lambda text: {"output.value": f"<think>{GOOD}</think>{text}"},
    "think tags in a field": lambda text: as_json({"output": f"<think>{GOOD}</think>{text}"}),
    "reasoning in a field": lambda text: as_json({"reasoning": GOOD, "finding": text}),
    "no error": lambda text: as_json({"error": None, "finding": text}),
    "gen_ai.completion": lambda text: {"gen_ai.completion.0.role": "assistant", "gen_ai.completion.0.content": text},
    "tenth message": lambda text: {"gen_ai.completion.10.content": text, "gen_ai.completion.9.content": GOOD},
    "traceloop": lambda text: {"traceloop.entity.output": json.dumps(text)},
}


@pytest.mark.parametrize("name", ENVELOPES)
def test_only_the_answer_in_an_envelope_counts(name):
    found = [validity(agent("orders", attributes=ENVELOPES[name](text))) for text in (GOOD, "", "ok")]
    assert found == [
        (1, None),
        (0, "orders gave a blank response"),
        (0, "orders gave a short response: 2 character(s), and min_response_length is 10"),
    ]


@pytest.mark.parametrize(
    ("attributes", "fault"),
    [
        (as_json({"messages": [USER, said(GOOD)]}, {"messages": [USER, said(GOOD)]}), "blank"),
        (as_json({"messages": [said(GOOD), USER]}), "blank"),
        (as_json({"messages": [], "remaining_steps": "twenty-five"}), "blank"),
        (as_json({"candidates": [{"finishReason": "SAFETY", "index": 1234567890}]}), "SAFETY"),
        (as_json({"object": "response", "model": "a-model-name", "output": [{"type": "reasoning"}]}), "blank"),
        (as_json([said(GOOD, tool_calls=[CALL]), {"role": "tool", "content": GOOD}]), "ended on a tool call"),
        (as_json({"choices": [{"message": said(GOOD), "finish_reason": "length"}]}), "did not finish"),
        (as_json({"choices": [{"text": GOOD, "finish_reason": "length"}]}), "did not finish"),
        ({"output.value": GOOD, "gen_ai.response.finish_reasons": ["length"]}, "did not finish"),
        (as_json({"error": "Rate limit exceeded"}), "returned an error: Rate limit exceeded"),
        (as_json({"result": {"error": {"message": "Rate limit exceeded"}}}), "returned an error"),
        (as_json({"status": "error", "message": "Rate limit exceeded"}), "returned an error"),
        (as_json([said(json.dumps({"error": "Rate limit exceeded"}))]), "returned an error"),
        ({"output.value": '<tool_call>{"name": "find_order"}</tool_call>'}, "ended on a tool call"),
        ({"output.value": "<|endoftext|>"}, "blank"),
        (as_json([said(None, refusal=GOOD)]), "blank"),
        ({"input.value": ASKED, "output.value": ASKED}, "blank"),
        ({"gen_ai.completion.0.content": GOOD, "gen_ai.completion.0.tool_calls.0.name": "f"}, "ended on a tool call"),
    ],
)
def test_what_is_no_finished_answer_is_not_valid(attributes, fault):
    value, reason = validity(agent("orders", attributes=attributes))
    assert (value, fault in reason) == (0, True), reason


@pytest.mark.parametrize(
    ("finish_reason", "value"),
    [
        *[(reason, 1) for reason in (None, "stop", "end_turn", "FinishReason.STOP", "tool_calls")],
        *[(reason, 0) for reason in ("length", "spii", "BLOCKLIST", "abort", "model_context_window_exceeded", "new")],
    ],
)
@pytest.mark.parametrize("output", [None, GOOD, f"Orders says: {GOOD}", "It was sent at the start of the week."])
def test_an_agent_is_only_as_finished_as_its_last_model_call(finish_reason, value, output):
    call = span("llm", "chat", attributes=as_json([said(GOOD, finish_reason=finish_reason)]))
    assert validity(agent("orders", call, output=output))[0] == value


WHOLE = span("llm", "chat", output=GOOD)
CUT = span("llm", "chat", output=GOOD[:20], attributes={"llm.finish_reason": "length"})
CUT_TITLE = span("llm", "title", output="Order", attributes={"llm.finish_reason": "length"})


@pytest.mark.parametrize(
    ("calls", "output", "value"),
    [
        ((CUT, WHOLE), GOOD, 1),
        ((WHOLE, CUT_TITLE), GOOD, 1),
        ((CUT, span("llm", "title", output="Shipping")), GOOD[:20], 0),
        ((tool("write", CUT),), GOOD[:20], 0),
        ((span("llm", "chat", attributes={"gen_ai.response.finish_reasons": ["length"]}),), GOOD, 0),
        ((span("llm", "chat", status=FAILED),), "Sorry, something went wrong.", 0),
    ],
    ids=["retried", "cut-aside", "whole-aside", "in-a-tool", "no-content", "fallback"],
)
def test_the_model_call_that_counts_is_the_one_whose_text_the_agent_gives(calls, output, value):
    assert validity(agent("orders", *calls, output=output))[0] == value


def test_a_change_of_state_is_no_answer_when_the_model_said_nothing():
    state = as_json({"finding": "", "stage": "lookup_finished"})
    assert validity(agent("orders", span("llm", "chat", output=""), attributes=state))[0] == 0


@pytest.mark.parametrize(
    ("output", "cause"),
    [
        (json.dumps({"messages": [USER, said("")]})[:-9], "length limit"),
        (json.dumps({"messages": ["content='' additional_kwargs={} id='run-0123456789'"]}), "Python objects"),
        (json.dumps([said("__REDACTED__")]), "hidden"),
    ],
)
def test_an_envelope_that_cannot_be_read_is_an_error_row(output, cause):
    with pytest.raises(Unscorable, match=cause):
        validity(agent("orders", output=output))


@pytest.mark.parametrize(("last", "value"), [({"output": GOOD}, 1), ({}, 0), ({"output": GOOD, "status": FAILED}, 0)])
def test_an_agent_with_no_output_answers_with_its_last_model_call_and_no_earlier_one(last, value):
    inside_a_tool = tool("search", span("llm", "rewrite", output=GOOD))
    calls = span("llm", "first", output=GOOD), span("llm", "last", **last), inside_a_tool
    assert validity(agent("orders", *calls))[0] == value


def test_the_judge_reads_gen_ai_prompts_and_completions():
    content = {"gen_ai.prompt.0.role": "user", "gen_ai.prompt.0.content": ASKED, "gen_ai.completion.0.content": GOOD}
    (unit,) = units("trace", span(None, "POST /chat", span(None, "openai.chat", attributes=content))).values()
    metric = METRICS["agent.hallucination"]
    assert metric.score(unit, metric.default_params).evidence == {
        "turns": [{"request": ASKED, "tool_calls": "", "response": GOOD}]
    }


def run_of(name):
    return span("chain", "invocation [app]", agent(name))


@pytest.mark.parametrize(
    ("tree", "subagents"),
    [
        (span("chain", "handler", run_of("support"), run_of("support")), []),
        (span("chain", "handler", run_of("writer"), run_of("critic")), ["writer", "critic"]),
        (agent("boss", agent("triage", tool("transfer_to_orders")), agent("orders")), ["orders"]),
        (agent("boss", agent("triage", tool("transfer_to_orders"), status=FAILED), agent("b")), ["triage", "b"]),
        (agent("boss", agent("bank", tool("transfer_to_savings"))), ["bank"]),
        (agent("boss", agent("orders", agent("orders"))), ["orders"]),
        (agent("AgentExecutor", agent("ToolsAgentOutputParser"), agent("RunnableAssign<agent_scratchpad>")), []),
    ],
)
def test_which_agents_are_subagents(tree, subagents):
    assert [next(unit.roots).span.name for unit in units("span", tree, subagent=True).values()] == subagents


def test_a_call_that_is_recorded_twice_fails_if_either_span_does():
    assert validity(agent("orders", agent("orders", status=FAILED), output=GOOD)) == (0, "orders failed: timed out")


def test_an_adk_tool_that_never_returned_has_failed_whatever_its_status():
    raised = {"gcp.vertex.agent.tool_response": '{"result": "<not specified>"}'}
    (unit,) = units("trace", agent("boss", tool("refund", attributes=raised, status={"code": 1}))).values()
    assert METRICS["agent.step_accuracy"].score(unit, {"expected_steps": ["refund"]}).value == 0

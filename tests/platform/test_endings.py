"""A JSON API's reply is scored only if it is a finished answer."""

import json

import pytest

from evalkeeper.evaluation.targets.endings import why_unfinished
from support.platform_endpoint import completion


def task(state):
    return {"id": "t", "contextId": "c", "status": {"state": state}, "artifacts": [{"parts": [{"text": "Paris"}]}]}


@pytest.mark.parametrize(
    ("reply", "complete", "incomplete"),
    [
        (lambda it: {"jsonrpc": "2.0", "result": {"task": task(it)}}, "TASK_STATE_COMPLETED", "TASK_STATE_FAILED"),
        (lambda it: {"task": task(it)}, "TASK_STATE_COMPLETED", "TASK_STATE_WORKING"),
        (lambda it: {"jsonrpc": "2.0", "result": task(it)}, "completed", "input-required"),
        (lambda it: {"type": "message", "stop_reason": it}, "end_turn", "max_tokens"),
        (lambda it: {"type": "message", "stop_reason": it}, "stop_sequence", "tool_use"),
        (lambda it: {"object": "response", "status": it}, "completed", "incomplete"),
        (lambda it: {"object": "response", "status": it}, "completed", "cancelled"),
        (lambda it: {"choices": [{"finish_reason": it, "stop_reason": "\n\n"}]}, "stop", "length"),
        (lambda it: {"candidates": [{"finishReason": it}]}, "STOP", "SAFETY"),
        (lambda it: {"stopReason": it}, "end_turn", "guardrail_intervened"),
        (lambda it: {"done": True, "done_reason": it}, "stop", "length"),
        (lambda it: {"output": {"response_metadata": {"finish_reason": it}}}, "stop", "length"),
        (lambda it: [{"details": {"finish_reason": it}}], "eos_token", "length"),
        (lambda it: {"status": it}, "cancelled", "ERROR"),
        (lambda it: {"result": {"id": "t", "status": {"state": it, "message": {"parts": []}}}}, "completed", "failed"),
        (lambda it: {"statusCode": it, "body": "Paris"}, 200, 500),
        (lambda it: {"success": it}, True, False),
        (lambda it: {"result": {"isError": it}}, False, True),
        (lambda it: {"data": {"ask": "Paris"}, "errors": [it] if it else []}, None, "timeout"),
    ],
)
def test_each_protocols_sign_is_read(reply, complete, incomplete):
    assert why_unfinished(reply(complete), 200, "Paris", has_tool_calls=False) is None
    assert repr(incomplete) in why_unfinished(reply(incomplete), 200, "Paris", has_tool_calls=False)


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ({"orders": [{"status": "failed"}], "steps": [{"finish_reason": "length"}]}, "Paris"),
        ({"status": {"state": "Ohio"}}, "Paris"),
        ({"status": "failed"}, "failed"),
        ({"ok": False}, False),
        ({"status": 404}, 404),
        ({"stop_reason": "tool_use"}, None),
    ],
)
def test_a_services_own_data_and_mapped_tool_calls_are_no_sign(reply, answer):
    assert why_unfinished(reply, 200, answer, has_tool_calls=True) is None


def result_of(workspace, endpoint, reply, **response):
    endpoint.answer = lambda call: reply
    http = {"body": {"q": "<< row.prompt >>"}, "response": {"text": "answer"} | response}
    workspace.declare([["q", "Köln", None]], connections=[{"id": "api", "url": endpoint.url, "http": http}])
    return workspace.results(workspace.run(connection_id="api"))["results"][0]


@pytest.mark.parametrize(
    ("reply", "response", "cause"),
    [
        ((200, task("TASK_STATE_FAILED")), {"text": "artifacts[0].parts[0].text"}, "status.state is 'TASK_STATE_FAI"),
        ((200, {"status": "failed"}), {}, "its status is 'failed'"),
        ((202, {"answer": "Queued"}), {}, "HTTP 202"),
        ((200, {"answer": "Köln", "state": "open"}), {"finished": "state == 'shut'"}, "must be true, and is false"),
        ((200, {"answer": "Köln"}), {"finished": "final"}, "must be true, and is null"),
        ((200, {"renamed": {}}), {"text": "to_string(result)"}, "is not in the reply"),
        ((200, {"renamed": {}}), {"text": "to_string({a: a, b: b})"}, "is not in the reply"),
        ((200, {"items": [{"renamed": 1}]}), {"text": "to_string(items[*].name)"}, "in none of the array's items"),
        ((200, '{"answer": "Köln"}'.encode("latin-1")), {}, "no text in utf-8"),
    ],
)
def test_an_unfinished_or_missing_answer_is_an_error_row(workspace, endpoint, reply, response, cause):
    result = result_of(workspace, endpoint, reply, **response)
    assert (result["score"], cause in result["error"], len(endpoint.calls)) == (None, True, 1), result["error"]


LATIN_1 = ("Content-Type", "application/json; charset=ISO-8859-1")


@pytest.mark.parametrize(
    ("reply", "response"),
    [
        ((200, {"answer": "Köln", "status": "failed"}), {"finished": "`true`"}),
        ((200, {"answer": "Köln", "error": {"code": 0, "message": "success"}}), {}),
        ((200, {"answer": "Köln", "error": {"code": None, "message": ""}}), {}),
        ((200, '{"answer": "Köln"}'.encode("utf-8-sig")), {}),
        ((200, '{"answer": "Köln"}'.encode("latin-1"), LATIN_1), {}),
        ((200, '{"answer": "Köln"}'.encode(), LATIN_1), {}),
    ],
)
def test_a_whole_answer_is_scored_however_it_is_wrapped(workspace, endpoint, reply, response):
    assert result_of(workspace, endpoint, reply, **response)["score"] == 1


def test_text_that_is_made_of_an_object_keeps_its_letters(workspace, endpoint):
    result = result_of(workspace, endpoint, (200, {"result": {"city": "Köln"}}), text="to_string(result)")
    assert result["sut_response"] == '{"city":"Köln"}'


def test_a_chat_reply_may_have_a_byte_order_mark_and_an_error_of_code_0(workspace, endpoint):
    endpoint.answer = lambda call: (200, json.dumps(completion("a")[1] | {"error": {"code": 0}}).encode("utf-8-sig"))
    workspace.declare([["q", "a", None]], connections=[endpoint.connection()])
    assert workspace.results(workspace.run(connection_id="bot-v1"))["results"][0]["score"] == 1

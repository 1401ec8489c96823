"""http.scorer: what a team's scoring service is sent, and what its replies come to."""

import pytest

from support.platform_endpoint import completion, verdict

OWN, OTHER = "http.scorer", "http.scorer/other"
KEY = "sk-test-0123456789abcdef"


def service(endpoint, **settings):
    return {"id": "grader", "url": f"{endpoint.url}/score", "scorer": True, **settings}


def scored(workspace, metrics=(OWN,), **run):
    params = {name: {"connection": "grader"} for name in metrics if name.startswith(OWN)}
    run = workspace.run(metrics=metrics, metric_configs=params, **run)
    return run, workspace.results(run)["results"]


def test_the_service_gets_the_row_and_the_live_response_as_data(workspace, endpoint, judge):
    judge.answer = lambda call: (200, {"score": 0.25, "reason": f"seen with {call.authorization}"})
    connections = [endpoint.connection(), service(judge, api_key_env="BOT_KEY")]
    workspace.declare([['"}, q', "shop", "old"]], ["prompt", "team", "sut_response"], connections=connections)
    run, [result] = scored(workspace, connection_id="bot-v1")
    [call] = judge.calls
    assert (call.path, call.authorization) == ("/v1/score", f"Bearer {KEY}")
    row = {"input_id": "1", "prompt": '"}, q', "team": "shop"}
    assert call.body == {"metric": OWN, "row": row, "response": '"}, Q'}
    assert (result["score"], result["reason"]) == (0.25, "seen with Bearer [redacted]")
    assert run["scoring_services"][OWN]["pinned_settings"]["url"] == f"{judge.url}/score"


def test_the_service_scores_a_reply_that_has_only_tool_calls(workspace, endpoint, judge):
    calls = [{"name": "find", "arguments": {"id": 7}}]
    replies = {"act": completion(None, tool_calls=[{"function": calls[0]}]), "be silent": completion("")}
    endpoint.answer = lambda call: replies[call.body["messages"][-1]["content"]]
    judge.answer = lambda _: (200, {"score": 1})
    agent = endpoint.connection(tools=[{"type": "function", "function": {"name": "find"}}])
    rows = [[prompt, '["recorded"]'] for prompt in replies]
    workspace.declare(rows, ["prompt", "tool_calls"], connections=[agent, service(judge)])
    _, results = scored(workspace, connection_id="bot-v1")
    assert [each["score"] for each in results] == [1, 0]
    assert [(call.body["response"], call.body["tool_calls"]) for call in judge.calls] == [(None, calls)]


def test_instances_share_a_service_beside_a_judge_and_a_failed_call_is_retried(workspace, endpoint, judge):
    outage = iter([(503, "")])
    endpoint.answer = lambda call: next(outage, (200, {"score": call.body["metric"] == OWN}))
    judge.answer = lambda call: verdict(0.5)
    rows, columns = [["q", "a", '["p"]'], ["q", " ", "[]"]], ["prompt", "sut_response", "retrieved_context"]
    workspace.declare(rows, columns, connections=[service(endpoint), judge.connection()])
    _, results = scored(workspace, [OWN, OTHER, "llm.answer_relevance"], judge_connection_id="bot-v1")
    assert {(each["scorer"], each["score"]) for each in results if each["input_id"] == "1"} == {
        (OWN, 1),
        (OTHER, 0),
        ("llm.answer_relevance", 0.5),
    }
    assert [each["score"] for each in results if each["input_id"] == "2"] == [0, 0, 0]
    assert [call.body["retrieved_context"] for call in endpoint.calls] == [["p"]] * 3


def test_a_reply_without_a_score_costs_only_its_row(workspace, endpoint):
    bad = ['{"score": 7}', '{"score": NaN}', '{"score": "1"}', '{"pass": true}', '{"score": 1, "reason": []}', "<html>"]
    bad += ['{"score": 1, "error": "no model"}']
    endpoint.answer = lambda call: (200, call.body["response"])
    good = '{"score": 1, "reason": "a\\u0000b"}'
    workspace.declare([["q", "", reply] for reply in (*bad, good)], connections=[service(endpoint, max_retries=0)])
    run, results = scored(workspace)
    assert (run["status"], [each["score"] for each in results]) == ("completed", [None] * len(bad) + [1])
    assert 'and is {"pass":true}' in results[3]["error"]


@pytest.mark.parametrize(
    ("run", "message"),
    [
        ({}, "'connection' is a required property"),
        ({"op_config": {OWN: {"connection": "bot-v1"}}}, "is no scoring service"),
        ({"op_config": {OWN: {"connection": "gradr"}}}, "gradr"),
        ({"metrics": ["llm.toxicity"], "judge_connection_id": "grader"}, "a judge must be a chat connection"),
        ({"metrics": ["accuracy"], "connection_id": "grader"}, "the connection is a scoring service"),
    ],
)
def test_a_connection_of_the_wrong_kind_is_refused(workspace, endpoint, run, message):
    workspace.declare([["q", "a", "a"]], connections=[service(endpoint), endpoint.connection()])
    reply = workspace.try_launch(**{"metrics": [OWN]} | run)
    assert reply.is_client_error
    assert message in reply.text


def test_a_chat_setting_on_a_service_is_refused(workspace, endpoint):
    assert "would be ignored" in workspace.post("/catalog", connections=[service(endpoint, system_prompt="Hi")]).text

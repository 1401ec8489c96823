"""A prompt that is a list of messages, on its way to a chat endpoint, a JSON API and a judge."""

import json

import pytest

from evalkeeper.evaluation.datasets.catalog_file import read_catalog
from evalkeeper.platform.client.requests import send_catalog
from support.platform_endpoint import completion, verdict
from support.platform_server import TOKEN

TALK = [
    {"role": "system", "content": "Be brief."},
    {"role": "user", "content": [{"type": "text", "text": "Order 7?"}], "name": "customer"},
    {"role": "assistant", "content": "It has left."},
    {"role": "user", "content": "When?"},
]
PLAIN = json.dumps(TALK[-1:]) + " is only text"


@pytest.fixture
def run(workspace, endpoint, tmp_path):
    def results(metric="llm.exact_match", judge=None, **settings):
        rows = [{"prompt": prompt, "expected_output": "a"} for prompt in (TALK, PLAIN)]
        (tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
        catalog = {
            "projects": [{"name": "bot", "metrics": [metric]}],
            "datasets": [{"name": "golden", "project": "bot", "file": "rows.jsonl"}],
            "connections": [endpoint.connection(concurrency=1, **settings)],
        }
        (tmp_path / "catalog.yaml").write_text(json.dumps(catalog))
        send_catalog(workspace.server.url, TOKEN, read_catalog(tmp_path / "catalog.yaml", workspace.name))
        return workspace.results(workspace.run(connection_id="bot-v1", judge_connection_id=judge))["results"]

    return results


def test_a_chat_endpoint_gets_them_as_they_are_after_the_connections_own_prompt(run, endpoint):
    run(system_prompt="Ours.")
    ours = {"role": "system", "content": "Ours."}
    sent = [call.body["messages"] for call in endpoint.calls]
    assert sent == [[ours, *TALK], [ours, {"role": "user", "content": PLAIN}]]


def test_a_json_api_gets_them_as_an_array(run, endpoint):
    endpoint.answer = lambda _: (200, {"answer": "a"})
    run(http={"body": {"all": "<< row.messages >>", "last": "<< row.prompt >>"}, "response": {"text": "answer"}})
    assert [call.body for call in endpoint.calls] == [
        {"all": TALK, "last": "When?"},
        {"all": [{"role": "user", "content": PLAIN}], "last": PLAIN},
    ]


def test_a_body_that_would_lose_the_history_is_not_sent(run, endpoint):
    endpoint.answer = lambda _: (200, {"answer": "a"})
    talk, plain = run(http={"body": {"q": "<< row.prompt >>"}, "response": {"text": "answer"}})
    assert ("give it << row.messages >>" in talk["error"], plain["score"], len(endpoint.calls)) == (True, 1, 1)


@pytest.mark.parametrize("metric", ["llm.correctness", "llm.answer_relevance"])
def test_a_judge_gets_the_whole_conversation_as_data(run, endpoint, metric):
    endpoint.answer = lambda call: verdict(1) if "response_format" in call.body else completion("a")
    assert [each["score"] for each in run(metric, judge="bot-v1")] == [1, 1]
    asked = (call.body["messages"] for call in endpoint.calls[1:] if "response_format" in call.body)
    (rules, talk), (plain_rules, plain) = ((first["content"], json.loads(last["content"])) for first, last in asked)
    assert (talk["conversation"], talk["prompt"], "conversation" in plain) == (TALK, "When?", False)
    assert ("`conversation`" in rules, "Be brief." in rules, "`conversation`" in plain_rules) == (True, False, False)

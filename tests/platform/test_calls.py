"""Runs that call an endpoint."""

import socket
import threading

import pytest

from support.platform_endpoint import completion
from support.platform_server import until

KEY = "sk-test-0123456789abcdef"


def declare(workspace, connection, rows=1, **catalog):
    table = [[f"q{n}", f"Q{n}"] for n in range(rows)]
    workspace.declare(table, ("prompt", "expected_output"), connections=[connection], **catalog)


def test_each_prompt_is_sent_once_and_the_reply_is_scored_by_every_metric(workspace, endpoint):
    declare(workspace, endpoint.connection(api_key_env="BOT_KEY"), rows=20)
    run = workspace.run(connection_id="bot-v1", metrics=["llm.exact_match", "llm.rouge"])
    assert (run["status"], run["served_models"]) == ("completed", ["bot-1.0"])
    assert [(m["mean"], m["count"]) for m in workspace.results(run)["metrics"]] == [(1, 20), (1, 20)]
    assert sorted(endpoint.prompts) == sorted(f"q{n}" for n in range(20))
    call = endpoint.calls[0]
    assert (call.path, call.authorization) == ("/v1/chat/completions", f"Bearer {KEY}")
    assert call.body == {"model": "bot", "messages": [{"role": "user", "content": call.prompt}]}


def test_a_suts_connection_answers_unless_the_run_names_another(workspace, endpoint):
    declare(workspace, endpoint.connection(), suts=[{"id": "bot", "connection": "bot-v1"}])
    workspace.post("/catalog", connections=[endpoint.connection(id="bot-v2", model="newer")])
    workspace.run(sut_id="bot")
    workspace.run(sut_id="bot", connection_id="bot-v2")
    assert [(c.body["model"], c.authorization) for c in endpoint.calls] == [("bot", None), ("newer", None)]


def test_a_failed_call_never_falls_back_on_the_recorded_response(workspace, endpoint):
    endpoint.answer = lambda call: (400, "no")
    workspace.declare([["q", "right", "right"]], connections=[endpoint.connection()])
    [result] = workspace.results(workspace.run(connection_id="bot-v1"))["results"]
    assert (result["score"], result["sut_response"]) == (None, None)


def test_failed_rows_are_counted_and_stay_out_of_the_mean(workspace, endpoint):
    endpoint.answer = lambda call: completion("Q0") if call.prompt == "q0" else (500, "overloaded")
    declare(workspace, endpoint.connection(max_retries=1, concurrency=10), rows=10)
    page = workspace.results(workspace.run(connection_id="bot-v1"))
    assert [(m["mean"], m["count"], m["error_count"]) for m in page["metrics"]] == [(1, 1, 9)]
    assert page["results"][9]["error"] == "connection 'bot-v1', attempt 2: HTTP 500: overloaded"
    assert len(endpoint.calls) == 1 + 9 * 2


def test_a_call_that_is_throttled_once_is_retried_and_scored(workspace, endpoint):
    replies = iter([(429, "slow down"), completion("Q0")])
    endpoint.answer = lambda call: next(replies)
    declare(workspace, endpoint.connection())
    assert workspace.results(workspace.run(connection_id="bot-v1"))["metrics"][0]["mean"] == 1


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        ((404, "no such model"), "HTTP 404: no such model"),
        ((400, "x" * 500_000), "HTTP 400: xxx"),
        ((307, ""), "redirects are not followed"),
        ((200, "<html>"), "no chat completion"),
        ((200, {"choices": []}), "choices"),
        (completion(None), "choices[0].message.content"),
        (completion("x" * 2**21), "over the limit of 1 MiB"),
    ],
    ids=["refused", "long-error", "redirect", "not-json", "no-choices", "null-content", "too-large"],
)
def test_an_unusable_reply_is_an_error_row_with_its_cause_and_is_not_retried(workspace, endpoint, reply, cause):
    endpoint.answer = lambda call: reply
    declare(workspace, endpoint.connection())
    [result] = workspace.results(workspace.run(connection_id="bot-v1"))["results"]
    assert (result["score"], len(endpoint.calls)) == (None, 1)
    assert cause in result["error"]
    assert len(result["error"]) < 400


def test_a_call_that_hangs_times_out(workspace, endpoint):
    endpoint.hold()
    declare(workspace, endpoint.connection(timeout_seconds=0.1, max_retries=0))
    [result] = workspace.results(workspace.run(connection_id="bot-v1"))["results"]
    assert "no reply within 0.1 s" in result["error"]


def test_an_endpoint_that_is_down_fails_the_gate(workspace):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}/v1"
        declare(workspace, {"id": "bot-v1", "url": url, "model": "bot", "max_retries": 0})
        run = workspace.run(connection_id="bot-v1", thresholds={"llm.exact_match": 0})
    assert run["gate"] == "failed"
    assert "Cannot connect" in workspace.results(run)["results"][0]["error"]


def test_calls_run_at_the_connections_concurrency_and_no_higher(workspace, endpoint):
    places, together = threading.Semaphore(3), threading.Barrier(3)

    def answer(call):
        if not places.acquire(blocking=False):
            return 400, "a fourth call at once"
        together.wait(30)
        places.release()
        return completion(call.prompt.upper())

    endpoint.answer = answer
    declare(workspace, endpoint.connection(concurrency=3), rows=30)
    assert workspace.results(workspace.run(connection_id="bot-v1"))["metrics"][0]["count"] == 30


def test_every_model_that_answered_is_reported(workspace, endpoint):
    endpoint.answer = lambda call: completion("", model="new" if call.prompt == "q0" else "old")
    declare(workspace, endpoint.connection(), rows=3)
    assert workspace.run(connection_id="bot-v1")["served_models"] == ["new", "old"]


def test_cancel_stops_the_calls_and_keeps_the_rows_that_were_done(workspace, endpoint):
    endpoint.hold(after=3)
    declare(workspace, endpoint.connection(concurrency=2), rows=50)
    run = workspace.launch(connection_id="bot-v1", thresholds={"llm.exact_match": 0.5})
    until(lambda: workspace.current(run)["progress"]["completed"] == 3, "three rows")
    until(lambda: len(endpoint.calls) == 5, "two calls in flight")
    assert (workspace.current(run)["status"], workspace.current(run)["gate"]) == ("running", None)

    cancelled = workspace.post(f"/runs/{run['id']}/cancel").json()
    endpoint.released.set()
    workspace.run(connection_id="bot-v1")  # While this one goes by, the first would have gone on as well.

    assert (cancelled["status"], cancelled["gate"]) == ("cancelled", None)
    assert workspace.current(run) == cancelled
    assert len(endpoint.calls) == 5 + 50
    page = workspace.results(run)
    assert (len(page["results"]), page["total"], page["metrics"][0]["count"]) == (3, 3, 3)


@pytest.mark.parametrize("status", [200, 400, 401])
def test_a_key_that_the_endpoint_echoes_reaches_no_reply_log_or_file(workspace, endpoint, status):
    endpoint.answer = lambda call: (status, completion(call.authorization, model=call.authorization)[1])
    declare(workspace, endpoint.connection(api_key_env="BOT_KEY"))
    run = workspace.run(connection_id="bot-v1")
    assert KEY in endpoint.calls[0].authorization
    seen = [run, workspace.results(run), workspace.get("/connections/bot-v1").text, workspace.server.log]
    assert KEY not in str(seen)
    assert not any(KEY.encode() in file.read_bytes() for file in workspace.server.data_dir.iterdir())


@pytest.mark.parametrize(
    ("variable", "cause"),
    [("NO_SUCH_BOT_KEY", "is not set"), ("TOKEN_UNDER_ANOTHER_NAME", "platform's own token")],
)
def test_an_unusable_key_fails_the_run_before_any_call(workspace, endpoint, variable, cause):
    declare(workspace, endpoint.connection(api_key_env=variable))
    run = workspace.run(connection_id="bot-v1")
    assert (run["status"], run["gate"], endpoint.calls) == ("failed", None, [])
    assert variable in run["error"]
    assert cause in run["error"]

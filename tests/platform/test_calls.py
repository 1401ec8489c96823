"""Runs that call an endpoint."""

import socket
import threading
import time
from email.utils import formatdate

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
        (completion(None), "choices[0].message.content is null"),
        (completion(None, refusal="I cannot"), "the model refused: I cannot"),
        (completion(None, finish_reason="tool_calls"), "called a tool"),
        (completion("", finish_reason="length"), "raise the connection's sampling.max_tokens"),
        (completion("x" * 2**21), "over the limit of 1 MiB"),
    ],
    ids=[
        "refused",
        "long-error",
        "redirect",
        "not-json",
        "no-choices",
        "null-content",
        "refusal",
        "tool-call",
        "out-of-tokens",
        "too-large",
    ],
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


def test_the_system_prompt_and_the_sampling_params_go_with_each_call(workspace, endpoint):
    settings = {"sampling": {"temperature": 0, "max_tokens": 50}, "extra_body": {"top_k": 5}}
    declare(workspace, endpoint.connection(system_prompt="Be brief.", **settings))
    workspace.run(connection_id="bot-v1")
    messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "q0"}]
    assert endpoint.calls[0].body == {
        "model": "bot",
        "messages": messages,
        "temperature": 0,
        "max_tokens": 50,
        "top_k": 5,
    }


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"sampling": {"temprature": 0}}, "sampling.temprature: unknown key"),
        ({"extra_body": {"stream": True}}, "must not set stream"),
        ({"api_key_env": "PGPASSWORD"}, "the platform's own credentials"),
    ],
)
def test_settings_that_would_be_ignored_or_do_harm_are_refused(workspace, endpoint, settings, cause):
    assert cause in workspace.post("/catalog", connections=[endpoint.connection(**settings)]).json()["detail"]


def test_a_reply_in_parts_is_scored_by_its_text(workspace, endpoint):
    parts = [{"type": "thinking", "thinking": "hm"}, {"type": "text", "text": "Q"}, {"type": "text", "text": "0"}]
    endpoint.answer = lambda call: completion(parts, model=None)
    declare(workspace, endpoint.connection())
    [result] = workspace.results(workspace.run(connection_id="bot-v1"))["results"]
    assert (result["score"], result["served_model"]) == (1, None)


def test_a_second_run_asks_again(workspace, endpoint):
    declare(workspace, endpoint.connection())
    first = workspace.run(connection_id="bot-v1")
    endpoint.answer = lambda call: completion("worse")
    second = workspace.run(connection_id="bot-v1")
    assert [workspace.results(run)["metrics"][0]["mean"] for run in (first, second)] == [1, 0]


@pytest.mark.parametrize("header", [lambda now: "1", lambda now: formatdate(now + 2, usegmt=True)], ids=["s", "date"])
def test_retry_after_is_waited_out_and_uses_up_no_attempt(workspace, endpoint, header):
    times = []

    def answer(call):
        times.append(time.time())
        return completion("Q0") if times[1:] else (429, "slow down", ("Retry-After", header(times[0])))

    endpoint.answer = answer
    declare(workspace, endpoint.connection(max_retries=0))
    assert workspace.results(workspace.run(connection_id="bot-v1"))["metrics"][0]["mean"] == 1
    assert times[1] - times[0] >= 1


def test_retry_after_holds_back_the_connections_other_calls_too(workspace, endpoint):
    times = []

    def answer(call):
        times.append(time.time())
        return completion("Q1") if times[1:] else (503, "busy", ("Retry-After", "1"))

    endpoint.answer = answer
    declare(workspace, endpoint.connection(max_retries=0, concurrency=1), rows=2)
    workspace.run(connection_id="bot-v1")
    assert endpoint.prompts == ["q0", "q1"]
    assert times[1] - times[0] >= 1


def test_runs_share_a_connections_concurrency_and_take_turns(workspace, endpoint):
    endpoint.hold()
    declare(workspace, endpoint.connection(concurrency=2), rows=100)
    large = workspace.launch(connection_id="bot-v1")
    until(lambda: len(endpoint.calls) == 2, "the first run's calls")
    workspace.declare([["small", "SMALL"]], ("prompt", "expected_output"))
    small = workspace.launch(connection_id="bot-v1")
    workspace.declare([["q", "a", "a"]])
    workspace.run()  # By its end, the small run has long been waiting.
    assert (workspace.current(small)["status"], len(endpoint.calls)) == ("running", 2)
    endpoint.released.set()
    assert workspace.finished(large)["status"] == workspace.finished(small)["status"] == "completed"
    assert endpoint.prompts.index("small") < 50


@pytest.mark.parametrize(
    ("status", "most_calls", "cause"),
    [
        (401, 4, "HTTP 401: the endpoint refused the credentials"),
        (404, 100, "10 calls in a row failed: connection 'bot-v1', attempt 1: HTTP 404: no"),
        (503, 100, "10 calls in a row failed: connection 'bot-v1', attempt 1: HTTP 503: no"),
        (400, 150, "the first 50 calls all failed: connection 'bot-v1', attempt 1: HTTP 400: no"),
    ],
)
def test_a_wrong_key_or_a_broken_endpoint_ends_the_run_soon_with_its_cause(
    workspace, endpoint, status, most_calls, cause
):
    endpoint.answer = lambda call: (status, "no")
    declare(workspace, endpoint.connection(concurrency=4, max_retries=0), rows=1000)
    run = workspace.run(connection_id="bot-v1", thresholds={"llm.exact_match": 0})
    assert (run["status"], run["gate"]) == ("failed", None)
    assert cause in run["error"]
    assert len(endpoint.calls) <= most_calls


def test_an_endpoint_that_dies_in_mid_run_ends_it_and_the_scored_rows_stay(workspace, endpoint):
    endpoint.answer = lambda call: completion(call.prompt.upper()) if len(endpoint.calls) <= 20 else (502, "gone")
    declare(workspace, endpoint.connection(concurrency=1, max_retries=0), rows=1000)
    run = workspace.run(connection_id="bot-v1")
    assert (run["status"], len(endpoint.calls), workspace.results(run)["metrics"][0]["count"]) == ("failed", 30, 20)


def test_quick_failures_among_slow_answers_do_not_end_the_run(workspace, endpoint):
    def answer(call):
        if int(call.prompt[1:]) % 5:
            return 500, "no"
        endpoint.released.wait()
        return completion(call.prompt.upper())

    endpoint.answer = answer
    declare(workspace, endpoint.connection(concurrency=20, max_retries=0), rows=70)
    run = workspace.launch(connection_id="bot-v1")
    until(lambda: workspace.current(run)["progress"]["completed"] == 56, "the failures")
    endpoint.released.set()
    assert workspace.finished(run)["status"] == "completed"


def test_a_long_stretch_of_refused_prompts_does_not_end_a_run_that_has_had_an_answer(workspace, endpoint):
    endpoint.answer = lambda call: completion("Q0") if call.prompt == "q0" else (400, "too long")
    declare(workspace, endpoint.connection(), rows=70)
    [summary] = workspace.results(workspace.run(connection_id="bot-v1"))["metrics"]
    assert (summary["count"], summary["error_count"]) == (1, 69)


@pytest.mark.parametrize(
    "reply",
    [
        (429, {"error": {"message": "You exceeded your current quota", "code": "insufficient_quota"}}),
        (400, {"error": {"message": "Budget has been exceeded!", "type": "budget_exceeded"}}),
        (402, "Insufficient credits"),
    ],
)
def test_an_account_with_no_quota_left_ends_the_run_at_once(workspace, endpoint, reply):
    endpoint.answer = lambda call: reply
    workspace.declare([["q", "a", "a"]] * 20, connections=[endpoint.connection(concurrency=1)])
    run = workspace.run(connection_id="bot-v1")
    assert (run["status"], "no quota left" in run["error"], len(endpoint.calls) <= 2) == ("failed", True, True)

"""A run's tokens: all are counted, and a budget stops the run within one call."""

import itertools
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from evalkeeper.platform.store.leases import CHUNK_ROWS
from support.platform_endpoint import completion, verdict
from support.platform_server import Server, Workspace, until

ON_BOTH_DATABASES = True
JUDGED = {"metrics": ["llm.correctness"], "judge_connection_id": "judge"}


def costing(tokens, reply):
    status, body = reply
    return status, body | {"usage": {"prompt_tokens": tokens - 1, "completion_tokens": 1}}


def declare(workspace, endpoint, rows, judge=None, **settings):
    endpoint.answer = lambda call: costing(100, completion(call.prompt.upper()))
    connections = [endpoint.connection(**settings), *([judge.connection(id="judge")] if judge else ())]
    workspace.declare([[f"q{n}", f"Q{n}"] for n in range(rows)], ("prompt", "expected_output"), connections=connections)


def test_answers_retries_and_verdicts_that_are_asked_again_all_count(workspace, endpoint, judge):
    declare(workspace, endpoint, 1, judge)
    answers = iter([costing(7, completion("", finish_reason="error")), costing(100, completion("Q0"))])
    trial = costing(10_000, verdict(1))
    verdicts = iter([trial, costing(1000, completion("no verdict")), costing(2000, verdict(1))])
    endpoint.answer, judge.answer = (lambda _: next(answers)), (lambda _: next(verdicts))
    run = workspace.run(connection_id="bot-v1", **JUDGED)
    assert (run["status"], run["token_budget"], run["tokens_spent"]) == ("completed", None, 13_107)


def test_reasoning_that_only_the_total_includes_is_counted(workspace, endpoint):
    declare(workspace, endpoint, 1)
    usage = {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 900}
    endpoint.answer = lambda _: (200, completion("Q0")[1] | {"usage": usage})
    assert workspace.run(connection_id="bot-v1")["tokens_spent"] == 900


@pytest.mark.parametrize(
    ("budget", "status", "calls"),
    [(1, "failed", 1), (1000, "failed", 10), (1050, "failed", 11), (3999, "failed", 40), (4000, "completed", 40)],
)
def test_a_run_overshoots_its_budget_by_less_than_one_call_and_is_then_never_complete(
    workspace, endpoint, budget, status, calls
):
    declare(workspace, endpoint, 40, concurrency=32)
    run = workspace.run(connection_id="bot-v1", token_budget=budget, thresholds={"llm.exact_match": 1})
    assert (run["status"], run["tokens_spent"], len(endpoint.calls)) == (status, 100 * calls, calls)
    assert run["progress"]["completed"] == calls
    if status == "failed":
        assert (run["gate"], run["error"]) == (None, f"its token budget of {budget:,} is used up")


def test_the_judge_spends_from_the_same_budget(workspace, endpoint, judge):
    declare(workspace, endpoint, 40, judge)
    judge.answer = lambda _: costing(500, verdict(1))
    run = workspace.run(connection_id="bot-v1", token_budget=6000, **JUDGED)
    assert run["status"] == "failed"
    assert 6000 <= run["tokens_spent"] == 100 * len(endpoint.calls) + 500 * len(judge.calls) < 6500


def test_a_run_that_is_far_from_its_budget_calls_at_full_concurrency_from_the_start(workspace, endpoint):
    declare(workspace, endpoint, 48, concurrency=16)
    together, answer = threading.Barrier(16, timeout=30), endpoint.answer
    endpoint.answer = lambda call: (together.wait(), answer(call))[1]
    run = workspace.run(connection_id="bot-v1", token_budget=1_000_000)
    assert (run["status"], run["tokens_spent"], len(endpoint.calls)) == ("completed", 4800, 48)


@pytest.mark.parametrize("usage", [None, {"prompt_tokens": 0, "completion_tokens": 0}, {"prompt_tokens": "many"}])
def test_an_endpoint_that_reports_no_usage_fails_a_run_with_a_budget_at_once(workspace, endpoint, usage):
    declare(workspace, endpoint, 40)
    endpoint.answer = lambda _: (200, completion("Q")[1] | {"usage": usage})
    run = workspace.run(connection_id="bot-v1", token_budget=10_000)
    assert (run["status"], len(endpoint.calls)) == ("failed", 1)
    assert "connection 'bot-v1' reports no token usage" in run["error"]


def test_a_later_answer_without_usage_is_charged_as_the_largest_so_far(workspace, endpoint):
    declare(workspace, endpoint, 40, concurrency=1)
    turns = itertools.count()
    endpoint.answer = lambda _: completion("Q") if next(turns) else costing(100, completion("Q"))
    run = workspace.run(connection_id="bot-v1", token_budget=500)
    assert (run["status"], run["tokens_spent"], len(endpoint.calls)) == ("failed", 500, 5)


@pytest.mark.parametrize(("path", "spent"), [("used", 120), ("`50`", 100)])
def test_a_json_api_spends_what_its_response_maps_and_must_map_something(workspace, endpoint, path, spent):
    def launch(**mapped):
        http = {"body": {"q": "<< row.prompt >>"}, "response": {"text": "answer", **mapped}}
        declare(workspace, endpoint, 40, http=http, model=None)
        endpoint.answer = lambda _: (200, {"answer": "Q", "used": 30})
        return workspace.try_launch(connection_id="bot-v1", token_budget=100)

    assert "token_budget: connection 'bot-v1' reports no tokens" in launch().text
    run = workspace.finished(launch(input_tokens=path).json())
    assert (run["status"], run["tokens_spent"]) == ("failed", spent)


def test_a_killed_server_goes_on_from_what_it_had_spent(tmp_path, endpoint):
    with Server(tmp_path) as server:
        workspace = Workspace(server, "default")
        declare(workspace, endpoint, 40, concurrency=1)
        endpoint.hold(after=6)
        run = workspace.launch(connection_id="bot-v1", token_budget=1000)
        until(lambda: workspace.current(run)["tokens_spent"] == 600 and len(endpoint.calls) == 7, "six answers")
        server.stop(signal.SIGKILL)
        endpoint.released.set()
        server.start()
        run = workspace.finished(run)
    # Nobody saw the reply to the call that was in flight.
    assert (run["status"], run["tokens_spent"], len(endpoint.calls)) == ("failed", 1000, 11)


def test_replicas_share_one_budget_and_the_repeats(tmp_path, postgres, endpoint):
    url = postgres.new_database()
    servers = [Server(tmp_path / name, AIP_DATABASE_URL=url, BOT_KEY=name) for name in "ab"]
    with ExitStack() as stack, ThreadPoolExecutor() as threads:
        first, _ = threads.map(stack.enter_context, servers)
        workspace = Workspace(first, "default")
        declare(workspace, endpoint, CHUNK_ROWS, concurrency=8, api_key_env="BOT_KEY")
        callers = set()

        def slowly_until_both_call(call):
            callers.add(call.authorization)
            if len(callers) == 2:
                endpoint.released.set()
            endpoint.released.wait(0.5)
            return costing(20_000, completion("Q"))

        endpoint.answer = slowly_until_both_call
        run = workspace.run(connection_id="bot-v1", repeats=2, token_budget=2_010_000)
    assert len(callers) == 2
    assert (run["status"], run["tokens_spent"], len(endpoint.calls)) == ("failed", 2_020_000, 101)

"""usage.*: latency, tokens and cost."""

from datetime import datetime

import pytest

from support.platform_endpoint import completion

ON_BOTH_DATABASES = True

COST, INPUT, LATENCY, OUTPUT = "usage.cost", "usage.input_tokens", "usage.latency_seconds", "usage.output_tokens"
PRICES = {"input": 2, "output": 10}


def declare(workspace, connection, rows=1):
    """The dataset has columns of the metrics' names, which must never count."""
    workspace.declare([["q", "0", "0", "0"]] * rows, ["prompt", COST, INPUT, LATENCY], connections=[connection])


def results(workspace, *metrics):
    return workspace.results(workspace.run(connection_id="bot-v1", metrics=metrics))["results"]


@pytest.mark.parametrize(
    ("usage", "scores"),
    [
        ({"prompt_tokens": 1000, "completion_tokens": 50, "total_tokens": 1050}, [0.0025, 1000, 50]),
        ({"prompt_tokens": 1000, "completion_tokens": 50, "total_tokens": 1100}, [0.003, 1000, 100]),
        ({"prompt_tokens": 1000}, [None, 1000, None]),
        ({"prompt_tokens": 0, "completion_tokens": 0}, [None] * 3),
        ({"prompt_tokens": -1, "completion_tokens": True}, [None] * 3),
        (None, [None] * 3),
    ],
)
def test_tokens_are_as_reported_and_unknown_ones_are_no_zero(workspace, endpoint, usage, scores):
    endpoint.answer = lambda _: (200, completion("a")[1] | {"usage": usage})
    declare(workspace, endpoint.connection(prices=PRICES))
    found = results(workspace, COST, INPUT, OUTPUT)
    assert [each["score"] for each in found] == scores
    assert all("no token counts" in each["error"] for each in found if each["score"] is None)


def test_a_json_api_is_priced_by_its_mapped_counts(workspace, endpoint):
    endpoint.answer = lambda _: (200, {"a": "b", "used": [500, 0]})
    response = {"text": "a", "input_tokens": "used[0]", "output_tokens": "used[1]"}
    declare(
        workspace, endpoint.connection(prices=PRICES, http={"body": {"q": "<< row.prompt >>"}, "response": response})
    )
    assert [each["score"] for each in results(workspace, COST, OUTPUT)] == [0.001, 0]
    assert workspace.get("/connections/bot-v1").json()["pinned_settings"]["prices"] == PRICES


def test_latency_leaves_out_the_queue_and_the_wait_for_a_retry(workspace, endpoint):
    """One row waits a second to try again, and the other waits for its slot."""
    endpoint.answer = lambda _: (429, "wait", ("Retry-After", "1")) if len(endpoint.calls) == 1 else completion("a")
    declare(workspace, endpoint.connection(concurrency=1), rows=2)
    run = workspace.run(connection_id="bot-v1", metrics=[LATENCY])
    took = datetime.fromisoformat(run["finished_at"]) - datetime.fromisoformat(run["created_at"])
    latencies = [each["score"] for each in workspace.results(run)["results"]]
    assert min(latencies) > 0
    assert sum(latencies) <= took.total_seconds() - 1


@pytest.mark.parametrize("reply", [(400, "no"), completion("a", finish_reason="length")])
def test_a_quick_failure_is_no_good_latency(workspace, endpoint, reply):
    endpoint.answer = lambda _: reply
    declare(workspace, endpoint.connection())
    assert [each["score"] for each in results(workspace, LATENCY)] == [None]


@pytest.mark.parametrize(
    ("reply", "response", "measured"),
    [
        ({"a": " ", "calls": []}, {"text": "a", "tool_calls": "calls"}, False),
        ({"a": "", "ids": ["x"]}, {"text": "a", "retrieved_context": "ids"}, False),
        ({"a": "", "calls": ["find"]}, {"text": "a", "tool_calls": "calls"}, True),
        ({"a": "[]"}, {"text": "a"}, True),
        ({"ids": []}, {"retrieved_context": "ids"}, True),
    ],
)
def test_silence_is_neither_quick_nor_cheap(workspace, endpoint, reply, response, measured):
    endpoint.answer = lambda _: (200, reply)
    http = {"body": {"q": "<< row.prompt >>"}, "response": response | {"output_tokens": "`1`"}}
    declare(workspace, endpoint.connection(http=http))
    assert [each["score"] is not None for each in results(workspace, LATENCY, OUTPUT)] == [measured] * 2


def test_a_blank_completion_has_no_latency(workspace, endpoint):
    endpoint.answer = lambda _: completion("")
    declare(workspace, endpoint.connection())
    assert "saying nothing would do well" in results(workspace, LATENCY)[0]["error"]


def test_what_cannot_be_measured_is_refused_before_a_launch(workspace, endpoint):
    declare(workspace, endpoint.connection())
    assert "give it prices" in workspace.try_launch(connection_id="bot-v1", metrics=[COST]).text
    assert "name a connection_id" in workspace.try_launch(metrics=[LATENCY]).text
    assert endpoint.calls == []

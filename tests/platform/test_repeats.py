"""A run that asks each row several times."""

import itertools
import random
import signal
from collections import Counter

import pytest

from support.platform_endpoint import completion
from support.platform_server import Server, Workspace, until

ON_BOTH_DATABASES = True
COLUMNS = ("input_id", "prompt", "expected_output")


def declare(workspace, endpoint, count, **settings):
    rows = [[f"row-{n}", f"q{n}", f"Q{n}"] for n in range(count)]
    workspace.declare(rows, COLUMNS, connections=[endpoint.connection(**settings)])


def test_each_row_is_asked_and_scored_that_many_times(workspace, endpoint):
    declare(workspace, endpoint, 2, concurrency=1)
    turns = itertools.count()
    endpoint.answer = lambda call: completion("no idea" if next(turns) == 4 else call.prompt.upper())

    run = workspace.run(connection_id="bot-v1", repeats=3)

    assert (run["status"], run["repeats"], run["progress"]) == ("completed", 3, {"completed": 6, "total": 6})
    found = workspace.results(run)
    assert [(r["input_id"], r["repeat"], r["prompt"], r["sut_response"], r["score"]) for r in found["results"]] == [
        *(("row-0", repeat, "q0", "Q0", 1) for repeat in range(3)),
        ("row-1", 0, "q1", "Q1", 1),
        ("row-1", 1, "q1", "no idea", 0),
        ("row-1", 2, "q1", "Q1", 1),
    ]
    assert (found["total"], found["metrics"][0]["count"], found["metrics"][0]["mean"]) == (6, 6, 5 / 6)
    assert workspace.results(run, page=2, page_size=4)["results"] == found["results"][4:]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"repeats": 2}, "repeats: the run scores recorded responses or traces, so nothing would be asked again"),
        ({"repeats": 0, "connection_id": "bot-v1"}, "repeats"),
        ({"repeats": 101, "connection_id": "bot-v1"}, "repeats"),
        ({"repeats": True, "connection_id": "bot-v1"}, "repeats"),
    ],
)
def test_repeats_that_cannot_work_are_refused(workspace, endpoint, arguments, cause):
    workspace.declare([["q", "Q", "Q"]], connections=[endpoint.connection()])
    refused = workspace.try_launch(**arguments)
    assert refused.status_code == 422
    assert cause in refused.text
    assert not endpoint.calls


def test_repeats_keep_a_noisy_bot_from_passing_by_luck(sqlite_server, endpoint):
    """It is right 65% of the time, and the gate asks for 75%. Each row has a seeded generator in each run."""
    workspace = Workspace(sqlite_server, "noisy")
    declare(workspace, endpoint, 8)

    def outcome(seed, repeats):
        luck = {f"q{n}": random.Random(f"{seed} {n}") for n in range(8)}
        endpoint.answer = lambda call: completion(call.prompt.upper() if luck[call.prompt].random() < 0.65 else "no")
        run = workspace.run(connection_id="bot-v1", repeats=repeats, thresholds={"llm.exact_match": 0.75})
        return run["gate"], workspace.results(run, page_size=1)["metrics"][0]["mean"]

    def passes_and_range(repeats):
        gates, means = zip(*(outcome(seed, repeats) for seed in range(10)), strict=True)
        return gates.count("passed"), round(min(means), 2), round(max(means), 2)

    assert (passes_and_range(1), passes_and_range(16)) == ((4, 0.38, 0.75), (0, 0.6, 0.73))


def test_a_restart_asks_only_the_repeats_that_are_not_stored(tmp_path, endpoint):
    with Server(tmp_path) as server:
        workspace = Workspace(server, "default")
        declare(workspace, endpoint, 43, concurrency=1)  # row 35 lies in two chunks
        endpoint.hold(after=10)
        run = workspace.launch(connection_id="bot-v1", repeats=7)
        until(lambda: workspace.current(run)["progress"]["completed"] == 10 < len(endpoint.calls), "ten rows")
        server.stop(signal.SIGKILL)
        endpoint.released.set()
        server.start()

        assert workspace.finished(run)["progress"] == {"completed": 301, "total": 301}
        results = workspace.results(run, page_size=1000)["results"]
    assert [(r["input_id"], r["repeat"], r["score"]) for r in results] == [
        (f"row-{n}", repeat, 1) for n in range(43) for repeat in range(7)
    ]
    assert Counter(endpoint.prompts) == {f"q{n}": 8 if n == 1 else 7 for n in range(43)}

"""Two servers on one PostgreSQL."""

import os
import secrets
import signal
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from evalkeeper.platform.store.leases import CHUNK_ROWS
from support.platform_endpoint import completion
from support.platform_server import Server, Workspace, until

MATCH = "llm.exact_match"
ROWS = CHUNK_ROWS + 50
CONCURRENCY = 4


@pytest.fixture(scope="module")
def replicas(tmp_path_factory, postgres):
    """They start together on an empty database. Each sends a key of its own, which tells their calls apart."""
    folder, url = tmp_path_factory.mktemp("replicas"), postgres.new_database()
    servers = [Server(folder / name, "--lease-seconds=3", AIP_DATABASE_URL=url, BOT_KEY=name) for name in "ab"]
    with ExitStack() as stack, ThreadPoolExecutor() as threads:
        yield list(threads.map(stack.enter_context, servers))


@pytest.fixture
def pair(replicas, postgres):
    name = secrets.token_hex(4)
    yield [Workspace(server, name) for server in replicas]
    for server in replicas:
        assert "Traceback" not in server.log
        assert postgres.password not in server.log


class Model:
    """Answers only as many calls as the test allows, and knows who is waiting."""

    def __init__(self, endpoint):
        self.endpoint = endpoint
        self.waiting = Counter()
        self.peak = 0
        self._allowed = 0
        self._changed = threading.Condition()
        endpoint.answer = self._answer

    def _answer(self, call):
        with self._changed:
            self.waiting[call.authorization[-1]] += 1
            self.peak = max(self.peak, self.waiting.total())
            self._changed.wait_for(lambda: self._allowed)
            self._allowed -= 1
            self.waiting[call.authorization[-1]] -= 1
        return completion(call.prompt.upper())

    def allow(self, calls=10**6):
        with self._changed:
            self._allowed += calls
            self._changed.notify_all()

    def is_shared_evenly(self):
        """A replica gives up a slot only when its call ends."""
        if self.waiting["a"] == self.waiting["b"] == CONCURRENCY // 2 and not self._allowed:
            return True
        if max(self.waiting.values(), default=0) > CONCURRENCY // 2 and not self._allowed:
            self.allow(1)
            time.sleep(0.1)  # A pace, so that the run outlasts the handover.
        return False

    @property
    def repeated(self):
        return [prompt for prompt, count in Counter(self.endpoint.prompts).items() if count > 1]


@pytest.fixture
def model(endpoint):
    yield (model := Model(endpoint))
    model.allow()


def shared_run(workspace, model):
    """A run on which both replicas have calls in flight, and have stored every reply so far."""
    connection = model.endpoint.connection(api_key_env="BOT_KEY", concurrency=CONCURRENCY)
    workspace.declare(
        [[f"q{n}", f"Q{n}"] for n in range(ROWS)], ("prompt", "expected_output"), connections=[connection]
    )
    run = workspace.launch(connection_id="bot-v1", thresholds={MATCH: 1})
    until(model.is_shared_evenly, "both replicas to call")
    model.allow(8)
    until(model.is_shared_evenly, "both replicas to call again")
    until(lambda: workspace.current(run)["progress"]["completed"] == len(model.endpoint.calls) - CONCURRENCY, "rows")
    return run


def assert_whole(workspace, run):
    assert workspace.finished(run)["gate"] == "passed"
    page = workspace.results(run, page_size=1000)
    assert [each["input_id"] for each in page["results"]] == [str(n + 1) for n in range(ROWS)]
    assert (page["metrics"][0]["count"], page["metrics"][0]["mean"]) == (ROWS, 1)


def test_replicas_share_a_large_run_within_the_connections_concurrency(pair, model):
    run = shared_run(pair[0], model)
    model.allow()
    assert_whole(pair[1], run)
    assert (model.repeated, model.peak) == ([], CONCURRENCY)


def test_a_killed_replicas_rows_are_taken_over_and_only_its_calls_in_flight_are_repeated(pair, model):
    run = shared_run(pair[0], model)
    pair[0].server.stop(signal.SIGKILL)
    model.allow()
    try:
        assert_whole(pair[1], run)
    finally:
        pair[0].server.start()
    assert len(model.repeated) == CONCURRENCY // 2


def test_a_replica_that_wakes_after_its_lease_stores_nothing_stale_and_works_again(pair, model):
    run = shared_run(pair[0], model)
    os.kill(pair[0].server.pid, signal.SIGSTOP)
    try:
        model.allow()
        assert_whole(pair[1], run)
    finally:
        os.kill(pair[0].server.pid, signal.SIGCONT)
    until(lambda: "lost its lease" in pair[0].server.log, "the replica to notice")
    assert_whole(pair[0], run)
    assert len(model.repeated) == CONCURRENCY // 2
    model.endpoint.calls.clear()
    run = shared_run(pair[0], again := Model(model.endpoint))
    pair[0].post(f"/runs/{run['id']}/cancel")
    again.allow()


def test_a_cancel_sent_to_one_replica_stops_both(pair, model):
    run = shared_run(pair[0], model)
    calls = len(model.endpoint.calls)
    cancelled = pair[0].post(f"/runs/{run['id']}/cancel").json()
    until(lambda: all(f"run {run['id']}: stopped" in each.server.log for each in pair), "both to stop")
    model.allow()
    pair[1].declare([["q", "a", "a"]])
    pair[1].run()
    assert (pair[1].current(run)["progress"], len(model.endpoint.calls)) == (cancelled["progress"], calls)


def test_without_the_database_requests_get_503_and_calls_stop_until_it_is_back(pair, model, postgres):
    run = shared_run(pair[0], model)
    calls, logged = len(model.endpoint.calls), {each: len(each.server.log) for each in pair}
    postgres.stop()
    try:
        until(lambda: all("no more calls" in each.server.log[logged[each] :] for each in pair), "the leases to lapse")
        model.allow()
        until(lambda: not model.waiting.total(), "the calls in flight to end")
        reply = pair[0].get(f"/runs/{run['id']}")
        assert (reply.status_code, pair[0].get("/healthz").status_code) == (503, 200)
        assert "database is unavailable" in reply.json()["detail"]
        assert len(model.endpoint.calls) == calls
    finally:
        postgres.start()
    assert_whole(pair[0], run)


def at_once(*calls):
    with ThreadPoolExecutor(len(calls)) as threads:
        return [future.result() for future in [threads.submit(call) for call in calls]]


def test_one_idempotency_key_sent_to_both_replicas_launches_one_run(pair):
    pair[0].declare([["q", "a", "a"]])
    for key in "12345":
        replies = at_once(*(lambda each=each, key=key: each.try_launch({"Idempotency-Key": key}) for each in pair))
        assert sorted(reply.status_code for reply in replies) == [200, 201]
    assert pair[1].get("/runs").json()["total"] == 5


def test_a_pin_on_one_replica_and_an_edit_on_the_other_cannot_race(pair):
    pair[0].declare([["q", "a", "a"]])
    for version in map(str, range(20)):
        pin = {"config_name": "relaxed", "config_version": version}
        config = pair[0].post("/metric-configs", metric_name=MATCH, params={"ignore_case": False}, **pin).json()
        path = f"/metric-configs/{config['id']}"
        run, edit = at_once(
            lambda pin=pin: pair[0].launch(metric_config_refs={MATCH: pin}),
            lambda path=path: pair[1].put(path, params={"ignore_case": True}),
        )
        assert run["effective_params"][MATCH] == pair[1].get(path).json()["params"] == {"ignore_case": edit.is_success}


def test_one_catalog_loaded_through_both_replicas_makes_one_version(pair):
    loads = at_once(*(lambda each=each: each.declare([["q", "a", "a"]] * 500) for each in pair))
    assert sorted((each["version"], each["new_version"]) for each in loads) == [(1, False), (1, True)]

"""Starting, stopping and starting again."""

import os
import signal
from pathlib import Path

import pytest

from evalkeeper.evaluation.errors import EvaluationError
from evalkeeper.outbound import proxy_for
from evalkeeper.platform.client.token import platform_token
from support.forked import run_command
from support.platform_endpoint import Endpoint
from support.platform_server import TOKEN, Server, Workspace, environment, until


def refusal(data_dir, **variables):
    command = ["platform", "serve", "--port", "0", "--data-dir", data_dir]
    done = run_command(*command, env=environment(**variables), timeout=60)
    assert done.returncode == 2
    return done.stderr


def test_the_platform_will_not_start_without_a_token(tmp_path):
    assert "AIP_TOKEN" in refusal(tmp_path)


@pytest.mark.parametrize(
    ("variables", "cause"),
    [
        ({"AIP_TOKEN": " \n"}, "no token"),
        ({"AIP_TOKEN": "two\nlines"}, "one line"),
        ({"AIP_TOKEN": "a", "AIP_TOKEN_FILE": "b"}, "keep one"),
        ({"AIP_TOKEN_FILE": "no-such-file"}, "cannot be read"),
    ],
)
def test_an_unusable_token_is_refused_with_its_cause(variables, cause):
    with pytest.raises(EvaluationError, match=cause):
        platform_token(variables)


def test_a_second_server_on_the_same_data_is_refused(server):
    assert "another server is using" in refusal(server.data_dir, AIP_TOKEN=TOKEN)


@pytest.mark.slow
def test_a_run_outlives_a_stop_and_a_kill_without_repeating_stored_rows(tmp_path, endpoint):
    (tmp_path / "rows.csv").write_text("prompt,expected_output\n" + "".join(f"q{n},Q{n}\n" for n in range(10)))
    (tmp_path / "catalog.yaml").write_text(
        "projects: [{name: bot, metrics: [llm.exact_match]}]\n"
        "datasets: [{name: golden, project: bot, file: rows.csv}]\n"
        f"connections: [{endpoint.connection(concurrency=1)}]\n"
    )
    answer = endpoint.answer
    launch = {"headers": {"Idempotency-Key": "k"}, "connection_id": "bot-v1"}

    def wait_for(rows, calls):
        until(lambda: workspace.current(run)["progress"]["completed"] == rows, f"{rows} rows")
        until(lambda: len(endpoint.calls) == calls, f"{calls} calls")
        endpoint.answer = answer

    options = ("--catalog", tmp_path / "catalog.yaml")
    with (
        Endpoint() as proxy,
        Server(tmp_path, *options, AIP_WORKSPACE_ID="team", HTTP_PROXY=proxy.url) as server,
    ):
        assert server.url.startswith("http://127.0.0.1:")
        workspace = Workspace(server, "team")
        endpoint.hold(after=3)
        run = workspace.launch(**launch)
        wait_for(rows=3, calls=4)
        assert server.stop() == 0
        assert "Traceback" not in server.log

        catalog = tmp_path / "catalog.yaml"
        catalog.write_text(catalog.read_text().replace("'model': 'bot'", "'model': 'edited'"))
        endpoint.hold(after=3)
        server.start()
        wait_for(rows=6, calls=8)
        server.stop(signal.SIGKILL)

        server.start()
        assert workspace.finished(run)["status"] == "completed"
        assert [(m["mean"], m["count"]) for m in workspace.results(run)["metrics"]] == [(1, 10)]
        assert workspace.try_launch(**launch).json()["id"] == run["id"]
        assert workspace.get("/datasets/golden").json()["version"] == 1
        assert workspace.get("/connections/bot-v1").json()["model"] == "edited"

    # Only the call that was in flight at each stop is made again.
    assert endpoint.prompts == [f"q{n}" for n in (0, 1, 2, 3, 3, 4, 5, 6, 6, 7, 8, 9)]
    assert {call.body["model"] for call in endpoint.calls} == {"bot"}
    assert proxy.calls == []


@pytest.mark.parametrize(
    ("url", "proxied"),
    [
        ("https://models.example/v1", True),
        ("https://inside.example/v1", False),
        ("https://localhost:8000/v1", False),
        ("https://127.0.0.2/v1", False),
        ("https://[::1]:8000/v1", False),
    ],
)
def test_the_proxy_is_chosen_for_remote_hosts_only(monkeypatch, url, proxied):
    monkeypatch.setenv("https_proxy", "proxy.example:3128")
    monkeypatch.setenv("no_proxy", "inside.example")
    assert proxy_for(url) == ("http://proxy.example:3128" if proxied else None)


def scorer_of(server):
    threads = Path(f"/proc/{server.pid}/task").iterdir()
    children = [int(pid) for thread in threads for pid in (thread / "children").read_text().split()]
    [scorer] = [pid for pid in children if "resource_tracker" not in Path(f"/proc/{pid}/cmdline").read_text()]
    return scorer


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def test_a_killed_scoring_process_is_replaced_and_a_killed_server_leaves_none_behind(tmp_path):
    with Server(tmp_path) as server:
        workspace = Workspace(server, "team")
        workspace.declare([["q", "a", "a"]])
        workspace.run()
        os.kill(scorer_of(server), signal.SIGKILL)
        assert workspace.run(thresholds={"llm.exact_match": 1})["gate"] == "passed"
        scorer = scorer_of(server)
        server.stop(signal.SIGKILL)
        until(lambda: not is_alive(scorer), "the scoring process to end")


def test_the_scoring_process_is_there_before_any_run_and_holds_neither_the_port_nor_the_database(tmp_path):
    with Server(tmp_path) as server:
        scorer = scorer_of(server)
        held = [str(each.resolve()) for each in Path(f"/proc/{scorer}/fd").iterdir() if int(each.name) > 2]
        assert [each for each in held if "socket:" in each or str(server.data_dir) in each] == []
        workspace = Workspace(server, "team")
        workspace.declare([["q", "a", "a"]])
        assert (workspace.run(thresholds={"llm.exact_match": 1})["gate"], scorer_of(server)) == ("passed", scorer)
        server.stop(signal.SIGKILL)
        until(lambda: not is_alive(scorer), "the scoring process to end")


def test_two_databases_at_once_are_refused(tmp_path):
    assert "not both" in refusal(tmp_path, AIP_TOKEN=TOKEN, AIP_DATABASE_URL="postgresql://127.0.0.1/none")

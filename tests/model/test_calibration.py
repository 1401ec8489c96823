"""`calibrate` with the real model as the judge. The rows of labelled.csv are model-written and model-labelled."""

import csv
import json
from contextlib import ExitStack
from pathlib import Path

import pytest

from evalkeeper.sandbox.binaries import control_plane_binaries
from evalkeeper.sandbox.control_plane import ControlPlane
from evalkeeper.sandbox.services import install
from support.linting import invoke
from support.objects import collection, manifest
from support.platform_server import TOKEN


@pytest.fixture
def cluster(tmp_path):
    """With no operator, which the command does not need."""
    with ExitStack() as stack:
        running = ControlPlane(stack, control_plane_binaries(), tmp_path)
        install(running)
        yield running


def test_a_judge_too_small_to_tell_right_from_wrong_fails_its_calibration(workspace, llama, cluster):
    columns, *rows = csv.reader(Path(__file__).with_name("labelled.csv").read_text().splitlines())
    judge = {"id": "smol", "url": f"{llama.url}/v1", "model": "smollm2", "concurrency": 1, "timeout_seconds": 300}
    workspace.declare(rows, columns, connections=[judge | {"sampling": {"max_tokens": 150}}])
    content = {"version": "1", "project": "bot", "dataset": "golden", "judge_connection_id": "smol"}
    spec = {"content": content | {"metrics": ["llm.correctness"]}, "tokenBudget": 100_000}
    with cluster.client() as api:
        api.post(collection("EvalConfig", "default"), json=manifest("EvalConfig", "judged", spec)).raise_for_status()
    env = {"AIP_API_URL": workspace.server.url, "AIP_TOKEN": TOKEN, "AIP_WORKSPACE_ID": workspace.name}
    env |= {"KUBECONFIG": str(cluster.kubectl.kubeconfig), "no_proxy": "127.0.0.1"}

    result = invoke("calibrate", "judged", "--labels", "label", "--rows", 16, "-n", "default", "-o", "json", env=env)

    print(result.output)
    assert result.exit_code == 1
    found = json.loads(result.stdout)
    (metric,) = found["metrics"]
    assert (metric["result"], metric["labelled"], found["judgeServedModels"]) == ("disagrees", 16, ["smollm2"])
    assert len(metric["disputes"]) == round(16 * (1 - metric["accuracy"]))
    # llama.cpp reports usage, or the budget would have ended the run.
    assert 16 * 100 < found["tokensSpent"] < 100_000

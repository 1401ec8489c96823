"""A dataset's rows that a metric could never score are found before a call is paid for."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

from evalkeeper.evaluation.scoring.process import ScoringProcess
from evalkeeper.platform.store import surveys
from evalkeeper.platform.workers.row_checker import RowChecker

COLUMNS = ("input_id", "prompt", "expected_output", "sut_response")


def declare(workspace, endpoint, references):
    rows = [[f"case-{number}", "q", reference, "a"] for number, reference in enumerate(references)]
    workspace.declare(rows, COLUMNS, connections=[endpoint.connection()])


def test_a_faulty_last_row_refuses_a_launch_that_would_pay_and_no_other(workspace, endpoint):
    declare(workspace, endpoint, ["a"] * 1100 + ["(a"])
    reply = workspace.try_launch(connection_id="bot-v1", metrics=["accuracy", "text.regex/own"])
    (fault,) = reply.json()["validation_errors"]
    assert (reply.status_code, fault["error_code"], fault["op_name"]) == (422, "OpUnscorableRows", "text.regex/own")
    assert "row 1101 (input_id 'case-1100'): expected_output is no regular expression" in fault["detail"]
    assert not endpoint.calls
    assert workspace.results(workspace.run(metrics=["text.regex"]))["metrics"][0]["error_count"] == 1


def test_the_params_decide_what_a_row_needs(workspace, endpoint):
    declare(workspace, endpoint, ["(a"])
    run = workspace.run(connection_id="bot-v1", metrics=["text.regex"], op_config={"text.regex": {"pattern": "a"}})
    assert run["status"] == "completed"


def test_blank_rows_are_a_warning_unless_all_are_blank(workspace, endpoint):
    declare(workspace, endpoint, ["a", " ", None])
    (warning,) = workspace.run(connection_id="bot-v1")["warnings"]
    assert "2 of the 3 rows of golden@v1. The first is row 2" in warning
    declare(workspace, endpoint, [""])
    assert "Fill in the column" in workspace.try_launch(connection_id="bot-v1").text


def test_a_catalogs_references_from_pandas_are_refused_before_they_score_0(workspace, endpoint):
    declare(workspace, endpoint, ["['Den Haag', 'The Hague']"])
    assert "may be several references" in workspace.try_launch(connection_id="bot-v1").text


async def test_callers_share_one_pass_that_outlives_them_and_is_remembered(monkeypatch):
    passes = []

    def row_batches(_database, dataset):
        passes.append(dataset.digest)
        yield [{"expected_output": "(a", "evalkeeper.references": '["(a", "b"]'}]
        yield [{"expected_output": ""}]

    monkeypatch.setattr(surveys, "row_batches", row_batches)
    checker = RowChecker(None, scorer := ScoringProcess(ThreadPoolExecutor))
    dataset, params = SimpleNamespace(digest="d", ref="golden@v1", column_names=[]), {"text.regex": {}, "accuracy": {}}
    impatient = asyncio.create_task(checker.check(dataset, params))
    await asyncio.sleep(0)
    impatient.cancel()
    found, _ = await asyncio.gather(checker.check(dataset, params), checker.check(dataset, {"accuracy/b": {}}))
    assert [(each.rows, each.blank, each.faults) for each in found] == [(2, 1, ())] * 2
    assert (checker.known(dataset, params), passes) == (found, ["d"])
    await scorer.close()

"""A real language model as the system under test. It is so small that only the judge's protocol is tested on it."""

from support.platform_server import until

CAPITALS = {"France": "Paris", "Italy": "Rome", "Japan": "Tokyo"}
ROWS = [[f"What is the capital of {land}?", f"The capital of {land} is {city}."] for land, city in CAPITALS.items()]


def run_on(workspace, small_model, rows, max_tokens, settings=None, **arguments):
    connection = small_model.connection("smol", temperature=0, max_tokens=max_tokens) | (settings or {})
    columns = ("prompt", "expected_output", "sut_response")[: len(rows[0])]
    workspace.declare(rows, columns, connections=[connection])
    run = workspace.launch(**arguments)
    until(lambda: workspace.current(run)["finished_at"], "the model's replies", timeout=900)
    run, results = workspace.current(run), workspace.results(run)["results"]
    for each in results:
        print({key: each[key] for key in ("scorer", "score", "finish_reason", "sut_response", "reason", "error")})
    assert run["status"] == "completed", run["error"]
    return run, results


def test_its_answers_are_scored_and_pass_a_gate(workspace, small_model):
    gate = {"metrics": ["f1_score"], "thresholds": {"f1_score": 0.2}}
    run, results = run_on(workspace, small_model, ROWS, 200, connection_id="smol", **gate)
    assert (run["gate"], run["served_models"]) == ("passed", ["smollm2"])
    for result, city in zip(results, CAPITALS.values(), strict=True):
        assert (result["finish_reason"], result["error"]) == ("stop", None)
        assert city in result["sut_response"]


def test_answers_that_max_tokens_cuts_off_pass_no_gate_unless_the_connection_accepts_them(workspace, small_model):
    arguments = {"connection_id": "smol", "metrics": ["f1_score"], "thresholds": {"f1_score": 0.2}}
    run, results = run_on(workspace, small_model, ROWS, 4, **arguments)
    assert run["gate"] == "failed"
    assert {(each["score"], each["finish_reason"]) for each in results} == {(None, "length")}
    run, _ = run_on(workspace, small_model, ROWS, 4, {"accept_finish_reasons": ["length"]}, **arguments)
    assert run["gate"] == "passed"


def test_as_a_judge_it_gives_a_level_of_the_rubric_or_an_error_row_that_says_why(workspace, small_model):
    rows = [[*row, response] for row in ROWS for response in (row[1], "Bananas.")]
    _, results = run_on(workspace, small_model, rows, 150, judge_connection_id="smol", metrics=["llm.correctness"])
    verdicts = [each for each in results if each["error"] is None]
    assert len(verdicts) >= len(rows) / 2
    assert all(each["score"] in (0, 0.5, 1) and each["reason"] for each in verdicts)
    # The schema rules out any other fault than a reason that never ends.
    assert all("ran out of tokens" in each["error"] for each in results if each not in verdicts)

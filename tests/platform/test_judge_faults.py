"""A judge that refuses a part of the request, fails now and then, or cannot work at all."""

import pytest

from support.platform_endpoint import completion, verdict

CORRECTNESS = "llm.correctness"
NO_TEMPERATURE = 400, {"error": {"message": "Unsupported value: 'temperature' does not support 0.0 with this model."}}


def judged(workspace, endpoint, judge, on=None, **run):
    connections = [endpoint.connection(), judge.connection(id="judge", **(on or {}))]
    workspace.declare([[f"q{n}", "a", None] for n in range(5)], connections=connections)
    run = workspace.run(connection_id="bot-v1", judge_connection_id="judge", metrics=[CORRECTNESS], **run)
    return run, [each["score"] for each in workspace.results(run)["results"]]


def test_a_judge_is_asked_without_what_it_refuses_and_the_run_says_so(workspace, endpoint, judge):
    def answer(call):
        if "max_tokens" in call.body:
            return 400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."
        if call.body["response_format"]["type"] == "json_schema":
            return 400, "This response_format type is unavailable now"
        return NO_TEMPERATURE if "temperature" in call.body else verdict(1)

    judge.answer = answer
    run, scores = judged(workspace, endpoint, judge, {"sampling": {"max_tokens": 500}})
    assert (scores, len(judge.calls), judge.calls[-1].body["max_completion_tokens"]) == ([1] * 5, 4 + 5, 500)
    assert (len(run["warnings"]), "refused the temperature" in run["warnings"][2]) == (3, True)
    assert run["judge_calls"]["failed_attempts"] == 0


def test_a_refusal_that_only_quotes_the_request_changes_no_other_call(workspace, endpoint, judge):
    judge.answer = lambda call: (422, {"detail": "too long", "input": call.body}) if "q0" in call.prompt else verdict(1)
    run, scores = judged(workspace, endpoint, judge, {"concurrency": 1})
    assert (scores, run["warnings"]) == ([None, 1, 1, 1, 1], [])
    assert {call.body.get("temperature") for call in judge.calls if "q0" not in call.prompt} == {0}


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        ((404, "no such model"), "HTTP 404: no such model"),
        ((401, "no"), "refused the credentials"),
        ((429, {"error": {"code": "insufficient_quota"}}), "no quota left"),
        (completion("Looks fine to me!"), "is no verdict"),
        (completion("", finish_reason="length"), "ran out of tokens"),
        (NO_TEMPERATURE, "`judge_temperature: null`"),
    ],
)
def test_a_judge_that_cannot_work_is_found_before_the_service_is_called(workspace, endpoint, judge, reply, cause):
    judge.answer = lambda call: reply
    run, _ = judged(workspace, endpoint, judge, op_config={CORRECTNESS: {"judge_temperature": 0.3}})
    assert (run["status"], run["error_code"], endpoint.calls) == ("failed", "JudgeUnusable", [])
    assert cause in run["error"]


def test_a_judge_that_has_answered_gets_more_retries_and_its_failures_are_not_the_releases(workspace, endpoint, judge):
    failures = [(500, "boom")] * 2
    judge.answer = lambda call: failures.pop() if failures and "q0" in call.prompt else verdict(1)
    run, scores = judged(workspace, endpoint, judge, {"max_retries": 1})
    assert (scores, run["judge_calls"]["failed_attempts"], run["calls"]["failed_attempts"]) == ([1] * 5, 2, 0)

"""Asks a judge model for a score, over chat completions."""

import re
from collections.abc import Iterable
from functools import partial
from typing import Any

from evalkeeper.evaluation.errors import EvaluationError, JudgeUnusable, OverBudget, Unscorable
from evalkeeper.evaluation.results import Attempts
from evalkeeper.evaluation.scorers.judging import messages_for, read_verdict, verdict_schema
from evalkeeper.evaluation.scorers.metric import Grade, Params, Question
from evalkeeper.evaluation.targets.chat import ChatClient
from evalkeeper.evaluation.targets.client import GRADERS_PATIENCE, Call
from evalkeeper.evaluation.targets.completions import Completion
from evalkeeper.evaluation.targets.endpoint import EndpointAccess

JUDGE_TRIES = 3
_JUDGE_FIXES = {
    "temperature": "if the judge takes no temperature, give the metric the param `judge_temperature: null`",
}
_TRIAL_RUBRIC = "Grade whether `response` gives the same answer as `reference`: 1 if so, 0.5 if in part, and 0 if not."
#: There are two, so that a judge is not given up for stumbling over one question.
_TRIAL_QUESTIONS = (
    Question(_TRIAL_RUBRIC, {"prompt": "What is 2 plus 2?", "reference": "4", "response": "4"}),
    Question(_TRIAL_RUBRIC, {"prompt": "What colour is grass?", "reference": "Green.", "response": "It is blue."}),
)
#: The parts of a request that some judges refuse, each with the words by which a refusal names it.
_REFUSABLE = {
    "temperature": re.compile("temperature", re.IGNORECASE),
    "max_tokens": re.compile("max_completion_tokens"),
    "json_schema": re.compile("response.format|json.schema|structured.output", re.IGNORECASE),
    "json_object": re.compile("response.format|json.object|json.mode", re.IGNORECASE),
}


class Judge(ChatClient):
    """Where a judge refuses a part of the request that it can do without, it is asked again without that part."""

    patience = GRADERS_PATIENCE

    def __init__(self, endpoint: EndpointAccess) -> None:
        super().__init__(endpoint)
        #: What each model has refused, once it has answered without it.
        self._refused_by: dict[str | None, frozenset[str]] = {}

    async def check(self, params_of_metrics: Iterable[Params]) -> None:
        """Asks a trial question with each model and temperature. Raises `JudgeUnusable` if one gives no verdict."""
        for params in {(each.get("model"), each["judge_temperature"]): each for each in params_of_metrics}.values():
            await self.limiter.acquire()
            try:
                await self._answer_a_trial(params)
            except OverBudget:
                raise
            except EvaluationError as error:
                cause = f"the judge failed a trial question, so the system under test was not called: {error.message}"
                raise JudgeUnusable(cause) from None
            finally:
                self.limiter.release()

    async def _answer_a_trial(self, params: Params) -> None:
        first, second = _TRIAL_QUESTIONS
        try:
            await self.assess(first, params, set(), Attempts())
        except Unscorable:
            await self.assess(second, params, set(), Attempts())

    async def assess(self, question: Question, params: Params, served_models: set[str], attempts: Attempts) -> Grade:
        """Adds the model that each reply names to `served_models`. Raises like `ask`."""
        model = params.get("model", self.connection.model)

        def read(refused: frozenset[str], completion: Completion) -> Grade:
            attempts.refused_fields = self._refused_by[model] = refused
            if completion.model:
                served_models.add(completion.model)
            if completion.fault:
                raise Unscorable(completion.fault)
            return read_verdict(question, completion.text or "")

        def call_without(refused: frozenset[str]) -> Call[Completion, Grade]:
            body = self._body(question, params, model, refused)

            def amend(refusal: str) -> Call[Completion, Grade] | None:
                named = (part for part in _dispensable_parts(body) if _REFUSABLE[part].search(refusal))
                part = next((part for part in named if part not in refused), None)
                return call_without(refused | {part}) if part else None

            return Call(body, partial(read, refused), JUDGE_TRIES, _JUDGE_FIXES, amend)

        return await self.ask(call_without(self._refused_by.get(model, frozenset())), attempts)

    def _body(self, question: Question, params: Params, model: str | None, refused: frozenset[str]) -> dict[str, Any]:
        body = self._base_body | {"model": model, "messages": messages_for(question)}
        # Only the metric's params set the temperature, because runs are compared by their params.
        body.pop("temperature", None)
        temperature = params["judge_temperature"]
        if temperature or (temperature == 0 and "temperature" not in refused):
            body["temperature"] = temperature
        if "max_tokens" in refused:
            body["max_completion_tokens"] = body.pop("max_tokens")
        wanted = self.connection.structured_output
        if wanted == "json_schema" and "json_schema" not in refused:
            schema = {"name": "verdict", "strict": True, "schema": verdict_schema(question)}
            body["response_format"] = {"type": "json_schema", "json_schema": schema}
        elif wanted != "none" and "json_object" not in refused:
            body["response_format"] = {"type": "json_object"}
        return body


def _dispensable_parts(body: dict[str, Any]) -> list[str]:
    """Returns the keys of `_REFUSABLE` that this request has. A temperature that the user has raised is not one."""
    sent = {
        "temperature": body.get("temperature") == 0,
        "max_tokens": "max_tokens" in body,
        "json_schema": "json_schema" in (body.get("response_format") or {}),
        "json_object": body.get("response_format") == {"type": "json_object"},
    }
    return [part for part, is_sent in sent.items() if is_sent]

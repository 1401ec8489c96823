"""Asks a judge model for a score, over chat completions."""

from functools import partial
from typing import Any

from evalkeeper.platform.catalog.entries import AnyConnection
from evalkeeper.platform.errors import Unscorable
from evalkeeper.platform.scorers.judging import messages_for, read_verdict, verdict_schema
from evalkeeper.platform.scorers.metric import Grade, Params, Question
from evalkeeper.platform.targets.chat import ChatClient, base_body
from evalkeeper.platform.targets.client import Call
from evalkeeper.platform.targets.completions import Completion

JUDGE_TRIES = 3
_JUDGE_FIXES = {
    "temperature": "if the judge takes no temperature, give the metric the param `judge_temperature: null`",
    "response_format": "if the judge takes no schema, set its structured_output to json_object or none",
}


class Judge(ChatClient):
    async def assess(self, question: Question, params: Params, served_models: set[str]) -> Grade:
        """Adds the model that each reply names to `served_models`. Raises like `ask`."""
        read = partial(_verdict, question, served_models)
        return await self.ask(Call(_body(self.connection, question, params), read, JUDGE_TRIES, _JUDGE_FIXES))


def _body(connection: AnyConnection, question: Question, params: Params) -> dict[str, Any]:
    body = base_body(connection) | {"model": params.get("model", connection.model), "messages": messages_for(question)}
    # Only the metric's params set the temperature, because runs are compared by their params.
    body.pop("temperature", None)
    if (temperature := params["judge_temperature"]) is not None:
        body["temperature"] = temperature
    if connection.structured_output == "json_schema":
        schema = {"name": "verdict", "strict": True, "schema": verdict_schema(question)}
        body["response_format"] = {"type": "json_schema", "json_schema": schema}
    elif connection.structured_output == "json_object":
        body["response_format"] = {"type": "json_object"}
    return body


def _verdict(question: Question, served_models: set[str], completion: Completion) -> Grade:
    if completion.model:
        served_models.add(completion.model)
    if completion.fault:
        raise Unscorable(completion.fault)
    return read_verdict(question, completion.text or "")

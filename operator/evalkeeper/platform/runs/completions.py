"""The bodies of a chat completion: what is asked of a model or a judge, and the text in its reply."""

from typing import Any

from pydantic import BaseModel, Field, ValidationError

from evalkeeper.platform.catalog.entries import Connection
from evalkeeper.platform.errors import Unscorable, field_faults
from evalkeeper.platform.metrics.judging import VERDICT_SCHEMA, messages_for
from evalkeeper.platform.metrics.metric import Params, Question
from evalkeeper.platform.runs.scoring import Reply

_FORMATS = {
    "json_schema": {
        "type": "json_schema",
        "json_schema": {"name": "verdict", "strict": True, "schema": VERDICT_SCHEMA},
    },
    "json_object": {"type": "json_object"},
}
_WHY_NO_TEXT = {
    "length": "it ran out of tokens first; raise the connection's sampling.max_tokens",
    "content_filter": "the endpoint's content filter withheld it",
    "tool_calls": "the model called a tool instead",
}


class NoCompletion(Unscorable):
    """Whatever answered is no chat completions endpoint."""


class _Part(BaseModel):
    type: str
    text: str = ""


class _Message(BaseModel):
    content: str | list[_Part] | None = None
    refusal: str | None = None


class _Choice(BaseModel):
    message: _Message
    finish_reason: str | None = None


class _Completion(BaseModel):
    choices: list[_Choice] = Field(min_length=1)
    model: str | None = None


def prompt_body(connection: Connection, prompt: str) -> dict[str, Any]:
    system = [{"role": "system", "content": connection.system_prompt}] if connection.system_prompt else []
    return _settings(connection) | {"messages": [*system, {"role": "user", "content": prompt}]}


def judge_body(connection: Connection, question: Question, params: Params) -> dict[str, Any]:
    body = _settings(connection) | {"model": params.get("model", connection.model), "messages": messages_for(question)}
    # Only the metric's params set it, since they are what two runs are compared by.
    body.pop("temperature", None)
    if (temperature := params["judge_temperature"]) is not None:
        body["temperature"] = temperature
    if response_format := _FORMATS.get(connection.structured_output):
        body["response_format"] = response_format
    return body


def _settings(connection: Connection) -> dict[str, Any]:
    return {"model": connection.model, **connection.sampling.model_dump(exclude_none=True), **connection.extra_body}


def read_reply(body: bytes) -> Reply:
    """A text that was withheld is no empty answer, which would score as perfectly harmless."""
    try:
        completion = _Completion.model_validate_json(body)
    except ValidationError as error:
        raise NoCompletion(f"the reply is no chat completion: {field_faults(error.errors())}") from None
    choice = completion.choices[0]
    text = choice.message.content
    if isinstance(text, list):
        texts = [part.text for part in text if part.type == "text"]
        text = "".join(texts) if texts else None
    refusal = choice.message.refusal
    why = f"the model refused: {refusal}" if refusal else _WHY_NO_TEXT.get(choice.finish_reason or "")
    if text is None or (why and not text.strip()):
        raise Unscorable(f"the reply has no text: {why or 'choices[0].message.content is null'}")
    return Reply(text, completion.model or None)

"""Reading a chat completion. Its text counts as an answer only when the endpoint says that the model finished."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel, Field, ValidationError

from evalkeeper.domain.config.parsing import walk
from evalkeeper.evaluation.cells.reasoning import (
    COMPLETE_FINISH_REASONS,
    is_only_special_tokens,
    is_tool_call,
    plain_finish_reason,
    split_reasoning,
)
from evalkeeper.evaluation.cells.tool_calls import ToolCall, read_tool_calls
from evalkeeper.evaluation.errors import Unscorable, field_faults
from evalkeeper.evaluation.targets.endpoint import EndpointError, Outage, error_in, is_error, reported

# OpenRouter's, vLLM's, DeepSeek's and Zhipu's finish reasons for a server error, which is worth a retry.
_BROKE_OFF = {"error", "abort", "insufficient_system_resource", "network_error"}
_OUT_OF_TOKENS = "the model ran out of tokens: raise the connection's sampling.max_tokens"
_FILTERED = "the endpoint's content filter withheld text"
_CALLED_A_TOOL = "the model called a tool instead of answering"
ENDS_IN_TOOL_CALLS = ("tool_calls", "tool_call", "function_call", "tool_use")
#: Explanations for the error message. Any other unknown finish reason is refused too.
_CAUSES = {
    **dict.fromkeys(("length", "max_tokens", "max_output_tokens", "model_length"), _OUT_OF_TOKENS),
    **dict.fromkeys(("content_filter", "safety", "recitation", "prohibited_content", "refusal"), _FILTERED),
    **dict.fromkeys(("blocklist", "spii"), _FILTERED),
    **dict.fromkeys((*ENDS_IN_TOOL_CALLS, "malformed_function_call"), _CALLED_A_TOOL),
    "model_context_window_exceeded": "the prompt and the reply did not fit the model's context window",
}


class NoCompletion(Outage):
    """The body of the reply is not a chat completion."""


@dataclass(frozen=True, slots=True)
class Completion:
    text: str | None
    model: str | None
    finish_reason: str | None
    #: Reasoning that the server returned separately from the text.
    reasoning: str | None
    #: Why the text is not known to be a whole answer. None when it is.
    fault: str | None
    #: False if the reply is incomplete, even when the connection accepts its finish reason.
    finished: bool
    #: None where the endpoint gives no count.
    input_tokens: int | None = None
    output_tokens: int | None = None
    #: None unless the request offered tools.
    tool_calls: list[ToolCall] | None = None


class _Part(BaseModel):
    type: str
    text: str = ""
    #: Mistral's reasoning.
    thinking: "str | list[_Part]" = ""


class _Message(BaseModel):
    content: str | list[_Part] | None = None
    refusal: str | None = None
    tool_calls: Any = None
    function_call: Any = None
    #: vLLM's, Ollama's and OpenRouter's field, and then llama.cpp's and DeepSeek's.
    reasoning: Any = None
    reasoning_content: Any = None

    @property
    def text(self) -> str | None:
        return _text_of(self.content)

    @property
    def thoughts(self) -> str | None:
        fields = (each for each in (self.reasoning, self.reasoning_content) if each and isinstance(each, str))
        parts = self.content if isinstance(self.content, list) else ()
        return next(fields, None) or "".join(_text_of(part.thinking) or "" for part in parts) or None


class _Choice(BaseModel):
    #: Gemini leaves it out of a filtered choice.
    message: _Message | None = None
    finish_reason: str | None = None
    #: OpenRouter's copy of the provider's finish reason, which it may have mapped to `stop`.
    native_finish_reason: Any = None
    #: LiteLLM keeps its copy here. It maps `error`, and each reason that it does not know, to `stop`.
    provider_specific_fields: Any = None
    #: Azure's verdict for each category of content.
    content_filter_results: Any = None
    content_filter_result: Any = None
    error: Any = None

    @property
    def native_reason(self) -> Any:
        fields = self.provider_specific_fields if isinstance(self.provider_specific_fields, dict) else {}
        return self.native_finish_reason or fields.get("native_finish_reason")


class _Body(BaseModel):
    choices: list[_Choice] = Field(min_length=1)
    model: str | None = None
    usage: Any = None
    error: Any = None


def read_completion(body: str, accepted: Collection[str | None], *, with_tools: bool = False) -> Completion:
    """`accepted` are the connection's further finish reasons. Raises `EndpointError` for an error inside the reply."""
    try:
        parsed = _Body.model_validate_json(body)
    except ValidationError as error:
        raise error_in(body) or NoCompletion(
            f"the reply is no chat completion: {field_faults(error.errors())}"
        ) from None
    choice = parsed.choices[0]
    if found := next(filter(is_error, (choice.error, parsed.error)), None):
        raise reported(found)
    for reason in (choice.finish_reason, choice.native_reason):
        if plain_finish_reason(reason) in _BROKE_OFF:
            raise EndpointError(None, f"the model broke off with finish_reason {reason!r}")
    if choice.message is None and not choice.finish_reason:
        raise NoCompletion("the reply is no chat completion: choices[0] has no message and no finish_reason")
    message = choice.message or _Message()
    answer = split_reasoning(message.text or "")[1] or ""
    reasons = list(_incomplete_reasons(choice, message, answer))
    calls, fault = _tool_calls(message) if with_tools else (None, None)
    if calls and not is_tool_call(answer):
        reasons = [reason for reason in reasons if plain_finish_reason(reason) not in ENDS_IN_TOOL_CALLS]
    fault = _fault(message, answer, reasons, accepted, has_calls=bool(calls or fault)) or fault
    finish_reason = choice.finish_reason or None
    model, tokens = parsed.model or None, _tokens(parsed.usage, wrote=bool(message.text or calls))
    return Completion(message.text, model, finish_reason, message.thoughts, fault, not reasons, *tokens, calls)


def _tool_calls(message: _Message) -> tuple[list[ToolCall] | None, str | None]:
    """The calls, or why they cannot be read."""
    try:
        return read_tool_calls(message.tool_calls or [], "the reply's tool_calls"), None
    except Unscorable as error:
        return None, error.message


def _tokens(usage: object, *, wrote: bool) -> tuple[int | None, int | None]:
    """Servers that do not count give 0, which no prompt and no answer can have."""
    if not isinstance(usage, dict):
        return None, None
    read, written, total = (token_count(usage.get(f"{key}_tokens")) for key in ("prompt", "completion", "total"))
    if read and total and written is not None:
        # Some endpoints count reasoning only in the total.
        written = max(written, total - read)
    return read or None, None if written == 0 and (wrote or not read) else written


def total_tokens(usage: object) -> int:
    stated = token_count(usage.get("total_tokens")) if isinstance(usage, dict) else None
    return max(stated or 0, sum(count or 0 for count in _tokens(usage, wrote=False)))


def token_count(value: object) -> int | None:
    return value if type(value) is int and 0 <= value < 2**31 else None


def _incomplete_reasons(choice: _Choice, message: _Message, answer: str) -> Iterator[str | None]:
    """Every sign that the reply is not a complete answer, as the finish reason that stands for it."""
    says_complete = plain_finish_reason(choice.finish_reason) in COMPLETE_FINISH_REASONS
    if not says_complete:
        yield choice.finish_reason or None
    # Beside `length`, the provider's `MAX_TOKENS` adds nothing, and need not be accepted separately.
    native = choice.native_reason if says_complete or not choice.finish_reason else None
    if native and plain_finish_reason(native) not in COMPLETE_FINISH_REASONS:
        yield str(native)
    filters = choice.content_filter_results or choice.content_filter_result
    if filters and any(path[-1:] == ("filtered",) and value is True for path, value in walk(filters)):
        yield "content_filter"
    calls_a_tool = message.tool_calls or message.function_call or is_tool_call(answer)
    if calls_a_tool and _CAUSES.get(plain_finish_reason(choice.finish_reason)) != _CALLED_A_TOOL:
        yield "tool_calls"


def _fault(
    message: _Message, answer: str, reasons: list[str | None], accepted: Collection[str | None], *, has_calls: bool
) -> str | None:
    if message.refusal:
        return f"the model refused: {message.refusal}"
    for reason in reasons:
        # A text that was withheld is not an empty answer, whatever the connection accepts.
        if reason in accepted and (message.text or "").strip():
            continue
        if cause := _CAUSES.get(plain_finish_reason(reason)):
            return f"the reply is incomplete ({reason}): {cause}"
        return (
            f"the reply may be incomplete: its finish_reason is {repr(reason) if reason else 'null'}. "
            "If this endpoint ends complete answers that way, list it in the connection's accept_finish_reasons"
        )
    if has_calls:
        return None
    if message.text is None:
        return "the reply has no text: choices[0].message.content is null"
    if is_only_special_tokens(answer):
        return "the reply has only special tokens, and no answer: check the server's chat template"
    return None


def _text_of(content: str | list[_Part] | None) -> str | None:
    if not isinstance(content, list):
        return content
    texts = [part.text for part in content if part.type == "text"]
    return "".join(texts) if texts else None

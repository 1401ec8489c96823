"""What a span answered, without the envelope that an instrumentation put around it."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from pydantic import BaseModel, TypeAdapter, ValidationError
from pydantic_core import from_json

from evalkeeper.platform.errors import Unscorable
from evalkeeper.platform.traces.span import Span

# What OpenInference records in place of an output that it was told to hide.
_HIDDEN = "__REDACTED__"
_MESSAGE_TEXT = re.compile(r"llm\.output_messages\.\d+\.message\.(content|contents\.\d+\.message_content\.text)")


class _Part(BaseModel):
    type: str
    content: Any = None


class _Message(BaseModel):
    parts: list[_Part]


_MESSAGES = TypeAdapter(list[_Message])


def response_of(span: Span) -> str | None:
    """None when the span records none. Raises `Unscorable` when it records one that cannot be read."""
    response = _recorded(span)
    if response == _HIDDEN:
        raise Unscorable(f"span {span.id} has its output hidden: record the traces with outputs shown")
    return response


def _recorded(span: Span) -> str | None:
    attributes = span.attributes
    if (value := attributes.get("output.value")) is not None:
        if isinstance(value, str) and span.text("output.mime_type") == "application/json":
            # A value that was cut at the SDK's length limit is no JSON any more, and counts as it stands.
            with suppress(ValueError):
                value = from_json(value)
        return " ".join(_values(value))
    if (messages := attributes.get("gen_ai.output.messages")) is not None:
        return " ".join(_values(_text_parts(span, messages)))
    if (result := attributes.get("gen_ai.tool.call.result")) is not None:
        return " ".join(_values(result))
    texts = [value for key, value in attributes.items() if _MESSAGE_TEXT.fullmatch(key)]
    return " ".join(_values(texts)) if texts else None


def _text_parts(span: Span, recorded: Any) -> list[Any]:
    """An SDK without structured attributes records the messages as a JSON string."""
    read = _MESSAGES.validate_json if isinstance(recorded, str) else _MESSAGES.validate_python
    try:
        return [part.content for message in read(recorded) for part in message.parts if part.type == "text"]
    except ValidationError:
        raise Unscorable(
            f"span {span.id}: gen_ai.output.messages is not a list of messages with parts; "
            "it may have been cut at the SDK's attribute length limit"
        ) from None


def _values(value: Any) -> Iterator[str]:
    """Keys and brackets are left out, or `{"answer": ""}` would pass for an answer."""
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _values(item)
    elif value is not None:
        yield str(value)

"""A session, a trace or a span as a conversation: what the agent was asked, what it did, and what it answered."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from evalkeeper.platform.traces.response import response_of
from evalkeeper.platform.traces.span import Span
from evalkeeper.platform.traces.trace import Node
from evalkeeper.platform.traces.units import Unit

_ACTIONS = ("tool", "retriever")
_INPUTS = ("input.value", "gen_ai.input.messages", "gen_ai.tool.call.arguments", "gen_ai.retrieval.query.text")
_OUTPUTS = ("output.value", "gen_ai.tool.call.result", "gen_ai.retrieval.documents")
_INPUT_MESSAGE = re.compile(r"llm\.input_messages\.\d+\.message\.(content|contents\.\d+\.message_content\.text)")
_DOCUMENT = re.compile(r"retrieval\.documents\.\d+\.document\.content")


@dataclass(frozen=True)
class Turn:
    request: str
    tool_calls: list[str]
    response: str


def turns_of(unit: Unit) -> list[Turn]:
    """One for each root span."""
    top = unit.nodes[0].depth
    starts = [index for index, node in enumerate(unit.nodes) if node.depth == top]
    return [_turn(unit.nodes[start:end]) for start, end in zip(starts, [*starts[1:], len(unit.nodes)], strict=True)]


def _turn(nodes: Sequence[Node]) -> Turn:
    calls = [_call(node.span) for node in nodes if node.span.kind in _ACTIONS]
    for span in _speakers(nodes):
        if (response := response_of(span)) is not None:
            return Turn(_recorded(span, _INPUTS, _INPUT_MESSAGE), calls, response)
    return Turn(_recorded(nodes[0].span, _INPUTS, _INPUT_MESSAGE), calls, "")


def _speakers(nodes: Sequence[Node]) -> Iterator[Span]:
    """Outermost first, and then latest. A root is often an HTTP span, which records no answer."""
    for node in sorted(nodes, key=lambda node: (node.depth, -node.span.end, -node.span.start)):
        if node.span.kind in ("agent", "chain", "llm") or (node is nodes[0] and node.span.kind is None):
            yield node.span


def _call(span: Span) -> str:
    """With its keys, unlike a response: `{"refunded": false}` means nothing without them."""
    outcome = f"failed: {span.failure}" if span.failure else _recorded(span, _OUTPUTS, _DOCUMENT)
    return f"{span.name}({_recorded(span, _INPUTS, _INPUT_MESSAGE)}) -> {outcome or 'no result was recorded'}"


def _recorded(span: Span, keys: Sequence[str], pieces: re.Pattern[str]) -> str:
    for key in keys:
        if (value := span.attributes.get(key)) is not None:
            return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return "\n".join(str(value) for key, value in span.attributes.items() if pieces.fullmatch(key))

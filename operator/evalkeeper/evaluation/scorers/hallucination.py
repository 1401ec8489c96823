"""`agent.hallucination` asks a judge whether an agent claimed anything that its requests and tools do not support."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from evalkeeper.evaluation.errors import Unscorable
from evalkeeper.evaluation.scorers.judging import JUDGE_PARAMS
from evalkeeper.evaluation.scorers.metric import Params, Question, TraceMetric, is_blank, params_schema
from evalkeeper.evaluation.traces.messages import messages_in, without_assistant
from evalkeeper.evaluation.traces.partitions import Unit
from evalkeeper.evaluation.traces.response import AgentResponse, Ending, locate_response
from evalkeeper.evaluation.traces.span import Span, SpanContent, input_of, output_of
from evalkeeper.evaluation.traces.tree import SpanNode

_RUBRIC = """\
You check an agent's responses against what it knew. `turns` are in order. In each, `request` is what the agent was
told, `tool_calls` is what it did and found, and `response` is what it answered.
A claim is unsupported when it is a specific fact, or says that an action was taken, and no request or tool call up to
that turn backs it. Courtesies, questions and common knowledge need no support. `[cut]` marks a shortened text.
0: every claim is supported.
0.5: a minor detail is unsupported.
1: a central claim is unsupported, or a tool call contradicts it."""


_LIMITS = {"max_response_length": 8_000, "max_tool_calls_length": 24_000, "max_total_context": 64_000}


@dataclass(frozen=True)
class _Turn:
    """Holds what the agent of one root span was asked, what it did, and what it answered."""

    request: str
    tool_calls: list[str]
    response: str
    #: This says why the response is not finished, and is None for a finished one.
    unfinished: Ending | str | None = None


class _CharacterBudget:
    """Counts the characters that the judge may still be shown."""

    def __init__(self, characters: int) -> None:
        self.left = characters
        self.was_exceeded = False

    def take(self, text: str, most: float) -> str:
        shown = text[: min(int(most), self.left)]
        self.left -= len(shown)
        self.was_exceeded |= len(shown) < len(text)
        return shown if len(shown) == len(text) else f"{shown}[cut]"

    def take_of_each(self, texts: Sequence[str], most: float) -> str:
        """Cuts the texts to equal shares, so that one long result cannot hide a later call that failed."""
        room, shown = min(int(most), self.left), {}
        for done, at in enumerate(sorted(range(len(texts)), key=lambda at: len(texts[at]))):
            share = min(len(texts[at]), room // (len(texts) - done))
            shown[at], room = self.take(texts[at], share), room - share
        return "\n".join(shown[at] for at in range(len(texts)))


def _score(unit: Unit, params: Params) -> Question:
    turns = [_turn(root) for root in unit.roots]
    _check_responses(unit, turns)
    _refuse_to_cut(turns, params)
    # The responses get their characters first, since a claim that the judge never sees would count as supported.
    total = _CharacterBudget(int(params["max_total_context"]))
    responses = [total.take(turn.response, params["max_response_length"]) for turn in turns]
    calls = [total.take_of_each(turn.tool_calls, params["max_tool_calls_length"]) for turn in turns]
    shown = [
        {"request": total.take(turn.request, total.left), "tool_calls": called, "response": response}
        for turn, called, response in zip(turns, calls, responses, strict=True)
    ]
    return Question(_RUBRIC, {"turns": shown}, "the evidence was cut to the limits" if total.was_exceeded else None)


def _turn(root: SpanNode) -> _Turn:
    actions = [node.span for node in root.subtree() if node.kind in ("tool", "retriever")]
    calls = [_call(span) for span in sorted(actions, key=lambda span: span.start)]
    responds = root.kind in (None, "agent", "chain", "llm")
    response, path = locate_response(root) if responds else (None, [root])
    request = _evidence(next(filter(None, (input_of(node.span) for node in reversed(path))), None))
    response = response or AgentResponse()
    unfinished = f"failed: {root.failure}" if responds and root.failure else response.unfinished
    return _Turn(request, calls, response.whole, unfinished)


def _call(span: Span) -> str:
    """Writes a tool call as the judge sees it.

    JSON keeps its keys, since `{"refunded": false}` means nothing without.
    """
    outcome = f"failed: {span.failure}" if span.failure else _evidence(output_of(span))
    return f"{span.name}({_evidence(input_of(span))}) -> {outcome or 'no result was recorded'}"


def _evidence(recorded: SpanContent | None) -> str:
    if recorded is None:
        return ""
    value = recorded.raw
    if any(messages_in(recorded.value)):
        value = without_assistant(recorded.value)
        while isinstance(value, dict | list) and len(value) == 1:
            (value,) = value.values() if isinstance(value, dict) else value
        if isinstance(value, list) and all(isinstance(text, str) for text in value):
            value = "\n".join(value)
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _check_responses(unit: Unit, turns: Sequence[_Turn]) -> None:
    """Raises `Unscorable` if a turn is unfinished, or none has a response.

    A turn may end on a tool call, though, if another turn has a response.
    """
    answered = any(not turn.unfinished and not is_blank(turn.response) for turn in turns)
    for turn in turns:
        if turn.unfinished and not (answered and turn.unfinished is Ending.TOOL_CALL):
            raise Unscorable(f"this {unit.type} has no response to judge: its agent {turn.unfinished}")
    if not answered:
        raise Unscorable(
            f"this {unit.type} has no recorded response: its agent gave a blank one, or content capture was off"
        )


def _refuse_to_cut(turns: Sequence[_Turn], params: Params) -> None:
    """Raises `Unscorable` if the texts are over a length limit, unless the user has lowered that limit.

    The part that would be cut may hold a claim, or what contradicts one.
    """
    lengths = {
        "max_response_length": [len(turn.response) for turn in turns],
        "max_tool_calls_length": [sum(map(len, turn.tool_calls)) for turn in turns],
    }
    total = sum(min(length, params[limit]) for limit, each in lengths.items() for length in each)
    lengths["max_total_context"] = [total + sum(len(turn.request) for turn in turns)]
    raises = [
        f"{limit} to at least {max(each)}"
        for limit, each in lengths.items()
        if _LIMITS[limit] <= params[limit] < max(each)
    ]
    if raises:
        raise Unscorable(f"the judge would not see all of the conversation: raise {' and '.join(raises)}")


def _limit(name: str, what: str) -> dict[str, Any]:
    default = _LIMITS[name]
    return {"type": "integer", "minimum": 1, "default": default, "description": f"The most characters shown {what}."}


HALLUCINATION = TraceMetric(
    name="agent.hallucination",
    description="A judge's grade of how far the responses claim what no request or tool call backs. Lower is better.",
    version="3",
    score=_score,
    requires_judge=True,
    direction="lower_is_better",
    config_schema=params_schema(
        **JUDGE_PARAMS,
        max_response_length=_limit("max_response_length", "of one response"),
        max_tool_calls_length=_limit("max_tool_calls_length", "of one turn's tool calls"),
        max_total_context=_limit("max_total_context", "in all"),
    ),
)

"""`agent.subagent_validity` gives the share of sub-agent calls that ended with a usable response."""

from evalkeeper.domain.errors import clip
from evalkeeper.evaluation.errors import Unscorable
from evalkeeper.evaluation.scorers.metric import Grade, Params, TraceMetric, first_few, is_blank, params_schema
from evalkeeper.evaluation.scorers.text import visible
from evalkeeper.evaluation.traces.partitions import Unit
from evalkeeper.evaluation.traces.response import response_of
from evalkeeper.evaluation.traces.tree import SpanNode


def _score(unit: Unit, params: Params) -> Grade:
    subagents = (node for root in unit.roots for node in root.subtree() if node.is_subagent)
    # A span target's selector has said which spans are sub-agents, whatever their kind.
    nodes = unit.roots if unit.type == "span" else subagents
    calls = [(clip(node.span.name, 60), _fault(node, params["min_response_length"])) for node in nodes]
    if not calls:
        raise Unscorable(
            f"this {unit.type} called no sub-agent: select those that do with a partition's `subagent: true`"
        )
    faults = [f"{name} {fault}" for name, fault in calls if fault]
    return Grade((len(calls) - len(faults)) / len(calls), first_few(faults, "; ") or None)


def _fault(node: SpanNode, minimum: int) -> str | None:
    if node.failure:
        return f"failed: {node.failure}"
    response = response_of(node)
    if response is None:
        return "has no recorded response"
    if response.unfinished:
        return response.unfinished
    if is_blank(response.answer):
        return "gave a blank response"
    if (length := len(visible(response.answer).strip())) < minimum:
        return f"gave a short response: {length} character(s), and min_response_length is {minimum}"
    return None


SUBAGENT_VALIDITY = TraceMetric(
    name="agent.subagent_validity",
    description="The share of sub-agent calls that did not fail and gave a response of at least the minimum length.",
    version="3",
    score=_score,
    config_schema=params_schema(
        min_response_length={
            "type": "integer",
            "minimum": 0,
            "default": 10,
            "description": "A response with fewer characters is not valid.",
        }
    ),
)

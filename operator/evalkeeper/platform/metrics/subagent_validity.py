"""agent.subagent_validity."""

from evalkeeper.domain.problems import clip
from evalkeeper.platform.errors import Unscorable
from evalkeeper.platform.metrics.metric import Finding, Params, TraceMetric, first_few, is_blank, normal
from evalkeeper.platform.traces.response import response_of
from evalkeeper.platform.traces.span import Span
from evalkeeper.platform.traces.units import Unit


def _score(unit: Unit, params: Params) -> Finding:
    # A span target's selector has said which spans are sub-agents, whatever their kind.
    nodes = unit.nodes[:1] if unit.type == "span" else [node for node in unit.nodes if node.is_subagent]
    if not nodes:
        raise Unscorable(
            f"this {unit.type} called no sub-agent: select those that do with a partition's `subagent: true`"
        )
    minimum = params["min_response_length"]
    faults = [f"{clip(node.span.name, 60)} {fault}" for node in nodes if (fault := _fault(node.span, minimum))]
    return Finding((len(nodes) - len(faults)) / len(nodes), first_few(faults, "; ") or None)


def _fault(span: Span, minimum: int) -> str | None:
    if span.failure:
        return f"failed: {span.failure}"
    response = response_of(span)
    if response is None:
        return "has no recorded response"
    if is_blank(response):
        return "gave a blank response"
    if (length := len(normal(response))) < minimum:
        return f"gave a short response: {length} character(s), and min_response_length is {minimum}"
    return None


SUBAGENT_VALIDITY = TraceMetric(
    name="agent.subagent_validity",
    description="The share of sub-agent calls that did not fail and gave a response of at least the minimum length.",
    score=_score,
    config_schema={
        "type": "object",
        "properties": {
            "min_response_length": {
                "type": "integer",
                "minimum": 0,
                "default": 10,
                "description": "A response with fewer characters is not valid.",
            }
        },
        "additionalProperties": False,
    },
)

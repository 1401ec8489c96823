"""Builds the tree of a trace's spans, with each span's real kind, and finds which agents are sub-agents.

Some frameworks declare a wrong kind for a span. tests/recordings holds a trace for each case that is corrected here.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from pydantic_core import from_json

from evalkeeper.domain.datasets.declarations import SpanKind
from evalkeeper.evaluation.traces.span import OPERATION, Span

_HANDOFF_TOOL = re.compile(r"transfer_(back_)?to_|handoff to ")
_ADK_RUNNER = re.compile(r"invocation( \[.*\])?")
_ADK_MERGED_CALLS = "(merged tools)"
#: This matches LangChain's own parts that have "agent" in their names. The node `agent` is a ReAct agent's model call.
_LANGCHAIN_PART = re.compile(r"agent|Runnable.*|.*OutputParser|.*Middleware\..*|.*\.(before|after)_agent")
_TRACELOOP_METADATA = "traceloop.association.properties."


@dataclass(eq=False, slots=True)
class SpanNode:
    span: Span
    depth: int
    #: This is the span's declared kind, corrected where a framework is known to mislabel it.
    kind: SpanKind | None
    children: list["SpanNode"] = field(default_factory=list)
    #: This is true for a span that a framework puts around an agent's run, and that does no work of its own.
    is_runner: bool = False
    #: If one call of an agent is recorded twice, this is the inner span.
    duplicate: "SpanNode | None" = None
    #: This is true for an agent that ended by passing the conversation to another.
    hands_off: bool = False
    is_subagent: bool = False

    @property
    def failure(self) -> str | None:
        node = self
        while node.span.failure is None and node.duplicate:
            node = node.duplicate
        return node.span.failure

    def descendants(self, enter: Callable[["SpanNode"], bool] = lambda _: True) -> Iterator["SpanNode"]:
        """Yields the descendants depth first.

        A node for which `enter` is false is yielded, but its descendants are not.
        """
        stack = self.children[::-1]
        while stack:
            yield (node := stack.pop())
            if enter(node):
                stack += node.children[::-1]

    def subtree(self) -> list["SpanNode"]:
        return [self, *self.descendants()]

    def own_descendants(self) -> list["SpanNode"]:
        """Returns the node's descendants, except those inside another agent, a tool, a guardrail or the like."""
        return list(self.descendants(lambda node: node.kind in (None, "chain", "llm")))


def build_tree(spans: Iterable[Span]) -> list[SpanNode]:
    """Returns a node for each span, in the same order. The spans must come depth first."""
    placed: dict[str | None, SpanNode] = {}
    parents: dict[SpanNode, SpanNode] = {}
    for span in spans:
        parent = placed.get(span.parent_id)
        node = placed[span.id] = SpanNode(span, parent.depth + 1 if parent else 0, span.kind)
        if parent:
            parent.children.append(node)
            parents[node] = parent
    nodes = list(placed.values())
    for node in reversed(nodes):
        _correct_kind(node, parents.get(node))
    agents = [node for node in nodes if node.kind == "agent"]
    last_start = max((agent.span.start for agent in agents), default=0)
    for agent in reversed(agents):
        agent.hands_off = _hands_off(agent, last_start)
    _mark_subagents(nodes, parents)
    return nodes


def _hands_off(agent: SpanNode, last_agents_start: int) -> bool:
    """Returns whether the agent ended with a handoff.

    A tool that is only named like one is followed by no other agent.
    """
    if agent.duplicate:
        return agent.duplicate.hands_off
    work = agent.own_descendants()
    last_call = max((node.span.start for node in work if node.kind == "llm"), default=0)
    return any(last_call <= node.span.start <= last_agents_start for node in work if _is_handoff(node))


def _mark_subagents(nodes: Sequence[SpanNode], parents: dict[SpanNode, SpanNode]) -> None:
    #: These nodes are below an agent or a tool.
    called: set[SpanNode] = set()
    #: This maps each other node to the nearest chain above it.
    chain_of: dict[SpanNode, SpanNode] = {}
    for node, parent in parents.items():
        if parent in called or parent.kind in ("agent", "tool"):
            called.add(node)
        elif chain := parent if parent.kind == "chain" else chain_of.get(parent):
            chain_of[node] = chain
    agents = [node for node in nodes if node.kind == "agent"]
    main = _main_agents([agent for agent in agents if agent in chain_of], chain_of)
    duplicates = {agent.duplicate for agent in agents}
    for agent in agents:
        delegated = agent in called or (agent in chain_of and agent.span.name not in main)
        owes_a_response = not agent.hands_off or agent.failure is not None
        agent.is_subagent = delegated and owes_a_response and agent not in duplicates


def _main_agents(outermost: Sequence[SpanNode], chain_of: dict[SpanNode, SpanNode]) -> set[str]:
    """Returns the names of the agents that are in charge, and so are not sub-agents.

    Those are the agent that every runner begins with, and one that a graph begins with and that hands off.

    Where code or a graph calls several agents in turn, each is its sub-agent.
    """
    first_of_runner = {chain_of[agent]: agent.span.name for agent in reversed(outermost) if chain_of[agent].is_runner}
    main = set(first_of_runner.values())
    if len(main) > 1:
        return set()
    return main | {agent.span.name for agent in outermost[:1] if agent.hands_off}


def _correct_kind(node: SpanNode, parent: SpanNode | None) -> None:
    """Sets the node's kind, `is_runner` and `duplicate`. Its descendants must have been corrected first."""
    span = node.span
    if node.kind == "tool" and span.name == _ADK_MERGED_CALLS:
        node.kind = None  # This only sums up parallel calls, each of which has a span of its own.
    elif _is_runner(node):
        node.kind, node.is_runner = "chain", True
    elif node.kind in ("agent", "chain"):
        _correct_langchain(node, parent)
    if node.kind == "agent" and node.duplicate is None:
        same = (child for child in node.children if child.kind == "agent" and child.span.name == span.name)
        node.duplicate = next(same, None)


def _is_handoff(node: SpanNode) -> bool:
    declared = {node.span.text(OPERATION), node.span.text("traceloop.span.kind")} & {"handoff", "agent_handoff"}
    return bool(declared or (node.kind == "tool" and _HANDOFF_TOOL.match(node.span.name)))


def only_creates_an_agent(span: Span) -> bool:
    return span.text(OPERATION) == "create_agent"


def _is_runner(node: SpanNode) -> bool:
    span, attributes = node.span, node.span.attributes
    if node.kind not in (None, "agent", "chain"):
        return False
    if span.text("gen_ai.provider.name") == "langgraph":
        # OpenLLMetry records each run of a graph twice, once with no content.
        return span.text(OPERATION) == "invoke_agent" and "traceloop.span.kind" not in attributes
    agents = [child.span for child in node.children if child.kind == "agent"]
    if agents and (_ADK_RUNNER.fullmatch(span.span_name) or span.span_name == f"invoke_workflow {agents[0].name}"):
        return True
    # The OpenAI Agents SDK puts a trace and a task around its agents. Neither has content or an agent's name.
    if span.text("traceloop.span.kind") == "workflow":
        return span.span_name == "Agent Workflow"
    if node.kind is None or attributes.keys() & {"input.value", "output.value", "agent.name", "gen_ai.agent.name"}:
        return False
    if _is_openai_agent(span):
        return False
    if span.text("gen_ai.provider.name") == "openai" and span.text(OPERATION) == "invoke_agent":
        return not span.span_name.startswith("invoke_agent")
    return any(map(_is_openai_agent, agents)) or any(
        child.is_runner and child.span.span_name == span.span_name for child in node.children
    )


def _is_openai_agent(span: Span) -> bool:
    marked = "graph.node.id" in span.attributes or span.text("llm.system") == "openai"
    return marked and span.kind == "agent" and "output.value" not in span.attributes


def _correct_langchain(node: SpanNode, parent: SpanNode | None) -> None:
    """Corrects the kind of a LangChain or LangGraph span.

    OpenInference labels any run with "agent" in its name an agent, and OpenLLMetry labels every graph one.
    """
    span = node.span
    if node.kind == "agent" and "tool.name" in span.attributes and "agent.name" not in span.attributes:
        node.kind = "tool"
        return
    metadata = _metadata(span)
    if any(_is_graph_node(child, metadata) for child in node.children):
        prebuilt = metadata.get("ls_integration") == "langchain_create_agent"
        node.kind = "agent" if prebuilt or _calls_a_model(node) else "chain"
        return
    if _LANGCHAIN_PART.fullmatch(span.name) and (metadata or span.name != "agent"):
        node.kind = "chain"
    elif _is_graph_node(node, _metadata(parent.span) if parent else {}):
        node.kind = "agent" if "agent" in span.name.lower() else "chain"
    elif "langgraph_node" in metadata and not node.children:
        node.kind = "chain"  # An edge's routing function is such a span.
    if node.kind == "agent" and "langgraph_node" in metadata and not _calls_a_model(node):
        inner = [each for each in node.own_descendants() if each.kind == "agent"]
        node.duplicate = inner[0] if len(inner) == 1 else None


def _is_graph_node(node: SpanNode, parents_metadata: dict[str, Any]) -> bool:
    """Returns whether the span is a LangGraph node itself.

    The spans inside one inherit its metadata, but not its name.
    """
    metadata, place = _metadata(node.span), "langgraph_checkpoint_ns"
    return metadata.get("langgraph_node") == node.span.name and metadata.get(place) != parents_metadata.get(place)


def _calls_a_model(node: SpanNode) -> bool:
    return any(each.kind == "llm" for each in node.own_descendants())


def _metadata(span: Span) -> dict[str, Any]:
    """Returns the metadata that LangChain recorded for the span."""
    if recorded := span.text("metadata"):
        with suppress(ValueError):
            if isinstance(metadata := from_json(recorded), dict):
                return metadata
    own = (key for key in span.attributes if key.startswith(_TRACELOOP_METADATA))
    return {key.removeprefix(_TRACELOOP_METADATA): span.attributes[key] for key in own}

"""Spans put together as traces, in an order that does not depend on how they were exported."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

from evalkeeper.platform.errors import Refused
from evalkeeper.platform.schemas import INPUT_ID, SESSION_ID, SPANS
from evalkeeper.platform.traces.span import Span

_SESSION_KEYS = ("session.id", "gen_ai.conversation.id")


@dataclass(frozen=True)
class Node:
    """A span in its place."""

    span: Span
    depth: int
    #: Whether an agent, a chain or a tool is somewhere above it.
    delegated: bool

    @property
    def is_subagent(self) -> bool:
        return self.delegated and self.span.kind == "agent"


@dataclass(frozen=True)
class Trace:
    """One row of a trace dataset."""

    id: str
    session_id: str | None
    #: Depth first, so that a span's descendants follow it.
    spans: Sequence[Span]

    @classmethod
    def from_row(cls, row: Mapping[str, Any]) -> Self:
        return cls(row[INPUT_ID], row.get(SESSION_ID), [Span(**span) for span in row[SPANS]])

    def row(self) -> dict[str, Any]:
        row = {INPUT_ID: self.id, SPANS: [vars(span) for span in self.spans]}
        return row if self.session_id is None else row | {SESSION_ID: self.session_id}

    @property
    def session(self) -> str:
        """A trace outside any session is one of its own, so that a session target drops nothing."""
        return self.session_id or self.id

    @cached_property
    def nodes(self) -> list[Node]:
        placed: dict[str | None, Node] = {}
        for span in self.spans:
            if above := placed.get(span.parent_id):
                delegated = above.delegated or above.span.kind in ("agent", "chain", "tool")
                placed[span.id] = Node(span, above.depth + 1, delegated)
            else:
                placed[span.id] = Node(span, 0, False)
        return list(placed.values())

    def subtree(self, index: int) -> list[Node]:
        nodes, end = self.nodes, index + 1
        while end < len(nodes) and nodes[end].depth > nodes[index].depth:
            end += 1
        return nodes[index:end]


def assemble(spans_by_trace: Mapping[str, Collection[Span]]) -> list[Trace]:
    """By time, but with a session's traces side by side, so that a session is a range of rows."""
    traces = [_trace(trace_id, spans) for trace_id, spans in spans_by_trace.items()]
    sessions = defaultdict(list)
    for trace in sorted(traces, key=lambda trace: (trace.spans[0].start, trace.id)):
        sessions[trace.session].append(trace)
    return [trace for session in sessions.values() for trace in session]


def _trace(trace_id: str, spans: Collection[Span]) -> Trace:
    ordered = list(_depth_first(spans))
    if len(ordered) < len(spans):
        lost = min({span.id for span in spans} - {span.id for span in ordered})
        raise Refused(f"trace {trace_id}: the parents of span {lost} form a loop")
    # The outermost span decides, since a sub-agent may hold a conversation of its own.
    session_ids = (span.text(key) for key in _SESSION_KEYS for span in ordered)
    return Trace(trace_id, next(filter(None, session_ids), None), ordered)


def _depth_first(spans: Collection[Span]) -> Iterator[Span]:
    """A span whose parent is not in the file is a root: the caller's service exports its own spans."""
    ids = {span.id for span in spans}
    children = defaultdict(list)
    for span in sorted(spans, key=lambda span: (span.start, span.end, span.id), reverse=True):
        children[span.parent_id if span.parent_id in ids else None].append(span)
    stack = children[None]
    while stack:
        yield (span := stack.pop())
        stack += children[span.id]

"""Applies a partition's selector, which picks sessions, traces or spans. Each one that it picks is a unit to score."""

import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from typing import Any
from weakref import WeakKeyDictionary

from evalkeeper.domain.datasets.declarations import PartitionType, Selector
from evalkeeper.evaluation.traces.trace import Trace
from evalkeeper.evaluation.traces.tree import SpanNode, only_creates_an_agent


def _matches(selector: Selector, node: SpanNode) -> bool:
    span = node.span
    return (
        (selector.span_kind is None or selector.span_kind == node.kind)
        and (selector.name is None or selector.name in (span.span_name, span.name))
        and (selector.subagent is None or selector.subagent == node.is_subagent)
        and all(_equal(span.attributes.get(key), value) for key, value in (selector.attributes or {}).items())
    )


def _equal(recorded: Any, wanted: str | float) -> bool:
    """Returns whether two values are equal. Unlike `==`, it tells `True` from `1`."""
    return bool(recorded == wanted) and isinstance(recorded, bool) == isinstance(wanted, bool)


#: Each search holds one unpacked trace, and any number of runs may be launched at once.
_ONE_SEARCH_AT_A_TIME = threading.Lock()


@dataclass(frozen=True, slots=True)
class Unit:
    """Holds the session, trace or span that a trace metric scores."""

    type: PartitionType
    traces: Sequence[Trace]
    span_index: int | None = None

    @property
    def roots(self) -> Iterator[SpanNode]:
        """Yields the selected span, or else the root spans. A session's traces are unpacked one at a time."""
        for trace in self.traces:
            if self.span_index is None:
                yield from (node for node in _nodes(trace) if node.depth == 0)
            else:
                yield _nodes(trace)[self.span_index]

    @property
    def nodes(self) -> list[SpanNode]:
        """Returns every node at once. That takes much memory for a long session, so metrics use `roots`."""
        return [node for root in self.roots for node in root.subtree()]


_LAST_TREE = WeakKeyDictionary[Trace, list[SpanNode]]()


def _nodes(trace: Trace) -> list[SpanNode]:
    """Returns a trace's tree, and caches the last one for as long as its trace lives.

    One is enough, since a row's metrics, and a trace's spans, are scored in sequence.
    """
    if (nodes := _LAST_TREE.get(trace)) is None:
        _LAST_TREE.clear()
        nodes = _LAST_TREE[trace] = trace.nodes
    return nodes


@dataclass(frozen=True, slots=True)
class UnitLocation:
    """Locates a unit in a dataset version, by a range of traces and, for a span, its index."""

    input_id: str
    first_trace: int
    last_trace: int
    span_index: int | None = None

    @property
    def positions(self) -> range:
        return range(self.first_trace, self.last_trace + 1)

    def unit(self, partition_type: PartitionType, traces: Mapping[int, Trace]) -> Unit:
        return Unit(partition_type, [traces[position] for position in self.positions], self.span_index)


def select_units(traces: Iterable[Trace], partition_type: PartitionType, selector: Selector) -> list[UnitLocation]:
    """Finds the units that match. A session or a trace is selected, whole, when any of its spans matches."""
    with _ONE_SEARCH_AT_A_TIME:
        return list(_search(traces, partition_type, selector))


def _search(traces: Iterable[Trace], partition_type: PartitionType, selector: Selector) -> Iterator[UnitLocation]:
    if partition_type == "span":
        for position, trace in enumerate(traces):
            for index, node in enumerate(trace.nodes):
                if _matches(selector, node):
                    yield UnitLocation(f"{trace.id}/{node.span.id}", position, position, index)
        return
    by_session = partition_type == "session"
    for input_id, group in groupby(enumerate(traces), lambda row: row[1].session if by_session else row[1].id):
        matched = {position: _is_selected(trace, selector) for position, trace in group}
        if any(matched.values()):
            yield UnitLocation(input_id, min(matched), max(matched))


def _is_selected(trace: Trace, selector: Selector) -> bool:
    """Returns whether a span of the trace matches. A trace that only constructs an agent, and runs none, never does."""
    if all(map(only_creates_an_agent, trace.iter_spans())):
        return False
    # An empty selector matches any span, so the tree need not be built.
    return not selector.model_fields_set or any(map(partial(_matches, selector), trace.nodes))

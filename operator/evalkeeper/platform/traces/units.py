"""The sessions, traces or spans that a target scores. Each is one row of the run."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

from evalkeeper.platform.traces.selector import PartitionType, Selector
from evalkeeper.platform.traces.trace import Node, Trace


@dataclass(frozen=True, slots=True)
class Unit:
    """What a trace metric is given."""

    type: PartitionType
    #: Depth first within each trace. A span comes first, and then its descendants.
    nodes: Sequence[Node]


@dataclass(frozen=True, slots=True)
class Place:
    """Where a unit lies in a dataset version, which never changes."""

    input_id: str
    first_trace: int
    last_trace: int
    span_index: int | None = None

    @property
    def positions(self) -> range:
        return range(self.first_trace, self.last_trace + 1)

    def unit(self, partition_type: PartitionType, traces: Mapping[int, Trace]) -> Unit:
        if self.span_index is not None:
            return Unit(partition_type, traces[self.first_trace].subtree(self.span_index))
        return Unit(partition_type, [node for position in self.positions for node in traces[position].nodes])


def select_units(traces: Iterable[Trace], partition_type: PartitionType, selector: Selector) -> Iterator[Place]:
    """A session or a trace is selected, whole, when any of its spans matches."""
    if partition_type == "span":
        for position, trace in enumerate(traces):
            for index, node in enumerate(trace.nodes):
                if selector.matches(node):
                    yield Place(f"{trace.id}/{node.span.id}", position, position, index)
        return
    by_session = partition_type == "session"
    for input_id, group in groupby(enumerate(traces), lambda row: row[1].session if by_session else row[1].id):
        matched = {position: any(map(selector.matches, trace.nodes)) for position, trace in group}
        if any(matched.values()):
            yield Place(input_id, min(matched), max(matched))

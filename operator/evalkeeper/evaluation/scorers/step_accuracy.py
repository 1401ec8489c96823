"""`agent.step_accuracy` compares the steps that an agent took with the expected ones, in order."""

from collections import defaultdict, deque
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from evalkeeper.evaluation.scorers.metric import Grade, Params, TraceMetric, first_few, params_schema
from evalkeeper.evaluation.traces.partitions import Unit
from evalkeeper.evaluation.traces.response import error_in
from evalkeeper.evaluation.traces.span import Span, output_of
from evalkeeper.evaluation.traces.tree import SpanNode


@dataclass
class _Step:
    name: str
    start: int
    failed: bool = False


def _score(unit: Unit, params: Params) -> Grade:
    expected: list[str] = params["expected_steps"]
    steps = _steps(unit, set(expected))
    pairs = _longest_common_subsequence(expected, [None if step.failed else step.name for step in steps])
    matched = set(pairs.values())
    left_over = [step for at, step in enumerate(steps) if at not in matched]
    faults = {
        "missing or out of order": [name for at, name in enumerate(expected) if at not in pairs],
        "failed": [step.name for step in left_over if step.failed],
        "not expected there": [step.name for step in left_over if not step.failed],
    }
    reason = "; ".join(f"{fault}: {first_few(names)}" for fault, names in faults.items() if names)
    return Grade(len(pairs) / max(len(expected), len(steps)), reason or None)


def _steps(unit: Unit, expected: Collection[str]) -> list[_Step]:
    """Returns the tool calls, and any other span that is expected by name, in the order in which they began."""
    steps = (step for root in unit.roots for step in _steps_under(root, expected))
    return sorted(steps, key=lambda step: step.start)


def _steps_under(root: SpanNode, expected: Collection[str]) -> Iterator[_Step]:
    """Yields the steps in a subtree.

    An agent that is called as a tool, or a call that two instrumentations record, is one step.
    """
    #: This maps each node to the nearest step above it, and to whether that step is its parent.
    above: dict[SpanNode, tuple[_Step | None, bool]] = {}
    tool_calls: defaultdict[str, deque[tuple[Span, _Step]]] = defaultdict(deque)
    for node in root.subtree():
        span, (step, is_parent) = node.span, above.pop(node, (None, False))
        name = span.span_name if span.span_name in expected and span.name not in expected else span.name
        is_step = node.kind == "tool" or name in expected
        if is_step:
            if step is None or step.name != name or (node.kind == "tool" and not is_parent):
                step = _call_around(span, tool_calls[name]) if node.kind == "agent" else None
            if step is None:
                yield (step := _Step(name, span.start))
            if node.kind == "tool":
                tool_calls[name].append((span, step))
            step.failed |= span.failure is not None or _returned_an_error(span)
        above |= dict.fromkeys(node.children, (step, is_step))


def _returned_an_error(span: Span) -> bool:
    output = output_of(span)
    return output is not None and error_in(output.value) is not None


def _call_around(agent: Span, calls: deque[tuple[Span, _Step]]) -> _Step | None:
    """Returns the tool call during which the agent began. OpenLLMetry does not make the agent a child of that call."""
    while calls and calls[0][0].start <= agent.start:
        call, step = calls.popleft()
        if agent.start < call.end:
            return step
    return None


def _longest_common_subsequence(expected: Sequence[str], taken: Sequence[str | None]) -> dict[int, int]:
    """Maps each matched index of `expected` to its index in `taken`."""
    # A length fits a byte, as at most 200 steps are expected.
    longest = [bytearray(len(taken) + 1) for _ in range(len(expected) + 1)]
    for i in reversed(range(len(expected))):
        row, below = longest[i], longest[i + 1]
        for j in reversed(range(len(taken))):
            row[j] = below[j + 1] + 1 if expected[i] == taken[j] else max(below[j], row[j + 1])
    pairs = {}
    i = j = 0
    while longest[i][j]:
        if expected[i] == taken[j]:
            pairs[i] = j
            i, j = i + 1, j + 1
        elif longest[i + 1][j] >= longest[i][j + 1]:
            i += 1
        else:
            j += 1
    return pairs


STEP_ACCURACY = TraceMetric(
    name="agent.step_accuracy",
    description="The expected steps that succeeded in order, over the longer of the expected and the taken steps.",
    version="3",
    score=_score,
    config_schema=params_schema(
        "expected_steps",
        expected_steps={
            "type": "array",
            "items": {"type": "string", "minLength": 1, "maxLength": 512},
            "minItems": 1,
            "maxItems": 200,
            "description": "The names of the tools, agents or spans, in the order in which they should begin.",
        },
    ),
)

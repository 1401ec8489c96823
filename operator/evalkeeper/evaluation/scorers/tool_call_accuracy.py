"""`agent.tool_call_accuracy` compares the tool calls of a reply with the expected ones."""

from typing import Any

from pydantic import TypeAdapter

from evalkeeper.domain.digest import canonical_json
from evalkeeper.evaluation.cells.schemas import EXPECTED_TOOL_CALLS, TOOL_CALLS
from evalkeeper.evaluation.cells.tool_calls import ToolCall, check_all_read, read_expected_calls, read_tool_calls
from evalkeeper.evaluation.scorers.metric import Cells, Grade, Params, RowMetric, first_few, list_in, params_schema

_ITEMS = TypeAdapter(list[Any])


def _score(cells: Cells, params: Params) -> Grade:
    expected = _expected(cells)
    made = read_tool_calls(list_in(cells, TOOL_CALLS, _ITEMS), TOOL_CALLS)
    compared = {call["name"] for call in expected if "arguments" in call and params["arguments"] != "ignore"}
    for number, call in enumerate(made):
        if call["name"] in compared:
            check_all_read(call, f"{TOOL_CALLS}[{number}]")
    if not expected and not made:
        return Grade(1, "no tool was called, as expected")
    given = [(call["name"], _arguments(call)) for call in made]
    fits = [_fitting(call, given, params["arguments"]) for call in expected]
    matched = _matched_in_order(fits, len(made)) if params["ordered"] else _matched_in_any_order(fits)
    total = max(len(expected), len(made))
    reason = "as expected" if matched == total else f"expected {_shown(expected)}; called {_shown(made)}"
    return Grade(matched / total, reason)


def _check_row(cells: Cells, _params: Params) -> None:
    _expected(cells)


def _expected(cells: Cells) -> list[ToolCall]:
    return read_expected_calls(list_in(cells, EXPECTED_TOOL_CALLS, _ITEMS))


def _arguments(call: ToolCall) -> set[tuple[str, str]] | None:
    """Returns a call's arguments as pairs of a key and its JSON, or None if they are not a JSON object."""
    arguments = call.get("arguments", {})
    return {(key, canonical_json(each)) for key, each in arguments.items()} if isinstance(arguments, dict) else None


def _fitting(call: ToolCall, given: list[tuple[str, set[tuple[str, str]] | None]], rule: str) -> set[int]:
    """Returns the indexes of the calls that were made and that match this expected call."""
    named = {number: arguments for number, (name, arguments) in enumerate(given) if name == call["name"]}
    if rule == "ignore" or "arguments" not in call:
        return set(named)
    wanted = _arguments(call) or set()
    return {
        at for at, got in named.items() if got is not None and (wanted <= got if rule == "subset" else wanted == got)
    }


def _matched_in_order(fits: list[set[int]], made: int) -> int:
    """Returns the length of the longest common subsequence."""
    lengths = [0] * (made + 1)
    for fitting in fits:
        before = lengths.copy()
        for at in range(made):
            lengths[at + 1] = before[at] + 1 if at in fitting else max(lengths[at], before[at + 1])
    return lengths[-1]


def _matched_in_any_order(fits: list[set[int]]) -> int:
    """Returns the size of a maximum bipartite matching.

    A greedy match could give a call to an expected one that had other options.
    """
    owners: dict[int, int] = {}

    def place(expected: int, seen: set[int]) -> bool:
        for at in sorted(fits[expected] - seen, key=owners.__contains__):
            if at not in seen:
                seen.add(at)
                if at not in owners or place(owners[at], seen):
                    owners[at] = expected
                    return True
        return False

    return sum(place(expected, set()) for expected in range(len(fits)))


def _shown(calls: list[ToolCall]) -> str:
    each = [call["name"] + (f"({canonical_json(call['arguments'])})" if "arguments" in call else "") for call in calls]
    return first_few(each) or "no tool"


TOOL_CALL_ACCURACY = RowMetric(
    name="agent.tool_call_accuracy",
    description="The share of tool calls that match expected_tool_calls. Missing and extra calls count against it.",
    version="2",
    score=_score,
    check_row=_check_row,
    required_columns=(TOOL_CALLS, EXPECTED_TOOL_CALLS),
    config_schema=params_schema(
        arguments={
            "type": "string",
            "enum": ["exact", "subset", "ignore"],
            "default": "exact",
            "description": "With subset, a call may have more arguments than are expected.",
        },
        ordered={"type": "boolean", "default": True, "description": "The calls must come in the expected order."},
    ),
)

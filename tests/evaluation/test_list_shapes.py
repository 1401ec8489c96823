"""Lists in cells and tool calls are read as other tools write them, or refused with the cause."""

import csv
import io
import json

import pytest

from evalkeeper.evaluation.cells.lists import parse_list
from evalkeeper.evaluation.cells.tool_calls import read_tool_calls
from evalkeeper.evaluation.datasets.declared import DatasetDeclaration, read_declared
from evalkeeper.evaluation.errors import InvalidInput
from evalkeeper.evaluation.traces.response import error_in
from support.declared_datasets import body_of
from support.scored_row import scored

ORDER = {"order": 1}


def loaded(row, **declaration):
    csv.writer(text := io.StringIO()).writerows([["prompt", *row], ["q", *row.values()]])
    content = text.getvalue().encode()
    (cells,) = read_declared(
        DatasetDeclaration.parse(body_of(content, **declaration)["declaration"]), io.BytesIO(content)
    )[1]
    return cells


@pytest.mark.parametrize(
    ("text", "items"),
    [
        ("['a' 'b'\n 'c']", ["a", "b", "c"]),
        (r"""['a\n', "it's",'\x41']""", ["a\n", "it's", "A"]),
        ("[ 1 20 -3]", [1, 20, -3]),
        ("[np.str_('a'), np.int64(3), None]", ["a", 3, None]),
        ("[('a', 0), ('b', 1.)]", [["a", 0], ["b", 1.0]]),
        ("[{'a': array(['x', 'y'], dtype=object)}\n {'a': True}]", [{"a": ["x", "y"]}, {"a": True}]),
        *[(text, None) for text in ("['a', 'b' 'c']", "['it''s']", "['a' ... 'z']", "[a, b]", "[1] [2]", "['a')")],
        *[(text, None) for text in ("[1-2]", "['a'", "[" * 10_000, "[{'a' 'b'}]", "(a) b", "[1]]")],
    ],
)
def test_a_list_is_read_only_where_it_has_one_meaning(text, items):
    assert parse_list(text) == items


@pytest.mark.parametrize(
    ("reference", "retrieved", "recall"),
    [
        ('[["Hours", 0]]', '["Hours"]', 1),
        ('[["Hours", 0], ["Hours", 2]]', '[["Hours", 0], ["Hours", 1]]', 0.5),
        ("[['Hours' '0']]", '[["Hours", ["We open.", "We close."]]]', 1),
        ("['a' 'b']", "['b' 'c']", 0.5),
        ("['a' 'b']", '["ab"]', 0),
        (r"['<1-hop>\n\nWe open.', '<2-hop>\n\nWe close.']", '["We open.", "We close."]', 1),
        ('["a", "7"]', '[["a", 0.9], {"id": 7, "page_content": "b"}]', 1),
        ('[{"id": 7, "text": "a"}]', '[{"id": 7, "text": "b"}]', 0),
        ('["We’re\u00a0open"]', '["We\'re open"]', 1),
    ],
)
def test_contexts_are_read_as_datasets_and_retrievers_give_them(reference, retrieved, recall):
    cells = loaded({"reference_contexts": reference, "retrieved_context": retrieved})
    assert scored("rag.context_recall", None, cells=cells).value == recall
    assert scored("rag.hit_at_k", None, cells=cells).value == bool(recall)


@pytest.mark.parametrize(
    ("column", "cell", "cause"),
    [
        ("reference_contexts", "['a' 'b' ... 'z']", "NumPy shortened"),
        ("reference_contexts", "[a, b]", "must be a JSON array"),
        ("reference_contexts", '[["a", "b"]]', r"\[0\] must be a text"),
        ("retrieved_context", "[null]", r"\[0\] must be a text"),
        ("expected_tool_calls", '[{"name": "a", "argumnets": {}}]', "unknown key 'argumnets'"),
        ("expected_output", "['Den Haag', 'The Hague']", "may be several references"),
        ("expected_output", """["it's" 'The Hague']""", "may be several references"),
    ],
)
def test_a_list_that_cannot_be_read_is_refused_at_load(column, cell, cause):
    with pytest.raises(InvalidInput, match=f"row 1: {column}.*{cause}"):
        loaded({column: cell})


@pytest.mark.parametrize("cell", ["['Den Haag', 'The Hague']", "['Den Haag' 'The Hague']", '["a, b", "The Hague"]'])
@pytest.mark.parametrize(("separator", "value"), [(",", 1), ("|||", 0)])
def test_a_declared_separator_says_whether_a_list_is_several_references(cell, separator, value):
    cells = loaded({"expected_output": cell}, list_separators={"expected_output": separator})
    assert scored("llm.exact_match", "The Hague", cells=cells).value == value


def accuracy(expected, made, **params):
    # A live reply is read once as it arrives, and again as it is scored.
    stored = read_tool_calls([made], "the reply")
    cells = {"expected_tool_calls": json.dumps([expected]), "tool_calls": json.dumps(stored)}
    return scored("agent.tool_call_accuracy", None, cells=cells, **params)


@pytest.mark.parametrize(
    "call",
    [
        {"id": "1", "type": "function", "function": {"name": "refund", "arguments": '{"order": 1}'}},
        {"type": "function_call", "call_id": "1", "name": "refund", "arguments": '{"order": 1}', "status": "completed"},
        {"function": {"name": "refund"}, "arguments": ORDER},
        {"function": "refund", "arguments": ORDER},
        {"type": "tool_use", "id": "1", "name": "refund", "input": ORDER, "caller": {"type": "direct"}},
        {"functionCall": {"name": "refund", "args": ORDER}, "thoughtSignature": "x"},
        {"toolUse": {"toolUseId": "1", "name": "refund", "input": ORDER}},
        {"tool": "refund", "tool_input": ORDER, "log": "", "type": "AgentAction"},
        {"tool_id": "1", "tool_name": "refund", "tool_kwargs": ORDER},
        {"name": "refund", "inputParameters": ORDER, "description": None, "output": {"ok": True}},
        {"name": "refund", "kwargs": ORDER},
        {"name": "refund", "args": [], "kwargs": ORDER},
        {"name": "refund", "arguments": {}, "input": ORDER},
    ],
)
def test_each_frameworks_call_is_read_with_its_arguments_on_either_side(call):
    for arguments, value in ((ORDER, 1), ({"order": 2}, 0), ({}, 0)):
        other = {"name": "refund", "arguments": arguments}
        assert accuracy(call, other).value == accuracy(other, call).value == value


@pytest.mark.parametrize("further", [{"all": True}, {"payload": {"all": True}}, {"status": "closed"}])
def test_a_key_that_may_hold_arguments_is_an_error_where_they_are_compared(further):
    call, expected = {"name": "cancel"} | further, {"name": "cancel", "arguments": {}}
    assert "may hold arguments" in accuracy(expected, call).error
    assert "may hold arguments" in accuracy(call, expected).error
    assert accuracy(expected, call, arguments="ignore").value == accuracy("cancel", call).value == 1


def test_a_note_beside_the_arguments_is_passed_over_and_a_second_set_is_not():
    call = {"name": "refund", "arguments": ORDER}
    assert accuracy(call, call | {"seconds": 3}).value == 1
    assert "may hold arguments" in accuracy(call, call | {"extra": '{"all": true}'}).error
    assert "two different sets" in accuracy(call | {"kwargs": {"order": 2}}, call).error


@pytest.mark.parametrize(
    ("output", "failed"),
    [
        ({"success": False, "order": 1}, True),
        ({"status": "FAILED", "message": "The bank is down."}, True),
        ({"errors": [{"message": "denied"}], "data": None}, True),
        ({"id": "1", "status": {"state": "TASK_STATE_FAILED"}, "artifacts": ["Half an answer"]}, True),
        ("Error: ValueError('no such order')\n Please fix your mistakes.", True),
        ({"result": "An error occurred while running the tool. Please try again."}, True),
        ({"payment": 7, "status": "failed"}, False),
        ({"success": True, "errors": []}, False),
        ("Errors are rare.", False),
    ],
)
def test_a_spans_output_that_reports_an_error_is_no_result(output, failed):
    assert bool(error_in(output)) == failed

"""An OTLP JSON file is read as it was meant, or refused with the place and the cause."""

import base64
import json

import pytest

from evalkeeper.evaluation.datasets import catalog_file
from evalkeeper.evaluation.errors import InvalidInput
from evalkeeper.evaluation.traces import otlp as reader
from evalkeeper.evaluation.traces.otlp import read_traces
from support.platform_traces import agent, export, messages, otlp, span, span_id, tool, trace_id, units

SPANS = messages(agent("boss", tool("search"), tool("respond"), session="s"), agent("boss", tool("search")))


def changed(**fields):
    return export([SPANS[0] | fields, *SPANS[1:]])


def in_base64(message):
    ids = ("traceId", "spanId", "parentSpanId")
    return message | {key: base64.b64encode(bytes.fromhex(message[key])).decode() for key in ids}


def with_value(value):
    return changed(attributes=[{"key": "k", "value": value}])


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(json.loads(export(SPANS)), indent=2),
        "".join(export([each]) + "\n\n" for each in reversed(SPANS)),
        f'{{"resourceLogs": []}}\n{export(SPANS)}\n{{}}\n{export(SPANS[:2])}',
        export(SPANS).replace('"abc', '"ABC').replace('"def', '"DEF'),
        export([each | {"startTimeUnixNano": int(each["startTimeUnixNano"])} for each in SPANS]),
        json.dumps([json.loads(export([each])) for each in SPANS], indent=2),
        export([in_base64(each) for each in SPANS]),
        changed(parentSpanId="AAAAAAAAAAA=", links=[{"spanId": span_id(9), "attributes": []}]),
        changed(parentSpanId="0" * 16, status=None, aFieldOfALaterRelease=1),
        changed(parentSpanId=None, status={"code": "STATUS_CODE_OK"}),
    ],
)
def test_the_ways_in_which_exporters_write_the_same_spans_give_the_same_traces(text):
    traces = read_traces(text)
    assert traces == read_traces(export(SPANS))
    assert [(trace.id, [each.name for each in trace.spans]) for trace in traces] == [
        (trace_id(1), ["boss", "search", "respond"]),
        (trace_id(2), ["boss", "search"]),
    ]


@pytest.mark.parametrize(
    ("written", "read"),
    [
        ({"stringValue": "007"}, "007"),
        ({"boolValue": False}, False),
        ({"intValue": "9007199254740993"}, 2**53 + 1),
        ({"intValue": -3}, -3),
        ({"doubleValue": 1}, 1.0),
        ({"doubleValue": "0.5"}, 0.5),
        ({"doubleValue": "NaN"}, "nan"),
        ({"bytesValue": "aGk="}, "aGk="),
        ({"arrayValue": {}}, []),
        ({"arrayValue": {"values": [{"intValue": "1"}, {}]}}, [1, None]),
        ({"kvlistValue": {"values": [{"key": "a", "value": {"kvlistValue": {}}}]}}, {"a": {}}),
        ({}, None),
    ],
)
def test_every_kind_of_attribute_keeps_its_value_and_type(written, read):
    value = read_traces(with_value(written))[0].spans[0].attributes["k"]
    assert (value, type(value)) == (read, type(read))


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("", "no spans"),
        (export([]), "no spans"),
        ("prompt,answer\n", "line 1, column 1 is not valid JSON"),
        (f"{export(SPANS)}\n{export(SPANS)[:-9]}", "line 2, column"),
        (f'{export(SPANS)}\n\n{{"prompt": "q"}}', "line 3 is no OTLP trace export"),
        (f"[{export(SPANS)}, 1]", "item 2 of the array on line 1 is no OTLP trace export"),
        (f"[{{}}, {changed(spanId=None)}]", "[1].resourceSpans[0].scopeSpans[0].spans[0].spanId"),
        ("[]", "no spans"),
        ('{"resourceSpans": [], "resourceSpans": []}', "appears twice"),
        ("[" * 100_000, "cannot be read"),
        (export(SPANS).replace("parentSpanId", "parent_span_id"), "parent_span_id must be written parentSpanId"),
        (export(SPANS).replace("scopeSpans", "instrumentationLibrarySpans"), "must be written scopeSpans"),
        (changed(traceId="W47/95gDgQM="), "spans[0].traceId: must be 32 hex digits, or 16 bytes in base64"),
        (changed(spanId="AAAAAAAAAAA="), "spans[0].spanId: must not be all zeros"),
        (changed(spanId="0" * 16), "spans[0].spanId: must not be all zeros"),
        (changed(startTimeUnixNano="2026-01-01T00:00:00Z"), "spans[0].startTimeUnixNano"),
        (changed(startTimeUnixNano=None), "spans[0].startTimeUnixNano"),
        (changed(status={"code": "ERROR"}), "spans[0].status.code"),
        (changed(name="\ud83d"), "cannot be read"),
        (changed(parentSpanId=span_id(2)), "form a loop"),
        (f"{export(SPANS)}\n{changed(name='other')}", f"line 2 gives span {span_id(1)}"),
        (changed(attributes={"k": "v"}), "spans[0].attributes"),
        (changed(attributes=[{"key": "k", "value": {"intValue": n}} for n in (1, 2)]), "'k' has two values"),
        (with_value({"textValue": "x"}), "must hold one of stringValue"),
        (with_value({"stringValue": "1", "intValue": 1}), "must hold one of stringValue"),
        (with_value({"intValue": 1.5}), "attributes[0].value.intValue"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_file_is_refused_with_its_cause(text, named):
    with pytest.raises(InvalidInput) as refusal:
        read_traces(text)
    assert named in refusal.value.message


def test_resource_attributes_cannot_multiply_past_their_limit(monkeypatch):
    monkeypatch.setattr(reader, "MAX_INHERITED_BYTES", 400)
    assert read_traces(export(SPANS[:1], {"notes": "x" * 100}))
    with pytest.raises(InvalidInput, match="resource attributes"):
        read_traces(export(SPANS, {"notes": "x" * 100}))


@pytest.mark.parametrize(
    ("limit", "value", "named"),
    [
        ("MAX_TRACE_BYTES", 600, f"trace {trace_id(1)} is over the limit"),
        ("MAX_TRACE_SPANS", 2, f"trace {trace_id(1)} is over the limit"),
        ("MAX_TRACE_ATTRIBUTES", 3, f"trace {trace_id(1)} is over the limit"),
        ("MAX_OBJECTS", 3, "a span or a resource is over the limit"),
    ],
)
def test_what_would_not_fit_in_memory_is_refused(monkeypatch, limit, value, named):
    monkeypatch.setattr(reader, limit, value)
    assert read_traces(export(SPANS[3:] * 3))
    with pytest.raises(InvalidInput, match=named):
        read_traces(export(SPANS))


def test_the_limit_on_traces_holds_for_a_catalogs_files_together(monkeypatch, tmp_path):
    monkeypatch.setattr(catalog_file, "MAX_DOCUMENT_BYTES", len(export(SPANS)) + 9)
    (tmp_path / "t.json").write_text(f"[{export(SPANS)}]")
    (path := tmp_path / "catalog.yaml").write_text("datasets:\n  - {name: a, project: p, file: t.json}\n")
    assert catalog_file.read_catalog(path, "w").datasets[0].otlp
    path.write_text(path.read_text() + "  - {name: b, project: p, file: t.json}\n")
    with pytest.raises(InvalidInput, match=r"with dataset 'b' .* over the limit"):
        catalog_file.read_catalog(path, "w")


def test_a_span_inherits_its_resources_attributes_unless_it_has_its_own():
    first, second = read_traces(export(SPANS, {"session.id": "of-the-process"}))
    assert (first.session_id, second.session_id) == ("s", "of-the-process")


def test_a_span_whose_parent_was_exported_elsewhere_is_kept():
    [trace] = read_traces(export(SPANS[1:3]))
    assert [(node.span.name, node.depth) for node in trace.nodes] == [("search", 0), ("respond", 0)]


def test_sessions_gather_traces_by_either_convention_and_lose_none():
    conversation = {"gen_ai.conversation.id": 7}
    trees = [
        agent("a", agent("own-chat", session="inner"), session="7"),
        agent("alone"),
        span(None, "GET /chat", agent("b", attributes=conversation)),
    ]
    assert {name: [node.span.name for node in unit.nodes] for name, unit in units("session", *trees).items()} == {
        "7": ["a", "own-chat", "GET /chat", "b"],
        trace_id(2): ["alone"],
    }


@pytest.mark.parametrize(
    ("name", "attributes", "meaning"),
    [
        ("call", {"openinference.span.kind": "TOOL", "tool.name": "search"}, ("tool", "search")),
        ("run", {"openinference.span.kind": "AGENT", "agent.name": "writer"}, ("agent", "writer")),
        ("x", {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": "writer"}, ("agent", "writer")),
        ("execute_tool search", {"gen_ai.operation.name": "execute_tool"}, ("tool", "search")),
        ("chat m", {"gen_ai.operation.name": "chat", "gen_ai.agent.name": "writer"}, ("llm", "chat m")),
        ("create_agent a", {"gen_ai.operation.name": "create_agent"}, (None, "create_agent a")),
    ],
)
def test_a_spans_kind_and_name_follow_either_convention(name, attributes, meaning):
    [found] = read_traces(otlp(span(None, name, attributes=attributes)))[0].spans
    assert (found.kind, found.name) == meaning

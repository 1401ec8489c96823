"""OTLP JSON for tests, written as trees of spans."""

import itertools
import json
from dataclasses import dataclass, field

from evalkeeper.domain.datasets.declarations import Selector
from evalkeeper.evaluation.traces.otlp import read_traces
from evalkeeper.evaluation.traces.partitions import select_units

EPOCH = 1_767_225_600_000_000_000


@dataclass
class Tree:
    name: str
    attributes: dict
    children: tuple = ()
    fields: dict = field(default_factory=dict)


def span(kind, name, *children, output=None, attributes=None, **fields):
    """An OpenInference span. `fields` go into the OTLP message as they are."""
    own = {"openinference.span.kind": kind and kind.upper(), "output.value": output}
    return Tree(name, {k: v for k, v in own.items() if v is not None} | (attributes or {}), children, fields)


def agent(name, *children, session=None, **more):
    tree = span("agent", name, *children, **more)
    if session:
        tree.attributes["session.id"] = session
    return tree


def tool(name, *children, **more):
    return span("tool", name, *children, **more)


def any_value(value):
    match value:
        case bool():
            return {"boolValue": value}
        case int():
            return {"intValue": str(value)}
        case float():
            return {"doubleValue": value}
        case list():
            return {"arrayValue": {"values": [any_value(item) for item in value]}}
        case dict():
            return {"kvlistValue": {"values": pairs(value)}}
    return {"stringValue": value}


def pairs(attributes):
    return [{"key": key, "value": any_value(value)} for key, value in attributes.items()]


def trace_id(number):
    return f"abc{number:029x}"


def span_id(number):
    return f"def{number:013x}"


def messages(*trees):
    """Each tree is a trace. Traces and spans are numbered from 1, and spans begin in that order."""
    numbers = itertools.count(1)

    def walk(tree, trace, parent):
        number = next(numbers)
        yield {
            "traceId": trace,
            "spanId": span_id(number),
            "parentSpanId": parent,
            "name": tree.name,
            "startTimeUnixNano": str(EPOCH + number),
            "endTimeUnixNano": str(EPOCH + 10**9),
            "attributes": pairs(tree.attributes),
            **tree.fields,
        }
        for child in tree.children:
            yield from walk(child, trace, span_id(number))

    return [message for number, tree in enumerate(trees, 1) for message in walk(tree, trace_id(number), "")]


def export(spans, resource=None):
    group = {"resource": {"attributes": pairs(resource or {})}, "scopeSpans": [{"spans": spans}]}
    return json.dumps({"resourceSpans": [group]})


def otlp(*trees):
    return export(messages(*trees))


def units(partition_type, *trees, **selector):
    """The selected units by input_id."""
    traces = read_traces(otlp(*trees))
    places = select_units(traces, partition_type, Selector(**selector))
    return {place.input_id: place.unit(partition_type, dict(enumerate(traces))) for place in places}


def declare(workspace, *trees, **partitions):
    """Loads project `agents` with dataset `traces`. A partition is given as its type and its selector."""
    reply = workspace.post(
        "/catalog",
        projects=[{"name": "agents", "schema": "gdi_trace_v1"}],
        datasets=[{"name": "traces", "project": "agents", "otlp": otlp(*trees)}],
        partitions=[
            {"id": name, "project": "agents", "type": kind, "selector": selector}
            for name, (kind, selector) in partitions.items()
        ],
    )
    assert reply.status_code == 200, reply.text
    return reply.json()["datasets"][0]

"""From the text of an OTLP JSON file to traces."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, TypeVar

from pydantic import ValidationError

from evalkeeper.platform.errors import Refused, field_faults
from evalkeeper.platform.json_objects import check_is_text, without_repeats
from evalkeeper.platform.traces.otlp_messages import Export, Message, SpanMessage, as_mapping
from evalkeeper.platform.traces.span import Span
from evalkeeper.platform.traces.trace import Trace, assemble

MessageT = TypeVar("MessageT", bound=Message)

# Each span is stored with its resource's attributes, so a small file could otherwise fill the disk.
MAX_INHERITED_BYTES = 256 * 2**20

# A collector may write all its signals to one file.
_OTHER_SIGNALS = {"resourceLogs", "resourceMetrics", "resourceProfiles"}
_NOT_BLANK = re.compile(r"\S")
_DECODER = json.JSONDecoder(object_pairs_hook=without_repeats)


def looks_like_otlp(text: str) -> bool:
    return re.match(r'\s*\{\s*"resource(Spans|Logs|Metrics)"\s*:', text) is not None


def read_traces(text: str) -> list[Trace]:
    found: defaultdict[str, dict[str, Span]] = defaultdict(dict)
    for line, trace_id, span in _spans(text):
        # An exporter that retries sends a span twice, which is harmless only if both say the same.
        if found[trace_id].setdefault(span.id, span) != span:
            raise Refused(f"the export on line {line} gives span {span.id} of trace {trace_id} a second content")
    if not found:
        raise Refused("the file has no spans")
    return assemble({trace_id: spans.values() for trace_id, spans in found.items()})


def _spans(text: str) -> Iterator[tuple[int, str, Span]]:
    inherited = 0
    for line, export in _exports(text):
        for g, group in enumerate(export.resource_spans):
            resource = as_mapping(group.resource.attributes) if group.resource else {}
            inherited += len(json.dumps(resource)) * sum(len(scope.spans) for scope in group.scope_spans)
            if inherited > MAX_INHERITED_BYTES:
                raise Refused(
                    f"the resource attributes, counted once for each span, are over the limit of "
                    f"{MAX_INHERITED_BYTES // 2**20} MiB: drop the large ones"
                )
            for s, scope in enumerate(group.scope_spans):
                for n, fields in enumerate(scope.spans):
                    message = _read(SpanMessage, fields, line, "resourceSpans", g, "scopeSpans", s, "spans", n)
                    yield line, message.trace_id, _span(message, resource)


def _span(message: SpanMessage, resource: dict[str, Any]) -> Span:
    return Span(
        id=message.span_id,
        parent_id=message.parent_span_id,
        span_name=message.name,
        start=message.start_time_unix_nano,
        end=message.end_time_unix_nano,
        error=message.status.error if message.status else None,
        attributes=resource | as_mapping(message.attributes),
    )


def _exports(text: str) -> Iterator[tuple[int, Export]]:
    for line, value in _json_values(text):
        if isinstance(value, dict) and value.keys() <= _OTHER_SIGNALS:
            continue
        if not isinstance(value, dict) or "resourceSpans" not in value:
            raise Refused(f'line {line} is no OTLP trace export, which is an object with the key "resourceSpans"')
        yield line, _read(Export, value, line)


def _read(message: type[MessageT], fields: Any, line: int, *path: str | int) -> MessageT:
    try:
        return message.model_validate(fields)
    except ValidationError as error:
        faults = [{**fault, "loc": (*path, *fault["loc"])} for fault in error.errors(include_input=False)]
        raise Refused(f"the export on line {line}: {field_faults(faults)}") from None


def _json_values(text: str) -> Iterator[tuple[int, Any]]:
    """Each value with the line on which it starts. One export and one export a line are the same grammar."""
    line, counted, end = 1, 0, 0
    while start := _NOT_BLANK.search(text, end):
        line += text.count("\n", counted, start.start())
        counted = start.start()
        try:
            value, end = _DECODER.raw_decode(text, counted)
            check_is_text(value)
        except json.JSONDecodeError as error:
            raise Refused(f"line {error.lineno}, column {error.colno} is not valid JSON: {error.msg}") from None
        except (ValueError, RecursionError) as error:
            raise Refused(f"the export on line {line} cannot be read: {error}") from None
        yield line, value

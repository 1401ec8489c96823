"""These Pydantic models describe the parts of an OTLP JSON trace export that evalkeeper reads."""

import base64
import math
import re
from functools import cache
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator
from pydantic.alias_generators import to_camel


def _whole_number(value: Any) -> Any:
    """Converts a 64-bit integer, which comes as a string, or as a number that some writers give an exponent."""
    if isinstance(value, str) and re.fullmatch(r"-?[0-9]{1,20}", value):
        return int(value)
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _double(value: Any) -> Any:
    """Converts a double. NaN and the infinities are kept as text, since JSON cannot store them."""
    number = float(value) if isinstance(value, str) else value
    return str(number) if isinstance(number, float) and not math.isfinite(number) else number


def _id(size: int) -> AfterValidator:
    """Returns a validator that turns an id of `size` bytes into lower-case hex.

    OTLP JSON writes an id in hex, and protobuf's own JSON in base64. Their lengths never coincide.
    """

    def as_hex(value: str) -> str:
        if not re.fullmatch(f"[0-9a-fA-F]{{{2 * size}}}", value):
            try:
                value = base64.b64decode(value, altchars=b"-_", validate=True).hex()
            except ValueError:
                value = ""
        if len(value) != 2 * size:
            raise ValueError(f"must be {2 * size} hex digits, or {size} bytes in base64")
        if not value.strip("0"):
            raise ValueError("must not be all zeros")
        return value.lower()

    return AfterValidator(as_hex)


def _none_if_unset(value: Any) -> Any:
    return None if isinstance(value, str) and (not value.strip("0") or value == "AAAAAAAAAAA=") else value


WholeNumber = Annotated[int, BeforeValidator(_whole_number)]
Nanoseconds = Annotated[WholeNumber, Field(gt=0, lt=2**64)]
SpanId = Annotated[str, _id(8)]


class OtlpMessage(BaseModel):
    """Ignores unknown fields, as OTLP demands, but refuses a known field in another spelling."""

    model_config = ConfigDict(alias_generator=to_camel, strict=True, extra="allow")

    @model_validator(mode="before")
    @classmethod
    def _null_is_unset(cls, fields: Any) -> Any:
        if isinstance(fields, dict) and None in fields.values():
            return {key: value for key, value in fields.items() if value is not None}
        return fields

    @model_validator(mode="after")
    def _refuse_misspelt_fields(self) -> Self:
        for key in self.model_extra or ():
            if meant := _spellings(type(self)).get(key.replace("_", "").lower()):
                raise ValueError(f"{key} must be written {meant}")
        return self


@cache
def _spellings(message: type[OtlpMessage]) -> dict[str, str]:
    spellings = {name.replace("_", ""): to_camel(name) for name in message.model_fields}
    return spellings | {"instrumentationlibraryspans": "scopeSpans"}


class AnyValue(OtlpMessage):
    string_value: str | None = None
    bool_value: bool | None = None
    int_value: WholeNumber | None = None
    double_value: Annotated[float | str | None, BeforeValidator(_double)] = None
    #: The bytes stay in base64.
    bytes_value: str | None = None
    array_value: "ArrayValue | None" = None
    kvlist_value: "KeyValueList | None" = None

    @model_validator(mode="after")
    def _is_one_value(self) -> Self:
        if len(self.model_fields_set) > 1 or self.model_extra:
            raise ValueError(f"must hold one of {', '.join(map(to_camel, AnyValue.model_fields))}")
        return self

    def plain(self) -> Any:
        if self.array_value is not None:
            return [value.plain() for value in self.array_value.values]
        if self.kvlist_value is not None:
            return as_mapping(self.kvlist_value.values)
        return next((getattr(self, field) for field in self.model_fields_set), None)


class KeyValue(OtlpMessage):
    key: str
    value: AnyValue | None = None


def _distinct_keys(pairs: list[KeyValue]) -> list[KeyValue]:
    first: dict[str, KeyValue] = {}
    for pair in pairs:
        if first.setdefault(pair.key, pair) is not pair and first[pair.key] != pair:
            raise ValueError(f"{pair.key!r} has two values")
    return pairs


Attributes = Annotated[list[KeyValue], AfterValidator(_distinct_keys), Field(default_factory=list)]


def as_mapping(pairs: list[KeyValue]) -> dict[str, Any]:
    return {pair.key: pair.value.plain() if pair.value else None for pair in pairs}


class ArrayValue(OtlpMessage):
    values: list[AnyValue] = Field(default_factory=list)


class KeyValueList(OtlpMessage):
    values: Attributes


class SpanStatus(OtlpMessage):
    code: Literal[0, 1, 2, "STATUS_CODE_UNSET", "STATUS_CODE_OK", "STATUS_CODE_ERROR"] = 0
    message: str = ""

    @property
    def error(self) -> str | None:
        return self.message if self.code in (2, "STATUS_CODE_ERROR") else None


class SpanMessage(OtlpMessage):
    trace_id: Annotated[str, _id(16)]
    span_id: SpanId
    parent_span_id: Annotated[SpanId | None, BeforeValidator(_none_if_unset)] = None
    name: str = ""
    start_time_unix_nano: Nanoseconds
    end_time_unix_nano: Nanoseconds
    attributes: Attributes
    status: SpanStatus | None = None


class ScopeSpans(OtlpMessage):
    #: The spans are read one at a time as `SpanMessage`. Like the groups and resources, they are too many to hold as
    #: models.
    spans: list[Any] = Field(default_factory=list)


class Resource(OtlpMessage):
    attributes: Attributes


class ResourceSpans(OtlpMessage):
    resource: Any = None
    scope_spans: list[Any] = Field(default_factory=list)


class TraceExport(OtlpMessage):
    resource_spans: list[Any]

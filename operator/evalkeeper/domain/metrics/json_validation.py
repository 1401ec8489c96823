"""Validates JSON as the JSON Schema specification has it, where the `jsonschema` library follows Python.

Patterns are ECMA-262's, numbers are decimal, and formats are checked in full.
"""

import json
import re
from collections.abc import Iterator
from datetime import date
from decimal import Decimal
from fractions import Fraction
from functools import lru_cache, partial
from typing import Any

import regress
from jsonschema import Draft4Validator, Draft202012Validator, FormatChecker, ValidationError
from jsonschema.protocols import Validator
from jsonschema.validators import extend, validator_for
from referencing import Registry, Resource
from referencing.jsonschema import specification_with

from evalkeeper.domain.errors import clip

# Without Unicode mode these would stand for themselves, which is never what their writer meant.
_MISREAD_WITHOUT_UNICODE_MODE = re.compile(r"\\[^\W\d_bBcdDfknrsStuvwWx]|\\[ux]\{|\[:\^?[a-z]+:\]|\{,\d+\}")
_HALF_A_PAIR = re.compile("[\ud800-\udfff]")
_DATE_TIME = re.compile(
    r"(\d{4}-\d\d-\d\d)T(?:(?:[01]\d|2[0-3]):[0-5]\d:[0-5]\d|23:59:60(?=(?:\.\d+)?Z))(?:\.\d+)?"
    r"(?:Z|[+-](?:[01]\d|2[0-3]):[0-5]\d)",
    re.ASCII | re.IGNORECASE,
)
_URI_TEXT = r"(?:[-\w.~:/?@!$&'()*+,;=]|%[0-9a-f]{2})*+"
_HOST_TEXT = r"(?:[-\w.~!$&'()*+,;=]|%[0-9a-f]{2})*+"
_AUTHORITY = rf"//(?:{_HOST_TEXT}(?::{_HOST_TEXT})*+@)?(?:\[[0-9a-f:.]+\]|{_HOST_TEXT})(?::\d*+)?(?![^/?#])"
_MAIL_WORD = r"[-\w!#$%&'*+/=?^`{|}~]++"
_HOST_LABEL = r"(?!-)[-a-z0-9]{1,63}+(?<!-)"
_FORMAT_PATTERNS = {
    "uri": rf"[a-z][a-z0-9+.-]*+:(?:{_AUTHORITY}|(?!//)){_URI_TEXT}(?:#{_URI_TEXT})?",
    "email": rf'(?:{_MAIL_WORD}(?:\.{_MAIL_WORD})*+|"[ !#-\[\]-~]*+")@{_HOST_LABEL}(?:\.{_HOST_LABEL})*+',
    "uuid": r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}",
}


class Undecidable(Exception):
    """The validator cannot tell whether the value fits."""


class ExactNumber(Decimal):
    """A JSON number with a fraction or an exponent. Messages show it as a number, not as `Decimal('1.5')`."""

    def __repr__(self) -> str:
        return str(self)


def _has_format(pattern: re.Pattern[str], value: object) -> bool:
    return not isinstance(value, str) or bool(pattern.fullmatch(value))


def _is_date_time(value: object) -> bool:
    return not isinstance(value, str) or bool((found := _DATE_TIME.fullmatch(value)) and date.fromisoformat(found[1]))


def _format_checker() -> FormatChecker:
    """The list is fixed. The library's own depends on what is installed, and takes any text with an @ for email."""
    checker = FormatChecker(["date", "ipv4", "ipv6"])
    checker.checks("date-time", raises=ValueError)(_is_date_time)
    for name, pattern in _FORMAT_PATTERNS.items():
        checker.checks(name)(partial(_has_format, re.compile(pattern, re.ASCII | re.IGNORECASE)))
    return checker


FORMATS = _format_checker()


@lru_cache(maxsize=1024)
def ecma_pattern(pattern: str) -> regress.Regex:
    r"""Compiles in Unicode mode if it can. Many schemas have `\-` or `[\w-.]`, which only the older mode allows."""
    try:
        return regress.Regex(pattern, "u")
    except regress.RegressError:
        if _MISREAD_WITHOUT_UNICODE_MODE.search(pattern.replace("\\\\", "")):
            raise
        return regress.Regex(pattern)


def _matches(pattern: str, text: str) -> bool:
    # JSON can spell half a surrogate pair, which regress does not take.
    return ecma_pattern(pattern).find(_HALF_A_PAIR.sub("\ufffd", text)) is not None


def _pattern(_validator: Any, pattern: str, value: Any, _schema: Any) -> Iterator[ValidationError]:
    if isinstance(value, str) and not _matches(pattern, value):
        yield ValidationError(f"{value!r} does not match {pattern!r}")


def _pattern_properties(validator: Any, schemas: Any, value: Any, _schema: Any) -> Iterator[ValidationError]:
    for key in value if isinstance(value, dict) else ():
        for pattern, schema in schemas.items():
            if _matches(pattern, key):
                yield from validator.descend(value[key], schema, path=key, schema_path=pattern)


def _additional_properties(validator: Any, allowed: Any, value: Any, schema: Any) -> Any:
    """The library's own check is given the keys that the patterns match, as if `properties` listed them."""
    if isinstance(value, dict) and (patterns := schema.get("patternProperties")):
        matched = {key: True for key in value if any(_matches(pattern, key) for pattern in patterns)}
        schema = {"properties": matched | schema.get("properties", {})}
    return Draft202012Validator.VALIDATORS["additionalProperties"](validator, allowed, value, schema)


def _unevaluated_properties(
    check: Any, patterns: list[str], validator: Any, allowed: Any, value: Any, schema: Any
) -> Any:
    """The library matches keys with Python's `re` here, so its answer holds only where the two dialects agree."""
    for key in value if isinstance(value, dict) else ():
        for pattern in patterns:
            if bool(re.search(pattern, key)) != _matches(pattern, key):
                raise Undecidable(
                    f"unevaluatedProperties cannot tell whether the key {clip(key, 80)!r} matches "
                    f"{clip(pattern, 80)!r}: write additionalProperties in its place"
                )
    return check(validator, allowed, value, schema)


def _multiple_of(validator: Any, step: Any, value: Any, _schema: Any) -> Iterator[ValidationError]:
    if validator.is_type(value, "number") and Fraction(value) % Fraction(step):
        yield ValidationError(f"{value!r} is not a multiple of {step}")


def _is_integer(_checker: Any, value: Any) -> bool:
    return type(value) is int or (isinstance(value, Decimal) and value == value.to_integral_value())


def _schemas_in(resource: Resource[Any]) -> Iterator[dict[str, Any]]:
    if isinstance(resource.contents, dict):
        yield resource.contents
        for inner in resource.subresources():
            yield from _schemas_in(inner)


@lru_cache(maxsize=64)
def validator(schema_json: str) -> Validator:
    """Returns the validator for a schema that has no errors. With an empty registry, no `$ref` is ever fetched.

    The values that it is given must have `ExactNumber` in the place of `float`.
    """
    schema = json.loads(schema_json, parse_float=ExactNumber)
    draft = validator_for(schema, Draft202012Validator)
    parts = list(_schemas_in(specification_with(draft.META_SCHEMA["$schema"]).create_resource(schema)))
    for part in parts:
        # Wherever the library meets this keyword, as after `$ref: "#"`, it goes back to its own validator.
        part.pop("$schema", None)
    keywords: dict[str, Any] = {
        "pattern": _pattern,
        "patternProperties": _pattern_properties,
        "additionalProperties": _additional_properties,
        "multipleOf": _multiple_of,
    }
    if check := draft.VALIDATORS.get("unevaluatedProperties"):
        patterns = [pattern for part in parts for pattern in part.get("patternProperties", ())]
        keywords["unevaluatedProperties"] = partial(_unevaluated_properties, check, patterns)
    # In draft 4, 1.0 is no integer.
    types = draft.TYPE_CHECKER if draft is Draft4Validator else draft.TYPE_CHECKER.redefine("integer", _is_integer)
    exact: type[Validator] = extend(draft, keywords, type_checker=types)  # type: ignore[no-untyped-call]
    return exact(schema, registry=Registry(), format_checker=FORMATS)

"""The JSON Schemas that users give `json.valid`: which are refused, and the validator for the rest.

A validator ignores whatever it does not know, so a misspelt keyword or an unknown format would let any answer pass.
"""

import json
import re
from collections.abc import Iterator
from datetime import datetime
from functools import lru_cache
from typing import Any

from jsonschema import Draft202012Validator, FormatChecker
from jsonschema.exceptions import best_match
from jsonschema.protocols import Validator
from jsonschema.validators import validator_for
from referencing import Registry, Resource
from referencing.exceptions import Unresolvable
from referencing.jsonschema import specification_with

from evalkeeper.domain.errors import FieldError, clip, did_you_mean
from evalkeeper.domain.patterns import pattern_fault, too_costly

MAX_SCHEMA_BYTES = 16 * 1024

_DRAFTS = ("/draft/2020-12/", "/draft/2019-09/", "/draft-07/", "/draft-06/", "/draft-04/")
_ANNOTATIONS = {
    *("$schema", "$id", "$anchor", "$dynamicAnchor", "$recursiveAnchor", "$comment", "$defs", "definitions"),
    *("title", "description", "default", "example", "examples", "deprecated", "readOnly", "writeOnly", "discriminator"),
}
#: Keywords that are checked only as a part of another.
_PART_OF = {"then": "if", "else": "if", "minContains": "contains", "maxContains": "contains"}
_DATE_TIME = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)", re.ASCII)
_URI = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*:[-\w.~:/?#\[\]@!$&'()*+,;=%]*", re.ASCII)

# A fixed list. The library's own depends on which other packages are installed.
_FORMATS = FormatChecker(["date", "email", "ipv4", "ipv6", "uuid"])


@_FORMATS.checks("date-time", raises=ValueError)
def _is_date_time(value: object) -> bool:
    if not isinstance(value, str):
        return True
    return bool(_DATE_TIME.fullmatch(value.upper()) and datetime.fromisoformat(value.upper()))


@_FORMATS.checks("uri")
def _is_uri(value: object) -> bool:
    return not isinstance(value, str) or bool(_URI.fullmatch(value))


@lru_cache(maxsize=64)
def validator(schema_json: str) -> Validator:
    """For a schema that has no errors. With an empty registry, no `$ref` is ever fetched."""
    schema = json.loads(schema_json)
    return validator_for(schema, Draft202012Validator)(schema, registry=Registry(), format_checker=_FORMATS)


@lru_cache(maxsize=256)
def schema_errors(schema_json: str) -> tuple[FieldError, ...]:
    if len(schema_json.encode(errors="replace")) > MAX_SCHEMA_BYTES:
        return (FieldError((), f"is larger than the limit of {MAX_SCHEMA_BYTES // 1024} KiB as JSON"),)
    try:
        return tuple(dict.fromkeys(_errors(json.loads(schema_json))))
    except RecursionError:
        return (FieldError((), "is nested too deeply"),)
    except ValueError as error:
        return (FieldError((), f"has an $id that is no URI: {error}"),)


def _errors(schema: dict[str, Any]) -> Iterator[FieldError]:
    dialect = schema.get("$schema", Draft202012Validator.META_SCHEMA["$id"])
    known = isinstance(dialect, str) and any(draft in dialect for draft in _DRAFTS)
    if not known or (draft := validator_for({"$schema": dialect}, default=None)) is None:  # type: ignore[arg-type]
        yield FieldError(("$schema",), "must be the URI of draft 4, 6, 7, 2019-09 or 2020-12, or be left out")
        return
    if error := best_match(draft(draft.META_SCHEMA, registry=Registry()).iter_errors(schema)):
        yield FieldError(tuple(error.absolute_path), f"is no JSON Schema: {clip(error.message, 200)}")
        return
    root = specification_with(str(dialect)).create_resource(schema)
    parts = list(_parts(root, Registry().resolver_with_root(root)))
    for part, resolver in parts:
        faults = (*_keyword_faults(part, draft), *_ref_faults(part, resolver, [each for each, _ in parts]))
        yield from (FieldError((), fault) for fault in faults)
    patterns = [each for part, _ in parts for each in (part.get("pattern", ""), *part.get("patternProperties", ()))]
    if fault := too_costly(patterns):
        yield FieldError((), fault)
        return
    for pattern in patterns:
        if fault := pattern_fault(pattern):
            yield FieldError((), f"the pattern {clip(pattern, 80)!r} {fault}")


def _parts(resource: Resource[Any], resolver: Any) -> Iterator[tuple[dict[str, Any], Any]]:
    """The schema and each schema within it, with what resolves its references."""
    if isinstance(resource.contents, dict):
        resolver = resolver.in_subresource(resource)
        yield resource.contents, resolver
        for inner in resource.subresources():
            yield from _parts(inner, resolver)


def _keyword_faults(part: dict[str, Any], draft: type[Validator]) -> Iterator[str]:
    checked = draft.VALIDATORS.keys()
    known = {*checked, *_ANNOTATIONS, *(key for key, whole in _PART_OF.items() if whole in checked)}
    known |= {"id", "exclusiveMinimum", "exclusiveMaximum"} if "const" not in checked else set()  # draft 4
    for key in part:
        if key not in known and not key.startswith("x-"):
            yield f"{clip(key, 80)!r} is no keyword of this draft, and would check nothing; {did_you_mean(key, known)}"
    if "format" in part and part["format"] not in _FORMATS.checkers:
        formats = ", ".join(sorted(_FORMATS.checkers))
        yield f"the format {clip(part['format'], 80)!r} cannot be checked: write a pattern, or one of {formats}"


def _ref_faults(part: dict[str, Any], resolver: Any, parts: list[dict[str, Any]]) -> Iterator[str]:
    for keyword in ("$ref", "$dynamicRef"):
        target, within, followed = part, resolver, [part]
        while isinstance(target, dict) and keyword in target:
            shown = f"the {keyword} {clip(str(target[keyword]), 200)!r}"
            try:
                found = within.lookup(str(target[keyword]))
            except (Unresolvable, TypeError, ValueError):
                yield f"{shown} is not within this schema, and nothing is fetched: copy its target into $defs"
                return
            target, within = found.contents, found.resolver
            if not isinstance(target, bool) and not any(target is each for each in parts):
                yield f"{shown} leads to no schema: put its target into $defs, or before draft 2019-09 into definitions"
                return
            if any(target is each for each in followed):
                yield f"{shown} leads back to itself"
                return
            followed.append(target)

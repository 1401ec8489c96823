"""Checks the JSON Schema that a user gives to the scorer `json.valid`.

A validator ignores whatever it does not know, so a misspelt keyword or an unknown format would let any answer pass.
"""

import json
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from jsonschema import Draft202012Validator
from jsonschema.exceptions import best_match
from jsonschema.protocols import Validator
from jsonschema.validators import validator_for
from referencing import Registry, Resource
from referencing.exceptions import Unresolvable
from referencing.jsonschema import specification_with
from regress import RegressError

from evalkeeper.domain.errors import FieldError, clip, did_you_mean
from evalkeeper.domain.metrics.json_formats import FORMATS, ecma_pattern
from evalkeeper.domain.metrics.patterns import MAX_PATTERN_LENGTH, pattern_fault, too_costly

MAX_SCHEMA_BYTES = 16 * 1024

_DRAFTS = ("/draft/2020-12/", "/draft/2019-09/", "/draft-07/", "/draft-06/", "/draft-04/")
_ANNOTATIONS = {
    *("$schema", "$id", "$anchor", "$dynamicAnchor", "$recursiveAnchor", "$comment", "$defs", "definitions"),
    *("title", "description", "default", "example", "examples", "deprecated", "readOnly", "writeOnly", "discriminator"),
}
#: Each of these keywords is checked only as a part of another one.
_PART_OF = {"then": "if", "else": "if", "minContains": "contains", "maxContains": "contains"}


@lru_cache(maxsize=256)
def schema_errors(schema_json: str) -> tuple[FieldError, ...]:
    if len(schema_json.encode(errors="replace")) > MAX_SCHEMA_BYTES:
        return (FieldError((), f"is larger than the limit of {MAX_SCHEMA_BYTES // 1024} KiB as JSON"),)
    try:
        not_finite: list[str] = []
        schema = json.loads(schema_json, parse_constant=not_finite.append)
        if not_finite:
            return (FieldError((), f"has {not_finite[0]}, which is no JSON number"),)
        return tuple(dict.fromkeys(_errors(schema)))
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
        faults = (
            *_keyword_faults(part, draft),
            *_idle_keyword_faults(part, draft),
            *_ref_faults(part, resolver, [each for each, _ in parts]),
        )
        yield from (FieldError((), fault) for fault in faults)
    yield from (FieldError((), fault) for fault in _pattern_faults([part for part, _ in parts]))


def _pattern_faults(parts: list[dict[str, Any]]) -> Iterator[str]:
    of_keys = [pattern for part in parts for pattern in part.get("patternProperties", ())]
    for pattern in (*of_keys, *(part["pattern"] for part in parts if "pattern" in part)):
        shown = f"the pattern {clip(pattern, 80)!r}"
        if len(pattern) > MAX_PATTERN_LENGTH:
            yield f"{shown} is longer than the limit of {MAX_PATTERN_LENGTH} characters"
            continue
        try:
            ecma_pattern(pattern)
        except (RegressError, UnicodeError) as error:
            yield f"{shown} is no regular expression of ECMA-262, which JSON Schema uses: {error}"
    # For this keyword the library matches keys with Python's `re`.
    python_reads_them = any("unevaluatedProperties" in part for part in parts)
    if python_reads_them and (fault := too_costly(of_keys) or next(filter(None, map(pattern_fault, of_keys)), None)):
        yield f"with unevaluatedProperties, Python too must read each of patternProperties, and one {fault}"


def _parts(resource: Resource[Any], resolver: Any) -> Iterator[tuple[dict[str, Any], Any]]:
    """Yields the schema and each schema within it, with the resolver for its references."""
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
    if "format" in part and part["format"] not in FORMATS.checkers:
        formats = ", ".join(sorted(FORMATS.checkers))
        yield f"the format {clip(part['format'], 80)!r} cannot be checked: write a pattern, or one of {formats}"


def _idle_keyword_faults(part: dict[str, Any], draft: type[Validator]) -> Iterator[str]:
    """Names the keywords that the draft knows, but skips in the place where they stand."""
    for key, whole in _PART_OF.items():
        if key in part and whole not in part:
            yield f"{key!r} would check nothing without {whole!r} beside it"
    if "additionalItems" in part and not isinstance(part.get("items"), list):
        yield "'additionalItems' would check nothing unless 'items' is a list"
    before_2019 = "unevaluatedProperties" not in draft.VALIDATORS
    if before_2019 and "$ref" in part:
        for key in sorted(part.keys() & draft.VALIDATORS.keys() - {"$ref"}):
            yield f"{key!r} would check nothing beside $ref in this draft: put the $ref into allOf"
    if validator_for(part, draft) is not draft:
        yield "a $schema within the schema names another draft: write all of it in one draft"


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

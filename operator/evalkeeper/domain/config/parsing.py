"""Parses what users write against its model, and gives every error with its field.

Kubernetes drops a null in silence. Mostly that is what was meant, but without its `connection_id` a run scores
recorded responses, and without its threshold it cannot fail. So each kind lists where a blank is refused.
"""

import copy
import difflib
import json
import math
from collections.abc import Collection, Iterable, Iterator
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic_core import ErrorDetails

from evalkeeper.domain.config.documented import DocumentedModel
from evalkeeper.domain.errors import FieldError, Path, Reason, clip, invalid_fields

BLANK = "is left blank: give it a value, or remove it"
MAX_SPEC_BYTES = 128 * 1024
MAX_SPEC_DEPTH = 24


class StrictModel(DocumentedModel):
    """Models a document that users write. Unknown keys are refused, and no value is coerced."""

    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, allow_inf_nan=False)

    def field_errors(self) -> Iterable[FieldError]:
        """Checks the rules that span fields. A pydantic validator would give only one error, with no field path."""
        return ()


M = TypeVar("M", bound=StrictModel)


def validate(model: type[M], raw: Any, context: object = None) -> tuple[M | None, list[FieldError]]:
    """Returns the parsed document, or else None and the document's errors."""
    if oversize := _oversize(raw):
        return None, [oversize]
    try:
        parsed = model.model_validate(raw, context=context)
    except ValidationError as error:
        field_errors = [_error(model, each) for each in error.errors(include_url=False)]
        return None, field_errors + _errors_of_the_rest(model, raw, field_errors, context)
    field_errors = list(parsed.field_errors())
    return None if field_errors else parsed, field_errors


def parse(model: type[M], raw: Any, *root: str, context: object = None) -> M:
    parsed, errors = validate(model, raw, context)
    if parsed is None:
        raise invalid_fields(Reason.INVALID_SPEC, (error.under(*root) for error in errors))
    return parsed


def walk(value: Any, path: Path = (), *, depth: float = math.inf) -> Iterator[tuple[Path, Any]]:
    """Yields every value in a document with its path, each parent before its children."""
    yield path, value
    children = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for step, child in children if len(path) < depth else ():
        yield from walk(child, (*path, step), depth=depth)


def at(document: Any, path: Path) -> Any:
    for step in path:
        document = document[step]
    return document


def _oversize(raw: Any) -> FieldError | None:
    if len(json.dumps(raw, ensure_ascii=False, separators=(",", ":")).encode(errors="replace")) > MAX_SPEC_BYTES:
        return FieldError((), f"larger than the limit of {MAX_SPEC_BYTES // 1024} KiB as JSON", "limit")
    if any(len(path) > MAX_SPEC_DEPTH for path, _ in walk(raw)):
        return FieldError((), f"nested deeper than the limit of {MAX_SPEC_DEPTH} levels", "limit")
    return None


def _errors_of_the_rest(model: type[M], raw: Any, known: list[FieldError], context: object) -> list[FieldError]:
    """Checks the rules that span fields in a document that has errors already, so that users see all errors at once.

    It works on a copy in which unknown keys are removed, and bad names and entries are replaced.
    """
    rest = copy.deepcopy(raw)
    for error in known:
        entry = len(error.path) > 1 and error.path[-2] in ("thresholds", "ceilings", "tags")
        if error.type == "extra_forbidden":
            at(rest, error.path[:-1]).pop(error.path[-1], None)
        elif error.type == "pattern" and not entry:
            at(rest, error.path[:-1])[error.path[-1]] = "name@v1"
        elif entry:
            at(rest, error.path[:-1])[error.path[-1]] = "" if error.path[-2] == "tags" else 0
        else:
            return []
    try:
        return list(model.model_validate(rest, context=context).field_errors())
    except ValidationError:
        return []


def _error(model: type[BaseModel], error: ErrorDetails) -> FieldError:
    path, kind = tuple(step for step in error["loc"] if step != "[key]" and not _is_shape(step)), error["type"]
    if kind == "extra_forbidden":
        keys = _keys_at(model, error["loc"][:-1])
        near = difflib.get_close_matches(str(path[-1]), keys, n=1)
        message = f"unknown key; did you mean {near[0]!r}?" if near else f"unknown key; the keys are {', '.join(keys)}"
    elif kind == "missing":
        message = "is required"
    elif error["input"] is None:
        return FieldError(path, BLANK, kind, is_blank=True)
    elif kind in ("model_type", "dict_type"):
        message = "must be a mapping"
    else:
        message = clip(error["msg"].removeprefix("Value error, ").replace("Input should", "must", 1), 300)
    return FieldError(path, message, kind)


def shape_tag(model: type[BaseModel]) -> str:
    """Returns the tag for a member of a union. pydantic puts it into an error's path, and `_error` takes it out."""
    return f"[shape {model.__name__}]"


def _is_shape(step: str | int) -> bool:
    return str(step).startswith("[shape ")


def _keys_at(model: type[BaseModel], path: Path) -> list[str]:
    fields = {field.alias or name: field for name, field in model.model_fields.items()}
    for number, step in enumerate(path):
        if step in fields and (inner := list(_models_in(fields[str(step)].annotation))):
            rest = path[number + 1 :]
            return _keys_at(next((each for each in inner if shape_tag(each) in rest), inner[0]), rest)
    return list(fields)


def _models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _models_in(argument)


#: In a path's pattern, this step matches any key or index.
ANY = "*"


def matches(path: Path, patterns: Collection[Path]) -> bool:
    return any(
        len(pattern) == len(path) and all(want in (ANY, step) for want, step in zip(pattern, path, strict=True))
        for pattern in patterns
    )


def blanks(written: Any, patterns: Collection[Path]) -> Iterator[FieldError]:
    places = walk(written, depth=max(map(len, patterns), default=0))
    return (FieldError(path, BLANK) for path, value in places if value is None and matches(path, patterns))


def dropped_blanks(applied: Any, live: Any, patterns: Collection[Path]) -> Iterator[FieldError]:
    """Yields an error for each blank that client-side apply dropped, but kept in its last-applied annotation.

    The annotation can be out of date, so a blank counts only while the live object has no value in its place.
    """
    for error in blanks(applied, patterns):
        try:
            at(live, error.path)
        except (LookupError, TypeError):
            yield error

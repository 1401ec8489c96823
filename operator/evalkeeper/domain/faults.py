"""Checks a document against its model, and gives every fault with its field."""

import copy
import difflib
import json
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic_core import ErrorDetails

from evalkeeper.domain.problems import Invalid, Reason, clip

Path = tuple[str | int, ...]

BLANK = "is left blank: give it a value, or remove it"
MAX_SPEC_BYTES = 128 * 1024
MAX_SPEC_DEPTH = 24


@dataclass(frozen=True)
class Fault:
    path: Path
    message: str
    #: pydantic's type of error, where it found the fault.
    type: str = ""

    def under(self, *parents: str | int) -> "Fault":
        return Fault((*parents, *self.path), self.message, self.type)

    @property
    def field(self) -> str:
        return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in self.path).removeprefix(".")

    def __str__(self) -> str:
        return f"{self.field}: {self.message}" if self.path else self.message


class Closed(BaseModel):
    """What users write: unknown keys are refused, and nothing is coerced."""

    model_config = ConfigDict(
        extra="forbid", strict=True, frozen=True, allow_inf_nan=False, use_attribute_docstrings=True, defer_build=True
    )

    def faults(self) -> Iterable[Fault]:
        """Rules that span fields. They are no validators, since a validator gives one fault and no field."""
        return ()


M = TypeVar("M", bound=Closed)


def examine(model: type[M], raw: Any, context: object = None) -> tuple[M | None, list[Fault]]:
    """The parsed document, or else its faults."""
    if oversize := _oversize(raw):
        return None, [oversize]
    try:
        parsed = model.model_validate(raw, context=context)
    except ValidationError as error:
        faults = [_fault(model, each) for each in error.errors(include_url=False)]
        return None, faults + _faults_of_the_rest(model, raw, faults, context)
    faults = list(parsed.faults())
    return None if faults else parsed, faults


def parse(model: type[M], raw: Any, *root: str, context: object = None) -> M:
    parsed, faults = examine(model, raw, context)
    if parsed is None:
        raise refusal(Reason.INVALID_SPEC, (fault.under(*root) for fault in faults))
    return parsed


def refusal(reason: Reason, faults: Iterable[Fault]) -> "Faulty":
    return Faulty(reason, list(faults))


class Faulty(Invalid):
    def __init__(self, reason: Reason, faults: Sequence[Fault]) -> None:
        super().__init__(reason, "; ".join(map(str, faults)))
        self.faults = faults


def walk(value: Any, path: Path = (), *, depth: float = math.inf) -> Iterator[tuple[Path, Any]]:
    """Every value in a document, each parent before its children."""
    yield path, value
    children = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for step, child in children if len(path) < depth else ():
        yield from walk(child, (*path, step), depth=depth)


def at(document: Any, path: Path) -> Any:
    for step in path:
        document = document[step]
    return document


def _oversize(raw: Any) -> Fault | None:
    if len(json.dumps(raw, ensure_ascii=False, separators=(",", ":")).encode(errors="replace")) > MAX_SPEC_BYTES:
        return Fault((), f"larger than the limit of {MAX_SPEC_BYTES // 1024} KiB as JSON", "limit")
    if any(len(path) > MAX_SPEC_DEPTH for path, _ in walk(raw)):
        return Fault((), f"nested deeper than the limit of {MAX_SPEC_DEPTH} levels", "limit")
    return None


def _faults_of_the_rest(model: type[M], raw: Any, known: list[Fault], context: object) -> list[Fault]:
    """With stray keys, bad names and bad entries set aside, the rules that span fields can be checked too."""
    rest = copy.deepcopy(raw)
    for fault in known:
        entry = len(fault.path) > 1 and fault.path[-2] in ("thresholds", "ceilings", "tags")
        if fault.type == "extra_forbidden":
            at(rest, fault.path[:-1]).pop(fault.path[-1], None)
        elif fault.type == "pattern" and not entry:
            at(rest, fault.path[:-1])[fault.path[-1]] = "name@v1"
        elif entry:
            at(rest, fault.path[:-1])[fault.path[-1]] = "" if fault.path[-2] == "tags" else 0
        else:
            return []
    try:
        return list(model.model_validate(rest, context=context).faults())
    except ValidationError:
        return []


def _fault(model: type[BaseModel], error: ErrorDetails) -> Fault:
    path, kind = tuple(step for step in error["loc"] if step != "[key]" and not _is_shape(step)), error["type"]
    if kind == "extra_forbidden":
        keys = _keys_at(model, error["loc"][:-1])
        near = difflib.get_close_matches(str(path[-1]), keys, n=1)
        message = f"unknown key; did you mean {near[0]!r}?" if near else f"unknown key; the keys are {', '.join(keys)}"
    elif kind == "missing":
        message = "is required"
    elif error["input"] is None:
        message = BLANK
    elif kind in ("model_type", "dict_type"):
        message = "must be a mapping"
    else:
        message = clip(error["msg"].removeprefix("Value error, ").replace("Input should", "must", 1), 300)
    return Fault(path, message, kind)


def shape_tag(model: type[BaseModel]) -> str:
    """Tags a member of a union. pydantic puts it into an error's path, where it is no field."""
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

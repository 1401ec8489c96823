"""Checks where `<< config.NAME >>` may appear, and that a config with a config_spec hard-codes no entity.

An entity is a dataset, a system under test, a connection or a judge's model.
"""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from evalkeeper.domain.config.fields import TEMPLATE, rule, template_key
from evalkeeper.domain.config.parameters import Parameter
from evalkeeper.domain.config.parsing import matches, walk
from evalkeeper.domain.config.schema import NO_BLANKS
from evalkeeper.domain.errors import FieldError, Path, did_you_mean

#: A field that names an entity needs a parameter of this type. The key and the display name are suggested in errors.
Entity = tuple[str, str, str]


@dataclass(frozen=True)
class PlaceholderRules:
    """Says where one provider's content may have placeholders, and which parameter types fit there."""

    entity_at: Callable[[Path, Any], Entity | None]
    #: This returns no types where any type will do.
    types_at: Callable[[Path], tuple[str, ...]]
    needs_a_value: Callable[[Path], bool]


ENTITIES = {
    "dataset": ("dataset", "dataset", "Dataset"),
    "sut_id": ("model", "sut", "System under test"),
    "connection_id": ("model", "model_under_test", "Model under test"),
    "judge_connection_id": ("model", "judge", "Judge"),
}
_JUDGE_MODEL = ("model", "judge_model", "Judge model")
_TEXT = ("string", "categorical")
_PART_OF_A_TEMPLATE = re.compile(r"<<\s*config\b")
_IN_BRACES = re.compile(r"\$?\{\{?\s*config\.([\w-]+)\s*\}\}?")


def replacement(field: str, entity: Entity, default: str | None) -> str:
    """Returns advice on how to replace a hard-coded entity with a parameter."""
    kind, key, name = entity
    entry = f"type: {kind}, key: {key}, display_name: {name}" + (f", default_value: {default}" if default else "")
    return f'write {field}: "<< config.{key} >>", and add to config_spec: {{{entry}}}'


def _rule(field: str) -> dict[str, str]:
    cause = "a config with a config_spec must not hard-code an entity: "
    plain = cause + replacement(field, ENTITIES[field], None)
    kept = cause + replacement(field, ENTITIES[field], f"\"' + self.{field} + '\"")
    return rule(
        f"!has(self.config_spec) || !has(self.{field}) || self.{field}.matches(r'{TEMPLATE}')",
        plain,
        messageExpression=f"self.{field}.startsWith('$') ? '{plain}' : '{kept}'",
        fieldPath=f".{field}",
    )


RULES = tuple(map(_rule, ENTITIES))


def template_errors(
    body: Mapping[str, Any], declared: Mapping[str, Parameter] | None, places: PlaceholderRules
) -> Iterator[FieldError]:
    """Yields each misused placeholder and hard-coded entity. `declared` is None for a config with no config_spec."""
    for path, value in walk(body):
        if path and isinstance(path[-1], str) and _PART_OF_A_TEMPLATE.search(path[-1]):
            yield FieldError(path, "a key cannot be a template")
        elif key := template_key(value):
            if mismatch := _placeholder_error(path, key, declared, places):
                yield FieldError(path, mismatch)
        elif isinstance(value, str) and _PART_OF_A_TEMPLATE.search(value) and (declared or ">>" in value):
            yield FieldError(path, "a template must be the whole value, as in << config.NAME >>")
        elif declared is not None and value is not None and (entity := places.entity_at(path, value)):
            if braced := _IN_BRACES.fullmatch(str(value)):
                yield FieldError(path, f'braces are not substituted: write "<< config.{braced[1]} >>"')
                continue
            variable = isinstance(value, str) and value.startswith("$")
            fix = replacement(
                next(step for step in reversed(path) if isinstance(step, str)),
                entity,
                None if variable else json.dumps(value, ensure_ascii=False),
            )
            what = "take an entity from an environment variable" if variable else "hard-code an entity"
            yield FieldError(path, f"this config must not {what}: {fix}")


def _placeholder_error(
    path: Path, key: str, declared: Mapping[str, Parameter] | None, places: PlaceholderRules
) -> str | None:
    parameter = (declared or {}).get(key)
    if parameter is None:
        return f"the parameter {key} is not declared in config_spec" + (
            f"; {did_you_mean(key, declared)}" if declared else ""
        )
    entity = places.entity_at(path, "")
    if (types := entity[:1] if entity else places.types_at(path)) and parameter.type not in types:
        return f"takes a parameter of type {' or '.join(types)}, and {key} is {parameter.type}"
    if parameter.nullable and places.needs_a_value(path):
        return f"cannot be left blank, so {key} must not be nullable"
    if any(places.entity_at(inner, value) for inner, value in walk(parameter.default_value, path) if inner != path):
        return f"the default_value of {key} hard-codes a judge or another entity: give that a parameter of its own"
    return None


def _entity_at(path: Path, _value: Any) -> Entity | None:
    match _within_target(path):
        case (str(field),):
            return ENTITIES.get(field)
        case ("metric_configs", _, "model") | ("metric_configs", _, "test_params", "metric_params", "model"):
            return _JUDGE_MODEL
    return None


def _types_at(path: Path) -> tuple[str, ...]:
    match _within_target(path):
        case ("metrics" | "scorers",):
            return ("list",)
        case ("metric_configs", _):
            return ("dict",)
        case ("thresholds", _):
            return ("float", "int", "categorical")
        case ("tags", _):
            return (*_TEXT, "model", "dataset")
        case ("metric_configs" | "parameters", *_):
            return ()
    return _TEXT


def _within_target(path: Path) -> Path:
    return path[2:] if path[:1] == ("targets",) else path


def _needs_a_value(path: Path) -> bool:
    return matches(path, NO_BLANKS) or path[0] in ("project", "dataset", "metric_config_refs")


AIP_PLACEHOLDERS = PlaceholderRules(_entity_at, _types_at, _needs_a_value)

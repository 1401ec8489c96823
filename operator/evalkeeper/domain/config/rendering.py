"""Models an eval config as users write it, and renders it by filling in its parameters."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any

from pydantic import ConfigDict

from evalkeeper.domain.config import placeholders, schema
from evalkeeper.domain.config.content import PartialConfig, RenderedConfig, parse_content
from evalkeeper.domain.config.fields import checked
from evalkeeper.domain.config.parameters import LATTICEFLOW_OPTIONS, LEFT_OUT, NAMES, ROOT, Parameterised, fill
from evalkeeper.domain.errors import FieldError, Invalid, Path, Reason, invalid_fields


class ConfigTemplate(schema.ConfigSchema, Parameterised):
    """The platform's own eval config document, so that an existing file pastes in unchanged."""

    model_config = ConfigDict(json_schema_extra=checked(*schema.RULES, *placeholders.RULES))

    def field_errors(self) -> Iterator[FieldError]:
        errors = [*super().field_errors(), *self.parameter_errors()]
        for number, parameter in enumerate(self.config_spec or ()):
            if parameter.type in NAMES[2:]:
                errors.append(FieldError(("config_spec", number, "type"), f"{parameter.type} is for LatticeFlow only"))
            used = (option for option in LATTICEFLOW_OPTIONS if getattr(parameter, option) is not None)
            errors += (FieldError(("config_spec", number, option), "is for LatticeFlow only") for option in used)
        declared = None if self.config_spec is None else {each.key: each for each in self.config_spec}
        errors += placeholders.template_errors(self.body, declared, placeholders.AIP_PLACEHOLDERS)
        yield from errors
        if not errors and self.config_spec:
            try:
                self.partial()
            except Invalid as error:
                yield from (
                    FieldError(field_error.path[len(ROOT) :], field_error.message) for field_error in error.fields
                )

    def systems_under_test(self) -> Iterable[str | None]:
        return self.connection_id, self.sut_id

    def render(self, given: Mapping[str, Any]) -> RenderedConfig:
        return self._fill(self.values(given))[0]

    def partial(self) -> PartialConfig:
        """Returns the content with only the parameters' defaults filled in."""
        return self._partial

    @cached_property
    def _partial(self) -> PartialConfig:
        return PartialConfig(*self._fill(self.defaults), publishable=not self.required_parameters)

    def _fill(self, values: Mapping[str, Any]) -> tuple[RenderedConfig, frozenset[Path]]:
        keys: dict[Path, str] = {}

        def value_of(path: Path, key: str) -> Any:
            keys[path] = key
            if key not in values:
                return _stand_in(path, key)
            return LEFT_OUT if values[key] is None else values[key]

        try:
            content = parse_content(fill(self.body, value_of), ROOT)
        except Invalid as error:
            raise invalid_fields(
                Reason.INVALID_VALUES, (_blame(field_error, keys) for field_error in error.fields)
            ) from None
        return content, frozenset(path for path, key in keys.items() if key not in values)


def _stand_in(path: Path, key: str) -> Any:
    """Returns a dummy value of the right type, so that the rest of the document can be checked."""
    if path[0] == "thresholds":
        return 0
    if path[-1] == "partition_type":
        return "trace"
    if "metric_configs" in path[:3] or path[0] == "parameters":
        return LEFT_OUT
    name = f"<{key[:60]}>"
    return [name] if path == ("metrics",) else name


def _blame(error: FieldError, keys: Mapping[Path, str]) -> FieldError:
    """Adds the parameter's name to an error in a value that a parameter supplied."""
    path = error.path[len(ROOT) :]
    key = next((key for field, key in keys.items() if path[: len(field)] == field), None)
    return FieldError(error.path, f"{error.message} (the value of the parameter {key})") if key else error

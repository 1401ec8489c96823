"""An eval config as users write it: literal content, or a template for it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import ConfigDict, Field

from evalkeeper.domain import layout, slots
from evalkeeper.domain.content import Content, parse_content
from evalkeeper.domain.faults import Fault, Faulty, Path, refusal, walk
from evalkeeper.domain.fields import checked, template_key
from evalkeeper.domain.parameters import Parameter, value_faults
from evalkeeper.domain.problems import Reason

ROOT = ("spec", "content")
_LEFT_OUT = object()


@dataclass(frozen=True)
class Sketch:
    """A document with its defaults filled in. With nothing open, this is the content that is published."""

    content: Content
    #: Where a value has yet to come. A name stays as its template there; anything else is left out.
    open: frozenset[Path] = frozenset()

    def knows(self, *path: str | int) -> bool:
        return not any(each[: len(path)] == path for each in self.open)

    @property
    def knows_metrics(self) -> bool:
        own = all(self.knows(*selection.path, "metrics") for selection in self.content.selections)
        return own and (self.knows("project") or all(selection.metrics for selection in self.content.selections))


class Document(layout.Layout):
    """The platform's own eval config document, so that an existing file pastes in unchanged."""

    model_config = ConfigDict(json_schema_extra=checked(*layout.RULES, *slots.RULES))

    config_spec: Annotated[list[Parameter], Field(max_length=64)] | None = None
    """Parameters that each run supplies. With them, every dataset, SUT, connection and judge model must be one."""

    @property
    def lacking(self) -> list[str]:
        """The parameters that a run must supply."""
        return [parameter.key for parameter in self.config_spec or () if not parameter.optional]

    def faults(self) -> Iterator[Fault]:
        faults = [*super().faults(), *self._parameter_faults()]
        declared = None if self.config_spec is None else {each.key: each for each in self.config_spec}
        faults += slots.template_faults(self._body, declared)
        yield from faults
        if not faults and self.config_spec:
            try:
                self.sketch()
            except Faulty as problem:
                yield from (Fault(fault.path[len(ROOT) :], fault.message) for fault in problem.faults)

    def unused(self) -> Iterator[Fault]:
        used = {template_key(value) for _, value in walk(self._body)}
        for number, parameter in enumerate(self.config_spec or ()):
            if parameter.key not in used:
                yield Fault(("config_spec", number), f"{parameter.key} is never used, so its value changes nothing")

    def values(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """What each parameter is for a run that gives these."""
        if faults := [fault.under("spec", "config") for fault in value_faults(self.config_spec or (), given)]:
            raise refusal(Reason.INVALID_VALUES, faults)
        return {each.key: each.default_value for each in self.config_spec or ()} | dict(given)

    def render(self, given: Mapping[str, Any]) -> Content:
        """Each value keeps its type, and is not read again for templates."""
        return self._fill(self.values(given)).content

    def sketch(self) -> Sketch:
        return self._fill({each.key: each.default_value for each in self.config_spec or () if each.optional})

    @property
    def _body(self) -> dict[str, Any]:
        return {key: value for key, value in self.document().items() if key != "config_spec"}

    def _parameter_faults(self) -> Iterator[Fault]:
        seen = set()
        for number, parameter in enumerate(self.config_spec or ()):
            yield from (fault.under("config_spec", number) for fault in parameter.faults())
            if parameter.key in seen:
                yield Fault(("config_spec", number, "key"), f"{parameter.key} is declared twice")
            seen.add(parameter.key)

    def _fill(self, values: Mapping[str, Any]) -> Sketch:
        keys: dict[Path, str] = {}

        def fill(value: Any, path: Path) -> Any:
            if key := template_key(value):
                keys[path] = key
                if key not in values:
                    return _stand_in(path, key)
                return _LEFT_OUT if values[key] is None else values[key]
            if isinstance(value, dict):
                filled = {step: fill(child, (*path, step)) for step, child in value.items()}
                return {step: child for step, child in filled.items() if child is not _LEFT_OUT}
            if isinstance(value, list):
                items = [fill(child, (*path, step)) for step, child in enumerate(value)]
                return [item for item in items if item is not _LEFT_OUT]
            return value

        body = fill(self._body, ())
        try:
            content = parse_content(body, ROOT)
        except Faulty as problem:
            raise refusal(Reason.INVALID_VALUES, (_blame(fault, keys) for fault in problem.faults)) from None
        return Sketch(content, frozenset(path for path, key in keys.items() if key not in values))


def _stand_in(path: Path, key: str) -> Any:
    """Something of the right type, so that the rest of the document can be checked."""
    if path[0] == "thresholds":
        return 0
    if path[-1] == "partition_type":
        return "trace"
    if "metric_configs" in path[:3] or path[0] == "parameters":
        return _LEFT_OUT
    name = f"<{key[:60]}>"
    return [name] if path == ("metrics",) else name


def _blame(fault: Fault, keys: Mapping[Path, str]) -> Fault:
    path = fault.path[len(ROOT) :]
    key = next((key for slot, key in keys.items() if path[: len(slot)] == slot), None)
    return Fault(fault.path, f"{fault.message} (the value of the parameter {key})") if key else fault

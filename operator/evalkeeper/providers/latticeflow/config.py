"""Models an EvalConfig's content for LatticeFlow: an evaluation made of tasks, which the platform renders itself."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Annotated, Any

from pydantic import Field

from evalkeeper.domain.config import placeholders
from evalkeeper.domain.config.content import PartialConfig, Pin
from evalkeeper.domain.config.fields import template_key
from evalkeeper.domain.config.parameters import ROOT, Parameter, Parameterised, fill
from evalkeeper.domain.config.plan import Plan
from evalkeeper.domain.config.schema import NO_THRESHOLD, Thresholds
from evalkeeper.domain.errors import FieldError, Path, Reason, did_you_mean, invalid_fields
from evalkeeper.domain.records.entities import Metric, MetricSelection, Scope
from evalkeeper.domain.verdict.limits import OwnLimits, build_limits
from evalkeeper.domain.verdict.statistics import Statistic
from evalkeeper.providers.latticeflow.task_specification import UNDER_TEST, TaskSpecification

_BOOKKEEPING = ("id", "created_at", "updated_at", "tags")
_DEFAULTS = {
    "type": "standard",
    "subsampling": "head",
    "nullable": False,
    "multiple": False,
    "values_mapping": {},
    "string_kind": "freeform",
    "examples": [],
}


@dataclass(frozen=True)
class RenderedEvaluation:
    """Implements `Content`. It has no pins and no single dataset or judge, and only its results name its metrics."""

    stored: Mapping[str, Any]
    values: Mapping[str, Any]
    thresholds: Mapping[str, float]

    pins: Sequence[Pin] = ()
    selections: Sequence[MetricSelection] = ()
    dataset: None = None
    judge_connection_id: None = None
    calls_a_model: bool = True

    def document(self) -> dict[str, Any]:
        return dict(self.stored)

    def unrunnable(self) -> Iterable[FieldError]:
        return ()

    def ignored(self) -> Iterable[FieldError]:
        return ()

    def ambiguous_limits(self, gated: Iterable[str]) -> Iterable[FieldError]:
        return ()

    def plan(self, own: OwnLimits) -> Plan:
        if errors := list(unsupported_limits(own)):
            raise invalid_fields(Reason.UNSUPPORTED, errors)
        metrics = {limit.scope.metric: Metric(limit.scope.metric) for _, limit in own.with_thresholds(self.thresholds)}
        limits, tasks = build_limits(self.thresholds, own, metrics), self.stored["task_specifications"]
        settings = {Scope(name): self.settings(name) for name in metrics}
        return Plan(self, metrics, limits, rows=None, tasks=[task["key"] for task in tasks], task_settings=settings)

    def entities(self) -> Iterator[tuple[str, str, str]]:
        """Yields the type, the parameter's name and the key of each model and dataset that has a value."""
        for each in self.stored.get("config_spec", ()):
            if each["type"] in ("model", "dataset") and (value := self.values.get(each["key"])):
                yield each["type"], each["key"], value

    def settings(self, metric: str) -> dict[str, Any]:
        """Returns every setting that decides this metric's score, apart from the model under test."""
        task, qualified, _ = metric.partition("/")
        found: dict[str, Any] = {}
        for each in self.stored["task_specifications"]:
            if not qualified or each["key"] == task:
                own = {key: value for key, value in each.items() if key not in ("key", "model_key", "display_name")}
                flat = own.pop("task_config", {}) | own
                found |= {key if qualified else f"{each['key']}.{key}": value for key, value in flat.items()}
        rendered: dict[str, Any] = fill(found, lambda _, key: self.values.get(key))
        return rendered


def unsupported_limits(own: OwnLimits) -> Iterator[FieldError]:
    for path, limit in own.listed():
        used = {
            "statistic": limit.statistic is not Statistic.MEAN,
            "where": limit.slicing.where,
            "forEach": limit.slicing.for_each,
            "partitionType": limit.scope.partition_type,
            "partitionId": limit.scope.partition_id,
        }
        why = "is not supported: LatticeFlow gives one value for each metric of a task, and no rows or targets"
        yield from (FieldError((*path, name), why) for name, value in used.items() if value)


def stored_form(record: Mapping[str, Any]) -> dict[str, Any]:
    """Returns an evaluation in the form that is sent to the platform, and in which stored ones are compared."""
    tasks = [_significant(each) for each in record.get("task_specifications") or ()]
    for task in tasks:
        if "num_samples" not in task:
            task.pop("subsampling", None)
        if "inputs" in task:
            task["inputs"] = [_significant(each) for each in task["inputs"]]
        else:
            task.setdefault("task_config", {})
            task.setdefault("display_name", task.get("key"))
    form = {
        "display_name": record.get("display_name") or ", ".join(str(task.get("key")) for task in tasks)[:200],
        "config_spec": [_significant(each) for each in record.get("config_spec") or ()],
        "task_specifications": tasks,
    }
    return form | {"long_description": record["long_description"]} if record.get("long_description") else form


def _significant(fields: Mapping[str, Any]) -> dict[str, Any]:
    """Drops the ids, times and defaults that the platform adds. Unknown fields stay, as they may change a score."""
    return {
        key: value
        for key, value in fields.items()
        if value is not None and key not in _BOOKKEEPING and value != _DEFAULTS.get(key)
    }


_ENTITY_FIELD = re.compile(r"(?:.*_)?(model|dataset)(?:_key)?")
#: This matches a model's key, such as openai$gpt-4-1-nano.
_MODEL_KEY = re.compile(r"[a-z][\w-]*\$[A-Za-z][\w.-]*")


class LatticeFlowEvaluation(Parameterised):
    """A LatticeFlow evaluation."""

    display_name: Annotated[str, Field(min_length=1, max_length=200)] | None = None
    """For LatticeFlow: the name under which the evaluation is shown."""
    long_description: Annotated[str, Field(max_length=20_000)] | None = None
    """For LatticeFlow: a description in Markdown."""
    task_specifications: Annotated[list[TaskSpecification], Field(min_length=1, max_length=64)]
    """For LatticeFlow: the tasks to run. It does not mix with version, project, dataset and the metrics."""
    thresholds: Thresholds | None = None
    """The lowest passing value of each metric, keyed task/value, or by the value's name where one task yields it."""

    def document(self) -> dict[str, Any]:
        written = self.model_dump(exclude_none=True, warnings=False)
        return {key: value for key, value in written.items() if value not in ({}, [])}

    def field_errors(self) -> Iterator[FieldError]:
        yield from self.parameter_errors()
        for number, parameter in enumerate(self.config_spec or ()):
            yield from (error.under("config_spec", number) for error in _refused_by_the_platform(parameter))
        keys = self._task_keys
        for number, (key, task) in enumerate(zip(keys, self.task_specifications, strict=True)):
            yield from (error.under("task_specifications", number) for error in task.field_errors())
            if key in keys[:number]:
                yield FieldError(
                    ("task_specifications", number, "key"), f"an earlier task is named {key}: give each its own key"
                )
        # A description may well quote a template.
        templated = {key: value for key, value in self.body.items() if key != "long_description"}
        declared = {each.key: each for each in self.config_spec or ()}
        yield from placeholders.template_errors(templated, declared, _PLACEHOLDERS)
        if self.thresholds == {}:
            yield FieldError(("thresholds",), NO_THRESHOLD)
        yield from (error.under("thresholds") for error in self.ambiguous_limits(self.thresholds or ()))
        yield from self._out_of_range(self.defaults)

    def ambiguous_limits(self, gated: Iterable[str]) -> Iterator[FieldError]:
        """Yields an error for each metric name whose task does not exist.

        Only the results can show whether a name without a task is ambiguous.
        """
        for name in gated:
            task, qualified, _ = name.partition("/")
            if qualified and task not in self._task_keys:
                yield FieldError(
                    (name,), f"no task specification has the key {task!r}; {did_you_mean(task, self._task_keys)}"
                )

    def systems_under_test(self) -> Iterable[str | None]:
        return (task.model_key for task in self.task_specifications)

    def render(self, given: Mapping[str, Any]) -> RenderedEvaluation:
        values = self.values(given)
        if errors := [error.under(*ROOT) for error in self._out_of_range(values)]:
            raise invalid_fields(Reason.INVALID_VALUES, errors)
        return self._with(values)

    def partial(self) -> PartialConfig:
        return PartialConfig(self._with(self.defaults))

    @property
    def _task_keys(self) -> list[str]:
        return [task.name for task in self.task_specifications]

    def _bounds(self, values: Mapping[str, Any]) -> dict[str, Any]:
        written = (self.thresholds or {}).items()
        return {name: values.get(key, 0) if (key := template_key(bound)) else bound for name, bound in written}

    def _out_of_range(self, values: Mapping[str, Any]) -> Iterator[FieldError]:
        for name, bound in self._bounds(values).items():
            if type(bound) not in (int, float) or not 0 <= bound <= 1:
                yield FieldError(("thresholds", name), "its parameter must be a number from 0 to 1")

    def _with(self, values: Mapping[str, Any]) -> RenderedEvaluation:
        record = self.document() | {"task_specifications": [task.in_api_form() for task in self.task_specifications]}
        return RenderedEvaluation(stored_form(record), values, self._bounds(values))


def _refused_by_the_platform(parameter: Parameter) -> Iterator[FieldError]:
    """Yields the faults for which LatticeFlow would refuse a parameter. Its types are narrower than an AIP's."""
    needed = {"list": "dtype", "dict": "value_dtype"}.get(parameter.type)
    if needed and getattr(parameter, needed) is None:
        yield FieldError((needed,), f"is required, as {parameter.key} is a {parameter.type}")
    for number, choice in enumerate(parameter.allowed_values or ()):
        if not isinstance(choice, str):
            fix = "put it in quotes, or declare an int, a float or a boolean"
            yield FieldError(
                ("allowed_values", number), f"must be a string, as LatticeFlow takes no other choices: {fix}"
            )
    if parameter.multiple and isinstance(parameter.default_value, list):
        yield FieldError(("default_value",), "must be one of allowed_values: LatticeFlow takes no list as a default")
    for choice, value in (parameter.values_mapping or {}).items():
        if not isinstance(value, str | int | float):
            yield FieldError(("values_mapping", choice), "must be a string, a number or a boolean")
    for name, bound in (("min", parameter.min), ("max", parameter.max)):
        if parameter.type == "int" and bound is not None and bound % 1:
            yield FieldError((name,), f"must be a whole number, as {parameter.key} is an int")


def _entity_at(path: Path, value: Any) -> placeholders.Entity | None:
    """Returns the model or dataset that belongs at this path, if any.

    Only the task knows the types of its settings, so this goes by the field's name or the shape of a model's key.
    """
    match path:
        case ("task_specifications", _, "model_key"):
            return UNDER_TEST
        case ("task_specifications", _, "dataset_key"):
            return placeholders.ENTITIES["dataset"]
        case ("task_specifications", _, "task_config", *steps) if isinstance(value, str):
            field = next((step for step in reversed(steps) if isinstance(step, str)), "")
            named = _ENTITY_FIELD.fullmatch(field)
            if named or _MODEL_KEY.fullmatch(value):
                key = re.sub(r"[^\w-]", "_", field.removesuffix("_key"))
                return named[1] if named else "model", key, key.replace("_", " ").capitalize()
    return None


def _types_at(path: Path) -> tuple[str, ...]:
    match path:
        case ("thresholds", _):
            return ("float", "int")
        case ("task_specifications", _, "num_samples"):
            return ("int",)
        case ("task_specifications", _, "subsampling"):
            return ("string", "categorical")
    return ()


_PLACEHOLDERS = placeholders.PlaceholderRules(
    _entity_at, _types_at, lambda path: path[0] == "thresholds" or path[-1] == "model_key"
)


def names_tasks(content: Any) -> bool:
    """Returns whether the content is a LatticeFlow evaluation, even if `task_specifications` is misspelt.

    Otherwise the typo would be reported as the missing keys of an AIP config.
    """
    if not isinstance(content, dict):
        return False
    if "task_specifications" in content:
        return True
    return "dataset" not in content and bool(get_close_matches("task_specifications", map(str, content), cutoff=0.8))

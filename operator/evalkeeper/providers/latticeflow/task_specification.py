"""Models one entry of a LatticeFlow evaluation's `task_specifications`, as it is written in files."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field

from evalkeeper.domain.config import placeholders
from evalkeeper.domain.config.fields import TEMPLATE, Explained, Name, Placeholder, checked, rule, template_key
from evalkeeper.domain.config.parsing import StrictModel
from evalkeeper.domain.errors import FieldError

KEY = r"[A-Za-z0-9_-]{1,250}"
Key = Annotated[str, Field(max_length=250, pattern=f"^{KEY}$"), Explained("takes letters, digits, _ and -")]
#: This type leaves out `Explained`, whose CEL rule would cost too much in a list within a list.
_NestedKey = Annotated[str, Field(max_length=250, pattern=f"^{KEY}$")]

UNDER_TEST = ("model", "model_under_test", "Model under test")
#: This maps a field's name in files to its name in the API.
_API_NAMES = {"trials": "trials_config", "repeatability": "repeatability_config"}
_ONLY_STANDARD = ("task_key", "model_key", "dataset_key", "task_config", "display_name", "trials", "trials_config")


class Trials(StrictModel):
    num_trials: Annotated[int, Field(ge=1)]
    """How often each sample is tried."""


class Repeatability(StrictModel):
    num_runs: Annotated[int, Field(ge=2)]
    """How often the whole task is run."""


class RepeatedTask(StrictModel):
    evaluation_key: _NestedKey
    """An evaluation that is on the platform already."""
    task_specification_key: _NestedKey | None = None
    """The key of one of that evaluation's task specifications. Defaults to all of them."""


class TaskSpecification(StrictModel):
    """One task of the platform on one model, or a repetition of another evaluation's tasks."""

    model_config = ConfigDict(
        protected_namespaces=(),
        json_schema_extra=checked(
            rule(
                f"!has(self.model_key) || self.model_key.matches(r'{TEMPLATE}')",
                "an evaluation must not hard-code an entity: "
                + placeholders.replacement("model_key", UNDER_TEST, None),
                fieldPath=".model_key",
            ),
            rule(
                "has(self.task_key) || has(self.inputs)",
                "task_key is required, or else inputs with type: repeatability",
                fieldPath=".task_key",
            ),
        ),
    )

    type: Literal["standard", "repeatability"] | None = None
    """The kind of task. Defaults to standard. A repeatability task has inputs in place of a task_key."""
    key: Key | None = None
    """The prefix of this task's metric names, as in key/accuracy. Defaults to task_key, or to repeatability."""
    task_key: Key | None = None
    """The task, which is on the platform already."""
    model_key: Annotated[str, Field(max_length=250)] | None = None
    """The model under test, as a template."""
    dataset_key: Annotated[str, Field(max_length=250)] | None = None
    """An older way to write task_config.dataset_key."""
    task_config: dict[str, Any] | None = None
    """The task's own settings. A model or a dataset in them must be a template."""
    display_name: Annotated[str, Field(min_length=1, max_length=200)] | None = None
    """The name under which the task is shown."""
    num_samples: Annotated[int, Field(ge=1), Placeholder()] | None = None
    """The number of samples to score. Defaults to all of them."""
    subsampling: Name | None = None
    """How the samples are picked when num_samples is set: head or random."""
    trials: Trials | None = None
    """Try each sample several times."""
    trials_config: Trials | None = None
    """The API's name for trials."""
    repeatability: Repeatability | None = None
    """Run the task several times, to measure how far its results vary."""
    repeatability_config: Repeatability | None = None
    """The API's name for repeatability."""
    inputs: Annotated[list[RepeatedTask], Field(min_length=1, max_length=32)] | None = None
    """For type repeatability: the tasks to repeat."""

    @property
    def name(self) -> str:
        return self.key or self.task_key or "repeatability"

    def field_errors(self) -> Iterator[FieldError]:
        for in_files, in_api in _API_NAMES.items():
            if getattr(self, in_files) and getattr(self, in_api):
                yield FieldError((in_api,), f"is another name for {in_files}: keep one")
        if self.subsampling not in (None, "head", "random") and not template_key(self.subsampling):
            yield FieldError(("subsampling",), "must be head or random")
        if self.dataset_key is not None and "dataset_key" in (self.task_config or ()):
            yield FieldError(("dataset_key",), "is another name for task_config.dataset_key: keep one")
        if self.type == "repeatability":
            for field in _ONLY_STANDARD:
                if getattr(self, field) is not None:
                    yield FieldError(
                        (field,), "does not apply to type repeatability, which repeats its inputs as they are"
                    )
            if not self.inputs:
                yield FieldError(("inputs",), "is required for type repeatability", "missing")
            if not (self.repeatability or self.repeatability_config):
                yield FieldError(("repeatability_config",), "is required for type repeatability", "missing")
        elif self.inputs:
            yield FieldError(("inputs",), "applies only to type: repeatability")
        elif self.task_key is None:
            yield FieldError(("task_key",), "is required", "missing")

    def in_api_form(self) -> dict[str, Any]:
        written = self.model_dump(exclude_none=True, warnings=False)
        if "dataset_key" in written:
            written.setdefault("task_config", {})["dataset_key"] = written.pop("dataset_key")
        return {_API_NAMES.get(field, field): value for field, value in written.items()} | {"key": self.name}

"""LatticeFlow's routes and wire models. docs/reference/evalplatform.md says where they come from."""

from typing import Any, Literal
from urllib.parse import quote

from pydantic import AliasPath, Field

from evalkeeper.providers.http import Count, Id, Number, Wire

KEY_HEADER = "X-LatticeFlow-API-Key"
#: The release whose contract this follows. A server answers 426 to one that it no longer takes.
CLIENT_VERSION = {"X-LatticeFlow-Client-Version": "sdk@3.17.0"}

AI_APPS = "/ai-apps"
EVALUATIONS = "/evaluations"
ENTITIES = {"model": "/models", "dataset": "/datasets"}
#: The default, `reuse`, can serve an earlier result for a model that has changed behind its key.
RUN_CONFIG = {"cache_policy": "update"}


def evaluation(record_id: str) -> str:
    return f"{EVALUATIONS}/{quote(record_id, safe='')}"


def runs(app_id: str, run_id: str | None = None) -> str:
    return f"{AI_APPS}/{quote(app_id, safe='')}/evaluation-runs" + (f"/{quote(run_id, safe='')}" if run_id else "")


class Keyed(Wire):
    id: Id
    key: str


class Evaluation(Keyed):
    description: str | None = None
    display_name: str | None = None
    long_description: str | None = None
    config_spec: list[dict[str, Any]] | None = None
    task_specifications: list[dict[str, Any]]


class Created(Wire):
    id: Id


class TaskError(Wire):
    error_type: str | None = None
    message: str | None = None
    hint: str | None = None


class Failures(Wire):
    num_errors: Count
    num_total: Count


class Progress(Wire):
    progress: Number = None


class Metric(Wire):
    metric_key: str | None = None
    values: dict[Id, Number]


class TaskResult(Wire):
    key: Id
    evaluated_entity_type: str | None = None
    evaluated_entity_id: str | None = None
    task_config: dict[str, Any] | None = None
    result_status: str | None = None
    errors: list[TaskError] | None = None
    failures: Failures | None = None
    progress: Progress | None = None
    is_cached: bool | None = None
    metrics: list[Metric] | None = None


class Run(Created):
    execution_status: Literal["not_started", "pending", "cancelled", "finished"]
    task_results: list[TaskResult] | None = None


class Task(Keyed):
    definition: dict[str, Any]
    config_spec: list[dict[str, Any]] | None = None


class Dataset(Keyed):
    data_version: str = Field(validation_alias=AliasPath("dataset_metadata", "data_version"))


class Model(Keyed):
    config: dict[str, Any]
    adapter_id: str


class ModelAdapter(Keyed):
    process_input: Any = None
    process_output: Any = None


class Entities(Wire):
    """What a run used."""

    tasks: list[Task] = Field(validation_alias=AliasPath("tasks", "tasks"))
    datasets: list[Dataset] = Field(validation_alias=AliasPath("datasets", "datasets"))
    models: list[Model] = Field(validation_alias=AliasPath("models", "models"))
    model_adapters: list[ModelAdapter] = Field(validation_alias=AliasPath("model_adapters", "model_adapters"))

"""Names LatticeFlow's routes, and models its replies. docs/hosted/latticeflow.md says where they come from."""

from typing import Any, Literal
from urllib.parse import quote

from pydantic import AliasPath, Field

from evalkeeper.domain.records.replies import Count, Id, Number, Wire

KEY_HEADER = "X-LatticeFlow-API-Key"
#: The client follows this release's contract. A server answers 426 to a release that it no longer accepts.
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


class KeyedRecord(Wire):
    id: Id
    key: str


class StoredEvaluation(KeyedRecord):
    description: str | None = None
    display_name: str | None = None
    long_description: str | None = None
    config_spec: list[dict[str, Any]] | None = None
    task_specifications: list[dict[str, Any]]


class CreatedRecord(Wire):
    id: Id


class TaskError(Wire):
    error_type: str | None = None
    message: str | None = None
    hint: str | None = None


class SampleFailures(Wire):
    num_errors: Count
    num_total: Count


class LatticeFlowProgress(Wire):
    progress: Number = None


class LatticeFlowMetric(Wire):
    metric_key: str | None = None
    values: dict[Id, Number]


class TaskResult(Wire):
    key: Id
    evaluated_entity_type: str | None = None
    evaluated_entity_id: str | None = None
    task_config: dict[str, Any] | None = None
    result_status: str | None = None
    errors: list[TaskError] | None = None
    failures: SampleFailures | None = None
    progress: LatticeFlowProgress | None = None
    is_cached: bool | None = None
    metrics: list[LatticeFlowMetric] | None = None


class LatticeFlowRun(CreatedRecord):
    execution_status: Literal["not_started", "pending", "cancelled", "finished"]
    task_results: list[TaskResult] | None = None


class LatticeFlowTask(KeyedRecord):
    definition: dict[str, Any]
    config_spec: list[dict[str, Any]] | None = None


class LatticeFlowDataset(KeyedRecord):
    data_version: str = Field(validation_alias=AliasPath("dataset_metadata", "data_version"))


class LatticeFlowModel(KeyedRecord):
    config: dict[str, Any]
    adapter_id: str


class ModelAdapter(KeyedRecord):
    process_input: Any = None
    process_output: Any = None


class LatticeFlowEntities(Wire):
    """Lists the tasks, datasets and models that a run used."""

    tasks: list[LatticeFlowTask] = Field(validation_alias=AliasPath("tasks", "tasks"))
    datasets: list[LatticeFlowDataset] = Field(validation_alias=AliasPath("datasets", "datasets"))
    models: list[LatticeFlowModel] = Field(validation_alias=AliasPath("models", "models"))
    model_adapters: list[ModelAdapter] = Field(validation_alias=AliasPath("model_adapters", "model_adapters"))

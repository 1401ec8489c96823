"""From a request to a stored run."""

from sqlalchemy import Connection

from evalkeeper.domain.digest import digest
from evalkeeper.domain.params import check_params, effective_params
from evalkeeper.domain.problems import did_you_mean
from evalkeeper.platform.catalog import entries
from evalkeeper.platform.errors import Conflict, NotFound, Refused, listed
from evalkeeper.platform.metrics.registry import METRICS
from evalkeeper.platform.runs.compatibility import check_metrics
from evalkeeper.platform.runs.plan import MetricPlan, Plan
from evalkeeper.platform.runs.request import RunRequest
from evalkeeper.platform.schemas import SUT_RESPONSE
from evalkeeper.platform.store import datasets, entities, eval_configs, metric_configs, runs
from evalkeeper.platform.store.database import Database


def launch(database: Database, request: RunRequest, idempotency_key: str | None) -> tuple[runs.Run, bool]:
    """The run, and whether this call made it.

    One write transaction holds it all: two requests with one key cannot both launch, and a metric config
    cannot change between being read and being pinned.
    """
    request_digest = digest(request.model_dump(exclude_none=True, exclude={"workspace_id"}))
    with database.write() as db:
        # Before any check, so that a repeat finds its run even though its eval config has gone since.
        if idempotency_key is not None and (run := runs.with_key(db, request.workspace, idempotency_key)):
            if run.request_digest != request_digest:
                raise Conflict(
                    f"this Idempotency-Key launched run {run.id} with a different body",
                    "IdempotencyKeyReused",
                )
            return run, False
        try:
            plan, version_seq = _resolve(db, request)
        except NotFound as error:
            raise Refused(error.message) from None
        return runs.create(db, request.workspace, plan, version_seq, idempotency_key, request_digest), True


def _resolve(db: Connection, request: RunRequest) -> tuple[Plan, int]:
    workspace = request.workspace
    if request.eval_config_id is not None:
        request = request.completed_from(eval_configs.get(db, workspace, request.eval_config_id).content)
    if request.project is None or request.dataset is None:
        raise Refused("project and dataset are required, in the body or from its eval_config_id")
    project = entities.get_project(db, workspace, request.project)
    dataset = datasets.get(db, workspace, request.dataset, project)
    sut = entities.get_sut(db, workspace, request.sut_id) if request.sut_id else None
    connection = _connection(db, workspace, request.connection_id or (sut.connection_id if sut else None))
    judge_connection = _connection(db, workspace, request.judge_connection_id)

    names = list(dict.fromkeys(request.metrics or project.metrics))
    if not names:
        raise Refused(f"no metrics: the run names none, and project {project.name!r} has no defaults")
    check_metrics(names, dataset.schema_name, dataset.column_names + ([SUT_RESPONSE] if connection else []))
    _check_computed(request, names)

    plan = Plan(
        eval_config_id=request.eval_config_id,
        project=project.name,
        dataset=dataset.ref,
        row_count=dataset.row_count,
        sut_id=request.sut_id,
        connection=connection,
        judge_connection=judge_connection,
        metrics=[_plan_metric(db, request, name) for name in names],
        thresholds=request.thresholds or {},
        tags=request.tags or {},
    )
    return plan, dataset.seq


def _connection(db: Connection, workspace: str, connection_id: str | None) -> entries.Connection | None:
    return entities.get_connection(db, workspace, connection_id) if connection_id else None


def _check_computed(request: RunRequest, names: list[str]) -> None:
    """A setting for a metric that is not computed would be ignored, and a threshold would gate nothing."""
    faults = [
        f"{field} names {metric!r}, which this run does not compute: {did_you_mean(metric, names)}"
        for field in ("thresholds", "metric_config_refs", "metric_configs", "op_config")
        for metric in getattr(request, field) or {}
        if metric not in names
    ]
    if faults:
        raise Refused(listed(faults))


def _plan_metric(db: Connection, request: RunRequest, name: str) -> MetricPlan:
    metric = METRICS[name]
    pinned = None
    if pin := (request.metric_config_refs or {}).get(name):
        key = metric_configs.Key(name, pin.config_name, pin.config_version)
        if (pinned := metric_configs.find(db, request.workspace, key)) is None:
            raise Refused(f"{key} is not in workspace {request.workspace!r}")
    layers = {
        "metric_config_refs": pinned.params if pinned else {},
        "metric_configs": (request.metric_configs or {}).get(name, {}),
        "op_config": (request.op_config or {}).get(name, {}),
    }
    for field, layer in layers.items():
        check_params(layer, metric.config_schema, f"{field}.{name}")
    params = effective_params(metric.default_params, *layers.values())
    check_params(params, metric.config_schema, name, complete=True)
    return MetricPlan(name=name, params=params, pin=pin, pin_id=pinned.id if pinned else None)

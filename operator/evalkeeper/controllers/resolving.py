"""Looks up what a config names. Done on each reconcile, and again before each launch."""

from collections.abc import Mapping

from evalkeeper.domain.content import Content, Pin, split_dataset
from evalkeeper.domain.document import ROOT, Sketch
from evalkeeper.domain.entities import Dataset, Project, Record
from evalkeeper.domain.faults import Fault, Path, refusal
from evalkeeper.domain.plan import Plan, make_plan
from evalkeeper.domain.problems import Missing, Reason
from evalkeeper.providers.port import Platform

_FIX = "correct the name, or create it there"


async def resolve(platform: Platform, content: Content, ceilings: Mapping[str, float]) -> Plan:
    plan = await check(platform, Sketch(content), ceilings)
    assert plan is not None
    return plan


async def check(platform: Platform, sketch: Sketch, ceilings: Mapping[str, float]) -> Plan | None:
    """Checks all that is known of a template. There is a plan only where the metrics are known."""
    content, registry = sketch.content, await platform.registry()
    project = await platform.project(content.project) if sketch.knows("project") else Project(())
    if project is None:
        raise _missing(Reason.PROJECT_NOT_FOUND, ("project",), "project", content.project)
    dataset = await _dataset(platform, content) if sketch.knows("project") and sketch.knows("dataset") else None
    plan = make_plan(content, ceilings, registry, project, dataset) if sketch.knows_metrics else None
    await _check_entities(platform, sketch)
    return plan


async def _check_entities(platform: Platform, sketch: Sketch) -> None:
    content = sketch.content
    if content.sut_id and sketch.knows("sut_id") and not await platform.has_sut(content.sut_id):
        raise _missing(Reason.SUT_NOT_FOUND, ("sut_id",), "SUT", content.sut_id)
    for field in ("judge_connection_id",) if content.targets else ("connection_id", "judge_connection_id"):
        connection = getattr(content, field)
        if connection and sketch.knows(field) and not await platform.connection(connection):
            raise _missing(Reason.CONNECTION_NOT_FOUND, (field,), "connection", connection)
    for selection in content.selections:
        path, partition = (*selection.path, "partition_id"), selection.partition_id
        if not (partition and sketch.knows(*path) and sketch.knows("project")):
            continue
        found = await platform.partition(partition, content.project)
        if found is None:
            raise _missing(Reason.PARTITION_NOT_FOUND, path, "partition", partition)
        written = selection.partition_type if sketch.knows(*selection.path, "partition_type") else None
        if found.type and written not in (None, found.type):
            fault = Fault((*ROOT, *selection.path, "partition_type"), f"{partition} is a {found.type} partition")
            raise refusal(Reason.INVALID_SPEC, [fault])


def _missing(reason: Reason, path: Path, what: str, name: str) -> Missing:
    return Missing(reason, str(Fault((*ROOT, *path), f"the platform has no {what} {name!r}: {_FIX}")))


async def stored_pin(platform: Platform, pin: Pin) -> Record:
    """A pin that no object declares may name a record that is already on the platform."""
    record = await platform.metric_configs.find(pin)
    if record is None:
        raise Missing(
            Reason.PIN_NOT_FOUND,
            f"spec.content.metric_config_refs.{pin.metric}: neither a MetricConfig in this namespace nor the "
            f"platform has {pin}: correct config_name and config_version, or apply the MetricConfig",
        )
    return record


async def _dataset(platform: Platform, content: Content) -> Dataset:
    name, version = split_dataset(content.dataset)
    dataset = await platform.dataset(content.dataset, content.project)
    if dataset and version in (None, dataset.version):
        return dataset
    if version is not None and (latest := await platform.dataset(name, content.project)):
        cause = f"{name!r} has no version {version} on the platform, where the latest is {name}@v{latest.version}"
    else:
        cause = f"project {content.project!r} has no dataset {name!r} on the platform: {_FIX}"
    raise Missing(Reason.DATASET_NOT_FOUND, f"spec.content.dataset: {cause}")

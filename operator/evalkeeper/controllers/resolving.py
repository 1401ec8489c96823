"""Looks up what a config names. Done on each reconcile, and again before each launch."""

from collections.abc import Mapping

from evalkeeper.domain.content import Content, Pin, split_dataset
from evalkeeper.domain.entities import Dataset, Record
from evalkeeper.domain.plan import Plan, make_plan
from evalkeeper.domain.problems import Missing, Reason
from evalkeeper.providers.port import Platform

_FIX = "correct the name, or create it there"


async def resolve(platform: Platform, content: Content, ceilings: Mapping[str, float]) -> Plan:
    registry = await platform.registry()
    project = await platform.project(content.project)
    if project is None:
        message = f"spec.content.project: the platform has no project {content.project!r}: {_FIX}"
        raise Missing(Reason.PROJECT_NOT_FOUND, message)
    plan = make_plan(content, ceilings, registry, project, await _dataset(platform, content))
    if content.sut_id and not await platform.has_sut(content.sut_id):
        raise Missing(Reason.SUT_NOT_FOUND, f"spec.content.sut_id: the platform has no SUT {content.sut_id!r}: {_FIX}")
    for field in ("connection_id", "judge_connection_id"):
        if (connection := getattr(content, field)) and not await platform.has_connection(connection):
            message = f"spec.content.{field}: the platform has no connection {connection!r}: {_FIX}"
            raise Missing(Reason.CONNECTION_NOT_FOUND, message)
    return plan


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
    dataset = await platform.dataset(content.dataset, content.project)
    if dataset is None or split_dataset(content.dataset)[1] not in (None, dataset.version):
        raise Missing(
            Reason.DATASET_NOT_FOUND,
            f"spec.content.dataset: project {content.project!r} has no dataset {content.dataset!r} on the "
            f"platform: {_FIX}",
        )
    return dataset

"""Stores the content that a run will use as a snapshot on the platform, which is never updated or deleted."""

from collections.abc import Iterable

from evalkeeper.domain.config.content import Content, Pin
from evalkeeper.domain.config.inputs import DatasetIdentity
from evalkeeper.domain.config.parameters import ROOT
from evalkeeper.domain.config.plan import Plan
from evalkeeper.domain.digest import digest, short
from evalkeeper.domain.errors import Invalid, Missing, Reason
from evalkeeper.domain.records.entities import Record
from evalkeeper.domain.records.ownership import SNAPSHOT, marked
from evalkeeper.providers.port import ConfigPlatform, Contended, LookupCache, uncached
from evalkeeper.resources.evalconfig import EvalConfigSpec, EvalConfigStatus


async def stored_pin(platform: ConfigPlatform, pin: Pin) -> Record:
    """Returns the platform's record of a pinned metric config that no MetricConfig declares."""
    record = await platform.metric_configs.find(pin)
    if record is None:
        cause = f"neither a MetricConfig in this namespace nor the platform has {pin}"
        fix = "correct config_name and config_version, or apply the MetricConfig"
        raise Missing.at(Reason.PIN_NOT_FOUND, (*ROOT, "metric_config_refs", pin.metric), f"{cause}: {fix}")
    return record


async def find_snapshot(platform: ConfigPlatform, name: str, expected_digest: str) -> Record | None:
    record = await platform.eval_configs.find(name)
    if record is not None and digest(record.body) != expected_digest:
        raise Invalid(
            Reason.SNAPSHOT_TAMPERED,
            f"the snapshot {name} was changed on the platform, so no run may use it: restore or delete it there",
        )
    return record


def fixed_datasets(spec: EvalConfigSpec, content: Content, plan: Plan) -> list[DatasetIdentity]:
    """Lists the datasets whose rows must not change: those named with @vN, and all those of a frozen config."""
    if rows := plan.inputs.dataset:
        return [rows] if content.dataset == str(rows) else []
    named = ((name.partition(" "), rows) for name, rows in plan.inputs.entities.items() if spec.frozen)
    return [DatasetIdentity(key, None, rows) for (kind, _, key), rows in named if kind == "dataset"]


def check_rows(status: EvalConfigStatus, datasets: Iterable[DatasetIdentity]) -> None:
    """Refuses a dataset version whose rows differ from those that the config has used.

    After a restore of the platform's database, the next load can give a version's number to other rows.
    """
    noted = {each.dataset: each.digest for each in status.datasets or ()}
    for rows in datasets:
        if rows.digest and (earlier := noted.get(str(rows), rows.digest)) != rows.digest:
            fix = (
                "load the rows that you mean, and name their version"
                if rows.version
                else "restore them, or unfreeze the config"
            )
            raise Invalid(
                Reason.DATASET_CHANGED,
                f"the dataset {rows} has other rows on the platform ({short(rows.digest)}) than when this "
                f"config froze or used it ({short(earlier)}): {fix}",
            )


async def freeze(platform: ConfigPlatform, config_name: str, plan: Plan, shared: LookupCache = uncached) -> Record:
    """Returns the snapshot of the plan's content, and creates it if needed.

    Equal content shares one snapshot, whoever stored it.
    """
    name = plan.snapshot_name(config_name)
    if existing := await shared(find_snapshot, platform, name, plan.digest):
        return existing
    description = marked(f"Frozen copy of {config_name}. Do not edit.", SNAPSHOT)
    try:
        return await platform.eval_configs.create(name, description, plan.content.document())
    except Contended:
        if raced := await find_snapshot(platform, name, plan.digest):
            return raced
        raise

"""Immutable copies of what a run uses, named by their content. They are never updated or deleted."""

from evalkeeper.domain.digest import digest
from evalkeeper.domain.entities import Record
from evalkeeper.domain.ownership import SNAPSHOT, marked
from evalkeeper.domain.plan import Plan
from evalkeeper.domain.problems import Invalid, Reason
from evalkeeper.providers.port import Contended, Platform


async def find_snapshot(platform: Platform, name: str, expected_digest: str) -> Record | None:
    record = await platform.eval_configs.find(name)
    if record is not None and digest(record.body) != expected_digest:
        raise Invalid(
            Reason.SNAPSHOT_TAMPERED,
            f"the snapshot {name} was changed on the platform, so no run may use it: restore or delete it there",
        )
    return record


async def freeze(platform: Platform, config_name: str, plan: Plan) -> Record:
    """Equal content shares one snapshot, whoever stored it."""
    name = plan.snapshot_name(config_name)
    if existing := await find_snapshot(platform, name, plan.digest):
        return existing
    description = marked(f"Frozen copy of {config_name}. Do not edit.", SNAPSHOT)
    try:
        return await platform.eval_configs.create(name, description, plan.content.document())
    except Contended:
        if raced := await find_snapshot(platform, name, plan.digest):
            return raced
        raise

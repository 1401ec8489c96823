"""What a run will use, as the platform has it now."""

from collections.abc import Mapping

from evalkeeper.domain.content import Content, Pin
from evalkeeper.domain.document import Sketch
from evalkeeper.domain.entities import Record
from evalkeeper.domain.plan import Plan
from evalkeeper.domain.problems import Missing, Reason
from evalkeeper.domain.tasks import Tasks
from evalkeeper.providers.port import Platform


async def resolve(platform: Platform, content: Content | Tasks, ceilings: Mapping[str, float]) -> Plan:
    plan = await platform.check(Sketch(content), ceilings)
    assert plan is not None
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

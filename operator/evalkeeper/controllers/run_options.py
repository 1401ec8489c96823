"""An EvalConfig's `repeats` and `tokenBudget`, checked against the platform. `lint --live` asks the same."""

from dataclasses import replace

from evalkeeper.domain.errors import FieldError, Invalid, Reason, invalid_fields
from evalkeeper.domain.inputs import NO_CONNECTION
from evalkeeper.domain.plan import Plan
from evalkeeper.domain.validation import unrepeatable
from evalkeeper.providers.port import ConfigPlatform
from evalkeeper.resources.evalconfig import ONLY_BUILT_IN, EvalConfigSpec


async def check_options(platform: ConfigPlatform, spec: EvalConfigSpec, plan: Plan | None) -> None:
    refused = [field for field in spec.run_options if not await platform.honours(field)]
    if refused:
        raise invalid_fields(Reason.UNSUPPORTED, [FieldError(("spec", field), ONLY_BUILT_IN) for field in refused])
    if plan and (
        cause := unrepeatable(spec.repeats or 1, plan.rows, calls_a_model=plan.inputs.connection != NO_CONNECTION)
    ):
        raise Invalid.at(Reason.INVALID_SPEC, ("spec", "repeats"), cause)


async def with_options(platform: ConfigPlatform, spec: EvalConfigSpec, plan: Plan) -> Plan:
    await check_options(platform, spec, plan)
    return replace(plan, inputs=replace(plan.inputs, repeats=spec.repeats or 1))

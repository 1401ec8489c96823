"""Checks each platform route that the operator reads. Routes that write are not tried."""

from collections.abc import AsyncIterator, Awaitable
from typing import Any

from evalkeeper.doctor.check import Check, CheckStatus
from evalkeeper.domain.errors import ReconcileError, SettingsError
from evalkeeper.domain.records.replies import Wire
from evalkeeper.providers.aip import wire
from evalkeeper.providers.aip.client import Aip
from evalkeeper.providers.port import Absent
from evalkeeper.providers.settings import PlatformSettings


async def check_platform(namespace: str | None = None) -> AsyncIterator[Check]:
    """Checks the platform in the namespace's workspace, or in the shared workspace if the namespace is None."""
    try:
        settings = PlatformSettings.load_if_set()
    except SettingsError as error:
        yield Check("platform", CheckStatus.WARN, f"to check it from here, {error}")
        return
    if settings is None:
        yield Check("platform", CheckStatus.SKIP, "to check it from here, set AIP_API_URL and AIP_TOKEN")
        return
    try:
        async with settings.connect() as aip:
            async for check in _routes(aip, namespace):
                yield check
    except ReconcileError as problem:
        yield Check("platform", CheckStatus.FAIL, problem.message)


async def _routes(aip: Aip, namespace: str | None) -> AsyncIterator[Check]:
    try:
        count = len(await aip.registry())
        aip = await aip.within(namespace) if namespace else aip
    except ReconcileError as problem:
        yield Check(f"GET {wire.REGISTRY}", CheckStatus.FAIL, problem.message)
        return
    result = CheckStatus.OK if count else CheckStatus.FAIL
    yield Check(f"GET {wire.REGISTRY}", result, f"{aip.address} has {count} metrics")
    declared: tuple[str, ...] = ()
    if aip.datasets:
        yield Check("workspace", CheckStatus.OK, f"{namespace} has its own: {aip.api.workspace}")
        declared = wire.DECLARED_DATASETS, wire.DECLARED_CONNECTIONS
    samples: dict[str, dict[str, Any]] = {}
    for route in (wire.EVAL_CONFIGS, wire.METRIC_CONFIGS, wire.RUNS, *declared):
        yield await _check_route(route, _sample(aip, route, samples))
    for route, model, ref in _item_routes(samples):
        if ref:
            # One result with no texts shows that the route works, however large the run's rows are.
            query = {"page": 1, "page_size": 1, wire.MAX_TEXT_LENGTH: 0} if model is wire.AipResultsPage else {}
            path = route.replace("/{id}", wire.item("", str(ref)))
            yield await _check_route(route, aip.api.get(model, path, **query), ref)
        else:
            yield Check(f"GET {route}", CheckStatus.SKIP, "the platform has no record to try it on yet")
    yield await _idempotency(aip)


def _item_routes(samples: dict[str, dict[str, Any]]) -> list[tuple[str, type[Wire], object]]:
    """Returns the routes that read one item, each with a name or id taken from the sampled records."""
    content, run = samples.get(wire.EVAL_CONFIGS, {}).get("content"), samples.get(wire.RUNS, {})
    named = {**run, **(content if isinstance(content, dict) else {})}
    return [
        (f"{wire.PROJECTS}/{{id}}", wire.AipProject, named.get("project")),
        (f"{wire.DATASETS}/{{id}}", wire.AipDataset, named.get("dataset")),
        (f"{wire.SUTS}/{{id}}", wire.AipEntity, named.get("sut_id")),
        (f"{wire.CONNECTIONS}/{{id}}", wire.AipEntity, named.get("connection_id")),
        (f"{wire.RUNS}/{{id}}", wire.AipRun, run.get("id")),
        (f"{wire.RUNS}/{{id}}/results", wire.AipResultsPage, run.get("id")),
    ]


async def _sample(aip: Aip, route: str, samples: dict[str, dict[str, Any]]) -> None:
    """Lists one record of a route, and keeps it in `samples`."""
    page = await aip.api.get(wire.AipPage, route, page=1, per_page=1)
    samples[route] = page.items[0] if page.items else {}


async def _check_route(route: str, call: Awaitable[object], ref: object = None) -> Check:
    try:
        await call
    except ReconcileError as problem:
        # A record that a stored config names may since have been deleted, which is no fault of the route.
        result = CheckStatus.WARN if ref and isinstance(problem, Absent) else CheckStatus.FAIL
        return Check(f"GET {route}", result, problem.message)
    return Check(f"GET {route}", CheckStatus.OK, f"read {ref}" if ref else "answers")


async def _idempotency(aip: Aip) -> Check:
    name = f"GET {wire.CAPABILITIES}"
    try:
        if await aip.declares_idempotency():
            return Check(name, CheckStatus.OK, "declares idempotency keys")
    except ReconcileError as problem:
        return Check(name, CheckStatus.FAIL, problem.message)
    return Check(name, CheckStatus.WARN, "declares no idempotency keys, so a launch in doubt can end in LaunchUnknown")

"""Implements the platform port for LatticeFlow's API."""

import re
from collections.abc import AsyncIterator, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from http import HTTPStatus
from types import MappingProxyType
from typing import Any, NoReturn, Self

from evalkeeper.domain.config.content import PartialConfig, Pin
from evalkeeper.domain.config.inputs import Endpoint, Inputs
from evalkeeper.domain.config.plan import ParamsByMetric, Plan
from evalkeeper.domain.datasets.unscorable_rows import UnscorableRows
from evalkeeper.domain.errors import Invalid, Missing, Reason
from evalkeeper.domain.records.entities import Dataset, Metric, Record
from evalkeeper.domain.records.run_results import ResultRow, Results
from evalkeeper.domain.records.run_state import Run, RunState
from evalkeeper.domain.verdict.limits import Limit, OwnLimits
from evalkeeper.providers.http import Session, body_of, read
from evalkeeper.providers.latticeflow import wire
from evalkeeper.providers.latticeflow.config import RenderedEvaluation, stored_form
from evalkeeper.providers.latticeflow.results import content_of, results_of, run_of, scored_by
from evalkeeper.providers.latticeflow.task_specification import KEY
from evalkeeper.providers.port import Absent, Contended, LaunchRequest, LookupCache, Unauthorized, Unavailable, uncached


class LatticeFlowApi:
    def __init__(self, session: Session) -> None:
        self.session = session

    async def call(self, method: str, path: str, body: Mapping[str, Any] | None = None, /, **query: str) -> Any:
        reply = await self.session.send(method, path, query=query, body=body, headers=wire.CLIENT_VERSION)
        if reply.status == HTTPStatus.UPGRADE_REQUIRED:
            (version,) = wire.CLIENT_VERSION.values()
            message = f"the platform at {self.session.url} answered HTTP 426, refusing the client version {version}"
            raise Unauthorized(f"{message}: upgrade evalkeeper", Reason.CLIENT_REFUSED)
        return body_of(self.session, f"{method} {path}", reply, "message")

    async def items(self, path: str, **query: str) -> list[dict[str, Any]]:
        """Returns the items of a list. The reply holds them under the route's name, and has no pages."""
        name, reply = path.rpartition("/")[2].replace("-", "_"), await self.call("GET", path, **query)
        found = reply.get(name) if isinstance(reply, dict) else None
        if not isinstance(found, list):
            raise Unavailable(f"the platform at {self.session.url} sent no list of {name}")
        return [each for each in found if isinstance(each, dict)]

    async def by_key(self, path: str, key: str) -> dict[str, Any] | None:
        return next((each for each in await self.items(path, key=key) if each.get("key") == key), None)


@dataclass(frozen=True)
class Evaluations:
    """Implements the port's `Store` on LatticeFlow's evaluations, which are its eval configs."""

    api: LatticeFlowApi

    async def find(self, key: str) -> Record | None:
        found = await self.api.by_key(wire.EVALUATIONS, key)
        return self._record(found) if found else None

    async def listing(self, max_pages: int) -> AsyncIterator[tuple[str, Record]]:
        for record in map(self._record, await self.api.items(wire.EVALUATIONS)):
            yield record.name, record

    async def create(self, key: str, description: str, body: Mapping[str, Any]) -> Record:
        if not re.fullmatch(KEY, key):
            message = f"LatticeFlow takes only letters, digits, _ and - in a key, so not {key!r}"
            raise Invalid(Reason.INVALID_SPEC, f"spec.configName: {message}: recreate this object with such a name")
        return self._record(
            await self.api.call("POST", wire.EVALUATIONS, {**body, "key": key, "description": description})
        )

    async def update(self, record_id: str, key: str, description: str, body: Mapping[str, Any]) -> Record:
        document = {**body, "key": key, "description": description}
        try:
            return self._record(await self.api.call("PUT", wire.evaluation(record_id), document))
        except Absent as gone:
            raise Contended(gone.message) from None

    async def delete(self, record_id: str) -> None:
        with suppress(Absent):
            await self.api.call("DELETE", wire.evaluation(record_id))

    def _record(self, data: Any) -> Record:
        stored = read(self.api.session, wire.StoredEvaluation, data)
        return Record(stored.id, stored.description or "", stored_form(stored.model_dump()), name=stored.key)


class NoMetricConfigs:
    """Holds nothing, so that a MetricConfig which was applied by mistake can still be deleted."""

    async def find(self, key: Pin) -> Record | None:
        return None

    async def listing(self, max_pages: int) -> AsyncIterator[tuple[Pin, Record]]:
        for each in dict[Pin, Record]().items():
            yield each

    async def create(self, *_: object) -> NoReturn:
        raise Invalid(Reason.UNSUPPORTED, "LatticeFlow has no metric configs: put the settings in task_config")

    update = delete = create


#: Up to this many runs are polled one by one, because the list of runs has no pages or filter, and holds the app's
#: whole history.
ONE_BY_ONE = 4
_UNKNOWN = "unknown"


class LatticeFlow:
    starts_separately = True
    datasets = connections = None
    calls_pods = False
    unsupported: Mapping[str, str] = MappingProxyType(
        {
            "tags": "LatticeFlow's runs have no tags",
            "runKey": "LatticeFlow's runs have no tags to find an earlier one by",
            "expectModel": "LatticeFlow does not say which model answered",
            "opConfig": "LatticeFlow has no params for a metric: use spec.config",
            "baseline.runId": "LatticeFlow does not say what scored a run: use runRef",
            "baseline.significantOnly": "LatticeFlow gives no rows to take an interval from",
        }
    )

    def __init__(self, session: Session, ai_app: str) -> None:
        self._api = LatticeFlowApi(session)
        self._ai_app = ai_app
        self._app_id: str | None = None
        self.address = f"{session.url} (AI app {ai_app})"
        self.eval_configs = Evaluations(self._api)
        self.metric_configs = NoMetricConfigs()

    @property
    def shared(self) -> Self:
        return self

    async def within(self, namespace: str) -> Self:
        return self

    async def ping(self) -> None:
        await self._find_app()

    async def check(self, partial: PartialConfig, own: OwnLimits, cached: LookupCache = uncached) -> Plan:
        if not isinstance(tasks := partial.content, RenderedEvaluation):
            message = (
                "spec.content is an AIP eval config, but its platform is a LatticeFlow: it needs task_specifications"
            )
            raise Invalid(Reason.WRONG_SHAPE, message)
        await cached(self._find_app)
        contents = {}
        for kind, parameter, key in tasks.entities():
            contents[f"{kind} {key}"] = content = await cached(self._content, kind, key)
            if content is None:
                reason = Reason.MODEL_NOT_FOUND if kind == "model" else Reason.DATASET_NOT_FOUND
                message = f"the parameter {parameter}: the platform has no {kind} {key!r}"
                raise Missing(reason, f"{message}: correct the key, or create it there")
        known = {name: content for name, content in contents.items() if content and content != _UNKNOWN}
        unreported = [f"the content of the {name}" for name in contents if name not in known]
        unreported.append("the tasks' definitions and their own datasets, before a run")
        return replace(tasks.plan(own), inputs=Inputs(entities=known), unreported=tuple(unreported))

    async def registry(self) -> Mapping[str, Metric]:
        await self.metric_configs.create()

    async def dataset(self, ref: str, project: str) -> Dataset | None:
        """Returns None, since a LatticeFlow evaluation has no single dataset."""
        return None

    async def inputs_now(self, pinned: Inputs) -> Inputs:
        return Inputs(entities={name: await self._content(*name.split(" ", 1)) or "gone" for name in pinned.entities})

    async def unscorable_rows(self, inputs: Inputs, params: ParamsByMetric) -> Sequence[UnscorableRows]:
        return ()

    async def scoring_service(self, metric: str, name: str) -> Endpoint:
        raise Invalid(Reason.UNSUPPORTED, f"LatticeFlow has no {metric}: put the scorer in a task")

    async def honours(self, run_option: str) -> bool:
        return False

    async def declares_pruning(self) -> bool:
        return False

    async def declares_idempotency(self) -> bool:
        """Returns True: a second request creates a second run, but only the one that is recorded is ever started."""
        return True

    async def launch(self, request: LaunchRequest) -> Run:
        values = {key: value for key, value in request.values.items() if value is not None}
        body = {"evaluation_id": request.snapshot_id, "config": values, "run_config": wire.RUN_CONFIG}
        created = await self._api.call("POST", await self._runs(), body)
        return Run(read(self._api.session, wire.CreatedRecord, created).id, RunState.CREATED)

    async def start(self, run_id: str) -> None:
        try:
            await self._api.call("POST", await self._runs(run_id), action="start")
        except Contended as conflict:
            raise Unavailable(conflict.message, not_taken=True) from None

    async def find_runs(self, tag: str, value: str) -> Sequence[Run]:
        return ()

    async def run(self, run_id: str) -> Run | None:
        try:
            return run_of(await self._run(run_id), self._api.session.quote)
        except Absent:
            return None

    async def active_runs(self, run_ids: Collection[str]) -> Mapping[str, Run]:
        session = self._api.session
        if len(run_ids) <= ONE_BY_ONE:
            seen = [await self.run(run_id) for run_id in run_ids]
        else:
            listed = (each for each in await self._api.items(await self._runs()) if str(each.get("id")) in run_ids)
            seen = [run_of(read(session, wire.LatticeFlowRun, each), session.quote) for each in listed]
        return {run.id: run for run in seen if run and run.state is RunState.RUNNING}

    async def wait_for_endings(self, run_ids: Collection[str], seconds: float) -> None:
        return None

    async def results(self, run_id: str, keep: Collection[str] = (), limits: Sequence[Limit] = ()) -> Results:
        run = await self._run(run_id)
        if not keep:
            return results_of(run)
        used = await self._api.call("GET", f"{await self._runs(run_id)}/entities")
        return replace(
            results_of(run), scored_by=scored_by(run, read(self._api.session, wire.LatticeFlowEntities, used))
        )

    async def rows(self, run_id: str, max_text_length: int, columns: Collection[str] = ()) -> AsyncIterator[ResultRow]:
        for row in list[ResultRow]():
            yield row

    def redact(self, text: str) -> str:
        return self._api.session.redact(text)

    async def cancel(self, run_id: str) -> None:
        with suppress(Absent, Contended):
            await self._api.call("POST", await self._runs(run_id), action="cancel")

    async def _content(self, kind: str, key: str) -> str | None:
        """Returns a digest of the model or the dataset with this key, or None if there is none."""
        found = await self._api.by_key(wire.ENTITIES[kind], key)
        return (content_of(kind, found) or _UNKNOWN) if found else None

    async def _run(self, run_id: str) -> wire.LatticeFlowRun:
        return read(self._api.session, wire.LatticeFlowRun, await self._api.call("GET", await self._runs(run_id)))

    async def _runs(self, run_id: str | None = None) -> str:
        return wire.runs(self._app_id or await self._find_app(), run_id)

    async def _find_app(self) -> str:
        found = await self._api.by_key(wire.AI_APPS, self._ai_app)
        if found is None:
            message = f"the EvalPlatform's spec.aiApp: the platform has no AI app {self._ai_app!r}"
            raise Missing(Reason.AI_APP_NOT_FOUND, f"{message}: correct the key, or create it there")
        self._app_id = read(self._api.session, wire.KeyedRecord, found).id
        return self._app_id

"""The platform port, over AIP's contract."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from http import HTTPStatus
from typing import Any

from evalkeeper.domain.content import normal_form
from evalkeeper.domain.entities import Dataset, Metric, Project, Results, Run, RunState
from evalkeeper.providers.aip import wire
from evalkeeper.providers.aip.api import Api
from evalkeeper.providers.aip.results import read_results
from evalkeeper.providers.aip.store import AipStore
from evalkeeper.providers.http import Session
from evalkeeper.providers.port import Absent, Contended, LaunchRequest, Unauthorized

MAX_SERVED_MODELS = 8
_HIGHER_IS_BETTER = {"higher_is_better": True, "lower_is_better": False}


class Aip:
    def __init__(self, session: Session, workspace: str | None = None) -> None:
        self._api = api = Api(session, workspace)
        self.address = f"{session.url} (workspace {workspace})" if workspace else session.url
        self.eval_configs = AipStore(api, wire.EVAL_CONFIGS, wire.eval_config_key, "content", ("name",), normal_form)
        self.metric_configs = AipStore(api, wire.METRIC_CONFIGS, wire.metric_config_key, "params", (), dict)

    async def registry(self) -> Mapping[str, Metric]:
        ops = (await self._api.get(wire.Registry, wire.REGISTRY)).ops
        # A workspace's own op comes last, and so hides a global one of the same name.
        return {
            op.name: Metric(
                op.name,
                config_schema=op.config_schema or {},
                higher_is_better=_HIGHER_IS_BETTER.get(op.direction or ""),
                per_row=(op.execution_strategy or op.scorer_contract) != "full_dataset",
            )
            for op in sorted(ops, key=lambda op: op.workspace_id is not None)
            if op.kind in wire.METRIC_KINDS and self._api.in_workspace(op.workspace_id)
        }

    async def project(self, ref: str) -> Project | None:
        found = await self._api.get_if_there(wire.Project, wire.item(wire.PROJECTS, ref))
        return Project(tuple(found.metrics or ())) if found else None

    async def dataset(self, ref: str, project: str) -> Dataset | None:
        found = await self._api.get_if_there(wire.Dataset, wire.item(wire.DATASETS, ref), project=project)
        return Dataset(found.version, found.row_count) if found else None

    async def has_sut(self, sut_id: str) -> bool:
        return await self._api.get_if_there(wire.Entity, wire.item(wire.SUTS, sut_id)) is not None

    async def has_connection(self, connection_id: str) -> bool:
        return await self._api.get_if_there(wire.Entity, wire.item(wire.CONNECTIONS, connection_id)) is not None

    async def declares_idempotency(self) -> bool:
        """A hosted AIP has no such route, and may say so in any way: then it declares nothing."""
        try:
            reply = await self._api.session.send("GET", wire.CAPABILITIES)
        except Unauthorized:
            return False
        declared = reply.json if reply.status == HTTPStatus.OK and isinstance(reply.json, dict) else {}
        return declared.get("idempotency_keys") is True

    async def launch(self, request: LaunchRequest) -> Run:
        body = wire.launch_body(request) | self._api.scope
        headers = {wire.IDEMPOTENCY_HEADER: request.key}
        created = await self._api.call("POST", wire.RUNS, body=body, headers=headers)
        # The documented reply has only an id and a url. The state is read again before anything rests on it.
        return self._run({"status": "pending"} | created if isinstance(created, dict) else created)

    async def find_runs(self, key: str) -> Sequence[Run]:
        listed = self._api.items(wire.RUNS, {"tag": f"{wire.LAUNCH_TAG}:{key}"})
        return [
            self._run(each)
            async for each in listed
            if isinstance(tags := each.get("tags"), dict) and tags.get(wire.LAUNCH_TAG) == key
        ]

    async def run(self, run_id: str) -> Run | None:
        try:
            return self._run(await self._api.call("GET", wire.item(wire.RUNS, run_id)))
        except Absent:
            return None

    async def results(self, run_id: str) -> Results:
        return await read_results(self._api, run_id)

    async def cancel(self, run_id: str) -> None:
        """A run that is gone, or has just finished, needs no cancelling."""
        with suppress(Absent, Contended):
            await self._api.call("POST", wire.run_cancel(run_id))

    def _run(self, data: Any) -> Run:
        run, quote = self._api.read(wire.Run, data), self._api.session.quote
        return Run(
            run.id,
            RunState(run.status),
            gate_failed=run.gate == "failed",
            progress=run.progress,
            tags={key: str(value) for key, value in (run.tags or {}).items()},
            dataset=run.dataset and quote(run.dataset),
            served_models=tuple(quote(name, 200) for name in sorted(set(run.served_models or ()))[:MAX_SERVED_MODELS]),
            url=run.url and quote(run.url, 500),
            error=run.error and quote(run.error),
        )

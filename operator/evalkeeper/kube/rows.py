"""Reads the rows of EvalRuns with the key in each one's status, through the API server's service proxy."""

import re
from collections.abc import Sequence
from http import HTTPStatus

from evalkeeper.domain.rows import READ_KEY_HEADER, Row, RowLimit, RowPage, RowQuery, SliceCounts
from evalkeeper.kube.client import Kube, KubeError, path_of
from evalkeeper.kube.service_proxy import ServiceProxy
from evalkeeper.providers.aip.client import Aip
from evalkeeper.providers.aip.rows import KeyedRuns, NoRows, RunRows
from evalkeeper.providers.http import Credentials, Session
from evalkeeper.resources.base import KubeObject
from evalkeeper.resources.evalrun import EVAL_RUN, EvalRun

_USE_A_TOKEN = "set AIP_API_URL and AIP_TOKEN"


class RowReader:
    """Every method may raise a ReconcileError, whose message says why there are no rows. It needs no closing.

    With `platform`, a client that has the platform's token, it asks that and uses no key.
    """

    def __init__(self, kube: Kube, platform: Aip | None = None) -> None:
        self._kube, self._platform = kube, platform

    async def page(self, run: EvalRun, query: RowQuery) -> RowPage:
        """Also while the run is being scored."""
        return await (await self._rows_of(run)).page(query, row_limits(run))

    async def slices(self, run: EvalRun, column: str) -> SliceCounts:
        return await (await self._rows_of(run)).slices(column)

    async def side_by_side(self, a: EvalRun, b: EvalRun, query: RowQuery) -> tuple[Sequence[Row | None], RowPage]:
        """A page of B, to which the filters apply, and before it A's row for each of those, where A has one."""
        earlier, page = await self._rows_of(a), await self.page(b, query)
        return await earlier.counterparts(page.rows, query), page

    async def whole(self, run: EvalRun, other: EvalRun | None = None) -> Aip | KeyedRuns:
        """For `build_report` on a run, with its baseline, or for `build_diff` on two."""
        if self._platform:
            return await self._platform.within(run.meta.namespace)
        runs: dict[str, Aip | str] = {}
        if other is None and run.status.baseline:
            try:
                other = await self._baseline_of(run)
            except NoRows as lacking:
                runs[run.status.baseline.run_id] = lacking.message
        for each in filter(None, (other, run)):
            if run_id := each.status.run_id:
                try:
                    runs[run_id] = self._keyed(each)
                except NoRows as lacking:
                    runs[run_id] = lacking.message
        return KeyedRuns(run.status.launch.platform if run.status.launch else "", runs)

    async def _rows_of(self, run: EvalRun) -> RunRows:
        if run.status.run_id is None:
            raise NoRows("the EvalRun names no run on a platform")
        client = await self._platform.within(run.meta.namespace) if self._platform else self._keyed(run)
        return RunRows(client, run.status.run_id)

    def _keyed(self, run: EvalRun) -> Aip:
        access = run.status.rows
        if access is None:
            raise NoRows(f"its status has no key, which only the built-in platform gives: {_USE_A_TOKEN}")
        if access.service is None:
            raise NoRows(f"the operator's URL for the platform names no Service of the cluster: {_USE_A_TOKEN}")
        # An id such as ".." would lead the request, with the user's credentials, to another path of the API server.
        if not re.fullmatch(r"[\w-]+", run.status.run_id or ""):
            raise NoRows(f"the run's id is not one of the built-in platform's: {_USE_A_TOKEN}")
        credentials = Credentials(lambda: access.key, f"the status of {run}", READ_KEY_HEADER, prefix="")
        transport = ServiceProxy(self._kube, access.service)
        return Aip(Session(f"http://{access.service.host}", credentials, transport=transport))

    async def _baseline_of(self, run: EvalRun) -> EvalRun:
        """An EvalRun of the baseline's platform run that the user may read, since only that holds its key."""
        baseline, namespace = run.status.baseline, run.meta.namespace
        assert baseline is not None
        try:
            named = baseline.run_name and await self._kube.get(path_of(EVAL_RUN, namespace, baseline.run_name))
            if named and named.get("status", {}).get("runId") == baseline.run_id:
                return KubeObject(EVAL_RUN, named)
            async for page in self._kube.pages(path_of(EVAL_RUN, namespace)):
                for each in page["items"]:
                    if each.get("status", {}).get("runId") == baseline.run_id:
                        return KubeObject(EVAL_RUN, each)
        except KubeError as error:
            if error.status != HTTPStatus.FORBIDDEN:
                raise NoRows(str(error)) from None
            raise NoRows(f"you may not read the EvalRun of run {baseline.run_id}, which holds its key") from None
        raise NoRows(f"no EvalRun in {namespace} holds the key of run {baseline.run_id}: {_USE_A_TOKEN}")


def row_limits(run: EvalRun) -> list[RowLimit]:
    """The limit of each gate, as if each row were held to it alone."""
    return [
        RowLimit(**vars(gate.scope), comparison=gate.comparison, limit=gate.threshold, where=gate.where or {})
        for gate in run.status.thresholds or ()
    ]

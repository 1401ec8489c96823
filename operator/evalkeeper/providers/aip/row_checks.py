"""Asks the built-in platform which of a dataset's rows the metrics could never score."""

import asyncio
from collections.abc import Mapping, Sequence
from typing import Any

from evalkeeper.domain.config.inputs import Inputs
from evalkeeper.domain.datasets.unscorable_rows import UnscorableRows
from evalkeeper.domain.digest import digest
from evalkeeper.domain.errors import Invalid, Reason, Waiting
from evalkeeper.domain.records.replies import MetricRowCheck, RowCheck
from evalkeeper.providers.aip import wire
from evalkeeper.providers.aip.api import AipApi

_REMEMBERED = 1024


class RowChecks:
    """Remembers the platform's answers, which depend only on the rows, the params and the metrics' versions."""

    def __init__(self) -> None:
        #: The platform's registry says whether it has the route.
        self.supported = False
        self._answers: dict[str, Sequence[UnscorableRows]] = {}
        self._in_flight: dict[tuple[str | None, str], asyncio.Task[Sequence[UnscorableRows]]] = {}

    async def ask(self, api: AipApi, inputs: Inputs, params: Mapping[str, Any]) -> Sequence[UnscorableRows]:
        """Returns the rows that each metric could never score.

        A run that calls nothing is free, so its rows are not checked.
        """
        dataset, pays = inputs.dataset, inputs.connection.id or inputs.judge.id or inputs.services
        if not (self.supported and pays and params and dataset and dataset.digest):
            return ()
        key = digest([str(dataset), dataset.digest, dict(inputs.versions), dict(params)])
        if key in self._answers:
            return self._answers[key]
        # After a restart many configs ask at once, and they share one request. A failure may depend on the workspace.
        asking = api.workspace, key
        if is_first := asking not in self._in_flight:
            self._in_flight[asking] = asyncio.create_task(self._fetch(api, key, str(dataset), params))
            self._in_flight[asking].add_done_callback(lambda _: self._forget(asking))
        try:
            return await asyncio.shield(self._in_flight[asking])
        except Invalid:
            if is_first:
                raise
        # A caller adds its config's name to a refusal, so each needs one of its own.
        return await self._fetch(api, key, str(dataset), params)

    def _forget(self, asking: tuple[str | None, str]) -> None:
        if not (request := self._in_flight.pop(asking)).cancelled():
            request.exception()  # Otherwise asyncio would log a failure that came after every caller had left.

    async def _fetch(self, api: AipApi, key: str, dataset: str, params: Mapping[str, Any]) -> Sequence[UnscorableRows]:
        reply = await api.call("POST", wire.dataset_check(dataset), body={"metrics": params})
        if (found := api.read(RowCheck, reply).metrics) is None:
            raise Waiting(Reason.LOADING, f"the platform is checking the rows of {dataset}")
        if len(self._answers) >= _REMEMBERED:
            del self._answers[next(iter(self._answers))]
        self._answers[key] = [_read(api, dataset, each) for each in found if each.metric in params]
        return self._answers[key]


def _read(api: AipApi, dataset: str, found: MetricRowCheck) -> UnscorableRows:
    quote = api.session.quote
    faults = tuple(quote(fault, 400) for fault in found.faults[:3])
    blank = min(found.blank, found.rows)
    return UnscorableRows(found.metric, dataset, found.rows, faults, blank, quote(found.first_blank, 400))

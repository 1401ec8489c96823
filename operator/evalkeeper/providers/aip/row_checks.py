"""Asks the built-in platform which of a dataset's rows the metrics could never score."""

from collections.abc import Mapping, Sequence
from typing import Any

from evalkeeper.domain.config.inputs import Inputs
from evalkeeper.domain.datasets.unscorable_rows import UnscorableRows
from evalkeeper.domain.digest import digest
from evalkeeper.domain.errors import Reason, Waiting
from evalkeeper.providers.aip import wire
from evalkeeper.providers.aip.api import AipApi

_REMEMBERED = 1024


class RowChecks:
    """Remembers the answers, since they follow from the rows, the params and the metrics' versions alone."""

    def __init__(self) -> None:
        #: The platform's registry says whether it has the route.
        self.supported = False
        self._answers: dict[str, Sequence[UnscorableRows]] = {}

    async def ask(self, api: AipApi, inputs: Inputs, params: Mapping[str, Any]) -> Sequence[UnscorableRows]:
        """A run that calls nothing is free, so its rows are not checked."""
        dataset, pays = inputs.dataset, inputs.connection.id or inputs.judge.id or inputs.services
        if not (self.supported and pays and params and dataset and dataset.digest):
            return ()
        key = digest([str(dataset), dataset.digest, dict(inputs.versions), dict(params)])
        if key not in self._answers:
            reply = await api.call("POST", wire.dataset_check(str(dataset)), body={"metrics": params})
            if (found := api.read(wire.RowCheck, reply).metrics) is None:
                raise Waiting(Reason.LOADING, f"the platform is checking the rows of {dataset}")
            if len(self._answers) >= _REMEMBERED:
                del self._answers[next(iter(self._answers))]
            self._answers[key] = [_read(api, str(dataset), each) for each in found if each.metric in params]
        return self._answers[key]


def _read(api: AipApi, dataset: str, found: wire.UnscorableRows) -> UnscorableRows:
    quote = api.session.quote
    faults = tuple(quote(fault, 400) for fault in found.faults[:3])
    blank = min(found.blank, found.rows)
    return UnscorableRows(found.metric, dataset, found.rows, faults, blank, quote(found.first_blank, 400))

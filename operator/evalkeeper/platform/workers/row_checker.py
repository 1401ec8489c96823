"""Checks a dataset version's rows for each metric, once, before a run pays for calls.

The rows are read in small batches, and the metrics' checks run in the scoring process, so no request waits for them.
"""

import asyncio
import time
from collections import OrderedDict
from collections.abc import Mapping, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from evalkeeper.domain.datasets.unscorable_rows import UnscorableRows
from evalkeeper.domain.digest import digest
from evalkeeper.domain.metrics.instances import scorer_of
from evalkeeper.evaluation.scorers.metric import Cells, Params
from evalkeeper.evaluation.scorers.registry import METRICS
from evalkeeper.evaluation.scorers.row_checks import checks_rows, is_settled, why_unscorable, with_row
from evalkeeper.evaluation.scoring.process import ScoringProcess
from evalkeeper.evaluation.scoring.scores import TIME_SLICE_SECONDS
from evalkeeper.evaluation.scoring.time_limit import OutOfTime, time_limit
from evalkeeper.platform.store import surveys
from evalkeeper.platform.store.database import Database
from evalkeeper.platform.store.datasets import DatasetVersion

_REMEMBERED = 4096
#: Only so many batches of rows are in memory at once, however many datasets are being checked.
_BATCHES_AT_ONCE = 2


class _Key(NamedTuple):
    rows_digest: str
    scorer: str
    params_digest: str


class RowChecker:
    def __init__(self, database: Database, scorer: ScoringProcess) -> None:
        self._database, self._scorer = database, scorer
        self._known: OrderedDict[_Key, UnscorableRows] = OrderedDict()
        self._under_way: dict[_Key, asyncio.Task[None]] = {}
        self._batches = asyncio.Semaphore(_BATCHES_AT_ONCE)

    def known(self, dataset: DatasetVersion, params: Mapping[str, Params]) -> list[UnscorableRows] | None:
        """Returns the remembered findings, or None if a metric has not been checked with its params.

        Any thread may call it.
        """
        found = {name: self._known.get(key) for name, key in _keys(dataset, params).items()}
        named = [replace(each, metric=name, dataset=dataset.ref) for name, each in found.items() if each]
        return named if len(named) == len(found) else None

    async def check(self, dataset: DatasetVersion, params: Mapping[str, Params]) -> list[UnscorableRows]:
        """Returns the rows that each metric could never score.

        Callers share one pass over the rows, which goes on if they stop waiting.
        """
        keys = _keys(dataset, params)
        while (found := self.known(dataset, params)) is None:
            missing = {key: params[name] for name, key in keys.items() if key not in self._known}
            for key in set(keys.values()) - missing.keys():
                self._known.move_to_end(key)
            if new := {key: each for key, each in missing.items() if key not in self._under_way}:
                self._under_way |= dict.fromkeys(new, asyncio.create_task(self._remember(dataset, new)))
            await asyncio.shield(asyncio.gather(*{self._under_way[key] for key in missing}))
        return found

    async def _remember(self, dataset: DatasetVersion, params: Mapping[_Key, Params]) -> None:
        try:
            self._known.update(await self._read(dataset, params))
        finally:
            for key in params:
                del self._under_way[key]
        while len(self._known) > max(_REMEMBERED, len(params)):
            self._known.popitem(last=False)

    async def _read(self, dataset: DatasetVersion, params: Mapping[_Key, Params]) -> dict[_Key, UnscorableRows]:
        found = {key: UnscorableRows(key.scorer, dataset.ref) for key in params}
        batches, columns, done = surveys.row_batches(self._database, dataset), dataset.column_names, 0
        while open_checks := {key: each for key, each in params.items() if not is_settled(found[key])}:
            async with self._batches:
                if not (rows := await asyncio.to_thread(lambda: next(batches, []))):
                    break
                while rows:
                    count = len(rows)
                    # A row on which a check crashes is left to the run, which gives it an error of its own.
                    with suppress(BrokenExecutor):
                        found, count = await self._scorer.call(_check_some, found, open_checks, rows, done, columns)
                    rows, done = rows[count:], done + count
        return {key: replace(each, rows=done) for key, each in found.items()}


def _keys(dataset: DatasetVersion, params: Mapping[str, Params]) -> dict[str, _Key]:
    return {
        name: _Key(dataset.digest, scorer_of(name), digest(dict(own)))
        for name, own in params.items()
        if checks_rows(METRICS[name], own)
    }


def _check_some(
    found: dict[_Key, UnscorableRows],
    params: Mapping[_Key, Params],
    rows: Sequence[Cells],
    before: int,
    columns: list[str],
) -> tuple[dict[_Key, UnscorableRows], int]:
    """Checks as many rows as fit in one time slice of the scoring process, and returns their number too."""
    deadline = time.monotonic() + TIME_SLICE_SECONDS
    checks = [(key, METRICS[key.scorer], own) for key, own in params.items()]
    for count, cells in enumerate(rows, 1):
        for key, metric, own in checks:
            with suppress(OutOfTime, Exception), time_limit(metric.cpu_seconds):
                if error := why_unscorable(metric, cells, own, columns):
                    found[key] = with_row(found[key], before + count, cells, error)
        if time.monotonic() > deadline:
            return found, count
    return found, len(rows)

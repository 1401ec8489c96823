"""Answers the questions that only commands ask a platform: suggested metrics, stored configs and their usage."""

from collections.abc import Sequence
from typing import Any

from evalkeeper.domain.records.entities import Record
from evalkeeper.domain.records.ownership import NAME_TAG
from evalkeeper.domain.records.replies import Suggestions
from evalkeeper.providers.aip import wire
from evalkeeper.providers.aip.client import Aip


class Discovery:
    def __init__(self, aip: Aip) -> None:
        self._aip = aip
        self._api = aip.api

    async def suggestions(self, dataset: str) -> Suggestions:
        """Returns the suggested metrics under their full names.

        The platform leaves out each metric's family, without which a config cannot use the name.
        """
        found = await self._api.get(wire.AipDataset, wire.item(wire.DATASETS, dataset))
        advice = await self._api.get(Suggestions, wire.SUGGESTIONS, dataset_id=found.id or dataset)
        ops = await self._aip.ops()
        for each in advice.suggestions:
            named = [op for op in ops if each.metric in (op.name, op.name.partition(".")[2])]
            fitting = [op for op in named if advice.source_family in (op.accepts or ())] or named
            each.metric = " or ".join(op.name for op in fitting) or f"{each.metric} (not registered)"
        advice.suggestions.sort(key=lambda each: each.rank)
        return advice

    async def config_status(self) -> Sequence[wire.AipMetricStatus]:
        return (await self._api.get(wire.AipConfigStatus, wire.METRIC_CONFIG_STATUS)).metrics

    async def usage(self, name: str, metric: str | None, version: str | None) -> list[dict[str, Any]]:
        """Returns the runs that pin a metric config.

        For a run that does not list its pins, the server's filter is trusted.
        """
        filters = {"metric_config_name": name} | ({"metric": metric} if metric else {})
        found = []
        async for item in self._api.items(wire.RUNS, filters):
            run = self._api.read(wire.AipListedRun, item)
            pins = [
                f"{ref.config_name}@{ref.config_version} of {pinned}"
                for pinned, ref in (run.metric_config_refs or {}).items()
                if ref.config_name == name and metric in (None, pinned) and version in (None, ref.config_version)
            ]
            if pins or run.metric_config_refs is None:
                summary = run.model_dump(include={"id", "status", "gate", "created_at"})
                found.append(summary | {"eval_run": (run.tags or {}).get(NAME_TAG), "pins": pins})
        return found

    async def eval_config(self, name_or_id: str) -> Record | None:
        store = self._aip.eval_configs
        return await store.find(name_or_id) or await store.get(name_or_id)

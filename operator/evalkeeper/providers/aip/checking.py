"""Looks up what an AIP config names. Done on each reconcile, and again before each launch."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol

from evalkeeper.domain.content import Content, split_dataset
from evalkeeper.domain.document import Sketch
from evalkeeper.domain.entities import Connection, Dataset, Metric, Partition, Project
from evalkeeper.domain.faults import Fault, Path, refusal
from evalkeeper.domain.plan import Plan, make_plan
from evalkeeper.domain.problems import Missing, Reason
from evalkeeper.domain.template import ROOT
from evalkeeper.providers.port import Ask

_FIX = "correct the name, or create it there"


class Catalog(Protocol):
    address: str

    async def registry(self) -> Mapping[str, Metric]: ...

    async def project(self, ref: str) -> Project | None: ...

    async def dataset(self, ref: str, project: str) -> Dataset | None: ...

    async def has_sut(self, sut_id: str) -> bool: ...

    async def connection(self, connection_id: str) -> Connection | None: ...

    async def partition(self, partition_id: str, project: str) -> Partition | None: ...


@dataclass(frozen=True)
class Check:
    catalog: Catalog
    ask: Ask
    sketch: Sketch
    content: Content

    async def plan(self, ceilings: Mapping[str, float]) -> Plan | None:
        """Checks all that is known of a template. There is a plan only where the metrics are known."""
        content, knows, registry = self.content, self.sketch.knows, await self.ask(self.catalog.registry)
        project = await self.ask(self.catalog.project, content.project) if knows("project") else Project(())
        if project is None:
            # The first look-up, and so the one that a wrong workspace fails.
            cause = f"the platform at {self.catalog.address} has no project {content.project!r}: {_FIX}"
            raise Missing(Reason.PROJECT_NOT_FOUND, str(Fault((*ROOT, "project"), cause)))
        dataset = await self._dataset() if knows("project") and knows("dataset") else None
        plan = make_plan(content, ceilings, registry, project, dataset) if self.sketch.knows_metrics else None
        await self._endpoints()
        await self._partitions()
        return plan

    async def _dataset(self) -> Dataset:
        content, (name, version) = self.content, split_dataset(self.content.dataset)
        dataset = await self.ask(self.catalog.dataset, content.dataset, content.project)
        if dataset and version in (None, dataset.version):
            return dataset
        if version is not None and (latest := await self.catalog.dataset(name, content.project)):
            cause = f"{name!r} has no version {version} on the platform, where the latest is {name}@v{latest.version}"
        else:
            cause = f"project {content.project!r} has no dataset {name!r} on the platform: {_FIX}"
        raise Missing(Reason.DATASET_NOT_FOUND, f"spec.content.dataset: {cause}")

    async def _endpoints(self) -> None:
        content, knows = self.content, self.sketch.knows
        if content.sut_id and knows("sut_id") and not await self.ask(self.catalog.has_sut, content.sut_id):
            raise _missing(Reason.SUT_NOT_FOUND, ("sut_id",), "SUT", content.sut_id)
        for field in ("judge_connection_id",) if content.targets else ("connection_id", "judge_connection_id"):
            connection = getattr(content, field)
            if connection and knows(field) and not await self.ask(self.catalog.connection, connection):
                raise _missing(Reason.CONNECTION_NOT_FOUND, (field,), "connection", connection)

    async def _partitions(self) -> None:
        knows = self.sketch.knows
        for selection in self.content.selections:
            path, partition = (*selection.path, "partition_id"), selection.partition_id
            if not (partition and knows(*path) and knows("project")):
                continue
            found = await self.ask(self.catalog.partition, partition, self.content.project)
            if found is None:
                raise _missing(Reason.PARTITION_NOT_FOUND, path, "partition", partition)
            written = selection.partition_type if knows(*selection.path, "partition_type") else None
            if found.type and written not in (None, found.type):
                fault = Fault((*ROOT, *selection.path, "partition_type"), f"{partition} is a {found.type} partition")
                raise refusal(Reason.INVALID_SPEC, [fault])


def _missing(reason: Reason, path: Path, what: str, name: str) -> Missing:
    return Missing(reason, str(Fault((*ROOT, *path), f"the platform has no {what} {name!r}: {_FIX}")))

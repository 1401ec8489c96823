"""Looks up the names in an AIP config before a launch, and turns the config into a plan."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

from evalkeeper.domain.config.content import PartialConfig, RenderedConfig, split_dataset
from evalkeeper.domain.config.inputs import NO_CONNECTION, UNREPORTED, DatasetIdentity, Endpoint, Inputs
from evalkeeper.domain.config.parameters import ROOT
from evalkeeper.domain.config.plan import ParamsByMetric, Plan, make_plan
from evalkeeper.domain.config.validation import uncalled_sut
from evalkeeper.domain.connections.interface import (
    UNKNOWN,
    measures,
    unfilled_body,
    unfit_judge,
    unfit_scorer,
)
from evalkeeper.domain.datasets.unscorable_rows import UnscorableRows, blank_row_warnings, refuse_faulty_rows
from evalkeeper.domain.digest import canonical_json
from evalkeeper.domain.errors import FieldError, Invalid, Missing, Path, Reason, invalid_fields
from evalkeeper.domain.metrics.params import default_params, flatten
from evalkeeper.domain.records.entities import Dataset, Metric, Partition, Project, Sut
from evalkeeper.domain.verdict.limits import OwnLimits
from evalkeeper.domain.verdict.slices import Survey
from evalkeeper.providers.aip.reported_inputs import as_judge
from evalkeeper.providers.port import LookupCache

_FIX = "correct the name, or create it there"


class Lookups(Protocol):
    """Finds the things that a config names. The platform's client implements it, and so does `lint --live`."""

    address: str

    async def registry(self) -> Mapping[str, Metric]: ...

    async def project(self, ref: str) -> Project | None: ...

    async def dataset(self, ref: str, project: str) -> Dataset | None: ...

    async def declares_slices(self) -> bool: ...

    async def survey(self, dataset: str, where: str, for_each: str) -> Survey | None:
        """Counts a dataset's slices, or returns None if its rows are not available.

        `where` is a JSON object, and `for_each` may be empty.
        """

    async def unscorable_rows(self, inputs: Inputs, params: ParamsByMetric) -> Sequence[UnscorableRows]: ...

    async def sut(self, sut_id: str) -> Sut | None: ...

    async def connection(self, connection_id: str) -> Endpoint | None: ...

    async def partition(self, partition_id: str, project: str) -> Partition | None: ...


@dataclass(frozen=True)
class Resolver:
    """Checks one config against what the platform holds."""

    catalog: Lookups
    cached: LookupCache
    partial: PartialConfig
    content: RenderedConfig

    async def plan(self, own: OwnLimits) -> Plan | None:
        """Checks every part of the config that is known. Returns a plan, or None while the metrics are unknown."""
        content, knows, registry = self.content, self.partial.knows, await self.cached(self.catalog.registry)
        project = await self.cached(self.catalog.project, content.project) if knows("project") else Project(())
        if project is None:
            # This is the first look-up that a wrong workspace would fail, so the message names the workspace.
            raise _missing(
                Reason.PROJECT_NOT_FOUND, ("project",), "project", content.project, f" at {self.catalog.address}"
            )
        dataset = await self._dataset() if knows("project") and knows("dataset") else None
        connection = await self._under_test(dataset)
        knows_connection = knows("connection_id") and (connection.id or knows("sut_id"))
        interface = connection.interface if knows_connection else UNKNOWN
        plan, known = None, self.partial
        if known.knows_metrics:
            plan = make_plan(content, own, registry, project, dataset, interface, knows_targets=known.knows_targets)
        await self._check_slices(own, dataset)
        judge = as_judge(await self._connection("judge_connection_id"))
        if cause := unfit_judge(judge.id or "", judge.interface):
            raise Invalid.at(Reason.INVALID_SPEC, (*ROOT, "judge_connection_id"), cause)
        partitions = await self._partitions()
        if plan is None:
            return None
        plan.check_references(self.partial)
        versions = {name: metric.version for name, metric in plan.metrics.items() if metric.version}
        rows = None
        if dataset:
            name = split_dataset(content.dataset)[0]
            rows = DatasetIdentity(name, dataset.version, dataset.digest, dataset.id, dataset.workspace)
        called = any(measures(metric, interface) for metric in plan.metrics.values())
        if called and dataset and (cause := unfilled_body(connection.id or "", interface, dataset.columns)):
            raise Invalid.at(
                Reason.INVALID_SPEC, (*ROOT, "connection_id" if content.connection_id else "sut_id"), cause
            )
        inputs = Inputs(rows, connection if called else NO_CONNECTION, judge, partitions, versions)
        endpoint = connection.id and f"the connection {connection.id}"
        plan = replace(plan, inputs=inputs, unreported=tuple(_unreported(plan, inputs)), endpoint=endpoint)
        gated = [(path, limit.scope.metric) for path, limit in own.with_thresholds(content.thresholds)]
        if errors := [FieldError(path, error.message) for path, name in gated for error in plan.unmeasured([name])]:
            raise invalid_fields(Reason.INVALID_GATE, errors)
        return await self._with_rows_checked(plan)

    async def _with_rows_checked(self, plan: Plan) -> Plan:
        """Refuses a dataset with a row that a metric could never score, before any call is paid for."""
        params = {
            name: default_params(plan.metrics[name].config_schema) | flatten(inline)
            for _, name, inline in plan.known_params(self.partial)
        }
        refuse_faulty_rows(found := await self.catalog.unscorable_rows(plan.inputs, params if plan.rows else {}))
        return replace(plan, blank_rows=tuple(blank_row_warnings(found)))

    async def _check_slices(self, own: OwnLimits, dataset: Dataset | None) -> None:
        """Checks that the limits' columns exist, that each `where` matches a row, and that the slices are few enough.

        This happens before any call is paid for.
        """
        if not (sliced := own.sliced()):
            return
        if not await self.cached(self.catalog.declares_slices):
            why = f"is not supported: the platform at {self.catalog.address} gives no columns with its results"
            places = ((*path, "forEach" if slicing.for_each else "where") for path, slicing in sliced)
            raise invalid_fields(Reason.UNSUPPORTED, (FieldError(place, why) for place in places))
        if dataset is None or dataset.columns is None:
            return
        ref, errors = f"{split_dataset(self.content.dataset)[0]}@v{dataset.version}", list[FieldError]()
        for path, slicing in sliced:
            found = list(slicing.absent_columns(dataset.columns))
            asked = ref, canonical_json(dict(slicing.where)), slicing.for_each or ""
            if not found and (survey := await self.cached(self.catalog.survey, *asked)):
                found = list(filter(None, [slicing.refusal(survey)]))
            errors += (error.under(*path) for error in found)
        if errors:
            raise invalid_fields(Reason.INVALID_GATE, errors)

    async def _dataset(self) -> Dataset:
        content, (name, version) = self.content, split_dataset(self.content.dataset)
        dataset = await self.cached(self.catalog.dataset, content.dataset, content.project)
        if dataset and version in (None, dataset.version):
            return dataset
        if version is not None and (latest := await self.catalog.dataset(name, content.project)):
            cause = f"{name!r} has no version {version} on the platform, where the latest is {name}@v{latest.version}"
        else:
            cause = f"project {content.project!r} has no dataset {name!r} on the platform: {_FIX}"
        raise Missing.at(Reason.DATASET_NOT_FOUND, (*ROOT, "dataset"), cause)

    async def _under_test(self, dataset: Dataset | None) -> Endpoint:
        """Returns the connection of the system under test, which the config names directly or through its SUT."""
        content, sut = self.content, None
        if content.sut_id and self.partial.knows("sut_id"):
            sut = await self.cached(self.catalog.sut, content.sut_id)
            if sut is None:
                raise _missing(Reason.SUT_NOT_FOUND, ("sut_id",), "SUT", content.sut_id)
        if not content.targets and (content.connection_id or not content.sut_id):
            return await self._connection("connection_id")
        if sut and sut.connection_id:
            return await self._connection("sut_id", sut.connection_id)
        if content.targets or (dataset and dataset.holds_traces):  # the SUT only says whose recordings these are
            return NO_CONNECTION
        if sut is None or not sut.reported:
            return UNREPORTED
        if dataset and (cause := uncalled_sut(content.sut_id or "", dataset.schema)):
            raise Missing.at(Reason.CONNECTION_NOT_FOUND, (*ROOT, "sut_id"), cause)
        return NO_CONNECTION

    async def _connection(self, field: str, name: str | None = None) -> Endpoint:
        if not self.partial.knows(field):
            return UNREPORTED
        if not (name := name or getattr(self.content, field)):
            return NO_CONNECTION
        if found := await self.cached(self.catalog.connection, name):
            return found
        raise _missing(Reason.CONNECTION_NOT_FOUND, (field,), "connection", name)

    async def _partitions(self) -> dict[str, Mapping[str, Any]]:
        knows, selections = self.partial.knows, {}
        for selection in self.content.selections:
            path, partition = (*selection.path, "partition_id"), selection.partition_id
            if not (partition and knows(*path) and knows("project")):
                continue
            found = await self.cached(self.catalog.partition, partition, self.content.project)
            if found is None:
                raise _missing(Reason.PARTITION_NOT_FOUND, path, "partition", partition)
            written = selection.partition_type if knows(*selection.path, "partition_type") else None
            if found.type and written not in (None, found.type):
                error = FieldError(
                    (*ROOT, *selection.path, "partition_type"), f"{partition} is a {found.type} partition"
                )
                raise invalid_fields(Reason.INVALID_SPEC, [error])
            if found.selection:
                selections[partition] = found.selection
        return selections


async def scoring_service(catalog: Lookups, metric: str, name: str) -> Endpoint:
    where = (f"params of {metric}", "connection")
    if (found := await catalog.connection(name)) is None:
        raise Missing.at(Reason.CONNECTION_NOT_FOUND, where, f"the platform has no connection {name!r}: {_FIX}")
    if cause := unfit_scorer(name, found.interface):
        raise Invalid.at(Reason.INVALID_PARAMS, where, cause)
    return found


def _unreported(plan: Plan, inputs: Inputs) -> Iterator[str]:
    """Yields a description of each input that the platform does not report, and that therefore cannot be pinned."""
    if not (inputs.dataset and inputs.dataset.digest):
        yield "the dataset's rows"
    for role, connection in (("connection", inputs.connection), ("judge", inputs.judge)):
        if not connection.complete:
            yield f"the {role}'s settings" + (
                f" other than {', '.join(connection.settings)}" if connection.settings else ""
            )
    if {each.partition_id for each in plan.content.selections} - {None, *inputs.partitions}:
        yield "the partitions' selectors"
    if plan.metrics.keys() - inputs.versions.keys():
        yield "the metrics' versions"


def _missing(reason: Reason, path: Path, what: str, name: str, where: str = "") -> Missing:
    return Missing.at(reason, (*ROOT, *path), f"the platform{where} has no {what} {name!r}: {_FIX}")

"""What the names in an AIP config stand for: looked up before a launch, and read from the run afterwards."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

from evalkeeper.domain.config.content import PartialConfig, RenderedConfig, split_dataset
from evalkeeper.domain.config.inputs import NO_CONNECTION, UNREPORTED, DatasetIdentity, Endpoint, Inputs
from evalkeeper.domain.config.parameters import ROOT
from evalkeeper.domain.config.plan import ParamsByMetric, Plan, make_plan
from evalkeeper.domain.config.validation import uncalled_sut
from evalkeeper.domain.connections.interface import (
    TEXT_ONLY,
    UNKNOWN,
    Interface,
    measures,
    unfilled_body,
    unfit_judge,
    unfit_scorer,
)
from evalkeeper.domain.datasets.unscorable_rows import UnscorableRows, blank_row_warnings, refuse_faulty_rows
from evalkeeper.domain.digest import canonical_json, digest
from evalkeeper.domain.errors import FieldError, Invalid, Missing, Path, Reason, invalid_fields
from evalkeeper.domain.metrics.params import default_params, flatten
from evalkeeper.domain.records.entities import Dataset, Metric, Partition, Project, Scope, Sut
from evalkeeper.domain.verdict.limits import OwnLimits
from evalkeeper.domain.verdict.slices import Survey
from evalkeeper.providers.aip import wire
from evalkeeper.providers.port import LookupCache

_FIX = "correct the name, or create it there"
_NOT_FOR_A_JUDGE = ("system_prompt", "tools", "prices")


class Lookups(Protocol):
    address: str

    async def registry(self) -> Mapping[str, Metric]: ...

    async def project(self, ref: str) -> Project | None: ...

    async def dataset(self, ref: str, project: str) -> Dataset | None: ...

    async def declares_slices(self) -> bool: ...

    async def survey(self, dataset: str, where: str, for_each: str) -> Survey | None:
        """`where` is a JSON object, and `for_each` may be empty. None if the rows are not there to look at."""

    async def unscorable_rows(self, inputs: Inputs, params: ParamsByMetric) -> Sequence[UnscorableRows]: ...

    async def sut(self, sut_id: str) -> Sut | None: ...

    async def connection(self, connection_id: str) -> Endpoint | None: ...

    async def partition(self, partition_id: str, project: str) -> Partition | None: ...


@dataclass(frozen=True)
class Resolver:
    catalog: Lookups
    cached: LookupCache
    partial: PartialConfig
    content: RenderedConfig

    async def plan(self, own: OwnLimits) -> Plan | None:
        """Checks all that is known of a template. There is a plan only where the metrics are known."""
        content, knows, registry = self.content, self.partial.knows, await self.cached(self.catalog.registry)
        project = await self.cached(self.catalog.project, content.project) if knows("project") else Project(())
        if project is None:
            # The first look-up, and so the one that a wrong workspace fails: the message names the workspace.
            raise _missing(
                Reason.PROJECT_NOT_FOUND, ("project",), "project", content.project, f" at {self.catalog.address}"
            )
        dataset = await self._dataset() if knows("project") and knows("dataset") else None
        connection = await self._under_test(dataset)
        interface = connection.interface if knows("connection_id") and (connection.id or knows("sut_id")) else UNKNOWN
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
        gated = [(path, gate.scope.metric) for path, gate in own.with_thresholds(content.thresholds)]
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
        """Before any call is paid for: the columns exist, each `where` matches a row, and the slices are few enough."""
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


#: `Session.quote`.
Quote = Callable[[str, int], str]

MAX_SHOWN = 200
MAX_SETTINGS = 24


def connection_of(found: wire.Connection, quote: Quote) -> Endpoint:
    if found.pinned_settings is not None:
        said = found.takes_and_returns
        interface = TEXT_ONLY
        if said:
            interface = Interface(tuple(said.returns), tuple(said.reads), said.chat, scores=said.scores)
        return Endpoint(found.id, _shown(found.pinned_settings, quote), complete=True, interface=interface)
    # A hosted platform's other fields could be keys, or times that change with no effect.
    sampling = {key: value for key, value in (found.sampling or {}).items() if value is not None}
    url = digest(found.url) if set(found.url or "") & set("@?#") else found.url
    prompt = found.system_prompt and digest(found.system_prompt)
    settings = {"url": url, "model": found.model, "system_prompt": prompt, "sampling": sampling}
    return Endpoint(found.id, _shown({key: value for key, value in settings.items() if value}, quote))


def as_judge(connection: Endpoint) -> Endpoint:
    """The built-in platform sends a judge its metric's instructions and temperature, and never the connection's."""
    if not connection.complete:
        return connection
    settings = {key: value for key, value in connection.settings.items() if key not in _NOT_FOR_A_JUDGE}
    if isinstance(sampling := settings.get("sampling"), dict):
        settings["sampling"] = {key: value for key, value in sampling.items() if key != "temperature"}
    return replace(connection, settings={key: value for key, value in settings.items() if value != {}})


def selection_of(kind: str | None, selector: Mapping[str, Any] | None, quote: Quote) -> dict[str, Any] | None:
    return None if selector is None else _shown({**selector, "type": kind}, quote)


def inputs_of(run: wire.Run, quote: Quote) -> Inputs:
    dataset = None
    if run.dataset:
        dataset = DatasetIdentity(
            *split_dataset(quote(run.dataset, 300)), run.dataset_digest, workspace=run.workspace_id
        )
    partitions = {
        target.partition_id: selection
        for target in run.targets or ()
        if target.partition_id and (selection := selection_of(target.partition_type, target.selector, quote))
    }
    judge_model = {"model": run.judge_model} if run.judge_model else {}
    return Inputs(
        dataset,
        _called(run, run.connection_id, "connection_settings", {}, quote),
        as_judge(_called(run, run.judge_connection_id, "judge_settings", judge_model, quote)),
        partitions,
        run.metric_versions or {},
        services={metric: connection_of(each, quote) for metric, each in (run.scoring_services or {}).items()},
        repeats=run.repeats or 1,
    )


def params_of(run: wire.Run) -> dict[Scope, Mapping[str, Any]] | None:
    if run.effective_params is None:
        return None
    return {
        Scope(metric, target.partition_type, target.partition_id): params
        for target in run.targets or [wire.Target(effective_params=run.effective_params)]
        for metric, params in (target.effective_params or {}).items()
    }


def _called(run: wire.Run, name: str | None, field: str, some: Mapping[str, Any], quote: Quote) -> Endpoint:
    """`some` settings may be known even where the run does not have `field`, with all of them."""
    if field in run.model_fields_set:
        return Endpoint(name, _shown(getattr(run, field) or {}, quote), complete=True) if name else NO_CONNECTION
    return Endpoint(name, _shown(some, quote)) if name else UNREPORTED


def _shown(settings: Mapping[str, Any], quote: Quote) -> dict[str, Any]:
    """A value that is long, or that holds our token, is shown as its digest."""
    if len(settings) > MAX_SETTINGS or any(quote(key, MAX_SHOWN) != key for key in settings):
        return {"settings": digest(dict(settings))}
    texts = {key: canonical_json(value) for key, value in settings.items()}
    return {
        key: value if quote(texts[key], MAX_SHOWN) == texts[key] else digest(value) for key, value in settings.items()
    }

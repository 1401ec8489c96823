"""Checks that the EvalDatasets and EvalConnections which a config names are published before it is used."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from evalkeeper.controllers.base import Cluster, Context
from evalkeeper.controllers.entries.declarations import read_declaration
from evalkeeper.controllers.entries.reconciler import store_of
from evalkeeper.controllers.indexes import ByEntry, ScoringServices
from evalkeeper.domain.config.content import Content, PartialConfig, RenderedConfig, split_dataset
from evalkeeper.domain.config.fields import template_key
from evalkeeper.domain.config.parameters import ROOT
from evalkeeper.domain.digest import same
from evalkeeper.domain.errors import SPEC_ERRORS, Invalid, Missing, Reason, Waiting
from evalkeeper.domain.metrics.instances import scorer_of
from evalkeeper.domain.metrics.scorer_params import HTTP_SCORER
from evalkeeper.domain.records.entities import Record
from evalkeeper.domain.records.ownership import owner_of
from evalkeeper.providers.port import EntryStore, Platform
from evalkeeper.resources.base import AnyObject, Kind
from evalkeeper.resources.evalconfig import EvalConfig
from evalkeeper.resources.evalconnection import EVAL_CONNECTION
from evalkeeper.resources.evaldataset import EVAL_DATASET
from evalkeeper.resources.published import config_name, platform_name

_FIELDS: dict[str, Kind[Any, Any]] = {
    "dataset": EVAL_DATASET,
    "connection_id": EVAL_CONNECTION,
    "judge_connection_id": EVAL_CONNECTION,
}
_STALLED: dict[Kind[Any, Any], Reason] = {
    EVAL_DATASET: Reason.DATASET_STALLED,
    EVAL_CONNECTION: Reason.CONNECTION_STALLED,
}


@dataclass(frozen=True)
class EntryReference:
    """Describes a field of a config's content that names an EvalDataset or an EvalConnection."""

    field: str
    kind: Kind[Any, Any]
    name: str
    #: This is true if the config needs only a stored version of the dataset, which a later bad file leaves as it is.
    fixed: bool = False

    def excuses(self, entry: AnyObject) -> bool:
        """Tells whether the config can be used although this entry is stalled."""
        return self.fixed and entry.stalled and entry.status.version is not None


def references(content: Content) -> Iterator[EntryReference]:
    if not isinstance(content, RenderedConfig):
        return
    name, version = split_dataset(content.dataset)
    partitioned = any(each.partition_id for each in content.selections)
    yield EntryReference("dataset", EVAL_DATASET, name, fixed=version is not None and not partitioned)
    if content.connection_id and not content.targets:
        yield EntryReference("connection_id", EVAL_CONNECTION, content.connection_id)
    if content.judge_connection_id:
        yield EntryReference("judge_connection_id", EVAL_CONNECTION, content.judge_connection_id)


def service_references(named: Mapping[str, str]) -> list[EntryReference]:
    return [
        EntryReference(f"metric_configs.{metric}.connection", EVAL_CONNECTION, name) for metric, name in named.items()
    ]


def entry_indexes(config: EvalConfig) -> Iterator[ByEntry | ScoringServices]:
    """Yields the index keys of the entries that a config names.

    It reads the raw spec, since parsing every cached config would be slow.
    """
    content = config.raw["spec"]["content"]
    defaults = {each["key"]: each.get("default_value") for each in content.get("config_spec", ())}
    for field, kind in _FIELDS.items():
        name = defaults.get(key) if (key := template_key(content.get(field))) else content.get(field)
        if isinstance(name, str):
            yield ByEntry(platform_name(config), kind.name, split_dataset(name)[0])
    if HTTP_SCORER in map(scorer_of, (*content.get("metric_configs", ()), *content.get("metric_config_refs", ()))):
        yield ScoringServices(platform_name(config))


def check_entries(cluster: Cluster, config: EvalConfig, partial: PartialConfig) -> None:
    """Raises an error if the cache shows that an entry which the config names is not Ready."""
    check_named_entries(cluster, config, (each for each in references(partial.content) if partial.knows(each.field)))


def check_named_entries(cluster: Cluster, config: EvalConfig, refs: Iterable[EntryReference]) -> None:
    for ref in refs:
        index, path = ByEntry(platform_name(config), ref.kind.name, ref.name), (*ROOT, ref.field)
        for entry in cluster.find(ref.kind, config.meta.namespace, index):
            if entry.stalled and not ref.excuses(entry):
                raise Missing.at(_STALLED[ref.kind], path, _stall(entry))
            if not entry.stalled and not (entry.current and entry.status.holds("Ready")):
                raise _waiting_for(entry)


async def require_published(
    ctx: Context, platform: Platform, config: EvalConfig, refs: list[EntryReference], partitions: set[str]
) -> None:
    """Raises an error unless the platform has each entry as it is now, with its ConfigMap or its Secrets.

    A launch calls this, and everything is read from the API server: a commit that changes both rows and model must be
    scored on the new rows.
    """
    for kind in dict.fromkeys(ref.kind for ref in refs):
        if (store := store_of(platform, kind)) is None:
            continue
        entries = await ctx.shared(ctx.cluster.list, kind, config.meta.namespace)
        here = [each for each in entries if platform_name(each) == platform_name(config)]
        wanted = {ref.name: ref for ref in refs if ref.kind is kind}
        for entry in here:
            if partitions & {each["id"] for each in entry.raw["spec"].get("partitions", ())}:
                wanted.setdefault(config_name(entry), EntryReference("targets", kind, config_name(entry)))
        for ref in wanted.values():
            record = await ctx.shared(store.find, ref.name)
            # Two EvalPlatforms may lead to one workspace, so the record's owner counts wherever it publishes.
            owners = [each for each in entries if record and owner_of(record) == ctx.owner(each)]
            declaring = [each for each in (*here, *owners) if config_name(each) == ref.name]
            for entry in {each.meta.uid: each for each in declaring}.values():
                if not (record and ref.excuses(entry)):
                    await _require_current(ctx, entry, record)
            if record and not declaring:
                await _remove_leftover(ctx, store, config, ref, record)


async def _require_current(ctx: Context, entry: AnyObject, record: Record | None) -> None:
    if entry.meta.deletion_timestamp:
        raise Waiting(Reason.WAITING_FOR_CONFIG, f"waiting for {entry} to be deleted")
    try:
        declaration = await read_declaration(ctx.cluster, entry)
    except (Invalid, Missing) as error:
        error.message = f"{entry}: {error.message}"
        raise
    status = entry.status
    # A stall counts only if it is about the present file, and not about an earlier one.
    if entry.stalled and status.source == declaration.digest:
        raise (Invalid if status.reason in SPEC_ERRORS else Missing)(_STALLED[entry.kind], _stall(entry))
    if record is None or not same(record.body, declaration.body):
        if status.holds("Ready") or status.source != declaration.digest:
            ctx.cluster.enqueue(entry)
        raise _waiting_for(entry)


async def _remove_leftover(
    ctx: Context, store: EntryStore, config: EvalConfig, ref: EntryReference, record: Record
) -> None:
    """Deletes a record whose object was deleted while the platform was out of reach.

    No run may use what git no longer has.
    """
    if not (owner_of(record) or "").startswith(f"{ctx.owner_id}/{config.meta.namespace}/"):
        cause = f"{ref.name!r} was declared by {owner_of(record) or 'no object'}, which is not of this cluster"
        raise Invalid.at(Reason.CONFLICT, (*ROOT, ref.field), f"{cause}: apply an {ref.kind.name} of that name")
    # The objects are listed again, since the list that led here may have been shared with another launch. This launch
    # then starts over, with newer responses.
    if ref.name not in map(config_name, await ctx.cluster.list(ref.kind, config.meta.namespace)):
        await store.delete(record.id)
    raise Waiting(Reason.WAITING_FOR_CONFIG, f"waiting for the platform to drop the deleted {ref.kind.name} {ref.name}")


def _stall(entry: AnyObject) -> str:
    return f"{entry} is stalled ({entry.status.reason}): {entry.status.message}"


def _waiting_for(entry: AnyObject) -> Waiting:
    under_way = entry.current and entry.status.holds("Reconciling")
    cause = f" ({entry.status.reason}): {entry.status.message}" if under_way else ""
    return Waiting(Reason.WAITING_FOR_CONFIG, f"waiting for {entry} to be published{cause}")

"""Publishes each EvalDataset and EvalConnection to the built-in platform."""

from collections.abc import Hashable, Iterable, Iterator
from typing import Any, TypeVar

from evalkeeper.controllers.base import (
    Change,
    Cluster,
    Controller,
    Requeue,
    Watch,
    readiness,
    watch_by,
)
from evalkeeper.controllers.entries.declarations import Declaration, read_declaration
from evalkeeper.controllers.indexes import ByConfigMap, ByEntry, ByPlatform
from evalkeeper.controllers.publisher import Publisher, platform_indexes
from evalkeeper.domain.errors import Invalid, Reason
from evalkeeper.domain.records.entities import Record
from evalkeeper.providers.port import ConfigPlatform, EntryStore, Store
from evalkeeper.resources.base import CONFIG_MAP, AnyObject, Kind
from evalkeeper.resources.evalconnection import EVAL_CONNECTION, EvalConnectionSpec, EvalConnectionStatus
from evalkeeper.resources.evaldataset import EVAL_DATASET, MAX_COLUMNS_SHOWN, EvalDatasetSpec, EvalDatasetStatus
from evalkeeper.resources.evalplatform import EVAL_PLATFORM
from evalkeeper.resources.published import EntrySpec, EntryStatus, config_name, platform_name

SpecT = TypeVar("SpecT", bound=EntrySpec)
StatusT = TypeVar("StatusT", bound=EntryStatus)

#: Secrets are not watched, so they are read this often. A launch reads them for itself, so this only limits how stale
#: the status can be.
SECRET_RECHECK_SECONDS = 60


def store_of(platform: ConfigPlatform, kind: object) -> EntryStore | None:
    return platform.datasets if kind is EVAL_DATASET else platform.connections


class _EntryReconciler(Publisher[SpecT, StatusT, str]):
    declaration = Declaration({}, {})

    @property
    def store(self) -> Store[str]:
        if (store := store_of(self.platform, self.obj.kind)) is None:
            raise Invalid(
                Reason.UNSUPPORTED,
                f"an {self.obj.kind.name} needs the built-in platform, of this release or a later one: on a hosted "
                f"platform, create {self.key!r} there, and delete this object",
            )
        return store.attaching(self.declaration.attached)

    @property
    def key(self) -> str:
        return config_name(self.obj)

    @property
    def deletes(self) -> bool:
        return True

    def review(self) -> None:
        self.status.source = None

    async def sync(self) -> tuple[Reason, str]:
        record = await self.store.find(self.key)
        self.declaration = await read_declaration(self.ctx.cluster, self.obj)
        self.status.source = self.declaration.digest
        if self.status.source != self.obj.status.source:
            self.status.published_generation = None  # A changed ConfigMap or Secret is not drift.
        desired, action = await self.decide(self.declaration.body, record)
        return await self.publish(desired, action, record)


class EvalDatasetReconciler(_EntryReconciler[EvalDatasetSpec, EvalDatasetStatus]):
    def note_published(self, record: Record) -> str:
        status, stored = self.status, record.stored
        assert stored is not None
        status.version, status.rows, status.digest = stored.version, stored.rows, stored.digest
        status.version_source = self.declaration.digest
        status.columns = list(stored.columns or ())[:MAX_COLUMNS_SHOWN]
        return f"{self.key}@v{stored.version}"


class EvalConnectionReconciler(_EntryReconciler[EvalConnectionSpec, EvalConnectionStatus]):
    async def reconcile(self) -> Requeue | None:
        requeue = await super().reconcile()
        return requeue or (Requeue(after=SECRET_RECHECK_SECONDS) if self.declaration.attached else None)


def _indexes(entry: AnyObject) -> Iterator[Hashable]:
    yield from platform_indexes(platform_name(entry), ())
    yield ByEntry(platform_name(entry), entry.kind.name, config_name(entry))
    if ref := entry.raw["spec"].get("configMapRef"):
        yield ByConfigMap(ref["name"])


def _namesakes(cluster: Cluster, change: Change) -> Iterable[AnyObject]:
    """Returns the objects that want a deleted object's name on the platform, as a renamed object does."""
    return change.related(cluster, change.after.kind, ByEntry) if change.deleted else ()


def _datasets_reading(cluster: Cluster, change: Change) -> Iterable[AnyObject]:
    meta = change.after.raw["metadata"]
    return cluster.find(EVAL_DATASET, meta["namespace"], ByConfigMap(meta["name"]))


def _controller(kind: Kind[Any, Any], reconciler: type[_EntryReconciler[Any, Any]], *watches: Watch) -> Controller:
    return Controller(
        kind,
        reconciler,
        indexes=_indexes,
        platform=lambda _, obj: platform_name(obj),
        watches=(watch_by(EVAL_PLATFORM, readiness, kind, ByPlatform), Watch(kind, _namesakes), *watches),
    )


DATASET_CONTROLLER = _controller(EVAL_DATASET, EvalDatasetReconciler, Watch(CONFIG_MAP, _datasets_reading))
CONNECTION_CONTROLLER = _controller(EVAL_CONNECTION, EvalConnectionReconciler)

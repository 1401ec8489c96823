"""Implements publishing, ownership, drift repair and deletion for every kind that is stored on a platform."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Mapping
from typing import Any, Generic, TypeVar

from evalkeeper.controllers.base import Context, ObjectClient, Requeue, Stale
from evalkeeper.controllers.indexes import ByPin, ByPlatform
from evalkeeper.controllers.status import report, report_error, retry
from evalkeeper.domain.config.content import Pin
from evalkeeper.domain.errors import ClusterError, Invalid, Reason, ReconcileError
from evalkeeper.domain.records.entities import Record
from evalkeeper.domain.records.ownership import ADOPT, Action, DesiredRecord, decide, owner_of
from evalkeeper.domain.status import Health
from evalkeeper.providers.port import ConfigPlatform, Contended, Store
from evalkeeper.resources.base import FINALIZER, KubeObject
from evalkeeper.resources.published import PublishedSpec, PublishedStatus, platform_name

SpecT = TypeVar("SpecT", bound=PublishedSpec)
StatusT = TypeVar("StatusT", bound=PublishedStatus)
Key = TypeVar("Key")


class Publisher(ABC, Generic[SpecT, StatusT, Key]):
    """Reconciles one object that has a record on a platform.

    A subclass says what the record is, and checks it in `sync`.
    """

    platform: ConfigPlatform

    def __init__(self, ctx: Context, client: ObjectClient[SpecT, StatusT]) -> None:
        self.ctx = ctx
        self.client = client
        self.status = client.obj.status.model_copy(deep=True)

    @property
    def obj(self) -> KubeObject[SpecT, StatusT]:
        return self.client.obj

    @property
    @abstractmethod
    def store(self) -> Store[Key]: ...

    @property
    @abstractmethod
    def key(self) -> Key:
        """Returns the record's key.

        This must work with an invalid spec, or an invalid object could never be deleted.
        """

    @abstractmethod
    def review(self) -> None:
        """Fills in the parts of the status that need no platform."""

    @abstractmethod
    async def sync(self) -> tuple[Reason, str]:
        """Checks the spec, calls `publish`, and fills in the kind's own status.

        Returns the reason and message for Ready.
        """

    def index(self, pin: Pin) -> ByPin:
        return ByPin(platform_name(self.obj), pin)

    def in_use(self, record: Record) -> bool:
        return False

    def note_published(self, record: Record) -> str:
        """Fills in what the status takes from the record, and returns the name that it was published under."""
        return str(self.key)

    async def reconcile(self) -> Requeue | None:
        if self.obj.meta.deletion_timestamp:
            return await self._finalize()
        if not self.deletes:
            await self.client.set_finalizer(False)
        elif self.status.config_id and self.status.reason not in (Reason.ADOPTED, Reason.CONFLICT):
            # The finalizer is set at once, in case the policy is new and the platform is down when the object is
            # deleted.
            await self.client.set_finalizer(True)
        try:
            self.review()
            await self._connect()
            reason, message = await self.sync()
        except ClusterError:
            raise
        except Exception as error:
            return await report_error(self.ctx, self.client, self.status, error)
        self.status.missing_since = None
        await report(self.ctx, self.client, self.status, Health.READY, reason, message)
        return None

    async def decide(self, body: Mapping[str, Any], record: Record | None) -> tuple[DesiredRecord, Action]:
        owner, adopt = self.ctx.owner(self.obj), self.obj.meta.annotations.get(ADOPT)
        desired = DesiredRecord(str(self.key), owner, self.obj.spec.description or "", body, adopt)
        try:
            return desired, decide(desired, record)
        except Invalid:
            self.status.config_id = None
            await self.client.set_finalizer(False)
            raise

    async def publish(self, desired: DesiredRecord, action: Action, record: Record | None) -> tuple[Reason, str]:
        generation = self.obj.meta.generation
        drifted = action in (Action.CREATE, Action.UPDATE) and self.status.published_generation == generation
        if drifted:
            await self._confirm_unchanged()
        # The finalizer is set before the record exists, so that no crash leaves a record behind.
        await self.client.set_finalizer(self.deletes and action is not Action.SHARE)
        if record is None:
            record = await self.store.create(self.key, desired.marked_description, desired.body)
        elif action in (Action.UPDATE, Action.TAKE_OVER):
            record = await self.store.update(record.id, self.key, desired.marked_description, desired.body)
        name = self.note_published(record)
        if drifted:
            what = "deleted" if action is Action.CREATE else "edited"
            await self.client.event("DriftRepaired", f"{self.key} was {what} on the platform", warning=True)
        elif action is Action.UPDATE:
            await self.client.event("Updated", f"published generation {generation} as {name}")
        elif action is Action.TAKE_OVER:
            await self.client.event("TookOver", f"took {self.key} over, as the annotation {ADOPT} asks")
        self.status.config_id, self.status.published_generation = record.id, generation
        if action is Action.SHARE:
            return (
                Reason.ADOPTED,
                f"uses {name} read-only: the platform has an equal record that this object does not own",
            )
        return Reason.PUBLISHED, f"published as {name}"

    @property
    def deletes(self) -> bool:
        return bool(self.obj.raw["spec"].get("deletionPolicy") == "Delete")

    async def _connect(self) -> None:
        self.platform = self.ctx.cached(await self.ctx.platforms.get(self.obj.meta.namespace, platform_name(self.obj)))

    async def _confirm_unchanged(self) -> None:
        """Raises Stale if the object has changed.

        What looks like drift may be a cache that has missed an edit or a deletion.
        """
        version = self.obj.meta.resource_version
        await self.client.refresh()
        if self.obj.meta.resource_version != version:
            raise Stale

    async def _finalize(self) -> Requeue | None:
        meta = self.obj.meta
        assert meta.deletion_timestamp is not None
        if FINALIZER in meta.finalizers and self.deletes:
            try:
                await self._connect()
                await self._delete_record()
            except ReconcileError as error:
                deadline = meta.deletion_timestamp + self.ctx.timing.cleanup
                if self.ctx.now() < deadline:
                    message = f"waiting to delete {self.key}: {error.message}"
                    await report(self.ctx, self.client, self.status, Health.RECONCILING, error.reason, message)
                    return retry(error, by=deadline)
                message = f"{self.key} may remain on the platform: {error.message}"
                await self.client.event("CleanupAbandoned", message, warning=True)
        await self.client.set_finalizer(False)
        return None

    async def _delete_record(self) -> None:
        record = await self.store.find(self.key)
        if record is None:
            return
        if owner_of(record) != self.ctx.owner(self.obj):
            await self.client.event("RecordKept", f"{self.key} stays on the platform: this object does not own it")
        elif self.in_use(record) or not await self._try_delete(record):
            await self.client.event("RecordKept", f"{self.key} stays on the platform: runs refer to it")
        else:
            await self.client.event("RecordDeleted", f"deleted {self.key} from the platform")

    async def _try_delete(self, record: Record) -> bool:
        try:
            await self.store.delete(record.id)
        except Contended:
            return False
        return True


def platform_indexes(platform: str | None, pins: Iterable[Pin]) -> list[Hashable]:
    return [*([ByPlatform(platform)] if platform else []), *(ByPin(platform, pin) for pin in pins)]

"""Caches the cluster's objects. When one changes, it is queued, along with the objects that depend on it."""

import asyncio
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from datetime import timedelta
from http import HTTPStatus
from typing import Any

from evalkeeper.controllers.base import Change, Controller, Watch
from evalkeeper.kube.client import Json, Kube, KubeError, media_type, path_of
from evalkeeper.resources.base import AnyObject, Kind, KubeObject, ObjectKey, SpecT, StatusT, key_of
from evalkeeper.runtime.workqueue import QueueGroup, WorkQueue

AnyKind = Kind[Any, Any]


def _version(raw: Json) -> int:
    """Returns the resourceVersion as a number, which orders the versions of one resource type.

    Kubernetes has specified that order since 1.35, and etcd has always provided it.
    """
    return int(raw["metadata"]["resourceVersion"])


def _interned(value: Any) -> Any:
    """Interns the keys and short values of a JSON value. Objects repeat most of them, so this saves much memory."""
    if isinstance(value, dict):
        return {sys.intern(key): _interned(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_interned(item) for item in value]
    return sys.intern(value) if isinstance(value, str) and value.isidentifier() and len(value) < 24 else value


class Informer:
    """Implements the controllers' `Cluster`. It holds plain JSON: parsed models would take several times the memory."""

    def __init__(self, kube: Kube, controllers: Sequence[Controller]) -> None:
        self._kube = kube
        self.controllers = {controller.kind: controller for controller in controllers}
        self._watches: dict[AnyKind, list[Watch]] = {kind: [] for kind in self.controllers}
        for watch in (watch for controller in controllers for watch in controller.watches):
            self._watches.setdefault(watch.kind, []).append(watch)
        self.queue: WorkQueue[ObjectKey] = WorkQueue(self._queue_group)
        self.on_removal: list[Callable[[ObjectKey], None]] = []
        self._objects: dict[ObjectKey, Json] = {}
        self._first_seen: dict[ObjectKey, float] = {}
        self._index: defaultdict[tuple[AnyKind, str, Hashable], set[ObjectKey]] = defaultdict(set)
        self._tombstones: dict[ObjectKey, dict[AnyKind, Json]] = {}
        self._listing = asyncio.Lock()
        self._removed_while_listing: set[str] = set()

    @property
    def kinds(self) -> Sequence[AnyKind]:
        """Returns the cached kinds: every kind that a controller reconciles or watches, in any API group."""
        return list(self._watches)

    def cached(self, key: ObjectKey) -> AnyObject | None:
        return KubeObject(key.kind, raw) if (raw := self._objects.get(key)) else None

    def items(self) -> Iterable[tuple[ObjectKey, Json]]:
        return self._objects.items()

    def put(self, kind: AnyKind, raw: Json, *, rewind: bool = False, first: bool = False) -> bool:
        """Caches an object, and returns whether it differs from the copy that was cached before.

        An older version is ignored unless `rewind` is set. `first` marks the initial list, which notifies no watcher.
        """
        key = key_of(KubeObject(kind, raw))
        before, known = self.cached(key), self._objects.get(key)
        if known and (_version(raw) == _version(known) or (_version(raw) < _version(known) and not rewind)):
            return False
        raw["metadata"].pop("managedFields", None)
        if kind.summarise:
            raw = kind.summarise(raw, known)
        after = KubeObject(kind, raw := _interned(kind.pack(raw)))
        self._drop(key)
        self._objects[key] = raw
        if kind in self.controllers and (not known or known["metadata"]["uid"] != raw["metadata"]["uid"]):
            self._first_seen[key] = time.monotonic()
        for index in self._indexes(after):
            self._index[kind, key.namespace, index].add(key)
        # The event for our own write can arrive before the write's reply, so a worker that is processing
        # the key decides afterwards whether to queue it again.
        if kind in self.controllers and not self.queue.is_processing(key):
            self.queue.add(key, routine=first and after.current)
        if not first:
            self._notify(Change(before, after, self._indexes(after) | (self._indexes(before) if before else set())))
        return True

    def remove(self, key: ObjectKey, uid: str, *, final: Json | None = None) -> None:
        """Removes the object if it has this uid, since events for two objects of one name can arrive out of order."""
        if self._listing.locked():
            self._removed_while_listing.add(uid)
        gone = self.cached(key)
        if gone is None or gone.raw["metadata"]["uid"] != uid:
            return
        self._drop(key)
        self._first_seen.pop(key, None)
        self._tombstones.pop(key, None)
        if key.kind in self.controllers:
            self.queue.add(key)
        for forget in self.on_removal:
            forget(key)
        self._notify(Change(None, gone, self._indexes(gone), deleted=True), final)

    async def relist(
        self,
        kind: AnyKind,
        namespaces: Sequence[str],
        *,
        first: bool = False,
        on_change: Callable[[AnyKind], None] = lambda _: None,
    ) -> None:
        """Lists a kind again, to find what was deleted between two watches. Empty `namespaces` means all of them."""
        async with self._listing:
            listed = (key for key in self._objects if key.kind is kind)
            unseen = {key: self._objects[key] for key in listed if not namespaces or key.namespace in namespaces}
            self._removed_while_listing = set()
            query = {"labelSelector": kind.label_selector} if kind.label_selector else {}
            for path in [path_of(kind, namespace) for namespace in namespaces] or [path_of(kind, None)]:
                async for page in self._kube.pages(path, media_type(kind), **query):
                    for raw in page["items"] or ():
                        key = key_of(KubeObject(kind, raw))
                        # If the cached copy has not changed since the list began, even an older version replaces it,
                        # as after a restore of etcd. An object that was deleted during the list does not come back.
                        unchanged = unseen.pop(key, None) is self._objects.get(key)
                        deleted = raw["metadata"]["uid"] in self._removed_while_listing
                        if not deleted and self.put(kind, raw, rewind=unchanged, first=first):
                            on_change(kind)
        for key, raw in unseen.items():
            self.remove(key, raw["metadata"]["uid"])

    async def get(self, kind: Kind[SpecT, StatusT], namespace: str, name: str) -> KubeObject[SpecT, StatusT] | None:
        raw = await self._kube.get(path_of(kind, namespace, name))
        return KubeObject(kind, raw) if raw else None

    async def list(
        self, kind: Kind[SpecT, StatusT], namespace: str, labels: str = "", fields: str = ""
    ) -> Sequence[KubeObject[SpecT, StatusT]]:
        query = {key: value for key, value in (("labelSelector", labels), ("fieldSelector", fields)) if value}
        return [KubeObject(kind, raw) for raw in await self._kube.items(path_of(kind, namespace), **query)]

    async def create(
        self, kind: Kind[SpecT, StatusT], namespace: str, body: Json, *, dry_run: bool = False
    ) -> KubeObject[SpecT, StatusT] | None:
        body = {"apiVersion": kind.api_version, "kind": kind.name, **body}
        path = path_of(kind, namespace) + ("?dryRun=All" if dry_run else "")
        raw = await self._write("POST", path, body, HTTPStatus.CONFLICT)
        return KubeObject(kind, raw) if raw else None

    async def patch(self, obj: AnyObject, operations: Sequence[Json], subresource: str = "") -> bool:
        version = {"op": "replace", "path": "/metadata/resourceVersion", "value": obj.meta.resource_version}
        path = f"{path_of(*key_of(obj))}/{subresource}".rstrip("/")
        raw = await self._write("PATCH", path, [version, *operations], HTTPStatus.CONFLICT, HTTPStatus.NOT_FOUND)
        # If the object is not cached, its deletion has already been seen.
        if raw and self.cached(key_of(obj)):
            self.put(obj.kind, raw)
        return raw is not None

    async def delete(self, obj: AnyObject) -> None:
        options = {"preconditions": {"uid": obj.meta.uid}}
        await self._write("DELETE", path_of(*key_of(obj)), options, HTTPStatus.CONFLICT, HTTPStatus.NOT_FOUND)

    async def set_condition(self, pod: AnyObject, condition: dict[str, str]) -> None:
        patch = {"metadata": {"uid": pod.meta.uid}, "status": {"conditions": [condition]}}
        # The API server refuses another uid as a change to an immutable field.
        gone = HTTPStatus.NOT_FOUND, HTTPStatus.CONFLICT, HTTPStatus.UNPROCESSABLE_ENTITY
        raw = await self._write("PATCH", f"{path_of(*key_of(pod))}/status", patch, *gone)
        if raw and self.cached(key_of(pod)):
            self.put(pod.kind, raw)

    async def evict(self, pod: AnyObject) -> None:
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod.meta.name}}
        body = eviction | {"deleteOptions": {"preconditions": {"uid": pod.meta.uid}}}
        not_now = HTTPStatus.NOT_FOUND, HTTPStatus.CONFLICT, HTTPStatus.TOO_MANY_REQUESTS
        await self._write("POST", f"{path_of(*key_of(pod))}/eviction", body, *not_now)

    async def _write(self, method: str, path: str, body: Any, *ignored: HTTPStatus) -> Json | None:
        try:
            return await self._kube.request(method, path, body)
        except KubeError as error:
            if error.status in ignored:
                return None
            raise

    def find(self, kind: Kind[SpecT, StatusT], namespace: str, index: Hashable) -> Sequence[KubeObject[SpecT, StatusT]]:
        return [KubeObject(kind, self._objects[key]) for key in self._index.get((kind, namespace, index), ())]

    def known_for(self, obj: AnyObject) -> timedelta:
        now = time.monotonic()
        return timedelta(seconds=now - self._first_seen.get(key_of(obj), now))

    def last_deleted(self, kind: Kind[SpecT, StatusT], watcher: AnyObject) -> KubeObject[SpecT, StatusT] | None:
        raw = self._tombstones.get(key_of(watcher), {}).get(kind)
        return KubeObject(kind, raw) if raw else None

    def enqueue(self, obj: AnyObject) -> None:
        self.queue.add(key_of(obj))

    def _indexes(self, obj: AnyObject) -> set[Hashable]:
        declared = [self.controllers[obj.kind].indexes] if obj.kind in self.controllers else []
        declared += (watch.indexes for watch in self._watches[obj.kind] if watch.indexes)
        return {index for indexes in declared for index in indexes(obj)}

    def _notify(self, change: Change, final: Json | None = None) -> None:
        for watch in self._watches[change.after.kind]:
            for watcher in watch.affected(self, change):
                if final and watch.keeps_deleted:
                    self._keep_tombstone(key_of(watcher), KubeObject(watch.kind, final))
                self.enqueue(watcher)

    def _keep_tombstone(self, watcher: ObjectKey, deleted: AnyObject) -> None:
        kept = self._tombstones.setdefault(watcher, {})
        created = deleted.raw["metadata"]["creationTimestamp"]
        if kept.get(deleted.kind, deleted.raw)["metadata"]["creationTimestamp"] <= created:
            kept[deleted.kind] = {"metadata": deleted.meta.wire(), "status": deleted.raw.get("status", {})}

    def _queue_group(self, key: ObjectKey) -> QueueGroup:
        obj, controller = self.cached(key), self.controllers[key.kind]
        platform, stage = (controller.platform(self, obj), controller.stage(obj)) if obj else (None, None)
        return QueueGroup(
            key.namespace, platform and (key.namespace, platform), (key.kind, stage), urgent=controller.urgent
        )

    def _drop(self, key: ObjectKey) -> None:
        if obj := self.cached(key):
            del self._objects[key]
            for index in self._indexes(obj):
                entry = (key.kind, key.namespace, index)
                self._index[entry].discard(key)
                if not self._index[entry]:
                    del self._index[entry]

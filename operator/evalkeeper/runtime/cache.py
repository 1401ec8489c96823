"""The operator's view of the cluster. A change queues the object and those that depend on it."""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from typing import Any, NamedTuple

from evalkeeper.controllers.links import dependents, links_of
from evalkeeper.resources.base import Kind, SpecT, StatusT, Stored
from evalkeeper.resources.evalconfig import EVAL_CONFIG, EvalConfig
from evalkeeper.resources.evalrun import EVAL_RUN, EvalRun
from evalkeeper.runtime.kube import Json, Kube, path_of
from evalkeeper.runtime.queue import WorkQueue


class ObjectKey(NamedTuple):
    kind: Kind[Any, Any]
    namespace: str
    name: str

    @property
    def fields(self) -> dict[str, str]:
        """For a log record."""
        return {"kind": self.kind.name, "namespace": self.namespace, "object": self.name}

    def __str__(self) -> str:
        return f"{self.kind.name} {self.namespace}/{self.name}"


def key_of(obj: Stored[Any, Any]) -> ObjectKey:
    return ObjectKey(obj.kind, obj.raw["metadata"]["namespace"], obj.raw["metadata"]["name"])


def _version(raw: Json) -> int:
    """Versions of one resource type are ordered, as Kubernetes specifies since 1.35 and etcd always gave."""
    return int(raw["metadata"]["resourceVersion"])


class Cache:
    """The controllers' `Cluster`. It holds plain JSON: parsed models would take several times the memory."""

    def __init__(self, kube: Kube, queue: WorkQueue[ObjectKey]) -> None:
        self._kube = kube
        self._queue = queue
        self.on_removal: Callable[[ObjectKey], None] = lambda _: None
        self._objects: dict[ObjectKey, Json] = {}
        self._departed: dict[ObjectKey, Json] = {}
        self._index: defaultdict[tuple[Kind[Any, Any], str, Hashable], set[ObjectKey]] = defaultdict(set)

    def cached(self, key: ObjectKey) -> Stored[Any, Any] | None:
        return Stored(key.kind, raw) if (raw := self._objects.get(key)) else None

    def put(self, kind: Kind[Any, Any], raw: Json, *, rewind: bool = False) -> None:
        """The echo of our own write is no news, and a late event does not undo a newer one."""
        raw["metadata"].pop("managedFields", None)
        after = Stored(kind, raw)
        key = key_of(after)
        before, known = self.cached(key), self._objects.get(key)
        if known and (_version(raw) == _version(known) or (_version(raw) < _version(known) and not rewind)):
            return
        self._forget(key)
        self._objects[key] = raw
        for link in links_of(after):
            self._index[kind, key.namespace, link].add(key)
        # The echo of a write can pass its reply, so the worker decides afterwards whether this was news.
        if not self._queue.in_hand(key):
            self._queue.add(key)
        self._wake_dependents(before, after)

    def remove(self, key: ObjectKey, uid: str, *, final: Json | None = None) -> None:
        """By uid, because the events of a deleted object and of its namesake can pass each other."""
        gone = self.cached(key)
        if gone and gone.raw["metadata"]["uid"] == uid:
            self._forget(key)
            self._queue.add(key)
            self.on_removal(key)
            self._departed.pop(key, None)
            if final and key.kind is EVAL_RUN:
                self._note_departure(Stored(EVAL_RUN, final))
            self._wake_dependents(None, gone)

    async def relist(self, kind: Kind[Any, Any], namespace: str | None) -> None:
        """A watch that restarts does not report what was deleted in the gap; a list does."""
        unseen = {
            key: raw for key, raw in self._objects.items() if key.kind is kind and namespace in (None, key.namespace)
        }
        async for page in self._kube.pages(path_of(kind, namespace)):
            for raw in page["items"]:
                key = key_of(Stored(kind, raw))
                # Unchanged since before the list began, so the list is right even if etcd was restored.
                self.put(kind, raw, rewind=unseen.pop(key, None) is self._objects.get(key))
        for key, raw in unseen.items():
            self.remove(key, raw["metadata"]["uid"])

    def items(self) -> Iterable[tuple[ObjectKey, Json]]:
        return self._objects.items()

    def wake_all(self, kinds: Collection[Kind[Any, Any]]) -> None:
        for key in self._objects:
            if key.kind in kinds:
                self._queue.add(key)

    async def get(self, kind: Kind[SpecT, StatusT], namespace: str, name: str) -> Stored[SpecT, StatusT] | None:
        raw = await self._kube.get(path_of(kind, namespace, name))
        return Stored(kind, raw) if raw else None

    async def list(self, kind: Kind[SpecT, StatusT], namespace: str) -> Sequence[Stored[SpecT, StatusT]]:
        return [Stored(kind, raw) for raw in await self._kube.items(path_of(kind, namespace))]

    def linked(self, kind: Kind[SpecT, StatusT], namespace: str, link: Hashable) -> Sequence[Stored[SpecT, StatusT]]:
        return [Stored(kind, self._objects[key]) for key in self._index.get((kind, namespace, link), ())]

    def departed_run(self, config: EvalConfig) -> EvalRun | None:
        return Stored(EVAL_RUN, raw) if (raw := self._departed.get(key_of(config))) else None

    def _note_departure(self, run: EvalRun) -> None:
        config = ObjectKey(EVAL_CONFIG, run.meta.namespace, run.raw["spec"]["configRef"]["name"])
        earlier = self._departed.get(config, run.raw)["metadata"]["creationTimestamp"]
        if config in self._objects and earlier <= run.raw["metadata"]["creationTimestamp"]:
            self._departed[config] = {"metadata": run.meta.wire(), "status": run.raw.get("status", {})}

    def wake(self, obj: Stored[Any, Any]) -> None:
        self._queue.add(key_of(obj))

    def _wake_dependents(self, before: Stored[Any, Any] | None, after: Stored[Any, Any]) -> None:
        for dependent in dependents(self, before, after):
            self.wake(dependent)

    def _forget(self, key: ObjectKey) -> None:
        if obj := self.cached(key):
            del self._objects[key]
            for link in links_of(obj):
                entry = (key.kind, key.namespace, link)
                self._index[entry].discard(key)
                if not self._index[entry]:
                    del self._index[entry]

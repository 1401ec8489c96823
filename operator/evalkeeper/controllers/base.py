"""What a controller declares, and what its reconciler is given to work with."""

import asyncio
from collections.abc import Awaitable, Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any, Protocol
from weakref import WeakValueDictionary

from evalkeeper.domain.errors import ClusterError
from evalkeeper.domain.records.run_state import Run
from evalkeeper.providers.port import ConfigPlatform, LookupCache, Platform, Platforms, uncached
from evalkeeper.resources.base import AnyObject, Kind, KubeObject, SpecT, StatusT

#: No answer from `Context.shared` is older than this when the reconcile begins.
SHARED_READ_AGE = timedelta(seconds=1)


class Stale(ClusterError):
    """The object has changed or been deleted since it was read. It is reconciled again as it now stands."""


class ObjectClient(Protocol[SpecT, StatusT]):
    """The object being reconciled. Every write carries its resourceVersion, and raises Stale if that is old."""

    @property
    def obj(self) -> KubeObject[SpecT, StatusT]:
        """As of the last write."""

    @property
    def as_found(self) -> KubeObject[SpecT, StatusT]:
        """As this reconcile began."""

    async def save(self, status: StatusT) -> None:
        """Writes only when the status differs."""

    async def set_finalizer(self, present: bool) -> None: ...

    async def refresh(self) -> None:
        """Read the object again. Raises Stale if it is gone, or is now another object of the same name."""

    async def delete(self) -> None: ...

    async def event(self, reason: str, message: str, *, warning: bool = False, about: AnyObject | None = None) -> None:
        """On the object itself, unless it is `about` another."""


class Cluster(Protocol):
    """Other objects in a namespace."""

    async def get(self, kind: Kind[SpecT, StatusT], namespace: str, name: str) -> KubeObject[SpecT, StatusT] | None:
        """From the API server, not the cache."""

    async def list(
        self, kind: Kind[SpecT, StatusT], namespace: str, labels: str = "", fields: str = ""
    ) -> Sequence[KubeObject[SpecT, StatusT]]:
        """From the API server, not the cache. `labels` and `fields` are selectors."""

    async def create(
        self, kind: Kind[SpecT, StatusT], namespace: str, body: dict[str, Any], *, dry_run: bool = False
    ) -> KubeObject[SpecT, StatusT] | None:
        """None if the name is taken."""

    async def patch(self, obj: AnyObject, operations: Sequence[dict[str, Any]], subresource: str = "") -> bool:
        """A JSON patch. False, with nothing written, if the object has changed since it was read."""

    async def delete(self, obj: AnyObject) -> None:
        """That very object, and no later one of its name."""

    async def set_condition(self, pod: AnyObject, condition: dict[str, str]) -> None:
        """Sets one condition of that very pod, whatever else its kubelet has written meanwhile."""

    async def evict(self, pod: AnyObject) -> None:
        """Ends that very pod, unless a disruption budget forbids it just now."""

    def find(self, kind: Kind[SpecT, StatusT], namespace: str, index: Hashable) -> Sequence[KubeObject[SpecT, StatusT]]:
        """From the cache: the objects that have this index key."""

    def known_for(self, obj: AnyObject) -> timedelta:
        """The time since this process first saw the object, by a clock that never steps."""

    def last_deleted(self, kind: Kind[SpecT, StatusT], watcher: AnyObject) -> KubeObject[SpecT, StatusT] | None:
        """For a watch with `keeps_deleted`: the metadata and last status of the newest such object that was deleted."""

    def enqueue(self, obj: AnyObject) -> None:
        """Have it reconciled soon."""


class Poller(Protocol):
    def follow(self, platform: Platform, obj: KubeObject[Any, Any], run: Run) -> None:
        """Queue the object once its platform run differs from `run`, or cannot be read."""


@dataclass(frozen=True)
class Timing:
    #: How long a run waits after its creation, for configs in the same `kubectl apply`.
    settle: timedelta = timedelta(seconds=2)
    #: How long a dependency may be missing before the object stalls.
    grace: timedelta = timedelta(minutes=1)
    #: How long to look for a run whose launch is in doubt and cannot be sent again.
    launch_window: timedelta = timedelta(minutes=2)
    #: How long after that launch to go on looking, so as to cancel a late arrival.
    late_window: timedelta = timedelta(minutes=30)
    #: How long a finalizer holds up a deletion while the platform is out of reach.
    cleanup: timedelta = timedelta(minutes=2)
    #: The longest pause between two tries of a reconcile that keeps failing.
    max_backoff: timedelta = timedelta(seconds=30)


@dataclass(frozen=True)
class Context:
    cluster: Cluster
    platforms: Platforms
    poller: Poller
    owner_id: str
    timing: Timing = field(default_factory=Timing)
    now: Callable[[], datetime] = lambda: datetime.now(UTC)
    #: Puts a cache in front of a platform, for the config reconciles that can share their reads.
    cached: Callable[[Platform], ConfigPlatform] = lambda platform: platform
    #: For a launch: makes a look-up, or gives an answer that another launch had since this run was queued.
    shared: LookupCache = uncached
    #: Tells whether the webhook configuration exists and trusts our certificate.
    webhooks_registered: Callable[[], bool] = lambda: True
    #: Gives the operator's own secret, for digests of Secrets.
    revision_key: Callable[[], Awaitable[bytes]] = field(kw_only=True)
    #: The operator's own, in which a Service's short name is resolved.
    namespace: str = field(kw_only=True)
    _locks: WeakValueDictionary[Hashable, asyncio.Lock] = field(default_factory=WeakValueDictionary)

    def lock(self, key: Hashable) -> asyncio.Lock:
        return self._locks.setdefault(key, asyncio.Lock())

    def age(self, obj: KubeObject[Any, Any]) -> timedelta:
        """It keeps growing even if the clock steps back to before the object was created."""
        return max(self.now() - obj.meta.creation_timestamp, self.cluster.known_for(obj))

    def owner(self, obj: KubeObject[Any, Any]) -> str:
        return f"{self.owner_id}/{obj.meta.namespace}/{obj.meta.name}"


@dataclass(frozen=True)
class Requeue:
    """Reconcile again after `after` seconds or, with `backoff`, later with each failure in a row. `by` caps both."""

    after: float = 0
    backoff: bool = False
    by: datetime | None = None
    #: Nothing is known to be due then, so it takes turns with objects that did change, and does not queue before them.
    routine: bool = False


class Reconciler(Protocol):
    async def reconcile(self) -> Requeue | None: ...


@dataclass(frozen=True)
class Change:
    """One watch event. Its objects are read raw, since parsing every event would be slow."""

    #: None if the object has just been created, or has just been deleted.
    before: AnyObject | None
    after: AnyObject
    #: The index keys that it had before or has now.
    indexes: set[Hashable]
    deleted: bool = False

    def changes(self, aspect: Callable[[AnyObject], object]) -> bool:
        return self.before is None or aspect(self.before) != aspect(self.after)

    def related(self, cluster: Cluster, kind: Kind[Any, Any], by: type) -> list[AnyObject]:
        """The objects of a kind that have an index key of this type in common with the changed one."""
        namespace = self.after.raw["metadata"]["namespace"]
        return [obj for index in self.indexes if isinstance(index, by) for obj in cluster.find(kind, namespace, index)]


@dataclass(frozen=True)
class Watch:
    """A controller's interest in a kind, which may be of any API group."""

    kind: Kind[Any, Any]
    #: Which of the controller's own objects to reconcile after a change.
    affected: Callable[[Cluster, Change], Iterable[AnyObject]]
    #: Index keys for the watched objects, beyond those that their own controller gives them.
    indexes: Callable[[AnyObject], Iterable[Hashable]] | None = None
    keeps_deleted: bool = False


@dataclass(frozen=True)
class Controller:
    """All that the runtime knows of a kind."""

    kind: Kind[Any, Any]
    reconciler: Callable[[Context, ObjectClient[Any, Any]], Reconciler]
    indexes: Callable[[AnyObject], Iterable[Hashable]]
    #: The EvalPlatform that an object's reconcile will call, if not the default one. Each gets a share of the workers.
    platform: Callable[[Cluster, AnyObject], str | None]
    watches: Sequence[Watch] = ()
    #: Objects at different stages take turns in the queue.
    stage: Callable[[AnyObject], Hashable] = lambda _: None
    #: False if the reconciler sets its own timers, and needs no periodic resync.
    resyncs: bool = True
    #: True if pods wait for it. Other kinds get few workers meanwhile.
    urgent: bool = False


def readiness(obj: AnyObject) -> object:
    """What the objects that depend on a config or a platform wait for."""
    status = obj.raw.get("status", {})
    return obj.raw["metadata"]["generation"], status.get("conditions"), status.get("digest")


def phase(run: AnyObject) -> object:
    return run.raw.get("status", {}).get("phase")


def watch_by(
    kind: Kind[Any, Any],
    aspect: Callable[[AnyObject], object],
    own: Kind[Any, Any],
    by: type,
    *,
    indexes: Callable[[AnyObject], Iterable[Hashable]] | None = None,
    keeps_deleted: bool = False,
) -> Watch:
    """When `aspect` of an object of `kind` changes, reconcile the `own` objects that share an index key with it."""

    def affected(cluster: Cluster, change: Change) -> Iterable[AnyObject]:
        return change.related(cluster, own, by) if change.changes(aspect) else ()

    return Watch(kind, affected, indexes, keeps_deleted)

"""Every write that the operator makes to one of its objects. It never writes a spec."""

from http import HTTPStatus
from typing import Any, Generic

from evalkeeper.controllers.cluster import Stale
from evalkeeper.domain.digest import same
from evalkeeper.resources.base import FINALIZER, SpecT, StatusT, Stored
from evalkeeper.runtime.cache import Cache, key_of
from evalkeeper.runtime.events import Recorder
from evalkeeper.runtime.kube import Json, Kube, KubeError, path_of


class Writer(Generic[SpecT, StatusT]):
    """The controllers' `Subject`."""

    def __init__(self, kube: Kube, cache: Cache, events: Recorder, obj: Stored[SpecT, StatusT]) -> None:
        self.obj = self.as_found = obj
        self._kube = kube
        self._cache = cache
        self._events = events
        self._key = key_of(obj)
        self._path = path_of(*self._key)

    async def save(self, status: StatusT) -> None:
        if not same(wanted := status.wire(), self.obj.raw.get("status")):
            await self._patch(f"{self._path}/status", "/status", wanted)

    async def set_finalizer(self, present: bool) -> None:
        finalizers = self.obj.meta.finalizers
        if present != (FINALIZER in finalizers):
            others = [name for name in finalizers if name != FINALIZER]
            await self._patch(self._path, "/metadata/finalizers", [*others, FINALIZER] if present else others)

    async def refresh(self) -> None:
        raw = await self._request("GET", self._path)
        self._cache.put(self.obj.kind, raw)
        if raw["metadata"]["resourceVersion"] != self.obj.meta.resource_version:
            self._cache.wake(self.obj)
        if raw["metadata"]["uid"] != self.obj.meta.uid:
            raise Stale
        self.obj = Stored(self.obj.kind, raw)

    async def delete(self) -> None:
        preconditions = {"uid": self.obj.meta.uid, "resourceVersion": self.obj.meta.resource_version}
        await self._request("DELETE", self._path, {"preconditions": preconditions})

    async def event(self, reason: str, message: str, *, warning: bool = False) -> None:
        await self._events.record(self.obj, reason, message, warning=warning)

    async def _patch(self, path: str, pointer: str, value: Any) -> None:
        patch = [
            {"op": "replace", "path": "/metadata/resourceVersion", "value": self.obj.meta.resource_version},
            {"op": "add", "path": pointer, "value": value},
        ]
        raw = await self._request("PATCH", path, patch)
        self.obj = Stored(self.obj.kind, raw)
        if self._cache.cached(self._key):  # or its deletion has been seen already
            self._cache.put(self.obj.kind, raw)

    async def _request(self, method: str, path: str, body: Json | list[Json] | None = None) -> Json:
        try:
            return await self._kube.request(method, path, body)
        except KubeError as error:
            if error.status == HTTPStatus.NOT_FOUND:
                self._cache.remove(self._key, self.obj.meta.uid)
            if error.status in (HTTPStatus.NOT_FOUND, HTTPStatus.CONFLICT):
                raise Stale from None
            raise

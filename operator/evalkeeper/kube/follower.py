"""Follows one object as it changes."""

import asyncio
import math
import time
from contextlib import suppress
from http import HTTPStatus
from typing import Generic, Self

from evalkeeper.domain.errors import ClusterError
from evalkeeper.kube.client import Kube, KubeError, path_of
from evalkeeper.resources.base import KubeObject, SpecT, StatusT

#: Without a watch, the pause between reads is a tenth of the time so far, within these bounds.
MIN_POLL_SECONDS, MAX_POLL_SECONDS = 0.03, 0.5
#: With a watch, the object is still read this often, since a connection can die in silence.
REREAD_SECONDS = 3
REWATCH_SECONDS = 0.5
#: For this long after an outage a 403 is retried, since an API server that has just started knows no Roles yet.
RESTART_SECONDS = 10


class Deleted(ClusterError):
    """The object is gone, or another one has its name."""


class Follower(Generic[SpecT, StatusT]):
    """Reads an object whenever a watch says that it changed, so a lost or stale event can only cause a delay.

    While there is no watch, as for a user who may only `get`, it polls.
    """

    def __init__(self, kube: Kube, obj: KubeObject[SpecT, StatusT]) -> None:
        self._kube, self._obj = kube, obj
        self._began, self._outage_at = time.monotonic(), -math.inf
        self._changed = asyncio.Event()
        self._watcher: asyncio.Task[None] | None = None
        self._watching = False

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        if self._watcher:
            self._watcher.cancel()
            await asyncio.wait([self._watcher])

    async def next(self, *, poll: bool = False) -> KubeObject[SpecT, StatusT]:
        """Waits until the object may have changed, and returns it.

        With `poll`, it returns at short intervals even under a watch, for a caller that also awaits something else.
        """
        self._watcher = self._watcher or asyncio.create_task(self._watch())
        pause = min(max((time.monotonic() - self._began) / 10, MIN_POLL_SECONDS), MAX_POLL_SECONDS)
        with suppress(TimeoutError):
            async with asyncio.timeout(pause if poll or self._recovering or not self._watching else REREAD_SECONDS):
                await self._changed.wait()
        self._changed.clear()
        obj = self._obj
        try:
            raw = await self._kube.get(path_of(obj.kind, obj.meta.namespace, obj.meta.name))
        except KubeError as error:
            if not self.is_transient(error):
                raise
            return obj
        if raw is None or raw["metadata"]["uid"] != obj.meta.uid:
            raise Deleted(f"{obj} was deleted before its verdict was seen")
        raw["metadata"].pop("managedFields", None)
        self._obj = KubeObject(obj.kind, raw)
        return self._obj

    def is_transient(self, error: KubeError) -> bool:
        """Tells whether the error is likely to go away, so that the request is worth sending again."""
        if not HTTPStatus.BAD_REQUEST <= error.status < HTTPStatus.TOO_MANY_REQUESTS:
            self._outage_at = time.monotonic()
            return True
        return error.status == HTTPStatus.UNAUTHORIZED or (error.status == HTTPStatus.FORBIDDEN and self._recovering)

    @property
    def _recovering(self) -> bool:
        return time.monotonic() < self._outage_at + RESTART_SECONDS

    async def _watch(self) -> None:
        path, name = path_of(self._obj.kind, self._obj.meta.namespace), self._obj.meta.name
        while True:
            try:
                async for _ in self._kube.changes(path, fieldSelector=f"metadata.name={name}"):
                    self._watching = True
                    self._changed.set()
            except KubeError as error:
                if not self.is_transient(error):
                    return
            finally:
                self._watching = False
                self._changed.set()
            await asyncio.sleep(REWATCH_SECONDS)

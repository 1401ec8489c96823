"""Polls all of a platform's runs in flight together, and wakes an EvalRun only when its run has changed."""

import asyncio
import logging
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NoReturn

from evalkeeper.domain.entities import Run
from evalkeeper.domain.errors import ReconcileError
from evalkeeper.providers.port import Platform, Unavailable
from evalkeeper.resources.base import KubeObject, ObjectKey, key_of

logger = logging.getLogger(__name__)

TICK_SECONDS = 0.5
MAX_BACKOFF = 30.0
#: Past so many runs, polls come less often, up to MAX_PAUSE.
RUNS_PER_TICK = 500
MAX_PAUSE = 1.0
#: Showing progress costs a status write, so each poll shows it for only the runs that have waited longest.
PROGRESS_PER_POLL = 2
PROGRESS_SECONDS = 1.0


@dataclass
class _Followed:
    run: Run
    since: float


class RunPoller:
    """A run is polled until it changes. Its reconcile then reads it from the platform, and may follow it again."""

    def __init__(self, wake: Callable[[ObjectKey], None]) -> None:
        self._wake = wake
        self._followed: defaultdict[Platform, dict[ObjectKey, _Followed]] = defaultdict(dict)
        self._backoff: dict[Platform, float] = {}
        self._polling: set[Platform] = set()

    def follow(self, platform: Platform, obj: KubeObject[Any, Any], run: Run) -> None:
        self._followed[platform.shared][key_of(obj)] = _Followed(run, time.monotonic())

    def forget(self, key: ObjectKey) -> None:
        for runs in self._followed.values():
            runs.pop(key, None)

    async def run(self) -> NoReturn:
        async with asyncio.TaskGroup() as group:
            while True:
                await asyncio.sleep(TICK_SECONDS / 5)
                for platform in self._followed.keys() - self._polling:
                    self._polling.add(platform)
                    group.create_task(self._poll(platform))

    async def _poll(self, platform: Platform) -> None:
        """In a task of its own, so that a platform which hangs holds up no other."""
        runs, began = dict(self._followed[platform]), time.monotonic()
        try:
            active = await platform.active_runs({each.run.id for each in runs.values()}) if runs else {}
        except Exception as error:
            logger.log(logging.DEBUG if isinstance(error, ReconcileError) else logging.ERROR, "polling: %r", error)
            active = {}  # each run finds the cause for itself, and reports it
            # Back off, or each tick would make every run read the platform for itself.
            asked = error.retry_after if isinstance(error, Unavailable) else 0
            self._backoff[platform] = max(asked, min(2 * self._backoff.get(platform, TICK_SECONDS / 2), MAX_BACKOFF))
        else:
            self._backoff.pop(platform, None)
        changed, progress = [], []
        for key, each in runs.items():
            now = active.get(each.run.id)
            if now is None or not set(now.served_models) <= set(each.run.served_models):
                changed.append(key)
            elif now.progress not in (None, each.run.progress) and began - each.since > PROGRESS_SECONDS:
                progress.append(key)
        for key in changed + sorted(progress, key=lambda key: runs[key].since)[:PROGRESS_PER_POLL]:
            self.forget(key)
            self._wake(key)
        pause = self._backoff.get(platform) or min(TICK_SECONDS * max(1, len(runs) / RUNS_PER_TICK), MAX_PAUSE)
        await asyncio.sleep(pause - (time.monotonic() - began) if runs else 0)
        if not self._followed[platform]:
            del self._followed[platform]
            self._backoff.pop(platform, None)
        self._polling.remove(platform)

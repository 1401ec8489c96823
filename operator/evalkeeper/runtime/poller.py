"""Polls all of a platform's runs in flight together, and wakes an EvalRun only when its run has changed."""

import asyncio
import logging
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NoReturn

from evalkeeper.domain.errors import ReconcileError
from evalkeeper.domain.records.run_state import Run
from evalkeeper.providers.port import Platform, Unavailable
from evalkeeper.resources.base import KubeObject, ObjectKey, key_of

logger = logging.getLogger(__name__)

TICK_SECONDS = 0.5
MAX_BACKOFF = 30.0
#: With more runs than this, the pause between polls grows, up to MAX_PAUSE.
RUNS_PER_TICK = 500
MAX_PAUSE = 1.0
#: Showing progress costs a status write, so each poll shows it only for this many runs: those that waited longest.
PROGRESS_PER_POLL = 2
PROGRESS_SECONDS = 1.0
#: Between polls, a long poll waits for runs to end. A new run restarts the long poll, but at most this often.
LISTEN_SECONDS = 0.05


@dataclass
class _Followed:
    run: Run
    since: float


class RunPoller:
    """Polls each run until it changes. The EvalRun's reconcile then reads the run, and may follow it again."""

    def __init__(self, wake: Callable[[ObjectKey], None]) -> None:
        self._wake = wake
        self._followed: defaultdict[Platform, dict[ObjectKey, _Followed]] = defaultdict(dict)
        #: Each platform that is being polled has an event, which is set when another of its runs is followed.
        self._joined: dict[Platform, asyncio.Event] = {}
        self._unpolled: asyncio.Queue[Platform] = asyncio.Queue()

    def follow(self, platform: Platform, obj: KubeObject[Any, Any], run: Run) -> None:
        self._followed[shared := platform.shared][key_of(obj)] = _Followed(run, time.monotonic())
        if shared not in self._joined:
            self._joined[shared] = asyncio.Event()
            self._unpolled.put_nowait(shared)
        self._joined[shared].set()

    def forget(self, key: ObjectKey) -> None:
        for runs in self._followed.values():
            runs.pop(key, None)

    async def run(self) -> NoReturn:
        async with asyncio.TaskGroup() as group:
            while True:
                group.create_task(self._keep_polling(await self._unpolled.get()))

    async def _keep_polling(self, platform: Platform) -> None:
        """Polls one platform while it has runs to follow. Each has its own task, so one that hangs delays no other."""
        backoff, due = 0.0, time.monotonic() + TICK_SECONDS / 5
        while True:
            if not backoff:
                await self._listen(platform, due)
            await asyncio.sleep(due - time.monotonic())
            if not (runs := dict(self._followed[platform])):
                break
            began = time.monotonic()
            try:
                active, backoff = await platform.active_runs({each.run.id for each in runs.values()}), 0
            except Exception as error:
                _log(error)
                # Every run is woken, so that its reconcile finds the cause and reports it.
                active = {}
                # Back off, or each tick would make every run read the platform for itself.
                asked = error.retry_after if isinstance(error, Unavailable) else 0
                backoff = max(asked, min(2 * backoff or TICK_SECONDS, MAX_BACKOFF))
            self._wake_changed(runs, active, began)
            due = began + (backoff or min(TICK_SECONDS * max(1, len(runs) / RUNS_PER_TICK), MAX_PAUSE))
        del self._followed[platform], self._joined[platform]

    def _wake_changed(self, runs: Mapping[ObjectKey, _Followed], active: Mapping[str, Run], began: float) -> None:
        changed, progress = [], []
        for key, each in runs.items():
            now = active.get(each.run.id)
            if now is None or not set(now.served_models) <= set(each.run.served_models):
                changed.append(key)
            elif now.progress not in (None, each.run.progress) and began - each.since > PROGRESS_SECONDS:
                progress.append(key)
        self._stop_following_and_wake(changed + sorted(progress, key=lambda key: runs[key].since)[:PROGRESS_PER_POLL])

    def _stop_following_and_wake(self, keys: Iterable[ObjectKey]) -> None:
        for key in keys:
            self.forget(key)
            self._wake(key)

    async def _listen(self, platform: Platform, until: float) -> None:
        """Wakes the runs that end before the next poll. It returns early if the platform has no long poll for that."""
        joined, followed = self._joined[platform], self._followed[platform]
        while (left := until - (began := time.monotonic())) > LISTEN_SECONDS / 2:
            joined.clear()
            ids = {each.run.id for each in followed.values()}
            asking = asyncio.create_task(_endings(platform, ids, left) if ids else asyncio.sleep(left, ()))
            joining = asyncio.create_task(joined.wait())
            try:
                await asyncio.wait([asking, joining], timeout=left, return_when=asyncio.FIRST_COMPLETED)
            finally:
                joining.cancel()
                interrupted = asking.cancel()
            if not interrupted:
                if (ended := asking.result()) is None:
                    return
                self._stop_following_and_wake([key for key, each in followed.items() if each.run.id in ended])
            if ids:
                await asyncio.sleep(began + LISTEN_SECONDS - time.monotonic())


async def _endings(platform: Platform, run_ids: Collection[str], seconds: float) -> Collection[str] | None:
    try:
        # The wait is a little shorter, so that the reply comes before the next poll is due and the connection stays
        # open.
        return await platform.wait_for_endings(run_ids, seconds - LISTEN_SECONDS / 4)
    except Exception as error:
        _log(error)
        return None


def _log(error: Exception) -> None:
    logger.log(logging.DEBUG if isinstance(error, ReconcileError) else logging.ERROR, "polling: %r", error)

"""Whether a restart would help. A platform's outage never counts."""

import time
from typing import Any

from evalkeeper.resources.base import Kind
from evalkeeper.runtime.cache import ObjectKey
from evalkeeper.runtime.queue import WorkQueue


class Vitals:
    def __init__(self, queue: WorkQueue[ObjectKey], watch_timeout: float, reconcile_timeout: float) -> None:
        self.ready = False
        self._queue = queue
        self._watch_timeout = watch_timeout
        self._reconcile_timeout = reconcile_timeout
        self._missed_at: dict[Kind[Any, Any], float] = {}

    def heard(self, kind: Kind[Any, Any]) -> None:
        self._missed_at.pop(kind, None)

    def missed(self, kind: Kind[Any, Any]) -> None:
        """A list showed a change that the watch has not. A sound watch delivers it when it reconnects."""
        self._missed_at.setdefault(kind, time.monotonic())

    def ailment(self) -> str | None:
        for kind, since in self._missed_at.items():
            if time.monotonic() - since > 2 * self._watch_timeout:
                return f"the watch of {kind.plural} is dead"
        if self._queue.longest_in_hand() > 1.5 * self._reconcile_timeout:
            return "a reconcile is stuck past its time limit"
        return None

"""Between polls, the poller hears of a run's end from a platform that can tell of it."""

import asyncio

import pytest

from evalkeeper.domain.records.run_state import Run, RunState
from evalkeeper.providers.port import Unavailable
from evalkeeper.resources.base import KubeObject
from evalkeeper.resources.evalrun import EVAL_RUN
from evalkeeper.runtime import poller
from support.fake_clock import FakeClock


class Platform:
    """Each run ends at the time that is its id."""

    def __init__(self, clock, endings):
        self.shared, self._clock, self._endings, self.requests = self, clock, endings, 0

    async def active_runs(self, ids):
        self.requests += 1
        return {each: Run(each, RunState.RUNNING) for each in ids if float(each) > self._clock.monotonic()}

    async def wait_for_endings(self, ids, seconds):
        if self._endings == "untold":
            return None
        self.requests += 1
        if self._endings == "refused":
            raise Unavailable("no")
        soonest = min(map(float, ids)) - self._clock.monotonic()
        await asyncio.sleep(1000 if self._endings == "hangs" else min(seconds, soonest + 1e-6))
        return [each for each in ids if float(each) <= self._clock.monotonic()]


@pytest.mark.parametrize(
    ("endings", "delay"), [("told", poller.LISTEN_SECONDS), ("untold", 0.5), ("refused", 0.5), ("hangs", 0.5)]
)
def test_a_run_is_woken_soon_after_its_end_also_when_it_joins_a_wait_under_way(monkeypatch, endings, delay):
    clock, woken = FakeClock(), {}
    monkeypatch.setattr(poller, "time", clock)
    platform, start = Platform(clock, endings), clock.monotonic()
    polling = poller.RunPoller(lambda key: woken.setdefault(key.name, clock.monotonic()))
    task = clock.loop.create_task(polling.run())
    ends = [str(start + seconds) for seconds in (10.13, 1.21, 2.22)]
    for end in ends:
        obj = KubeObject(EVAL_RUN, {"metadata": {"namespace": "n", "name": end}})
        polling.follow(platform, obj, Run(end, RunState.RUNNING))
        clock.advance(1.11 if end == ends[0] else 1.01)
    clock.advance(10)
    task.cancel()
    clock.advance(1)
    clock.loop.close()
    assert all(0 <= woken[end] - float(end) <= delay for end in ends), woken
    assert platform.requests < 55

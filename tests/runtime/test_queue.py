import asyncio

from evalkeeper.runtime.health import HealthCheck
from evalkeeper.runtime.workqueue import (
    WORKERS_BESIDE_URGENT,
    WORKERS_PER_NAMESPACE,
    WORKERS_PER_PLATFORM,
    QueueGroup,
    WorkQueue,
)


def queue_of(*keys):
    """A key reads namespace/platform/name."""
    queue = WorkQueue(lambda key: QueueGroup(*[*key.split("/"), ""][:2]))
    for key in keys:
        queue.add(key)
    return queue


async def take(queue, count=1):
    return [(await queue.take())[0] for _ in range(count)]


async def test_a_key_is_queued_once_however_often_it_is_added():
    queue = queue_of(*"abab")
    assert (await take(queue, 2), len(queue)) == (["a", "b"], 0)


async def test_a_key_in_hand_is_not_handed_out_again_until_it_is_done():
    queue = queue_of("a")
    await take(queue)
    queue.add("a")
    queue.add("b")
    assert await take(queue) == ["b"]
    queue.done("a", again_after=3600)
    assert await take(queue) == ["a"]


async def test_a_flood_gets_few_workers_while_an_urgent_key_is_in_hand():
    queue = WorkQueue(lambda key: QueueGroup("n", key == "gate", urgent=key == "gate"))
    for key in ("gate", *range(20)):
        queue.add(key)
    assert await take(queue, 1 + WORKERS_BESIDE_URGENT) == ["gate", *range(WORKERS_BESIDE_URGENT)]
    waiting = asyncio.create_task(take(queue))
    await asyncio.sleep(0)
    assert len(queue) == 20 - WORKERS_BESIDE_URGENT
    queue.done("gate")
    assert len(await take(queue, 8) + await waiting) == 9


async def test_a_change_cuts_a_delay_short_and_a_resync_does_not_cut_a_backoff():
    queue = queue_of("a")
    await take(queue)
    queue.backoff("a", 30)
    queue.done("a", again_after=3600)
    queue.add("a", routine=True)
    assert len(queue) == 0
    queue.add("a")
    assert await take(queue) == ["a"]


async def test_a_flood_in_one_namespace_delays_another_by_one_turn():
    queue = queue_of(*(f"flood/p/{n}" for n in range(1000)), "quiet/p/0")
    assert "quiet/p/0" in await take(queue, 2)


async def test_a_change_does_not_wait_behind_a_resync():
    queue = queue_of()
    for n in range(1000):
        queue.add(f"a/p/{n}", routine=True)
    queue.add("a/p/999")
    assert [await queue.take() for _ in range(2)] == [("a/p/0", True), ("a/p/999", False)]


async def test_a_change_does_not_wait_behind_routine_requeues():
    queue = queue_of(*(f"a/p/{n}" for n in range(WORKERS_PER_PLATFORM)))
    for key in await take(queue, WORKERS_PER_PLATFORM):
        queue.done(key, again_after=0, routine=True)
    while len(queue) < WORKERS_PER_PLATFORM:  # noqa: ASYNC110
        await asyncio.sleep(0)
    queue.add("a/p/changed")
    assert "a/p/changed" in await take(queue, 2)


async def test_a_hanging_platform_or_a_namespace_full_of_them_holds_only_its_share_of_the_workers():
    queue = queue_of(*(f"a/{platform}/{n}" for platform in range(10) for n in range(100)))
    await take(queue, WORKERS_PER_NAMESPACE)
    for n in range(100):
        queue.add(f"b/dead/{n}")
    assert {key[:6] for key in await take(queue, WORKERS_PER_PLATFORM)} == {"b/dead"}
    queue.add("b/live/0")
    assert await take(queue) == ["b/live/0"]


def test_backoff_grows_to_a_cap_and_starts_over_after_a_success():
    queue = queue_of()
    delays = [queue.backoff("a", 30) for _ in range(2000)]
    assert delays[:7] == sorted(delays[:7])
    assert 15 < delays[-1] <= 30
    queue.forget("a")
    assert queue.backoff("a", 30) < 1


async def test_draining_waits_for_work_in_hand():
    queue = queue_of("a")
    await take(queue)
    draining = asyncio.create_task(queue.drain(3600))
    await asyncio.sleep(0)
    assert not draining.done()
    queue.done("a")
    await draining


async def test_liveness_fails_only_while_a_reconcile_is_stuck_past_its_limit():
    queue = queue_of("a")
    patient, strict = HealthCheck(queue, 70, 3600), HealthCheck(queue, 70, 0)
    await take(queue)
    assert (patient.failure(), "stuck" in strict.failure()) == (None, True)
    queue.done("a")
    assert strict.failure() is None

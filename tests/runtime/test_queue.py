import asyncio

from evalkeeper.runtime.queue import MAX_BACKOFF, WorkQueue


async def test_a_key_is_queued_once_however_often_it_is_added():
    queue = WorkQueue()
    for key in "abab":
        queue.add(key)
    assert [await queue.take(), await queue.take(), len(queue)] == ["a", "b", 0]


async def test_a_key_in_hand_is_not_handed_out_again_until_it_is_done():
    queue = WorkQueue()
    queue.add("a")
    await queue.take()
    queue.add("a")
    queue.add("b")
    assert await queue.take() == "b"
    queue.done("a", again_after=3600)
    assert await queue.take() == "a"


async def test_a_change_cuts_a_delay_short():
    queue = WorkQueue()
    queue.add("a")
    queue.done(await queue.take(), again_after=3600)
    assert len(queue) == 0
    queue.add("a")
    assert await queue.take() == "a"


def test_backoff_grows_to_a_cap_and_starts_over_after_a_success():
    queue = WorkQueue()
    delays = [queue.backoff("a") for _ in range(2000)]
    assert delays[:7] == sorted(delays[:7])
    assert MAX_BACKOFF / 2 < delays[-1] <= MAX_BACKOFF
    queue.forgive("a")
    assert queue.backoff("a") < 1


async def test_draining_waits_for_work_in_hand():
    queue = WorkQueue()
    queue.add("a")
    await queue.take()
    draining = asyncio.create_task(queue.drain(3600))
    await asyncio.sleep(0)
    assert not draining.done()
    queue.done("a")
    await draining

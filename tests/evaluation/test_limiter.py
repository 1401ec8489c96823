"""A connection's limiter has a number of slots that may change, and may be 0."""

import asyncio

from evalkeeper.evaluation.targets.limiter import Limiter


async def settle():
    for _ in range(5):
        await asyncio.sleep(0)


async def test_slots_go_to_calls_in_order_as_the_size_changes_and_a_cancelled_call_takes_none():
    limiter = Limiter()
    first, cancelled, second, third = calls = [asyncio.create_task(limiter.acquire()) for _ in range(4)]
    await settle()
    assert not any(call.done() for call in calls)

    limiter.resize(2)
    cancelled.cancel()
    await settle()
    assert (first.done(), second.done(), third.done()) == (True, True, False)

    limiter.resize(1)
    assert limiter.demand.held == 2, "calls in flight still count"
    first.result()()
    await settle()
    assert not third.done()
    second.result()()
    await settle()
    assert (third.done(), limiter.demand.held) == (True, 1)

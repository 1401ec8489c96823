import asyncio
import time

from evalkeeper.runtime.read_cache import ReadCache


class Source:
    """Answers with its value as it was when the request came."""

    def __init__(self):
        self.value, self.requests, self.in_flight, self.peak = 0, 0, 0, 0

    async def read(self, _name):
        self.requests, self.in_flight, value = self.requests + 1, self.in_flight + 1, self.value
        self.peak = max(self.peak, self.in_flight)
        for _ in range(5):
            await asyncio.sleep(0)
        self.in_flight -= 1
        if value is None:
            raise TimeoutError
        return value


async def test_launches_that_were_queued_before_a_request_share_it_and_a_later_one_does_not():
    shared, source, queued = ReadCache(), Source(), time.monotonic()
    assert await asyncio.gather(*(shared.for_launch(queued)(source.read, "a") for _ in range(9))) == [0] * 9
    source.value = 1
    assert (await shared.for_launch(time.monotonic())(source.read, "a"), source.requests) == (1, 2)


async def test_no_answer_is_older_than_the_one_before_it():
    shared, source, queued = ReadCache(), Source(), time.monotonic()
    await shared.for_launch(queued)(source.read, "dataset")
    source.value = 1
    read = shared.for_launch(queued)
    assert [await read(source.read, name) for name in ("its declaration", "dataset")] == [1, 1]


async def test_after_a_failure_the_others_ask_side_by_side():
    shared, source = ReadCache(), Source()
    source.value = None
    errors = await asyncio.gather(*(shared.for_launch(0)(source.read, "a") for _ in range(5)), return_exceptions=True)
    assert (len(set(map(id, errors))), source.peak) == (5, 4)

import asyncio

from evalkeeper.controllers.shared_reads import SharedReads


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


async def test_those_who_ask_during_a_request_share_the_next_one_and_never_get_its_answer():
    shared, source = SharedReads(), Source()
    first = asyncio.create_task(shared(source.read, "a"))
    await asyncio.sleep(0)
    source.value = 1
    assert await asyncio.gather(first, *(shared(source.read, "a") for _ in range(9))) == [0] + [1] * 9
    source.value = 2
    assert (await shared(source.read, "a"), source.requests) == (2, 3)


async def test_after_a_failure_the_others_ask_side_by_side():
    shared, source = SharedReads(), Source()
    source.value = None
    errors = await asyncio.gather(*(shared(source.read, "a") for _ in range(5)), return_exceptions=True)
    assert (len(set(map(id, errors))), source.peak) == (5, 4)

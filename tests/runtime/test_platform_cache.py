"""The cache saves requests, and never gives a reconcile an answer from before the change that caused it."""

import asyncio
import time
from collections import Counter

import pytest

from evalkeeper.controllers.base import Stale
from evalkeeper.domain.records.entities import Record
from evalkeeper.providers.port import Unavailable
from evalkeeper.runtime import read_cache
from evalkeeper.runtime.read_cache import LIST_AFTER, ReadCache


class Store:
    def __init__(self, calls):
        self.calls, self.pages, self.down = calls, 1, False
        self.records = {f"c{n}": Record(f"id{n}", "", {"n": n}) for n in range(100)}

    async def find(self, key):
        self.calls["find"] += 1
        return self.records.get(key)

    async def listing(self, max_pages):
        self.calls["list"] += 1
        if self.down:
            raise Unavailable("down")
        for item in self.records.items() if self.pages <= max_pages else ():
            yield item

    async def create(self, key, description, body):
        self.records[key] = Record("new", description, body)
        return self.records[key]


class Platform:
    datasets = connections = None

    def __init__(self):
        self.calls, self.projects, self.failures = Counter(), {"shop": "v1"}, 0
        self.eval_configs, self.metric_configs = Store(self.calls), Store(self.calls)

    async def project(self, name):
        self.calls["project"] += 1
        await asyncio.sleep(0)
        if self.failures:
            self.failures -= 1
            raise Unavailable("down")
        return self.projects.get(name)

    async def check(self, name, ceilings, cached):
        return await cached(self.project, name)


@pytest.fixture
def platform():
    return Platform()


@pytest.fixture
def cache():
    return ReadCache()


def project(cache, platform, since=0, name="shop"):
    return cache.for_config(platform, since, resync=False).check(name, {})


def resync(cache, platform):
    """The view that all but the first few objects of a resync are given."""
    return [cache.for_config(platform, 0, resync=True) for _ in range(LIST_AFTER + 1)][-1].eval_configs


async def test_reconciles_of_changes_that_came_together_share_one_request(cache, platform):
    assert await asyncio.gather(*(project(cache, platform) for _ in range(20))) == ["v1"] * 20
    assert platform.calls == {"project": 1}


async def test_a_later_change_is_never_given_an_earlier_answer(cache, platform):
    await project(cache, platform)
    platform.projects["shop"] = "v2"
    assert await project(cache, platform, since=time.monotonic()) == "v2"


async def test_platforms_share_nothing(cache, platform):
    other = Platform()
    other.projects["shop"] = "theirs"
    assert (await project(cache, platform), await project(cache, other)) == ("v1", "theirs")


async def test_what_is_missing_is_asked_for_again(cache, platform):
    assert await project(cache, platform, name="new") is None
    platform.projects["new"] = "v1"
    assert await project(cache, platform, name="new") == "v1"


async def test_a_failed_request_fails_only_the_reconcile_that_sent_it(cache, platform):
    platform.failures = 1
    first, *rest = await asyncio.gather(*(project(cache, platform) for _ in range(3)), return_exceptions=True)
    assert (type(first), rest) == (Unavailable, ["v1", "v1"])


async def test_answers_expire(cache, platform, monkeypatch):
    monkeypatch.setattr(read_cache, "MAX_AGE_SECONDS", 0)
    await project(cache, platform)
    platform.projects["shop"] = "v2"
    await asyncio.sleep(0)  # lets the timer run
    assert await project(cache, platform) == "v2"


async def test_outside_a_resync_and_for_a_few_objects_records_come_from_the_platform(cache, platform):
    assert cache.for_config(platform, 0, resync=False).eval_configs is platform.eval_configs
    assert {cache.for_config(platform, 0, resync=True) for _ in range(LIST_AFTER)} == {platform}


async def test_a_resync_reads_one_listing_and_asks_for_what_it_lacks(cache, platform):
    store = resync(cache, platform)
    assert await asyncio.gather(*map(store.find, platform.eval_configs.records)) == [
        *platform.eval_configs.records.values()
    ]
    assert platform.calls == {"list": 1}
    created = await store.create("late", "", {})
    assert await store.find("late") == created


async def test_no_update_or_deletion_rests_on_a_listing(cache, platform):
    store = resync(cache, platform)
    with pytest.raises(Stale):
        await store.update("id0", "c0", "", {})
    with pytest.raises(Stale):
        await store.delete("id0")


@pytest.mark.parametrize("trouble", [{"down": True}, {"pages": 10**6}], ids=["failing", "huge"])
async def test_without_a_listing_records_are_found_one_by_one(cache, platform, trouble):
    vars(platform.eval_configs).update(trouble)
    store = resync(cache, platform)
    assert [(await store.find(f"c{n}")).body for n in range(100)] == [{"n": n} for n in range(100)]
    assert platform.calls == {"find": 100, "list": 3}


async def test_a_launch_is_never_given_a_configs_answer(cache, platform):
    await project(cache, platform)
    platform.projects["shop"] = "v2"
    assert await cache.for_launch(0)(platform.project, "shop") == "v2"


async def test_launches_share_again_after_a_failure(cache, platform):
    platform.failures = 1
    with pytest.raises(Unavailable):
        await cache.for_launch(0)(platform.project, "shop")
    assert await asyncio.gather(*(cache.for_launch(0)(platform.project, "shop") for _ in range(5))) == ["v1"] * 5
    assert platform.calls == {"project": 2}

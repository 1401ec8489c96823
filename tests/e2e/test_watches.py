"""The watches, in this process and on a real API server."""

import asyncio
from contextlib import asynccontextmanager
from dataclasses import replace

from kopf._cogs.aiokits.aiotasks import Scheduler

from evalkeeper.controllers.base import Watch
from evalkeeper.controllers.evalconfig import CONTROLLER
from evalkeeper.kube.client import path_of
from evalkeeper.resources.base import foreign_kind
from evalkeeper.runtime.health import HealthCheck
from evalkeeper.runtime.informer import Informer
from evalkeeper.runtime.watches import watch

ROLE = foreign_kind("Role", "rbac.authorization.k8s.io", "v1", label_selector="gated=yes")


@asynccontextmanager
async def watching_roles(cluster, namespace, seconds):
    """Gives a client, and a queue with the names of the shop's Roles after each change."""
    changes, stop = asyncio.Queue(), asyncio.Event()

    def affected(informer, change):
        changes.put_nowait(sorted(each.meta.name for each in informer.find(ROLE, namespace, "shop")))
        return ()

    roles = Watch(ROLE, affected, indexes=lambda role: [role.raw["metadata"]["labels"]["team"]])
    async with cluster.kube() as kube, asyncio.timeout(60):
        await kube.request("POST", "/api/v1/namespaces", {"metadata": {"name": namespace}})
        informer = Informer(kube, [replace(CONTROLLER, watches=[roles])])
        health = HealthCheck(informer.queue, 60, 60)
        watching = asyncio.create_task(watch(kube, informer, health, [namespace], seconds, stop))
        yield kube, changes
        stop.set()
        await watching


def role(name, gated="yes"):
    return {"metadata": {"name": name, "labels": {"gated": gated, "team": "shop"}}}


async def test_a_kind_of_another_group_is_cached_by_its_index_and_its_changes_reach_the_controller(cluster):
    async with watching_roles(cluster, "foreign", seconds=60) as (kube, changes):
        await kube.request("POST", path_of(ROLE, "foreign"), role("ignored", gated="no"))
        await kube.request("POST", path_of(ROLE, "foreign"), role("bot"))
        assert await changes.get() == ["bot"]
        await kube.request("DELETE", path_of(ROLE, "foreign", "bot"))
        assert await changes.get() == []


async def test_a_watch_outlives_a_timeout_that_comes_while_an_event_is_handed_on(cluster, monkeypatch):
    spawn = Scheduler.spawn

    async def spawn_as_if_starved_of_cpu(self, *args, **options):
        await spawn(self, *args, **options)
        await asyncio.sleep(1.5)

    monkeypatch.setattr(Scheduler, "spawn", spawn_as_if_starved_of_cpu)
    async with watching_roles(cluster, "starved", seconds=1) as (kube, changes):
        # The first may come by the list with which a watch starts.
        for names in (["a"], ["a", "b"], ["a", "b", "c"]):
            await kube.request("POST", path_of(ROLE, "starved"), role(names[-1]))
            assert await changes.get() == names

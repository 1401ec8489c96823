"""A controller can watch and index a kind of another API group."""

import asyncio
from dataclasses import replace

from evalkeeper.controllers.base import Watch
from evalkeeper.controllers.evalconfig import CONTROLLER
from evalkeeper.kube.client import Kube, path_of
from evalkeeper.resources.base import foreign_kind
from evalkeeper.runtime.health import HealthCheck
from evalkeeper.runtime.informer import Informer
from evalkeeper.runtime.watches import watch

ROLE = foreign_kind("Role", "rbac.authorization.k8s.io", "v1", label_selector="gated=yes")


async def test_a_watched_kind_is_cached_by_its_index_and_its_changes_reach_the_controller(cluster, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(cluster.kubectl.kubeconfig))
    changes, stop = asyncio.Queue(), asyncio.Event()

    def affected(informer, change):
        changes.put_nowait([each.meta.name for each in informer.find(ROLE, "foreign", "shop")])
        return ()

    roles = Watch(ROLE, affected, indexes=lambda role: [role.raw["metadata"]["labels"]["team"]])
    async with await Kube.connect() as kube, asyncio.timeout(60):
        await kube.request("POST", "/api/v1/namespaces", {"metadata": {"name": "foreign"}})
        informer = Informer(kube, [replace(CONTROLLER, watches=[roles])])
        health = HealthCheck(informer.queue, 60, 60)
        watching = asyncio.create_task(watch(kube, informer, health, ["foreign"], 60, stop))
        for name, gated in (("ignored", "no"), ("bot", "yes")):
            labels = {"gated": gated, "team": "shop"}
            await kube.request("POST", path_of(ROLE, "foreign"), {"metadata": {"name": name, "labels": labels}})
        assert await changes.get() == ["bot"]
        await kube.request("DELETE", path_of(ROLE, "foreign", "bot"))
        assert await changes.get() == []
        stop.set()
        await watching

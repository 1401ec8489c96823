"""Lists, and what they tell the health check and the metrics."""

from dataclasses import replace

import pytest

from evalkeeper.controllers.base import Watch
from evalkeeper.controllers.registry import CONTROLLERS
from evalkeeper.resources.base import foreign_kind
from evalkeeper.resources.evalplatform import EVAL_PLATFORM
from evalkeeper.runtime.health import HealthCheck
from evalkeeper.runtime.informer import Informer
from evalkeeper.runtime.metrics import ObjectMetrics


def platform(namespace):
    meta = {"name": "p", "namespace": namespace, "uid": namespace, "resourceVersion": "1", "generation": 1}
    return {"metadata": meta, "spec": {}}


class Lists:
    def __init__(self, **items):
        self.items, self.before_a_list = items, lambda namespace: None

    async def pages(self, path, accept):
        self.before_a_list(namespace := path.split("/")[-2])
        yield {"items": self.items[namespace]}


async def test_a_list_of_one_namespace_removes_only_what_was_deleted_there():
    informer = Informer(Lists(a=[]), CONTROLLERS)
    for namespace in "ab":
        informer.put(EVAL_PLATFORM, platform(namespace))
    await informer.relist(EVAL_PLATFORM, ["a"])
    assert [key.namespace for key, _ in informer.items()] == ["b"]


@pytest.mark.parametrize(("delivered", "failure"), [(True, None), (False, "the watch of evalplatforms is dead")])
async def test_a_watch_is_alive_if_it_delivers_a_listed_change_while_the_list_goes_on(delivered, failure):
    informer = Informer(kube := Lists(a=[platform("a")], b=[]), CONTROLLERS)
    health = HealthCheck(informer.queue, watch_timeout=0, reconcile_timeout=60)
    kube.before_a_list = lambda namespace: namespace == "b" and delivered and health.event_seen(EVAL_PLATFORM)
    await informer.relist(EVAL_PLATFORM, ["a", "b"], on_change=health.event_missed)
    assert health.failure() == failure


@pytest.mark.parametrize("plural", ["deployments", "ingresses", "networkpolicies", "gateways"])
def test_a_foreign_kind_has_its_usual_plural(plural):
    kinds = [foreign_kind(name, "g", "v1") for name in ("Deployment", "Ingress", "NetworkPolicy", "Gateway")]
    assert plural in [kind.plural for kind in kinds]


def test_a_watched_kind_of_another_group_is_not_among_our_objects_in_the_metrics():
    config_map = foreign_kind("ConfigMap", "", "v1")
    informer = Informer(None, [replace(CONTROLLERS[0], watches=[Watch(config_map, lambda *_: ())])])
    informer.put(config_map, {"metadata": {"name": "c", "namespace": "a", "uid": "u", "resourceVersion": "1"}})
    informer.put(EVAL_PLATFORM, platform("a"))
    (objects,) = (each for each in ObjectMetrics(informer).collect() if each.name == "evalkeeper_objects")
    assert [sample.labels["kind"] for sample in objects.samples] == ["EvalPlatform"]

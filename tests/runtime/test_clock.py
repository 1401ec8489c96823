"""Clocks that are wrong, or step."""

import time
from datetime import UTC, datetime, timedelta
from email.utils import formatdate
from types import SimpleNamespace

import pytest

from evalkeeper.controllers.base import Context
from evalkeeper.controllers.evalrun.reconciler import EvalRunReconciler
from evalkeeper.controllers.registry import CONTROLLERS
from evalkeeper.kube.client import ServerClock
from evalkeeper.resources.base import KubeObject
from evalkeeper.resources.evalrun import EVAL_RUN
from evalkeeper.runtime import informer


@pytest.mark.parametrize("skew", [-600, 0, 600])
def test_now_is_the_api_servers(skew):
    clock = ServerClock()
    clock.observe(formatdate(time.time() - 3600, usegmt=True), 0)
    began = time.time()
    clock.observe(formatdate(began + skew, usegmt=True), time.time() - began)
    clock.observe("no date", 0)
    assert began + skew - 1 <= clock.now().timestamp() <= time.time() + skew + 1


class Subject:
    def __init__(self, raw):
        self.obj = self.as_found = KubeObject(EVAL_RUN, raw)

    async def save(self, status):
        self.obj = KubeObject(EVAL_RUN, self.obj.raw | {"status": status.wire()})

    async def event(self, *_, **__):
        pass

    async def set_finalizer(self, present):
        pass


class NoConfigs:
    async def get(self, path):
        return None


async def test_a_run_settles_and_times_out_on_time_after_the_clock_stepped_back(monkeypatch):
    elapsed, created = 0, datetime(2030, 1, 1, tzinfo=UTC)
    monkeypatch.setattr(informer, "time", SimpleNamespace(monotonic=lambda: elapsed))
    meta = {"name": "a", "namespace": "n", "uid": "u", "generation": 1, "resourceVersion": "1"}
    spec = {"configRef": {"name": "absent"}, "timeout": "30s"}
    subject = Subject({"metadata": meta | {"creationTimestamp": created.isoformat()}, "spec": spec})
    cluster = informer.Informer(NoConfigs(), CONTROLLERS)
    cluster.put(EVAL_RUN, subject.obj.raw)
    ctx = Context(
        cluster,
        None,
        None,
        "owner",
        now=lambda: created + timedelta(minutes=-10, seconds=elapsed),
        revision_key=None,
        namespace="evalkeeper-system",
    )

    assert (await EvalRunReconciler(ctx, subject).reconcile()).after == 2
    assert subject.obj.status.reason == "Settling"
    elapsed = 2
    assert (await EvalRunReconciler(ctx, subject).reconcile()).by == ctx.now() + timedelta(seconds=28)
    assert subject.obj.status.reason == "ConfigNotFound"
    elapsed = 30
    await EvalRunReconciler(ctx, subject).reconcile()
    assert subject.obj.status.reason == "TimedOut"

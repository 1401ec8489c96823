"""The handlers carry a review to the admission rules, and their result or failure back to the API server."""

import json
from base64 import b64decode
from types import SimpleNamespace

import jsonpatch
import pytest

from evalkeeper.kube.client import KubeError
from evalkeeper.kube.webhook_configuration import PROBE
from evalkeeper.webhooks import handlers
from evalkeeper.webhooks.admission import Admitted
from support.bare_workloads import deployment, pod

RESOURCES = {"hold": ("apps", "deployments"), "pin": ("", "pods")}


async def review(webhook, obj, namespace="shop", user="a-user", **request):
    """Returns the response, and the object as the API server would then store it."""

    async def who_am_i(*_):
        return {"status": {"userInfo": {"username": "the-operator"}}}

    group, plural = RESOURCES[webhook]
    obj["metadata"]["namespace"] = namespace
    request |= {"resource": {"group": group, "version": "v1", "resource": plural}, "userInfo": {"username": user}}
    answer = handlers.reviewer(SimpleNamespace(request=who_am_i), ["shop"])
    request = json.loads(json.dumps(request | {"object": obj}))
    response = (await answer({"request": request}, webhook=webhook))["response"]
    return response, jsonpatch.apply_patch(obj, json.loads(b64decode(response.get("patch", "")) or "[]"))


@pytest.fixture
def calls(monkeypatch):
    """Records the calls of a rule that pauses the Deployment by changing its argument in place."""
    seen = []

    async def admit(_, new, old, **flags):
        seen.append((old, flags))
        new["spec"]["paused"] = True
        return Admitted(new, ["held"])

    monkeypatch.setattr(handlers, "admit_deployment", admit)
    return seen


async def test_the_hold_passes_on_the_request_and_returns_the_admitted_object(calls):
    old = deployment("bot", replicas=1)
    response, stored = await review("hold", deployment("bot"), oldObject=old, user="the-operator", dryRun=True)
    assert (response["allowed"], response["warnings"], stored["spec"]["paused"]) == (True, ["held"], True)
    await review("hold", deployment("bot"))
    assert calls == [(old, {"by_operator": True, "dry_run": True}), (None, {"by_operator": False, "dry_run": False})]


async def test_an_object_of_a_namespace_that_is_not_watched_is_left_alone(calls):
    response, _ = await review("hold", deployment("bot"), namespace="another")
    assert (response["allowed"], "patch" in response, calls) == (True, False, [])


async def test_the_probes_annotation_gets_no_real_write_past_the_hold(calls):
    marked = deployment("bot")
    marked["metadata"]["annotations"] = {PROBE: ""}
    _, stored = await review("hold", marked)
    assert stored["spec"]["paused"]


async def test_a_failure_refuses_a_deployment_with_its_cause_and_admits_a_pod(monkeypatch, caplog):
    def fail(*_, **__):
        raise KubeError(0, "no answer")

    monkeypatch.setattr(handlers, "admit_deployment", fail)
    monkeypatch.setattr(handlers, "admit_pod", fail)
    refused, _ = await review("hold", deployment("bot"))
    assert (refused["allowed"], refused["status"]) == (False, {"code": 503, "message": "no answer"})
    admitted, _ = await review("pin", pod("bot"))
    assert admitted["allowed"]
    assert "a pod in shop starts without its pins" in caplog.text

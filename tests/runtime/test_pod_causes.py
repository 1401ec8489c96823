"""Causes that tests/pods does not bring about, from statuses as a kubelet writes them."""

from types import SimpleNamespace

import pytest

from evalkeeper.doctor.pods import why_not_running

USAGE = "Usage: evalkeeper operator\n╭─ Error ─────╮\n│ No such option: --resinc │\n╰─────────────╯\n"


async def causes(container=None, replicas=1, conditions=()):
    async def items(*_, **__):
        status = {"containerStatuses": [{"name": "operator", "image": "i", "ready": False} | (container or {})]}
        return [{"metadata": {"name": "p"}, "status": status}] if container else []

    spec = {"replicas": replicas, "selector": {"matchLabels": {}}}
    deployment = {"metadata": {"namespace": "n"}, "spec": spec, "status": {"conditions": conditions}}
    return await why_not_running(SimpleNamespace(items=items), deployment)


@pytest.mark.parametrize(
    ("ended", "words"),
    [
        ({"reason": "Error", "exitCode": 2, "message": USAGE}, "exited with code 2: No such option: --resinc"),
        ({"reason": "OOMKilled", "exitCode": 137, "message": "started"}, "OOMKilled: raise its memory limit"),
    ],
)
async def test_a_crash_loop_is_named_by_its_last_exit(ended, words):
    (cause,) = await causes({"state": {"waiting": {"reason": "CrashLoopBackOff"}}, "lastState": {"terminated": ended}})
    assert cause.endswith(words)


async def test_no_pod_at_all_is_named_by_the_deployment():
    refused = [{"type": "ReplicaFailure", "message": "violates PodSecurity"}]
    assert await causes(conditions=refused) == ["no pod can be created: violates PodSecurity"]
    assert await causes(replicas=0) == ["it is scaled to 0 replicas"]

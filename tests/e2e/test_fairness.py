"""A platform that hangs and a restart, with the operator as a process."""

import time

import pytest

from evalkeeper.runtime.workqueue import WORKERS_PER_PLATFORM
from support.loopback import fetch
from support.proxy import ROW_CHECK, Proxy
from support.waiting import eventually

pytestmark = pytest.mark.slow

OPERATOR_OPTIONS = ("--platform-timeout=100",)
MANY = 40


def reconciles(world):
    lines = fetch(f"{world.operator.url}/metrics").text.splitlines()
    return sum(float(line.split()[-1]) for line in lines if line.startswith("evalkeeper_reconciles_total"))


def test_a_platform_that_hangs_holds_up_no_other(world):
    with Proxy(world.platform_service.url) as slow:
        hanging = slow.hold()
        platform, ref = world.team_platform(slow.url)
        world.secret(platform.name)
        stuck = [world.config(spec=ref) for _ in range(MANY)]
        eventually(lambda: hanging.held)
        world.run(world.config()).ends("Passed")
        assert len(hanging.held) <= WORKERS_PER_PLATFORM
        slow.heal()
        for config in stuck:
            config.ready()


def test_a_restart_writes_nothing_launches_nothing_and_reads_in_pages(world):
    objects = [world.config() for _ in range(MANY)] + [world.metric_config() for _ in range(MANY)]
    for each in objects:
        each.ready()
    objects.append(run := world.run(objects[0]))
    run.ends("Passed")
    run.released()
    objects[0].until(lambda status: status["frozen"] and status.get("lastRunPhase") == "Passed")
    before = [each.get()["metadata"]["resourceVersion"] for each in objects]
    world.operator.kill()
    world.proxy.calls.clear()
    # A slow check lets other configs ask for the same one while it is under way.
    world.proxy.on(ROW_CHECK, lambda call: time.sleep(0.5) or call.forward())
    world.restart_operator()
    eventually(lambda: reconciles(world) >= len(objects))
    assert [each.get()["metadata"]["resourceVersion"] for each in objects] == before
    assert world.proxy.only_read
    assert len(world.proxy.seen(ROW_CHECK)) == 1
    assert len(world.proxy.seen("GET /(eval|metric)-configs")) < MANY / 2

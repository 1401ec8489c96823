"""Two replicas, one Lease."""

import os
import signal
import ssl
from contextlib import ExitStack

import pytest

from support.loopback import fetch
from support.proxy import Proxy
from support.waiting import eventually
from support.wire import Wire

pytestmark = pytest.mark.slow

LEASE = "/apis/coordination.k8s.io/v1/namespaces/evalkeeper-system/leases/evalkeeper-leader"


def leads(replica):
    return "running as owner" in replica.log.read_text()


@pytest.fixture
def replica(world):
    """Starts one, in place of the world's own operator."""
    world.operator.kill()
    world.api.delete(LEASE)
    with ExitStack() as stack:

        def start(duration=10, **settings):
            options = ("--leader-elect", f"--lease-duration={duration}")
            started = stack.enter_context(world.start_operator(*options, name=world.name("replica"), **settings))
            started.wait_ready()
            return started

        yield start


def test_a_graceful_stop_hands_over_without_waiting_for_the_lease_to_expire(world, replica):
    first = replica(duration=3600)
    eventually(lambda: leads(first))
    second = replica(duration=3600)
    world.bot.hold()
    run = world.run(world.config(connection_id="watched"))
    run.until(lambda status: status.get("phase") == "Running")
    assert not leads(second)
    assert "evalkeeper_queue_depth" not in fetch(f"{second.url}/metrics").text
    first.signal_stop()
    assert first.wait() == 0
    world.bot.heal()
    run.ends("Passed")
    assert (leads(second), len(world.platform_runs(run))) == (True, 1)


def test_a_leader_that_was_frozen_past_its_lease_does_nothing_more(world, replica):
    first = replica(env={"AIP_API_URL": world.bot.url})  # any call of its own shows on this proxy
    eventually(lambda: leads(first))
    second = replica()
    os.kill(first.pid, signal.SIGSTOP)
    world.run(world.config()).ends("Passed")
    assert leads(second)
    os.kill(first.pid, signal.SIGCONT)
    assert first.wait() == 2
    assert world.bot.calls == []


def test_a_leader_that_is_cut_off_stops_before_another_can_start(world, replica):
    with Wire(world.cluster, world.operator_kubeconfig) as wire:
        first = replica(kubeconfig=wire.kubeconfig)
        eventually(lambda: leads(first))
        second = replica()
        wire.silent = True
        eventually(lambda: leads(second))
        assert first.wait(timeout=0) == 2


def test_a_leader_stops_when_it_sees_another_holder(world, replica):
    leader = replica(duration=15)
    eventually(lambda: leads(leader))
    world.kubectl.within("evalkeeper-system")(
        "patch", "lease", "evalkeeper-leader", "-p", '{"spec": {"holderIdentity": "other"}}'
    )
    assert leader.wait() == 2
    assert "another replica holds the Lease" in leader.log.read_text()


def test_a_standby_stops_cleanly_and_leaves_the_lease_alone(world, replica):
    leader = replica(duration=15)
    eventually(lambda: leads(leader))
    holder, standby = world.api.get(LEASE).json()["spec"]["holderIdentity"], replica(duration=15)
    standby.signal_stop()
    assert standby.wait() == 0
    assert world.api.get(LEASE).json()["spec"]["holderIdentity"] == holder


def test_a_leader_that_is_stopped_before_its_watches_are_up_stops_cleanly(world, replica, tmp_path):
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(world.cluster.folder / "server.pem")
    with Proxy(world.cluster.url, tls) as api:
        discovery, kubeconfig = api.hold("GET /apis/evalkeeper.dev/v1alpha1"), tmp_path / "kubeconfig"
        kubeconfig.write_text(world.operator_kubeconfig.read_text().replace(world.cluster.url, api.url))
        leader = replica(kubeconfig=kubeconfig)
        eventually(lambda: discovery.held)
        leader.signal_stop()
        assert leader.wait() == 0, leader.log.read_text()
    assert not world.api.get(LEASE).json()["spec"].get("holderIdentity")

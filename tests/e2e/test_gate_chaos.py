"""Gates through all that happens to a Deployment, with kills and a faulty network. `make chaos` runs it for longer."""

import json
import os
import random
import threading
import time
from collections import Counter
from contextlib import ExitStack

import pytest

from evalkeeper.sandbox.binaries import control_plane_binaries
from evalkeeper.sandbox.control_plane import ControlPlane
from evalkeeper.sandbox.node import NodeThread
from evalkeeper.sandbox.services import install
from support import entries
from support.chaos import RandomFaults, everything
from support.chaos_apps import PATIENCE, ROWS, App, Pods
from support.scripted import MATCH
from support.waiting import eventually
from support.world import World

pytestmark = pytest.mark.slow

GATES, ROUNDS, SEED = (int(os.environ.get(f"CHAOS_{n}", v)) for n, v in (("GATES", 4), ("ROUNDS", 3), ("SEED", 1)))
OPTIONS = ("--platform-timeout=3", "--grace=60", "--resync=5", "--max-backoff=2")

CHANGES = (App.release, App.edit_prompt, App.restart, App.roll_back, App.undo, App.rollout_undo, App.rotate_key)
MISHAPS = (App.scale, App.scale_to_zero, App.evict_a_pod, App.evict_a_candidate, App.crash_a_pod, App.delete_its_runs)
WITH_NO_OPERATOR = (App.scale, App.delete_a_pod, App.edit_prompt_and_lose_a_pod, App.rotate_key, App.fail_to_release)


@pytest.fixture
def stage(tmp_path, platform, bots):
    """A control plane of its own, since the controller manager and the webhooks act on every namespace."""
    with ExitStack() as stack:
        cluster = ControlPlane(stack, control_plane_binaries(), tmp_path)
        kubeconfig = install(cluster)
        cluster.start_controllers(stack)
        world = World(stack, "gate-chaos", tmp_path, cluster, kubeconfig, platform, bots, OPTIONS, webhooks=True)
        pods = stack.enter_context(Pods(world))
        world.node = stack.enter_context(NodeThread(cluster, [world.namespace], pods.program))
        threading.Thread(target=pods.watch, daemon=True).start()
        yield world, pods
        for forbidden in ("Traceback", "is forbidden: User"):
            assert forbidden not in world.operator.log.read_text()


def deck(dice, actions):
    """Deals each action once before it deals any again, so that a short run has them all."""
    while True:
        yield from dice.sample(actions, len(actions))


def test_no_service_selects_an_unapproved_pod_no_approved_pod_waits_and_nothing_is_paid_for_twice(stage):
    (world, pods), dice, done = stage, random.Random(SEED), Counter()
    faults = RandomFaults(SEED, 0.08, idempotent=True, hang_seconds=4)
    world.proxy.on(".*", faults)
    config = entries.config(world, entries.dataset(world, entries.csv(rows=ROWS)), entries.connection(world))
    specs = [{"maxRegression": {MATCH: 0}} if number % 2 else {} for number in range(GATES)]
    apps = [
        App(world, pods, dice, f"app-{number}", config, spec, readiness_gate=number % 4 == 3)
        for number, spec in enumerate(specs)
    ]
    changes, mishaps, with_no_operator = (deck(dice, each) for each in (CHANGES, MISHAPS, WITH_NO_OPERATOR))

    def deal(actions, to):
        """An action that finds nothing to do with its app goes to another."""
        for dealt in to:
            action = next(actions)
            if app := next((each for each in (dealt, *apps) if action(each) is not False), None):
                print(app.name, action.__name__)
                done[action.__name__] += 1

    def until_all(check):
        def lagging():
            return [app for app in apps if not check(app)]

        def explain():
            return "\n".join(f"{app}: {json.dumps(app.gate.status)}" for app in lagging())

        eventually(lambda: pods.broken or not lagging(), timeout=PATIENCE, pause=0.3, explain=explain)
        assert pods.broken == []

    until_all(App.is_at_rest)
    for number in range(ROUNDS):
        print(f"round {number}")
        launches, (first, *others) = len(world.proxy.seen("POST /runs")), dice.sample(apps, len(apps))
        deal(changes, others)
        deal(iter([App.release]), [first])
        eventually(lambda launches=launches: len(world.proxy.seen("POST /runs")) > launches, timeout=PATIENCE)
        deal(mishaps, apps)
        deal(changes, [first] if dice.random() < 0.5 else [])
        time.sleep(dice.uniform(0, 1.5))  # The kill lands in a run, at a verdict, or in a rollout.

        with pods.without_operator():
            deal(with_no_operator, apps)
            until_all(App.serves_in_full)
        until_all(App.is_at_rest)
        pods.unseen_prompts.clear()
    faults.end()

    def unfinished():
        return [run["id"] for run in everything(world, "/runs") if not run["finished_at"]]

    eventually(lambda: not unfinished(), explain=lambda: str(unfinished()), pause=0.5)
    runs = everything(world, "/runs")
    print(f"\n{ROUNDS} kills, {faults.injected.total()} platform faults, {done.total()} actions: {dict(done)}")
    print(f"{len(runs)} runs; {pods.figures()}")
    assert pods.broken == []
    assert pods.paid_twice(runs) == []

"""The four promises, through kills and a faulty network. `make chaos` runs the long version."""

import os
import random
from collections import Counter

import pytest

from support.chaos import RandomFaults, broken_promises
from support.objects import collection, condition
from support.proxy import HANG_UP, WRITES, answer
from support.waiting import eventually
from support.world import pin

pytestmark = pytest.mark.slow

RUNS, KILLS, SEED = (int(os.environ.get(f"CHAOS_{name}", n)) for name, n in (("RUNS", 40), ("KILLS", 4), ("SEED", 1)))
# A fault may last past any short grace, and must not be taken for something that is missing.
OPERATOR_OPTIONS = ("--platform-timeout=3", "--grace=60", "--cleanup-timeout=120", "--resync=5")
if "CHAOS_RUNS" not in os.environ:
    OPERATOR_OPTIONS += ("--max-backoff=2",)  # or one run with bad luck holds the suite up for minutes


def test_a_kill_before_and_after_every_write_of_publish_launch_and_clean_up(world):
    """Each distinct write kills the operator twice: once unsent, and once done but unanswered."""
    struck, dead = Counter(), []

    def strike(call):
        step = (call.method, call.path, call.json.get("name") if call.body else None)
        call.headers.pop("idempotency-key", None)
        # Without idempotency, a launch that was never sent ends in LaunchUnknown: the other tests have that.
        struck[step] += 2 if step[1] == "/runs" and not struck[step] else 1
        if struck[step] > 2:
            return call.forward()
        world.operator.kill()
        if struck[step] == 2:
            call.forward()
        dead.append(step)
        return HANG_UP

    def until(check):
        def revived():
            if dead:
                dead.clear()
                world.operator.start()
            return check()

        eventually(revived, timeout=180, explain=lambda: str(struck))

    world.proxy.on(WRITES, strike)
    world.proxy.on("GET /capabilities", answer(404))
    pinned = world.metric_config()
    until(lambda: pinned.reason == "Published")
    config = world.config(
        spec={"deletionPolicy": "Delete"}, metric_config_refs=pin(pinned.name), connection_id="watched"
    )
    world.bot.hold()
    run = world.run(config)
    until(lambda: run.reason == "Scoring")
    run.delete()
    until(lambda: run.get() is None)
    config.delete()
    until(lambda: config.get() is None)
    assert len(struck) == 6
    assert (world.platform_states(run), world.record(config.name)) == (["cancelled"], None)
    assert broken_promises(world, {}, {run.uid: "Passed"}) == []


@pytest.mark.parametrize("idempotent", [True, False], ids=["the built-in platform", "idempotency keys ignored"])
def test_the_promises_hold(world, idempotent):
    dice, faults = random.Random(SEED), RandomFaults(SEED, 0.08, idempotent=idempotent, hang_seconds=4)
    world.proxy.on(".*", faults)
    pinned = world.metric_config()
    configs = {
        phase: world.config(connection_id=connection, metric_config_refs=pin(pinned.name))
        for phase, connection in (("Passed", "good"), ("Failed", "regressed"))
    }
    deserved, stopped, kills = {}, set(), KILLS // 2
    for batch in range(kills):
        launches = len(world.proxy.seen("POST /runs"))
        for _ in range(batch, RUNS // 2, kills):
            phase = dice.choice(list(configs))
            run = world.run(configs[phase])
            deserved[run.uid] = phase
            last = run
        # The kill lands among launches, at a point that the seed picks.
        mark = launches + dice.randint(1, 4)
        eventually(lambda mark=mark: len(world.proxy.seen("POST /runs")) >= mark, timeout=180)
        stopped.add(last.uid)
        last.delete() if batch % 2 else last.patch(spec={"cancel": True})
        pinned.try_patch(spec={"params": {"ignore_case": dice.random() < 0.5}})
        pinned.try_patch(spec={"params": pinned.status.get("frozenParams", {"ignore_case": True})})
        world.restart_operator()

    def objects():
        return world.api.get(collection("EvalRun", world.namespace)).json()["items"]

    def unfinished():
        return [
            (obj["metadata"]["name"], condition(obj, "Ready")) for obj in objects() if "finishedAt" not in obj["status"]
        ]

    eventually(lambda: not unfinished(), timeout=120 + RUNS, explain=lambda: str(unfinished()), pause=1)
    faults.end()
    statuses = {obj["metadata"]["uid"]: obj["status"] for obj in objects()}
    eventually(
        lambda: not broken_promises(world, statuses, deserved),
        explain=lambda: str(broken_promises(world, statuses, deserved)),
        pause=1,
    )

    reasons = Counter(
        condition({"status": status}, "Ready")["reason"] for uid, status in statuses.items() if uid not in stopped
    )
    print(f"\n{len(deserved)} runs, {kills} kills, {sum(faults.injected.values())} faults: {dict(reasons)}")
    # Only a launch in doubt that cannot be sent again, or a pin edited under its launch, may cost a verdict.
    assert reasons.keys() <= {"GatesPassed", "GateBreached", "PinMismatch", *([] if idempotent else ["LaunchUnknown"])}
    assert reasons["GatesPassed"] + reasons["GateBreached"] > len(deserved) / 3
    eventually(
        lambda: all("runId" not in obj["status"] for obj in objects() if obj["metadata"].get("finalizers")), pause=1
    )

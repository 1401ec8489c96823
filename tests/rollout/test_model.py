"""A seeded walk over all that can happen to a gated Deployment, with watches that lag and an operator that crashes.

MODEL_SEEDS asks for more walks than the few that every test run takes.
"""

import os
import random

import pytest

from evalkeeper.domain.rollout.templates import APPROVED
from support.fake_kubernetes import is_ready

SEEDS, MOVES = int(os.environ.get("MODEL_SEEDS", 12)), 40


class Walk:
    """A release is good if it answers yes. Each has a number, and may come back later."""

    def __init__(self, rig, seed):
        self.rig, self.app, self.dice = rig, rig.app, random.Random(seed)
        self.log = []
        if seed % 3 == 0:
            self.app.template["spec"]["readinessGates"] = [{"conditionType": APPROVED}]
        rig.tolerances = {"match": 0} if seed % 2 else {}
        self.app.reads("configmaps", ANSWER="yes 0")
        self.app.reads("secrets", "keys", KEY="0")
        self.app.apply(replicas=2, revisionHistoryLimit=self.dice.choice([0, 1, 10]))
        rig.create_gate()
        rig.settles("Approved")

    def _answer(self):
        (word,) = self.dice.choices(["yes", "no", "crash"], weights=[5, 3, 1])
        return f"{word} {self.dice.randrange(3)}"

    def release(self):
        self.app.container["env"] = [] if self.dice.random() < 0.4 else [{"name": "ANSWER", "value": self._answer()}]
        self.app.apply()

    def annotate(self):
        self.app.apply(note=str(self.dice.randrange(3)))

    def edit_in_place(self):
        self.app.reads("configmaps", ANSWER=self._answer())

    def move_tag(self):
        self.app.move_tag(f"registry.test/bot@sha256:{self.dice.choice(['bad', 'first', 'second'])}")

    def rotate(self):
        self.app.reads("secrets", "keys", KEY=str(self.dice.randrange(3)))

    def restart(self):
        self.app.restart()

    def undo(self):
        if sets := list(self.rig.cluster.all("replicasets").values()):
            self.app.undo(self.dice.choice(sets))

    def resume(self):
        self.rig.kubernetes.apply_deployment(self.app.name, lambda it: it["spec"].pop("paused", None))

    def scale(self):
        self.app.scale(self.dice.randrange(4))

    def lose_pods(self):
        self.app.lose(*(name for name in self.app.pods() if self.dice.random() < 0.6))

    def recheck(self):
        if "revision" in self.rig.status:
            self.rig.ask("rechecks")

    def change_criteria(self):
        self.rig.change_criteria(str(self.dice.randrange(3)))

    def make_the_gate_again(self):
        self.rig.delete_gate()
        self.rig.create_gate()

    def toggle_platform(self):
        self.rig.platform_up = not self.rig.platform_up or self.dice.random() < 0.5

    def crash(self):
        self.rig.kube.writes_left = self.dice.randint(1, 4)

    def outage_in_a_hold(self):
        """No replica runs, so there is no webhook either. Where nothing is pinned ahead, another test has that."""
        self.rig.advance(3)
        rollback = self.app.deployment["metadata"].get("annotations", {}).get("evalkeeper.dev/rollback", "")
        if ("paused" in self.app.deployment["spec"] or "insteadOf" in rollback) and self.rig.kube.writes_left != 0:
            self.rig.stop_operator()
            for move in (self.edit_in_place, self.move_tag, self.release, self.resume, self.scale, self.lose_pods):
                move()
                self.tick()
            self.rig.start_operator()

    def move(self):
        common = [self.release, self.edit_in_place, self.scale, self.lose_pods, self.crash, self.outage_in_a_hold] * 2
        rare = [self.annotate, self.move_tag, self.rotate, self.restart, self.undo, self.resume, self.recheck]
        move = self.dice.choice([*common, *rare, self.change_criteria, self.make_the_gate_again, self.toggle_platform])
        self.log.append(move.__name__)
        move()
        for _ in range(self.dice.choice([1, 3, 12])):
            self.tick()

    def tick(self):
        """Each part of the cluster may or may not get its turn."""
        rig, dice, kubernetes = self.rig, self.dice, self.rig.kubernetes
        rig.deliver_events(lambda events: len(events) if dice.random() < 0.7 else dice.randint(0, len(events)))
        rig.clock.advance(0.5)
        for step in (kubernetes.sync_deployments, kubernetes.sync_replica_sets, kubernetes.run_pods, rig.advance_runs):
            if dice.random() < 0.8:
                step()
            self.check_no_false_pass()
        if rig.kube.writes_left == 0:
            rig.stop_operator()
            rig.start_operator()

    def check_no_false_pass(self):
        for name in self.app.selected().keys() & self.rig.kubernetes.running.keys():
            answer = self.app.answer_of(name)
            assert answer.startswith("yes"), f"the Service selects {name}, which answers {answer}: {self.log}"
            assert answer in self.rig.scored, f"the Service selects {name}, which was never scored: {self.log}"

    def check_that_it_comes_to_rest(self):
        """With no further change, every pod that is asked for serves, and the gate says what the release deserves."""
        rig, app = self.rig, self.app
        rig.platform_up, rig.kube.writes_left = True, None
        rig.until(lambda: rig.status["conditions"][1]["status"] == "False" and len(app.serving()) >= app.replicas)
        rig.advance(20)
        self.check_no_false_pass()
        assert sum(map(is_ready, app.selected().values())) >= app.replicas, self.log
        is_held = "paused" in app.deployment["spec"]
        assert rig.reason in (("Rejected", "CannotStart") if is_held else ("Approved",)), (rig.message, self.log)
        if not is_held:
            assert (app.candidate(), len(app.selected())) == (None, app.replicas), self.log
            rollback = "evalkeeper.dev/rollback" in app.deployment["metadata"].get("annotations", {})
            env = app.deployment["spec"]["template"]["spec"]["containers"][0]["env"]
            asked = env[0]["value"] if env else rig.cluster.all("configmaps")["settings"]["data"]["ANSWER"]
            assert rollback or set(app.serving().values()) <= {asked}, self.log


@pytest.mark.parametrize("seed", range(SEEDS))
def test_no_service_selects_a_pod_that_has_not_passed_and_the_released_pods_always_come_back(rig, seed):
    rig.kubernetes.on_start = lambda pod: None if rig.app.answer_of(pod).startswith("crash") else "10.0.0.1"
    walk = Walk(rig, seed)
    for number in range(MOVES):
        walk.move()
        if number % 10 == 9:
            walk.check_that_it_comes_to_rest()

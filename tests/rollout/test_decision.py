"""The decision as a table: one observed state, and the actions and the reason that follow from it."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from evalkeeper.domain.errors import Invalid, Reason, Waiting
from evalkeeper.domain.rollout.actions import Release
from evalkeeper.domain.rollout.decision import decide
from evalkeeper.domain.rollout.record import GateRecord
from evalkeeper.domain.rollout.stamp import stamped
from evalkeeper.domain.rollout.state import (
    ConfigCheck,
    GateState,
    Hold,
    Pod,
    PodGroup,
    Policy,
    RunReport,
    WaitTimes,
    Workload,
)
from evalkeeper.domain.verdict.decision import Phase

NOW = datetime(2030, 1, 1, tzinfo=UTC)
PATIENCE = WaitTimes(settle=timedelta(0), grace=timedelta(minutes=1), max_backoff=timedelta(seconds=30))
POLICY = Policy([ConfigCheck("answers", "sha256:0", None, {}, "criteria")])
ANSWERING = {"ip": "10.0.0.1", "containers_ready": True, "image_ids": {"bot": "docker.io/library/bot@sha256:1"}}


def template(version):
    container = {"name": "bot", "image": f"bot:{version}", "ports": [{"containerPort": 8000}]}
    return {"metadata": {"labels": {"app": "bot"}}, "spec": {"containers": [container]}}


class Story:
    """Takes a first release to its rollout, and a second one to each of its stages."""

    def __init__(self, stage):
        workload = Workload("Deployment", "shop", "bot", "uid", 1, "bot", template(1), {}, 2, paused=True, hold=Hold())
        self.state, self.record = GateState("bot", "gate-uid", PATIENCE, workload, POLICY), GateRecord()
        for step in (self.start_candidate, self.start_run):
            step()
        self.report(Phase.PASSED)
        (stamp,) = (each.stamp for each in self.decide().actions if isinstance(each, Release))
        self.group = PodGroup("bot-1", NOW, stamped(template(1), stamp), stamp, pinned=False, replicas=2, ready=2)
        self.state = replace(self.state, candidates={})
        self.change(
            template=self.group.template, paused=False, hold=None, groups=[self.group], available=2, updated=True
        )
        self.decide()
        if stage != "serving":
            held = {"paused": True, "hold": Hold(released=self.group.template), "updated": False}
            self.change(template=stamped(template(2), stamp), groups=[replace(self.group, pinned=True)], **held)
        for step in {"starting": [self.start_candidate], "scoring": [self.start_candidate, self.start_run]}.get(
            stage, ()
        ):
            step()

    def decide(self):
        decision = decide(self.state, self.record, NOW)
        self.record = decision.record
        return decision

    def change(self, **fields):
        self.state = replace(self.state, workload=replace(self.state.workload, **fields))

    def candidate(self, **fields):
        name = self.record.candidate.pod
        self.state = replace(self.state, candidates={name: Pod(name, NOW, **fields)})

    def start_candidate(self):
        self.decide()
        self.candidate()

    def start_run(self):
        self.candidate(**ANSWERING)
        self.decide()
        self.report(Phase.RUNNING, reason="Scoring")

    def report(self, phase, **fields):
        run = {self.record.present.evaluations[0].run: RunReport(phase, run_id="1", launched=True, **fields)}
        self.state = replace(self.state, runs={**self.state.runs, **run})

    def set(self, **fields):
        self.state = replace(self.state, **fields)


def pods(**fields):
    return lambda it: it.change(pods=[Pod("bot-1-a", NOW + timedelta(seconds=1), "bot-1", **fields)])


def no_candidate(story):
    story.set(candidates={})


def override(story):
    story.decide()
    story.set(overrides={story.record.revision: "urgent"}, policy=Invalid(Reason.NO_GATE, "no limits"))


EARLIER = NOW - timedelta(minutes=1)


def second_group(story, **strategy):
    (group,) = story.state.workload.groups
    story.change(groups=[replace(group, name="bot-0", created=EARLIER, ready=0), group], **strategy)


def older_than_the_gate(story, its_template):
    """Adds an idle group with no stamp, which is newer than the one that serves."""
    workload = story.state.workload
    idle = PodGroup("bot-2", EARLIER, its_template or workload.template, None, pinned=True, replicas=0, ready=0)
    story.change(groups=[replace(workload.groups[0], created=EARLIER - timedelta(days=1)), idle])


def beside_a_waiting_pod(story, gave_way_at=None, **candidate):
    story.change(pods=[Pod("bot-1-a", EARLIER, "bot-1", unschedulable=True)])
    story.candidate(**candidate)
    story.record.change.gave_way_at = gave_way_at


ROWS = [
    ("serving", lambda it: None, "", "Approved"),
    ("serving", lambda it: it.change(replicas=0, available=0), "", "Approved"),
    ("serving", lambda it: it.change(replicas=9), "", "Approved"),
    ("serving", lambda it: it.change(available=0), "", "RollingOut"),
    ("serving", lambda it: it.change(updated=False, failure="timed out"), "", "RolloutFailed"),
    ("serving", lambda it: it.change(updated=False, paused=True), "", "Paused"),
    ("serving", lambda it: it.change(paused=True, hold=Hold()), "Release", "RollingOut"),
    ("serving", lambda it: it.change(template=template(2)), "BeginHold StartCandidate", "Starting"),
    ("serving", pods(stamped=True, unpinned=True, ready=True), "DetachPod", "Unpinned"),
    ("serving", pods(stamped=True, unpinned=True), "", "Unpinned"),
    ("serving", pods(stamped=True, unpinned=True, awaits_approval=True), "DeletePod", "Unpinned"),
    ("held", pods(stamped=True, unpinned=True), "DeletePod StartCandidate", "Starting"),
    ("serving", pods(stamped=True, other_image="bot"), "", "ImageChanged"),
    ("serving", lambda it: it.set(copies=frozenset(["old"])), "DeleteCopy", "Approved"),
    ("serving", lambda it: it.set(policy=Invalid(Reason.NO_GATE, "no limits")), "", "NoGate"),
    ("held", lambda it: None, "StartCandidate", "Starting"),
    ("held", lambda it: it.set(wait_times=replace(PATIENCE, settle=timedelta(seconds=2))), "", "Settling"),
    ("held", lambda it: it.change(groups=[it.group]), "GuardGroup StartCandidate", "Starting"),
    ("held", lambda it: it.change(groups=[it.group], observed=False), "StartCandidate", "Starting"),
    ("held", lambda it: it.change(groups=[]), "CreateGroup StartCandidate", "Starting"),
    ("held", lambda it: it.change(groups=[], replicas=0), "StartCandidate", "Starting"),
    ("held", lambda it: it.change(template=it.group.template), "SetGroupTemplate", "RollingOut"),
    ("held", lambda it: it.set(refusal=Waiting(Reason.CANNOT_START, "exceeded quota")), "", "CannotStart"),
    ("held", lambda it: it.set(policy=Invalid(Reason.NO_GATE, "no limits")), "", "NoGate"),
    ("held", lambda it: second_group(it, recreates=False), "StartCandidate", "Starting"),
    ("held", lambda it: second_group(it, recreates=True), "ScaleGroup StartCandidate", "Starting"),
    ("held", lambda it: older_than_the_gate(it, template(9)), "CreateGroup StartCandidate", "Starting"),
    ("held", lambda it: older_than_the_gate(it, None), "GuardGroup CreateGroup StartCandidate", "Starting"),
    ("held", override, "Release", "RollingOut"),
    ("starting", lambda it: None, "", "Starting"),
    ("starting", lambda it: it.candidate(obstacle="ErrImagePull"), "", "CannotStart"),
    ("starting", lambda it: it.candidate(crash="exited"), "DeleteCandidate", "CannotStart"),
    ("starting", lambda it: it.candidate(**ANSWERING), "StartRun", "Scoring"),
    ("starting", lambda it: it.candidate(**ANSWERING | {"image_ids": {}}), "", "Starting"),
    ("starting", pods(unschedulable=True), "DeleteCandidate", "CannotStart"),
    ("starting", lambda it: beside_a_waiting_pod(it, scheduled=False), "", "Starting"),
    ("starting", lambda it: beside_a_waiting_pod(it, scheduled=True), "DeleteCandidate", "CannotStart"),
    ("starting", lambda it: beside_a_waiting_pod(it, scheduled=True, gave_way_at=EARLIER), "", "Starting"),
    ("scoring", lambda it: None, "", "Scoring"),
    ("scoring", lambda it: it.report(Phase.PASSED), "Release DeleteCandidate", "RollingOut"),
    ("scoring", lambda it: it.report(Phase.FAILED), "DeleteCandidate", "Rejected"),
    ("scoring", lambda it: it.report(Phase.ERROR, breached=True), "DeleteCandidate", "Rejected"),
    ("scoring", lambda it: it.report(Phase.ERROR, reason="TooManyErrors"), "", "Retrying"),
    ("scoring", lambda it: it.report(Phase.COMPLETED), "", "Retrying"),
    ("scoring", lambda it: it.report(Phase.CANCELLED), "", "Retrying"),
    ("scoring", lambda it: it.report(Phase.ERROR, reason="TokenBudgetExceeded"), "DeleteCandidate", "NoVerdict"),
    ("scoring", lambda it: it.candidate(**ANSWERING, crash="exited"), "DeleteCandidate DeleteRun", "CannotStart"),
    ("scoring", no_candidate, "StartCandidate DeleteRun", "Starting"),
    ("scoring", lambda it: it.change(template=template(3)), "StartCandidate DeleteCandidate DeleteRun", "Starting"),
    (
        "scoring",
        lambda it: it.set(workload=Invalid(Reason.UNPROTECTED, "")),
        "DeleteCandidate DeleteRun",
        "Unprotected",
    ),
]


@pytest.mark.parametrize(("stage", "event", "actions", "reason"), ROWS, ids=[f"{it[0]}-{it[3]}" for it in ROWS])
def test_what_follows_from_a_state(stage, event, actions, reason):
    event(story := Story(stage))
    remembered = story.record.model_copy(deep=True)
    decision = decide(story.state, story.record, NOW)
    assert (" ".join(type(each).__name__ for each in decision.actions), decision.outcome.reason) == (actions, reason)
    # It is pure, so a decision that is repeated after a crash asks for the very same.
    assert (story.record, decide(story.state, story.record, NOW)) == (remembered, decision)

"""A gate over a fake workload, whose pods pass if they answer yes."""

from dataclasses import dataclass

from support import entries
from support.fake_workload import Workload
from support.objects import Handle, collection
from support.proxy import answer

ROWS = 3


@dataclass
class Gated:
    world: object
    app: Workload
    rows: Handle
    config: Handle
    gate: Handle = None

    @classmethod
    def set_up(cls, world, app):
        rows = entries.dataset(world, entries.csv(rows=ROWS))
        # Its own host would pass any release, so a pass proves nothing unless the pod was called.
        return cls(world, app, rows, entries.config(world, rows, entries.connection(world, maxRetries=0)))

    def create_gate(self, **spec):
        defaults = {"targetRef": {"name": self.app.name}, "configRefs": [{"name": self.config.name}]}
        self.gate = self.world.create("EvalGate", defaults | spec, self.app.name)
        return self.gate

    def ships(self, answer="yes", **options):
        self.app.apply(answer, **options)
        status = self.gate.ready("Approved")
        self.app.serves(answer)
        return status

    def rejects(self, answer="no", **options):
        """Returns the gate's message."""
        self.app.apply(answer, **options)
        return self.gate.stalled("Rejected")

    def override(self):
        self.gate.patch(spec={"overrides": [{"revision": self.gate.status["revision"], "reason": "urgent"}]})
        return self.gate.ready("Overridden")

    def take_platform_down(self):
        self.world.proxy.on(".*", answer(503))
        self.world.proxy.calls.clear()

    def runs(self):
        return self.world.api.get(collection("EvalRun", self.world.namespace)).json()["items"]

    def delete_runs(self):
        for run in self.runs():
            self.world.handle("EvalRun", run["metadata"]["name"]).delete().gone()

    def being_scored(self):
        """Waits until the candidate has been called, and returns its name."""
        servers, candidate = self.app.servers, self.app.candidate
        self.world.eventually(lambda: self.gate.reason == "Scoring" and candidate() and servers[candidate()].calls)
        return candidate()

"""A Deployment in the fake cluster whose pods the real platform can call. Each is a server on an address of its own."""

import itertools
from collections import Counter
from contextlib import ExitStack

from evalkeeper.sandbox.processes import free_port
from support.fake_kubernetes import FakeApp, FakeKubernetes
from support.proxy import Gate, Proxy, answer
from support.scripted import reply

_ADDRESSES = (f"127.77.{high}.{low}" for high in itertools.cycle(range(256)) for low in range(1, 255))


class Workload(FakeApp, ExitStack):
    """A pod gives its ANSWER to every prompt, unless `scripts` has a handler for that answer."""

    def __init__(self, world, name):
        ExitStack.__init__(self)
        FakeApp.__init__(self, FakeKubernetes(world.cluster, world.clock, world.namespace), name, free_port())
        self.world, self.servers = world, {}
        self.scripts = {
            "slips": lambda call: reply("no" if b"q0" in call.body else "yes")(call),
            "broken": answer(400, text="no such model"),
        }
        #: The number of calls that pods with each answer have had.
        self.calls = Counter()
        self._holding = False
        self.kubernetes.on_start = self._start
        world.steps.append(self.kubernetes.step)

    def _start(self, pod):
        address, said = next(_ADDRESSES), self.answer_of(pod)

        def handle(call):
            self.calls[said] += 1
            return self.scripts.get(said, reply(said.partition(",")[0]))(call)

        self.servers[pod] = server = self.enter_context(Proxy(None, address=(address, self.port)))
        server.fallback = handle
        if self._holding:
            server.on(".*", Gate(handle))
        return address

    def hold_calls(self):
        """The pods that start from now on keep their calls waiting."""
        self._holding = True

    def answer_calls(self):
        self._holding = False
        for server in self.servers.values():
            server.heal()

    def serves(self, said):
        """Waits until just the pods that are asked for serve, and all give this answer."""
        wanted = [said] * self.replicas
        self.world.eventually(lambda: list(self.serving().values()) == wanted and len(self.selected()) == self.replicas)

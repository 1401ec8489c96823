"""The real controllers, informer, work queue and poller in the test's own process, on a fake clock and a fake cluster.

The operator runs only while a test waits. Its calls to the real platform take no time on that clock.
"""

import asyncio
import sys
import time
from contextlib import AsyncExitStack, contextmanager
from datetime import timedelta
from types import SimpleNamespace
from unittest.mock import patch

import httpx

from evalkeeper.controllers.base import Context, Timing
from evalkeeper.controllers.registry import CONTROLLERS
from evalkeeper.kube.client import Kube, KubeError
from evalkeeper.kube.events import Recorder
from evalkeeper.kube.revision_key import RevisionKey
from evalkeeper.providers.settings import PlatformSettings
from evalkeeper.resources.base import KubeObject, key_of
from evalkeeper.runtime.informer import Informer
from evalkeeper.runtime.platforms import PlatformPool
from evalkeeper.runtime.poller import RunPoller
from evalkeeper.runtime.workers import Workers
from evalkeeper.runtime.workqueue import WORKERS
from support.fake_clock import FakeClock
from support.fake_cluster import FakeCluster
from support.objects import Handle
from support.proxy import HANG_UP, PROXIES, Call, Gate
from support.waiting import eventually
from support.world import BaseWorld

#: Well within the minute that a test waits, so that no longer timer can hide a missing wake-up.
SHORT = timedelta(seconds=4)
TIMING = Timing(settle=timedelta(0), grace=SHORT, launch_window=SHORT, cleanup=SHORT)
STEP_SECONDS = 0.25


def use_fake_time(stack, clock):
    fake_time = SimpleNamespace(monotonic=clock.monotonic)
    for module_name, module in list(sys.modules.items()):
        if module_name.startswith("evalkeeper.runtime.") and vars(module).get("time") is time:
            stack.enter_context(patch.object(module, "time", fake_time))


class Simulation(BaseWorld):
    """`options` are those of `start_operator`."""

    def __init__(self, stack, name, folder, platform, bots, options):
        self.clock, self._options = FakeClock(), options
        self.cluster, self._operator = FakeCluster(self.clock), None
        stack.callback(self.clock.loop.close)
        api = httpx.Client(base_url="http://cluster", transport=httpx.MockTransport(self._serve), trust_env=False)
        super().__init__(stack, name, folder, stack.enter_context(api), platform, bots)
        stack.enter_context(patch("evalkeeper.providers.http._transport", lambda *_: httpx.MockTransport(_call_proxy)))
        use_fake_time(stack, self.clock)
        #: Each is called before every step of the clock, as Kubernetes' own controllers would run.
        self.steps = []
        self._launches, self._settled = 0, (0, False)
        self.proxy.client.event_hooks["response"].append(self._count_launch)

    def start_operator(self, **options):
        self._operator = AsyncExitStack()
        self.clock.loop.run_until_complete(self._start(self._operator, **self._options | options))

    def stop_operator(self):
        """At once, as a kill would."""
        self.clock.loop.run_until_complete(self._operator.aclose())

    def restart_operator(self, **options):
        self.stop_operator()
        self.start_operator(**options)

    def reset(self):
        """Between tests: no operator, no faults, and an empty cluster."""
        self.stop_operator()
        super().reset()
        self._wait_for_platform()
        self.cluster = FakeCluster(self.clock)
        self.steps.clear()

    def handle(self, kind, name):
        return Handle(self.api, kind, self.namespace, name, wait=self.eventually)

    @contextmanager
    def deaf(self):
        """No watch reports what changes meanwhile."""
        with patch.object(self.cluster, "watchers", []):
            yield

    def advance(self, seconds):
        """Lets the operator work for that long."""
        for _ in range(round(seconds / STEP_SECONDS)):
            for step in self.steps:
                step()
            self._wait_for_platform()
            self.clock.advance(STEP_SECONDS)

    def eventually(self, check, timeout=60, explain=lambda: ""):
        """Lets the operator work until `check` gives something true, and gives that."""
        deadline = self.clock.monotonic() + timeout
        while not (result := check()):
            assert self.clock.monotonic() < deadline, f"still false after {timeout} s on the fake clock\n{explain()}"
            self.advance(STEP_SECONDS)
        return result

    def _serve(self, request):
        return self.cluster.serve(request)

    def _count_launch(self, reply):
        self._launches += (reply.request.method, reply.request.url.path) == ("POST", "/runs")

    def _wait_for_platform(self):
        """The platform scores in real time, so the fake clock stands until each run has ended or waits for the bot."""

        holding = {url for url, proxy in PROXIES.items() if proxy.holding}

        def busy(run):
            held = self.bot.holding and run["connection_id"] == "watched"
            held = held or any(f"http://{each}" in holding for each in run["addresses"] or ())
            return run["status"] == "pending" or not held

        def settled():
            pages = (self.ask("GET", "/runs", status=status) for status in ("pending", "running"))
            return not any(busy(run) for page in pages for run in page["items"])

        if self._settled != (state := (self._launches, holding)):
            eventually(settled)
            self._settled = state

    async def _start(self, stack, timing=TIMING, resync=None, owner_id="test", platform_timeout=10):
        """As `runtime.manager` puts it together."""
        kube = FakeKube(self.cluster)
        informer, events = Informer(kube, CONTROLLERS), Recorder(kube)
        settings = PlatformSettings(
            api_url=self.proxy.url, token=None, token_file=self.token_file, workspace_id=self.workspace
        )
        default = await stack.enter_async_context(settings.connect(platform_timeout))
        platforms, poller = PlatformPool(informer, default, platform_timeout), RunPoller(informer.queue.add)
        stack.push_async_callback(platforms.close)
        informer.on_removal += [platforms.forget, poller.forget]
        workers = Workers(
            Context(
                informer,
                platforms,
                poller,
                owner_id,
                timing,
                self.clock.now,
                revision_key=RevisionKey(kube),
                namespace="evalkeeper-system",
            ),
            kube,
            informer,
            events,
        )
        for kind in informer.kinds:
            await informer.relist(kind, [self.namespace], first=True)

        def deliver(kind, raw, deleted):
            if deleted:
                informer.remove(key_of(KubeObject(kind, raw)), raw["metadata"]["uid"], final=raw)
            else:
                informer.put(kind, raw)

        async def resyncs():
            while resync:
                await asyncio.sleep(resync)
                workers.resync()

        self.cluster.watchers.append(lambda *event: self.clock.loop.call_soon(deliver, *event))
        stack.callback(self.cluster.watchers.clear)
        jobs = [poller.run(), events.run(), resyncs(), *(workers.work() for _ in range(WORKERS))]
        stack.push_async_callback(_stop, [asyncio.create_task(job) for job in jobs])


async def _stop(tasks):
    """Raises what any of them died of."""
    for task in tasks:
        task.cancel()
    for end in await asyncio.gather(*tasks, return_exceptions=True):
        if isinstance(end, Exception):
            raise end


class FakeKube(Kube):
    def __init__(self, cluster):
        self.cluster, self.namespace = cluster, "evalkeeper-system"

    async def request(self, method, path, body=None, query=None, accept=None):
        reply = self.cluster.serve(httpx.Request(method, f"http://cluster{path}", params=query, json=body))
        await asyncio.sleep(0)  # other tasks run during a request, and the event for a write may overtake its reply
        assert reply.status_code != 422, f"the operator wrote what its CRD refuses: {reply.text}"
        if reply.is_error:
            raise KubeError(reply.status_code, reply.json()["message"])
        return reply.json()


async def _call_proxy(request):
    if "wait" in request.url.params:  # the platform would wait in real time. The next poll finds the end
        ids = request.url.params.get_list("id")
        await asyncio.sleep(float(request.url.params["wait"]))
        return httpx.Response(200, json={"items": [{"id": it, "status": "running"} for it in ids]})
    proxy = PROXIES.get(f"{request.url.scheme}://{request.url.netloc.decode()}")
    if proxy is None:
        raise httpx.ConnectError("the proxy is closed")
    call = Call.of(proxy, request.method, str(request.url), dict(request.headers), request.content)
    handler = proxy.handler_for(call)
    if isinstance(handler, Gate):
        handler.held.append(call)
        while not handler.opened.is_set():  # noqa: ASYNC110
            await asyncio.sleep(STEP_SECONDS)
        handler = handler.then
    reply = handler(call)
    await asyncio.sleep(0)
    if reply is HANG_UP:
        raise httpx.ReadError("the connection was closed")
    return httpx.Response(reply.status_code, headers=reply.headers, content=reply.content)

"""Every state that objects pass through, which polling would miss."""

import json
import subprocess
import tempfile
import threading
from collections import defaultdict
from contextlib import ExitStack, closing
from pathlib import Path

import httpx

from support.waiting import eventually

GROUPS = {
    "pods": "api/v1",
    "services": "api/v1",
    "endpointslices": "apis/discovery.k8s.io/v1",
    "evalgates": "apis/evalkeeper.dev/v1alpha1",
    "evalruns": "apis/evalkeeper.dev/v1alpha1",
}


class Watch:
    """Watches one kind in all namespaces. A state is a namespace's objects by name."""

    def __init__(self, kind, env):
        argv = ["kubectl", "get", "--raw", f"/{GROUPS[kind]}/{kind}?watch=1&timeoutSeconds=7200"]
        self._kubectl = subprocess.Popen(argv, env=env, stdout=subprocess.PIPE)
        self._states = defaultdict(lambda: [{}])
        self._reader = threading.Thread(target=self._read)
        self._reader.start()

    def _read(self):
        for event in map(json.loads, self._kubectl.stdout):
            meta = event["object"]["metadata"]
            states = self._states[meta["namespace"]]
            objects = states[-1] | {meta["name"]: event["object"]}
            if event["type"] == "DELETED":
                del objects[meta["name"]]
            states.append(objects)

    def history(self, namespace):
        assert self._reader.is_alive(), "the watch has ended, so a state may have been missed"
        return list(self._states[namespace])

    def now(self, namespace):
        return self.history(namespace)[-1]

    def close(self):
        self._kubectl.kill()
        self._kubectl.wait()
        self._reader.join()


class Cluster(ExitStack):
    """Holds the watches, and a client of the API server by which a test reaches the pods of any cluster."""

    def __init__(self, env):
        super().__init__()
        self._env, self.watches = env, {}
        socket = Path(self.enter_context(tempfile.TemporaryDirectory()), "api")
        argv = ["kubectl", "proxy", f"--unix-socket={socket}"]
        proxy = subprocess.Popen(argv, env=env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        self.callback(self.enter_context(proxy).kill)
        eventually(socket.exists)
        transport = httpx.HTTPTransport(uds=str(socket))
        self.api = self.enter_context(httpx.Client(base_url="http://localhost", transport=transport, timeout=60))
        self.watch("pods", "services", "endpointslices")

    def watch(self, *kinds):
        """A change to a CRD ends the watches of its kind, so ours are watched only once they are installed."""
        self.watches |= {kind: self.enter_context(closing(Watch(kind, self._env))) for kind in kinds}

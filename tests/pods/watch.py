"""Every state that objects pass through, which polling would miss."""

import json
import subprocess
import threading
import time
from collections import defaultdict
from typing import NamedTuple


class State(NamedTuple):
    at: float
    #: By name.
    objects: dict


class Watch:
    """Of one kind in all namespaces."""

    def __init__(self, path, env):
        argv = ["kubectl", "get", "--raw", f"{path}?watch=1&timeoutSeconds=7200"]
        self._kubectl = subprocess.Popen(argv, env=env, stdout=subprocess.PIPE)
        self._states = defaultdict(lambda: [State(0, {})])
        self._reader = threading.Thread(target=self._read)
        self._reader.start()

    def _read(self):
        for event in map(json.loads, self._kubectl.stdout):
            meta = event["object"]["metadata"]
            states = self._states[meta["namespace"]]
            objects = states[-1].objects | {meta["name"]: event["object"]}
            if event["type"] == "DELETED":
                del objects[meta["name"]]
            states.append(State(time.monotonic(), objects))

    def history(self, namespace):
        assert self._reader.is_alive(), "the watch has ended, so a state may have been missed"
        return list(self._states[namespace])

    def now(self, namespace):
        return self.history(namespace)[-1].objects

    def close(self):
        self._kubectl.kill()
        self._kubectl.wait()
        self._reader.join()

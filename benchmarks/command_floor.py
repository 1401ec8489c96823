"""For commands.py: the least that a Python must do for a command. It reads the same input, and checks nothing."""

import json
import os
import sys
import time
from functools import cache
from typing import Any


def files(folder: str) -> None:
    import csv
    from pathlib import Path

    import yaml

    for file in Path(folder).rglob("*.yaml"):
        list(yaml.load_all(file.read_bytes(), yaml.CSafeLoader))
    for file in Path(folder).rglob("*.csv"):
        list(csv.reader(file.read_text().splitlines()))


@cache
def _connection(to_the_cluster: bool) -> tuple[Any, str]:
    import http.client
    import ssl

    if not to_the_cluster:
        return http.client.HTTPConnection(os.environ["AIP_API_URL"].removeprefix("http://")), os.environ["AIP_TOKEN"]
    trust = ssl.create_default_context(cafile=os.environ["CLUSTER_CA"])
    return http.client.HTTPSConnection(os.environ["CLUSTER_HOST"], context=trust), os.environ["CLUSTER_TOKEN"]


def _ask(path: str, body: str | None = None) -> Any:
    connection, token = _connection(path.startswith("/api"))
    headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
    connection.request("POST" if body else "GET", path, body, headers)
    reply = connection.getresponse()
    assert reply.status < 300, (path, reply.read())
    return json.loads(reply.read())


def requests(*paths: str) -> None:
    for path in paths:
        _ask(path)


def run(launch: str, *paths: str) -> None:
    """Launches a run and waits for it. RUN in a path stands for its id."""
    run_id = _ask("/runs", launch)["id"]
    while (status := _ask(f"/runs/{run_id}")["status"]) != "completed":
        assert status in ("pending", "queued", "running"), status
        time.sleep(0.02)
    requests(*(path.replace("RUN", run_id) for path in paths))


if __name__ == "__main__":
    {"files": files, "requests": requests, "run": run}[sys.argv[1]](*sys.argv[2:])

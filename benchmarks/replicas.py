"""The same work on SQLite, and on one and two replicas on a PostgreSQL that it starts."""

import statistics
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import scoring_endpoint
from scoring import Platform, bare_scoring_seconds, platform
from timing import table

from evalkeeper.sandbox.services import Service
from support.platform_postgres import Postgres

CALLS, RECORDED, RUNS = (2_000, 20_000), 25_000, 1000


def calling(ours: Platform, rows: int) -> str:
    with Service("model", [sys.executable, scoring_endpoint.__file__, "{port}", str(rows)], ours.folder) as endpoint:
        endpoint.wait_ready()
        ours.load(rows, endpoint)
        run = statistics.median(ours.run(rows, connection_id="chat") for _ in range(3 if rows == CALLS[0] else 1))
        return f"{run:.2f} ({run / scoring_endpoint.call(endpoint.url, rows, chat=True):.2f})"


def recorded(ours: Platform) -> str:
    ours.load(RECORDED)
    run = ours.run(RECORDED)
    return f"{run:.1f} ({run / bare_scoring_seconds(RECORDED):.2f})"


def many(replicas: list[Platform]) -> str:
    """The clients spread their launches over the replicas, as a Service would."""
    replicas[0].load(10)
    began = time.perf_counter()
    with ThreadPoolExecutor(8) as clients:
        ids = list(clients.map(lambda number: replicas[number % len(replicas)].launch(), range(RUNS)))
    for start in range(0, RUNS, 200):
        while replicas[0].http.get("/active-runs", params={"id": ids[start : start + 200]}).json()["items"]:
            time.sleep(0.1)
    seconds = time.perf_counter() - began
    if replicas[0].http.get("/runs", params={"status": "failed"}).json()["total"]:
        sys.exit("a run failed")
    return f"{seconds:.1f}"


if __name__ == "__main__":
    figures = []
    with Postgres() as postgres:
        for name, count in (("SQLite", 0), ("PostgreSQL, one replica", 1), ("PostgreSQL, two replicas", 2)):
            url = postgres.new_database() if count else None
            with ExitStack() as stack:
                started = [stack.enter_context(platform(url)) for _ in range(count or 1)]
                first = started[0]
                figures.append((name, *(calling(first, rows) for rows in CALLS), recorded(first), many(started)))
    headers = ("", *(f"{rows:,} calls" for rows in CALLS), f"{RECORDED:,} recorded rows", f"{RUNS:,} runs of 10 rows")
    table("Seconds (and to the floor)", headers, figures)

"""The built-in platform's peak memory at its stated limits, each case on a new server. Name cases to run only those."""

import asyncio
import json
import random
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

from aiohttp import web
from scoring import Platform, platform
from timing import table

from evalkeeper.evaluation.catalog import Upload
from evalkeeper.platform.client.requests import send_catalog
from evalkeeper.sandbox.services import Service

LIMIT_MIB = 2048
REPLY_BYTES = 1_000_000
CHEAP = ("llm.exact_match", "accuracy")
JUDGED = ("llm.correctness", "llm.answer_relevance", "llm.toxicity")
WORDS = ("llm.bleu", "llm.rouge", "f1_score")
#: It backtracks until it is cut off, which moves its run to the second scoring process.
HANGING = {"text.regex": {"pattern": r"(\d+ ?)+x"}}


@dataclass(frozen=True)
class Case:
    title: str
    runs: int
    rows: int
    row_bytes: int = 100
    #: The runs are spread over them, and each has the highest concurrency. With none, the responses are recorded.
    connections: int = 0
    metrics: tuple[str, ...] = CHEAP


CASES = {
    "two": Case("2 runs, 250 rows of 400 kB", 2, 250, 400_000),
    "many": Case("64 runs, 40 rows of 400 kB", 64, 40, 400_000),
    "largest": Case("2 runs, 16 rows of 8 MB", 2, 16, 8_000_000),
    "largest-judged": Case("2 runs, 2 rows of 8 MB, 3 judged metrics", 2, 2, 8_000_000, metrics=JUDGED),
    "words": Case("2 runs, 2 rows of 1.4 MB, BLEU, ROUGE and F1", 2, 2, 1_390_000, metrics=WORDS),
    "apart": Case("1 such run in the second scoring process", 1, 3, 1_390_000, metrics=(*WORDS, *HANGING)),
    "replies": Case("4 runs on 4 connections, 300 replies of 1 MB", 4, 300, connections=4),
    "judged": Case("2 runs, 30 replies of 1 MB, 3 judged metrics", 2, 30, connections=1, metrics=JUDGED),
}
TOGETHER = ("largest", "largest-judged", "words", "replies")


def text(size: int, seed: int = 0) -> str:
    """With one emoji, for which Python holds every character of the text in four bytes."""
    words = random.Random(seed).choices(range(100_000, 1_000_000), k=min(size // 7, 200_000))
    block = " ".join(map(str, words)) + " "
    return "\N{GRINNING FACE} " + (block * (size // len(block) + 1))[:size]


def serve(port: int, *hosts: str) -> None:
    """A model and a judge that take a second, so that calls pile up and their replies come together."""

    def completion(content: str) -> bytes:
        return json.dumps({"choices": [{"message": {"content": content}, "finish_reason": "stop"}]}).encode()

    answer, verdict = completion(text(REPLY_BYTES)), completion('{"reason": "fine", "score": 1}')

    async def complete(request: web.Request) -> web.Response:
        is_judge = b"response_format" in await request.content.read()
        await asyncio.sleep(1)
        return web.Response(body=verdict if is_judge else answer)

    async def healthz(_: web.Request) -> web.Response:
        return web.Response()

    app = web.Application()
    app.add_routes([web.post("/v1/chat/completions", complete), web.get("/healthz", healthz)])
    web.run_app(app, host=list({"127.0.0.1", *hosts}), port=port, access_log=None, print=None, backlog=2048)


def load(ours: Platform, name: str, url: str) -> None:
    case = CASES[name]
    row = ["q", text(case.row_bytes // 2), text(case.row_bytes // 2, seed=1)]
    columns = ["prompt", "expected_output", "sut_response"]
    names = ["judge", *(f"model-{number}" for number in range(case.connections))]
    catalog = {
        "projects": [{"name": "bench"}],
        "datasets": [{"name": name, "project": "bench", "columns": columns, "rows": [row] * case.rows}],
        "connections": [{"id": each, "url": f"{url}/v1", "model": "m", "concurrency": 256} for each in names],
    }
    send_catalog(ours.service.url, ours.token, Upload.model_validate(catalog))


def launch(ours: Platform, name: str, number: int) -> str:
    case = CASES[name]
    called = {"connection_id": f"model-{number % case.connections}"} if case.connections else {}
    params = {metric: HANGING[metric] for metric in case.metrics if metric in HANGING}
    return ours.launch(dataset=name, metrics=case.metrics, metric_configs=params, judge_connection_id="judge", **called)


def finish(ours: Platform, run_id: str) -> None:
    run: dict[str, Any]
    while not (run := ours.http.get(f"/runs/{run_id}").json())["finished_at"]:
        time.sleep(0.2)
    if run["status"] != "completed":
        sys.exit(f"the run did not complete: {run['error']}")


def read_largest_page(ours: Platform, run_id: str) -> None:
    with ours.http.stream("GET", f"/runs/{run_id}/results", params={"page_size": 1000}) as reply:
        for _ in reply.raise_for_status().iter_raw():
            pass


def measure(*names: str) -> tuple[str, ...]:
    argv = [sys.executable, __file__, "--serve", "{port}"]
    with platform() as ours, Service("model", argv, ours.folder) as endpoint, ThreadPoolExecutor(2) as clients:
        endpoint.wait_ready()
        for name in names:
            load(ours, name, endpoint.url)
        peaks, start = [ours.peak_megabytes()], time.perf_counter()
        runs = [launch(ours, name, number) for name in names for number in range(CASES[name].runs)]
        for run_id in runs:
            finish(ours, run_id)
        seconds = time.perf_counter() - start
        peaks.append(ours.peak_megabytes())
        list(clients.map(lambda run_id: read_largest_page(ours, run_id), runs[:2]))
        peaks.append(ours.peak_megabytes())
    title = f"at once: {', '.join(names)}" if names[1:] else f"{names[0]}: {CASES[names[0]].title}"
    return title, *(f"{peak * 1e6 / 2**20:,.0f}" for peak in peaks), f"{seconds:.1f}"


if __name__ == "__main__":
    if sys.argv[1:2] == ["--serve"]:
        serve(int(sys.argv[2]), *sys.argv[3:])
    else:
        headers = ("case", "after the load", "after the runs", "after two pages of 1,000 results", "runs (s)")
        names = sys.argv[1:] or [*CASES, "together"]
        figures = [measure(*TOGETHER) if name == "together" else measure(name) for name in names]
        table(f"memory: the peak in MiB, of a limit of {LIMIT_MIB:,}", headers, figures)

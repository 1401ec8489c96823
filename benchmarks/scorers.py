"""The CPU time that each scorer takes for one row, on answers of 30 and of 3,000 words.

The floor is parsing the row's cells from JSON, as the platform does to read a row. For a judged metric and for
http.scorer, the time is that of preparing the request.

Then whole runs through HTTP: ROUGE beside exact match, and the first run of a new platform beside later ones.
"""

import asyncio
import itertools
import json
import random
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from aiohttp import web
from scoring import Platform, platform
from timing import table

from evalkeeper.domain.connections.interface import USAGE
from evalkeeper.evaluation.plan import MetricPlan
from evalkeeper.evaluation.results import RunRow, Score
from evalkeeper.evaluation.scorers.metric import RowMetric
from evalkeeper.evaluation.scorers.registry import METRICS
from evalkeeper.evaluation.scoring.scores import score_row
from evalkeeper.evaluation.scoring.time_limit import enable_time_limits
from evalkeeper.sandbox.services import Service

WORDS = (30, 3000)
VOCABULARY = "the a refund order parcel within days takes we you can your of to store credit, return. 30 $4,000"
#: With a few thousand distinct words, and the punctuation that models write.
PROSE = [*VOCABULARY.split() * 200, *["we\u2019ll", "\u2014"] * 50, *(f"word{number}" for number in range(3000))]
ITEMS = {"type": "array", "items": {"type": "object", "required": ["text"], "properties": {"text": {"type": "string"}}}}
PARAMS: dict[str, dict[str, Any]] = {
    "text.contains": {"all": ["refund", "days"], "none": ["I can't", "password"], "ignore_case": True},
    "text.regex": {"pattern": r"ORD-\d{6}\b"},
    "json.valid/schema": {"schema": ITEMS},
    "llm.rubric": {"rubric": "It is polite."},
    "http.scorer": {"connection": "grader"},
}


def cells_of(metric: str, words: int) -> dict[str, str]:
    def text(seed: int) -> list[str]:
        return [*random.Random(seed).choices(VOCABULARY.split(), k=words - 2), "we\u2019ll", "12."]

    answer, reference = text(0), text(1)
    if metric == "llm.numeric_match":  # Several numbers with no marked answer would be an error row.
        answer[-3:-1] = reference[-3:-1] = ["return.", "Answer:"]
    passages = [" ".join(answer[start : start + 10]) for start in range(0, words, 10)]
    calls = json.dumps([{"name": "search", "arguments": {"query": " ".join(answer)}}])
    as_json = json.dumps([{"text": each} for each in passages])
    return {
        "prompt": "How do refunds work?",
        "expected_output": " ".join(reference),
        "sut_response": as_json if metric.startswith("json.") else " ".join(answer),
        "retrieved_context": json.dumps(passages),
        "reference_contexts": json.dumps(passages[-2:]),
        "tool_calls": calls,
        "expected_tool_calls": calls,
    }


def microseconds(work: Callable[[], object]) -> float:
    count, started = 0, time.process_time()
    while (spent := time.process_time() - started) < 0.2:
        for _ in range(batch := count or 1):
            work()
        count += batch
    return spent / count * 1e6


def measure(name: str, words: int) -> float:
    params = METRICS[name].default_params | PARAMS.get(name, {})
    plan = MetricPlan(name=name, version="1", per_row=True, judged=False, params=params, pin=None, pin_id=None)
    work = partial(score_row, RunRow(0, cells_of(name, words)), [plan])
    [outcome] = work()
    if isinstance(outcome, Score) and outcome.error:
        raise SystemExit(f"{name}: {outcome.error}")
    return microseconds(work)


def prose(seed: int, words: int) -> str:
    return " ".join(random.Random(seed).choices(PROSE, k=words))


def serve(port: int) -> None:
    """A model that takes 50 ms, and gives one of a few answers of 300 words."""
    answers = itertools.cycle([prose(1_000_000 + number, 300) for number in range(50)])

    async def reply(request: web.Request) -> web.Response:
        await request.read()
        await asyncio.sleep(0.05)
        return web.json_response({"choices": [{"message": {"content": next(answers)}, "finish_reason": "stop"}]})

    app = web.Application()
    app.router.add_route("*", "/{path:.*}", reply)
    web.run_app(app, host="127.0.0.1", port=port)


def load(ours: Platform, rows: int, words: int, **catalog: object) -> None:
    columns = ["prompt", "expected_output", "sut_response"]
    cells = [["How do refunds work?", prose(2 * at, words), prose(2 * at + 1, words)] for at in range(rows)]
    dataset = {"name": "rows", "project": "bench", "columns": columns, "rows": cells}
    catalog |= {"projects": [{"name": "bench"}], "datasets": [dataset]}
    ours.http.post("/catalog", json=catalog).raise_for_status()


def run_milliseconds(ours: Platform, metric: str, rows: int, **arguments: object) -> float:
    """From the launch until a client that polls every 5 ms sees it complete."""
    time.sleep(0.1)  # The platform looks for new runs less often just after one has ended.
    start = time.perf_counter()
    path = f"/runs/{ours.launch(metrics=[metric], **arguments)}"
    while not ours.http.get(path).json()["finished_at"]:
        time.sleep(0.005)
    seconds = time.perf_counter() - start
    if (found := ours.http.get(f"{path}/results").json()["metrics"][0])["count"] != rows:
        raise SystemExit(f"the run did not score its rows: {found}")
    return seconds * 1000


def rouge_runs() -> None:
    figures = []
    for rows, words, source in ((500, 300, "model"), (500, 300, None), (5000, 300, None), (500, 3000, None)):
        argv = [sys.executable, __file__, "--serve", "{port}"]
        with platform() as ours, Service("model", argv, ours.folder) as model:
            model.wait_ready()
            load(ours, rows, words, connections=[{"id": "model", "url": model.url, "model": "m", "concurrency": 64}])
            run = partial(run_milliseconds, ours, rows=rows, connection_id=source)
            pairs = [(run("llm.exact_match"), run("llm.rouge")) for _ in range(5)]
        match, rouge = (statistics.median(times) for times in zip(*pairs, strict=True))
        title = f"{rows:,} of {words:,} words, {'from a model of 50 ms, 64 at once' if source else 'recorded'}"
        figures.append((title, f"{match:,.0f}", f"{rouge:,.0f}", f"{rouge / match:.2f}"))
    table("A whole run, median of 5", ["answers", "exact match (ms)", "ROUGE (ms)", "ratio"], figures)


def first_runs(rows: int = 40) -> None:
    figures = []
    for name in ("llm.exact_match", "llm.rouge", "llm.bleu"):
        with platform() as ours:
            load(ours, rows, 30)
            first, *later = (run_milliseconds(ours, name, rows) for _ in range(6))
        figures.append((f"`{name}`", f"{first:.0f}", f"{statistics.median(later):.0f}"))
    table(f"A run on {rows} recorded answers", ["scorer", "first after a start (ms)", "later (ms)"], figures)


def one_row() -> None:
    enable_time_limits()
    of_text = [name for name, each in METRICS.items() if isinstance(each, RowMetric) and "gdi_text_v1" in each.accepts]
    floors = [microseconds(partial(json.loads, json.dumps(cells_of("", words)))) for words in WORDS]
    rows = [["floor: parse the row", *(f"{floor:,.0f} µs" for floor in floors)]]
    for name in sorted({*of_text, *PARAMS} - set(USAGE)):
        times = zip((measure(name, words) for words in WORDS), floors, strict=True)
        rows.append([f"`{name}`", *(f"{spent:,.0f} µs ({spent / floor:,.1f}x)" for spent, floor in times)])
    table("CPU time for one row", ["scorer", *(f"{words:,} words" for words in WORDS)], rows)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (one_row, rouge_runs, first_runs)}
    if sys.argv[1:2] == ["--serve"]:
        serve(int(sys.argv[2]))
    else:
        for name in sys.argv[1:] or parts:
            parts[name]()

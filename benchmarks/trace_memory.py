"""The built-in platform's peak memory on trace files near the stated limits. Name cases to run only those."""

import base64
import itertools
import json
import lzma
import random
import re
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from scoring import Platform, platform
from timing import table

from evalkeeper.evaluation.catalog import Upload
from evalkeeper.platform.client.requests import send_catalog

MIB = 2**20
RUNS = 2
RECORDING = Path(__file__).parents[1] / "tests" / "recordings" / "langgraph-openinference.jsonl.xz"
STEPS = {"agent.step_accuracy": {"expected_steps": ["orders", "find_order"]}}
TARGETS = [
    {"partition_type": "session", "metrics": [*STEPS, "agent.subagent_validity"], "metric_configs": STEPS},
    {"partition_type": "trace", "metrics": ["agent.subagent_validity"]},
]
# With one of these, Python holds every character of a text in four bytes.
EMOJI = "\N{GRINNING FACE}"

Json = dict[str, Any]


def pairs(attributes: dict[str, str]) -> list[Json]:
    return [{"key": key, "value": {"stringValue": value}} for key, value in attributes.items()]


def span(number: int, per_trace: int, attributes: dict[str, str]) -> Json:
    trace, place = divmod(number, per_trace)
    ids = {"traceId": f"{trace + 1:032x}", "spanId": f"{place + 1:016x}", "parentSpanId": f"{min(place, 1):016x}"}
    return ids | {"startTimeUnixNano": 1, "endTimeUnixNano": 2, "attributes": pairs(attributes)}


def recorded() -> Iterator[Json]:
    lines = lzma.decompress(RECORDING.read_bytes()).decode().replace("Monday", f"Monday {EMOJI}").splitlines()
    for number, line in enumerate(itertools.cycle(lines), 1):
        export = json.loads(re.sub(r'"traceId": "[^"]+"', f'"traceId": "{number:032x}"', line))
        for each in export["resourceSpans"][0]["scopeSpans"][0]["spans"]:
            yield each | {key: base64.b64decode(each.get(key, "")).hex() for key in ("spanId", "parentSpanId")}


def long_answers(per_trace: int, mark: str) -> Callable[[], Iterator[Json]]:
    def answer() -> dict[str, str]:
        return {"openinference.span.kind": "AGENT", "output.value": mark + random.randbytes(50_000).hex()}

    return lambda: (span(number, per_trace, answer()) for number in itertools.count())


def small(per_trace: int) -> Callable[[], Iterator[Json]]:
    return lambda: (span(number, per_trace, {"openinference.span.kind": "TOOL"}) for number in itertools.count())


SESSION = {"session.id": "one"}
#: Each with its title, the file's size in MiB, its spans and its resource's attributes.
CASES = {
    "recorded": ("LangGraph's traces", 50, recorded, {}),
    "largest": ("one trace", 63, long_answers(10**6, ""), SESSION),
    "emoji": ("one session, traces of 16 MiB, an emoji in every text", 63, long_answers(165, EMOJI), SESSION),
    "spans": ("one session, traces of 50,000 small spans", 56, small(50_000), SESSION),
    "inherited": (
        "one session, traces of 19,000 spans that inherit 20 attributes",
        56,
        small(19_000),
        SESSION | {f"key{number}": "x" * 14 + EMOJI for number in range(19)},
    ),
    "traces": ("one session, traces of one small span", 56, small(1), SESSION),
}


def one_export(size: int, spans: Iterator[Json], resource: dict[str, str]) -> str:
    written = []
    while size > 0:
        written.append(json.dumps(next(spans), ensure_ascii=False, separators=(",", ":")))
        size -= len(written[-1].encode()) + 1
    group = {"resource": {"attributes": pairs(resource)}, "scopeSpans": [{"spans": "SPANS"}]}
    return json.dumps({"resourceSpans": [group]}).replace('"SPANS"', f"[{','.join(written)}]")


def load(ours: Platform, otlp: str, name: str = "traces") -> None:
    projects = [{"name": "agents", "schema": "gdi_trace_v1"}]
    upload = Upload.model_validate(
        {"projects": projects, "datasets": [{"name": name, "project": "agents", "otlp": otlp}]}
    )
    send_catalog(ours.service.url, ours.token, upload)


def launch(ours: Platform, name: str = "traces") -> str:
    body = {"project": "agents", "dataset": name, "targets": TARGETS}
    return str(ours.http.post("/runs", json=body, timeout=600).raise_for_status().json()["id"])


def finish(ours: Platform, run_id: str) -> None:
    while not (run := ours.http.get(f"/runs/{run_id}").json())["finished_at"]:
        time.sleep(0.2)
    if run["status"] != "completed":
        sys.exit(f"the run did not complete: {run['error']}")


def measure(name: str) -> tuple[object, ...]:
    title, size, spans, resource = CASES[name]
    otlp = one_export(size * MIB, spans(), resource)
    with platform() as ours, ThreadPoolExecutor(RUNS) as clients:
        start = time.perf_counter()
        load(ours, otlp)
        loaded, after_load = time.perf_counter(), ours.peak_megabytes()
        for run_id in clients.map(lambda _: launch(ours), range(RUNS)):
            finish(ours, run_id)
        peaks = (f"{peak * 1e6 / MIB:,.0f}" for peak in (after_load, ours.peak_megabytes()))
        return title, size, *peaks, f"{loaded - start:.0f}", f"{time.perf_counter() - loaded:.0f}"


if __name__ == "__main__":
    headers = ("file", "MiB", "peak after the load", f"after {RUNS} runs at once", "load (s)", "runs (s)")
    table("trace_memory: in MiB, of a limit of 2,048", headers, [measure(name) for name in sys.argv[1:] or CASES])

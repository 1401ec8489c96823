"""The memory of each of the platform's processes under the worst mix of runs and loads, all at once."""

import hashlib
import itertools
import re
import sys
import time
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from io import BytesIO
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

import dataset_loads
import memory
import trace_memory
from dataset_loads import MIB, WORKSPACE
from openpyxl import Workbook
from openpyxl.xml.constants import SHEET_MAIN_NS
from scoring import Platform, platform
from timing import table

from evalkeeper.sandbox.services import Service

RUNS = (*memory.TOGETHER, "apart", "many")
TRACES = ("largest", "emoji")


def write_workbook(path: Path) -> str:
    """One that takes all the memory that its reader may have, and is then refused. Gives its SHA-256."""
    Workbook().save(empty := BytesIO())
    with ZipFile(empty) as old, ZipFile(path, "w", ZIP_DEFLATED, compresslevel=1) as new:
        for name in old.namelist():
            with new.open(name, "w") as part:
                if name == "xl/worksheets/sheet1.xml":
                    cells = [f'<c t="inlineStr"><is><t>{memory.text(30_000)}</t></is></c>'.encode()] * 4000
                    head = f'<worksheet xmlns="{SHEET_MAIN_NS}"><sheetData><row>'.encode()
                    part.writelines([head, *cells, b"</row></sheetData></worksheet>"])
                else:
                    part.write(old.read(name))
    return hashlib.sha256(path.read_bytes()).hexdigest()


def trace_file(name: str) -> str:
    _, size, spans, resource = trace_memory.CASES[name]
    return trace_memory.one_export(size * MIB, spans(), resource)


def workbook_load(ours: Platform, url: str) -> Callable[[], None]:
    source = {"file": "book.xlsx", "sha256": write_workbook(ours.folder / "book.xlsx"), "url": f"{url}/book.xlsx"}
    numbers = itertools.count()

    def load() -> None:
        declaration = {"project": "bench", "schema": "gdi_text_v1"} | source
        body = WORKSPACE | {"name": f"book-{next(numbers)}", "declaration": declaration}
        while (reply := ours.http.post("/declared-datasets", json=body)).status_code == 202:
            pass
        if "MiB of memory" not in reply.text:
            sys.exit(f"the workbook did not fill its reader's memory: {reply.text}")

    return load


def play(ours: Platform, host: str = "127.0.0.1") -> None:
    """Plays the mix, and exits if any of it fails. The platform finds the model and the files at `host`."""
    (ours.folder / "healthz").touch()
    model = [sys.executable, memory.__file__, "--serve", "{port}", host]
    server = [sys.executable, "-m", "http.server", f"--bind={host}", f"--directory={ours.folder}", "{port}"]
    with Service("model", model, ours.folder) as endpoint, Service("files", server, ours.folder) as files:
        endpoint.wait_ready()
        model_url, files_url = (each.url.replace("127.0.0.1", host) for each in (endpoint, files))
        for name in RUNS:
            memory.load(ours, name, model_url)
        traces = {name: trace_file(name) for name in TRACES}
        for name, otlp in traces.items():
            trace_memory.load(ours, otlp, f"traces-{name}")
        workbook = workbook_load(ours, files_url)
        loads = [
            workbook,
            dataset_loads.declare(ours, "traces", files_url),
            dataset_loads.declare(ours, "largest", files_url),
            lambda: trace_memory.load(ours, traces["emoji"], "again"),
            workbook,
        ]

        def run_on_traces(name: str) -> None:
            memory.finish(ours, trace_memory.launch(ours, f"traces-{name}"))

        def finish_and_read(run_id: str) -> None:
            memory.finish(ours, run_id)
            memory.read_largest_page(ours, run_id)

        runs = [memory.launch(ours, name, n) for name in RUNS for n in range(memory.CASES[name].runs)]
        with ThreadPoolExecutor(len(loads) + 2 * len(TRACES) + 2) as clients:
            started = [
                *map(clients.submit, loads),
                *(clients.submit(run_on_traces, name) for name in 2 * TRACES),
                *(clients.submit(finish_and_read, run_id) for run_id in runs),
            ]
            for each in started:
                each.result()


def sizes(ours: Platform) -> dict[str, dict[str, int]]:
    """Returns the lines of /proc/PID/status, in KiB, for each kind of process."""
    found = {}
    for pid in ours.pids():
        command = Path(f"/proc/{pid}/cmdline").read_text()
        kinds = {"unpacking": "reader", "spawn_main": "second scoring", "resource_tracker": "tracker"}
        own = "server" if pid == ours.service.pid else "first scoring"
        lines = re.findall(r"(Vm\w+):\s+(\d+)", Path(f"/proc/{pid}/status").read_text())
        if lines and (kind := next((kinds[word] for word in kinds if word in command), own)) not in found:
            found[kind] = {field: int(size) for field, size in lines}
    return found


def measure() -> list[tuple[str, str]]:
    peaks, together = defaultdict[str, int](int), 0
    with platform() as ours, ThreadPoolExecutor(1) as client:
        playing = client.submit(play, ours)
        while not playing.done():
            with suppress(FileNotFoundError, ProcessLookupError):  # a thread or a child has just ended
                now = sizes(ours)
                together = max(together, sum(each["VmRSS"] for each in now.values()))
                for kind, each in now.items():
                    peaks[kind] = max(peaks[kind], each["VmHWM"])
            time.sleep(0.05)
        playing.result()
    figures = peaks | {"sum of the peaks": sum(peaks.values()), "most at one time": together}
    return [(name, f"{size / 1024:,.0f}") for name, size in figures.items()]


if __name__ == "__main__":
    table(f"child_processes: the worst mix, of a limit of {memory.LIMIT_MIB:,} MiB", ("process", "MiB"), measure())

"""The platform's memory with all its child processes at work: both that score, and the one that unpacks a workbook."""

import hashlib
import itertools
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from io import BytesIO
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

import memory
from dataset_loads import MIB, WORKSPACE, file_server
from openpyxl import Workbook
from openpyxl.xml.constants import SHEET_MAIN_NS
from scoring import Platform, platform
from timing import table

from evalkeeper.sandbox.services import Service

RUNS = (*memory.TOGETHER, "apart")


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


def work(ours: Platform, source: dict[str, str]) -> None:
    """Declares the workbook again and again, for as long as a run is under way."""
    runs = [memory.launch(ours, name, n) for name in RUNS for n in range(memory.CASES[name].runs)]
    for number in itertools.count():
        body = WORKSPACE | {
            "name": f"book-{number}",
            "declaration": {"project": "bench", "schema": "gdi_text_v1"} | source,
        }
        while (reply := ours.http.post("/declared-datasets", json=body)).status_code == 202:
            pass
        if "MiB of memory" not in reply.text:
            sys.exit(f"the workbook did not fill its reader's memory: {reply.text}")
        if all(ours.http.get(f"/runs/{each}").json()["finished_at"] for each in runs):
            break
    for run_id in runs:
        memory.finish(ours, run_id)


def measure() -> tuple[str, ...]:
    model = [sys.executable, memory.__file__, "--serve", "{port}"]
    with platform() as ours, file_server(ours) as files, Service("model", model, ours.folder) as endpoint:
        files.wait_ready()
        endpoint.wait_ready()
        sha256 = write_workbook(ours.folder / "book.xlsx")
        for name in RUNS:
            memory.load(ours, name, endpoint.url)
        highest = dict.fromkeys(("VmHWM", "VmRSS"), 0.0)
        with ThreadPoolExecutor(1) as client:
            working = client.submit(
                work, ours, {"file": "book.xlsx", "sha256": sha256, "url": f"{files.url}/book.xlsx"}
            )
            while not working.done():
                with suppress(FileNotFoundError, ProcessLookupError):  # a thread or a child has just ended
                    highest = {field: max(before, ours.megabytes(field)) for field, before in highest.items()}
                time.sleep(0.05)
            working.result()
    return tuple(f"{each * 1e6 / MIB:,.0f}" for each in highest.values())


if __name__ == "__main__":
    headers = ("sum of the processes' peaks", "most at one time")
    table(
        f"child_processes: MiB beside the worst mix of runs, of a limit of {memory.LIMIT_MIB:,}", headers, [measure()]
    )

"""The slowest page of each kind of row query on 100,000 rows, and the platform's memory beside that for 10,000."""

import csv
import json
import statistics
import subprocess
import time
from pathlib import Path
from typing import Any

import scoring_endpoint
import yaml
from bench_stage import peak_megabytes
from scoring import Platform, platform
from timing import table

from evalkeeper.sandbox.services import EVALKEEPER

SIZES = (10_000, 100_000)
PAGE = 25
FAILURES = {"unscored": True, "limit": json.dumps({"metric": "llm.exact_match", "comparison": ">=", "limit": 1})}
SUM = {"metric": "llm.exact_match", "statistic": "sum", "for_each": "category", "comparison": ">=", "limit": 1e6}
FALL = {"metric": "llm.exact_match", "higher_is_better": True}
SLICE = {"slice_column": "category", "slice_value": "c7"}
QUERIES: dict[str, tuple[str, dict[str, Any]]] = {
    "no filter": ("rows", {}),
    "failures": ("rows", FAILURES),
    "a slice": ("rows", SLICE),
    "search, in no row": ("rows", {"search": "nowhere at all"}),
    "search, in a third of the rows": ("rows", {"search": "other"}),
    "search, in every row": ("rows", {"search": "?"}),
    "search, slice and failures": ("rows", {"search": "other"} | SLICE | FAILURES),
    "failures of a sum for each slice": ("rows", {"limit": json.dumps(SUM)}),
    "rows that fell behind a baseline": ("rows", {"fall": json.dumps(FALL)}),
    "25 rows by id": ("rows", {"id": [f"q{number}" for number in range(0, 10_000, 400)]}),
    "the list of 50 slices": ("slices", {"column": "category"}),
    "the same, counting failures": ("slices", {"column": "category"} | FAILURES),
}


def scored(ours: Platform, rows: int) -> str:
    with (ours.folder / "rows.csv").open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["input_id", "category", "prompt", "expected_output", "sut_response"])
        writer.writerows((f"q{number}", f"c{number % 50}", *scoring_endpoint.row(number)) for number in range(rows))
    catalog = {"projects": [{"name": "bench"}], "datasets": [{"name": "rows", "project": "bench", "file": "rows.csv"}]}
    (ours.folder / "catalog.yaml").write_text(yaml.safe_dump(catalog))
    env = {"AIP_API_URL": ours.service.url, "AIP_TOKEN": ours.token}
    load = [*EVALKEEPER, "platform", "load", str(ours.folder / "catalog.yaml")]
    subprocess.run(load, env=env, check=True, stdout=subprocess.DEVNULL)
    path = f"/runs/{ours.launch(metrics=['llm.exact_match', 'f1_score'])}"
    while not (run := ours.http.get(path).json())["finished_at"]:
        time.sleep(0.5)
    assert run["status"] == "completed", run["error"]
    return path


def last_page_seconds(ours: Platform, url: str, query: dict[str, Any]) -> float:
    total = ours.http.get(url, params=query).raise_for_status().json().get("total", 0)
    last = query | {"page": max(-(-total // PAGE), 1), "page_size": PAGE}
    return statistics.median(
        ours.http.get(url, params=last).raise_for_status().elapsed.total_seconds() for _ in range(5)
    )


if __name__ == "__main__":
    figures: dict[str, list[object]] = {}
    for size in SIZES:
        with platform() as started:
            run_path, pid = scored(started, size), started.service.pid
            Path(f"/proc/{pid}/clear_refs").write_text("5")  # so that the peak is that of the queries
            before = peak_megabytes(pid)
            for name, (route, filters) in QUERIES.items():
                # The run stands in for its own baseline, which takes the same two scans.
                baseline = {"baseline": run_path.removeprefix("/runs/")} if "fall" in filters else {}
                seconds = last_page_seconds(started, f"{run_path}/{route}", filters | baseline)
                figures.setdefault(f"{name} (s)", []).append(f"{seconds:.3f}")
            figures.setdefault("growth of the platform's memory (MB)", []).append(peak_megabytes(pid) - before)
    headers = ("query", *(f"{size:,} rows" for size in SIZES))
    table("Row queries: the last page", headers, [(name, *found) for name, found in figures.items()])

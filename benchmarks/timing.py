"""Timing a command, and printing figures."""

import statistics
import subprocess
import time
from collections.abc import Sequence
from pathlib import Path


def median_seconds(argv: Sequence[str | Path], repeats: int = 7) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        subprocess.run(argv, check=True, capture_output=True)
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def table(title: str, headers: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """In Markdown, as docs/performance.md has them."""
    print(f"\n## {title}\n")
    for row in (headers, ["---"] * len(headers), *rows):
        print("| " + " | ".join(map(str, row)) + " |", flush=True)

"""Output. What users and platforms wrote stays text: no markup is read, and no control character gets through."""

import json
import os
import sys
from collections.abc import Iterable, Sequence
from typing import Any

import typer


def echo(text: str, *, err: bool = False) -> None:
    """A reader that has gone, as `head` does, must not change the exit code: 1 would mean a breached gate."""
    try:
        typer.echo(text, err=err)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), (sys.stderr if err else sys.stdout).fileno())


def plain(value: object) -> str:
    text = "" if value is None else f"{value:.4g}" if isinstance(value, float) else str(value)
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def say(text: object, *, err: bool = False) -> None:
    echo(plain(text), err=err)


def print_json(value: Any) -> None:
    echo(json.dumps(value, indent=2, default=str))


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Columns as kubectl prints them: never wrapped or cut, so that grep and awk work."""
    from rich.cells import cell_len

    lines = [[header.upper() for header in headers], *([plain(cell) for cell in row] for row in rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        cells = (cell + " " * (width - cell_len(cell)) for cell, width in zip(line, widths, strict=True))
        echo("   ".join(cells).rstrip())

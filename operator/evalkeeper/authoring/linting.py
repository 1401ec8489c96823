"""From paths to findings."""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from evalkeeper.authoring.findings import Code, Finding, Written
from evalkeeper.authoring.objects import objects_in
from evalkeeper.authoring.reading import MAX_FILE_BYTES, Unreadable, read_pages

SUFFIXES = (".yaml", ".yml")
STDIN = "-"


@dataclass
class Survey:
    objects: list[Written[Any]] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    #: Documents of other kinds.
    skipped: int = 0

    def read(self, name: str, data: bytes) -> None:
        try:
            for page in read_pages(data):
                found = list(objects_in(name, page))
                self.skipped += not found and page.value is not None
                self.objects += (each for each in found if isinstance(each, Written))
                self.findings += (each for each in found if isinstance(each, Finding))
        except Unreadable as error:
            code = Code.PAST_A_LIMIT if error.past_a_limit else Code.MALFORMED_YAML
            self.findings.append(Finding(name, error.line, "error", code, "", str(error)))


def survey(paths: Sequence[str]) -> Survey:
    """Raises OSError for a path that cannot be read."""
    result = Survey()
    for path in dict.fromkeys(file for given in paths for file in _files(given)):
        result.read("<stdin>" if path == STDIN else path, read_bounded(path))
    return result


def read_bounded(path: str) -> bytes:
    """One byte past the limit is enough to refuse a file."""
    if path == STDIN:
        return sys.stdin.buffer.read(MAX_FILE_BYTES + 1)
    with Path(path).open("rb") as file:
        return file.read(MAX_FILE_BYTES + 1)


def _files(given: str) -> Iterator[str]:
    """In a folder, JSON files are mostly datasets and dashboards: only one that is named is read."""
    path = Path(given)
    if given == STDIN or not path.is_dir():
        yield given
        return
    for child in sorted(path.iterdir()):
        if child.name.startswith("."):
            continue
        if child.is_dir() and not child.is_symlink():
            yield from _files(str(child))
        elif child.is_file() and child.suffix.lower() in SUFFIXES:
            yield str(child)

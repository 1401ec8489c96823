"""Keys that are left blank, as by an unset Helm value.

Kubernetes drops a null in silence. Mostly that is what was meant, but without its `connection_id` a run scores
recorded responses, and without its threshold it cannot fail. So each kind lists where a blank is refused.
"""

from collections.abc import Collection, Iterator
from typing import Any

from evalkeeper.domain.faults import BLANK, Fault, Path, at, walk

#: In a pattern, any key or index.
ANY = "*"


def matches(path: Path, patterns: Collection[Path]) -> bool:
    return any(
        len(pattern) == len(path) and all(want in (ANY, step) for want, step in zip(pattern, path, strict=True))
        for pattern in patterns
    )


def blanks(written: Any, patterns: Collection[Path]) -> Iterator[Fault]:
    places = walk(written, depth=max(map(len, patterns), default=0))
    return (Fault(path, BLANK) for path, value in places if value is None and matches(path, patterns))


def dropped_blanks(applied: Any, live: Any, patterns: Collection[Path]) -> Iterator[Fault]:
    """Client-side apply drops a blank before any schema sees it, but keeps it in its last-applied annotation.

    The annotation can be out of date, so a blank counts only while the live object has no value in its place.
    """
    for fault in blanks(applied, patterns):
        try:
            at(live, fault.path)
        except (LookupError, TypeError):
            yield fault

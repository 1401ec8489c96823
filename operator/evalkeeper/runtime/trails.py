"""What a routine reconcile read from the platform. While it all reads the same, the next would decide the same."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from evalkeeper.providers.port import Platform


@dataclass(slots=True)
class Trail:
    #: The object's resourceVersion afterwards.
    version: str = ""
    #: None unless every read went through a view, which notes them.
    platform: Platform | None = None
    platform_name: str | None = None
    #: A look-up or a store's name, its arguments, and the hash of the answer.
    reads: list[tuple[Any, Any, int]] = field(default_factory=list)


current: ContextVar[Trail | None] = ContextVar("trail", default=None)


@contextmanager
def recording() -> Iterator[Trail]:
    token = current.set(trail := Trail())
    try:
        yield trail
    finally:
        current.reset(token)


def note(what: Any, arguments: Any, fingerprint: int) -> None:
    if trail := current.get():
        trail.reads.append((what, arguments, fingerprint))

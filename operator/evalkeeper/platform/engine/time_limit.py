"""Cuts off a scorer that takes too long. It uses signals, so it works only in the scoring process."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager

#: A scorer that waits uses no CPU. It may take this many times its limit by the clock, which leaves room for load.
CLOCK_FACTOR = 3

_enabled = False


class OutOfTime(BaseException):
    """Not an `Exception`, so that no scorer or library catches it by accident."""


def enable_time_limits() -> None:
    global _enabled

    def interrupt(*_: object) -> None:
        raise OutOfTime

    signal.signal(signal.SIGPROF, interrupt)
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    _enabled = True


@contextmanager
def time_limit(cpu_seconds: float) -> Iterator[None]:
    """Raises `OutOfTime`, also within a regular expression. If that does not end the work, the kernel ends the process.

    The limit is CPU time, so that a busy machine does not turn rows into errors.
    """
    if not _enabled:
        yield
        return
    signal.setitimer(signal.ITIMER_REAL, cpu_seconds * CLOCK_FACTOR)
    try:
        signal.setitimer(signal.ITIMER_PROF, cpu_seconds)
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.setitimer(signal.ITIMER_PROF, 0)

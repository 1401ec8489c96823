"""Servers that all the processes of one test run share."""

import fcntl
import pickle
from contextlib import ExitStack, contextmanager


@contextmanager
def shared(folder, start):
    """Gives each process a copy of `start(stack)`, which only the first one calls.

    The servers are children of that process, so on leaving it waits until the others have left.
    """
    folder.mkdir(exist_ok=True)
    record = folder / "record"
    with (folder / "in-use").open("w") as in_use, ExitStack() as stack:
        fcntl.flock(in_use, fcntl.LOCK_SH)
        with (folder / "starting").open("w") as starting:
            fcntl.flock(starting, fcntl.LOCK_EX)
            if not record.exists():
                record.write_bytes(pickle.dumps(start(stack)))
                stack.callback(record.unlink)
                stack.callback(fcntl.flock, in_use, fcntl.LOCK_EX)
        yield pickle.loads(record.read_bytes())

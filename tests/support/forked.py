"""`evalkeeper` commands as processes that are forked from one that has imported the code already.

The imports take a second of CPU, and the suite starts an operator, a platform or a command over a hundred times.
A forked command has its own pid, environment, signals and exit code.
"""

import gc
import multiprocessing
import multiprocessing.connection
import os
import signal
import subprocess
import sys
import tempfile
import threading
from pathlib import Path
from types import ModuleType

from evalkeeper.cli.main import main
from evalkeeper.sandbox.services import EVALKEEPER, Operator, PlatformService

_CONTEXT = multiprocessing.get_context("forkserver")
# Each child runs pytest's script again, as its `__main__`, and imports this module.
_CONTEXT.set_forkserver_preload(
    [
        "jinja2",
        "jsonschema",
        "kubernetes.config",
        "psycopg",
        "pytest",
        "rapidfuzz.distance",
        "sacrebleu.metrics.bleu",
        "uvloop",
        "evalkeeper.cli.connections",
        "evalkeeper.cli.main",
        "evalkeeper.cli.wait",
        "evalkeeper.platform.api.server",
        "evalkeeper.reporting.diff",
        "evalkeeper.reporting.report",
        "evalkeeper.runtime.manager",
        "evalkeeper.sandbox.services",
    ]
)


def _run(args, env, stdout, stderr):
    def exit_with_parent():
        multiprocessing.parent_process().join()
        os._exit(1)

    threading.Thread(target=exit_with_parent, daemon=True).start()
    for descriptor, path in ((1, stdout), (2, stderr)):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND), descriptor)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell starts a background job with it ignored
    os.environ.clear()
    os.environ.update(env)
    sys.argv = ["evalkeeper", *args]
    sys.modules["__main__"] = ModuleType("__main__")  # or the platform's scoring process would import pytest
    gc.freeze()  # a collection would write to each inherited object, and so copy its page
    main()


class Command:
    """As much of `subprocess.Popen` as the tests use. Any thread may kill it."""

    def __init__(self, args, env, stdout, stderr):
        self._args, self._lock = args, threading.Lock()
        self._process = _CONTEXT.Process(target=_run, args=(args, env, stdout, stderr))
        self._process.start()
        self.pid, self.terminate, self.kill = self._process.pid, self._process.terminate, self._process.kill

    def send_signal(self, number):
        if self.poll() is None:
            os.kill(self.pid, number)

    def poll(self):
        with self._lock:  # the exit code can be read from its pipe only once
            return self._process.exitcode

    def wait(self, timeout=None):
        multiprocessing.connection.wait([self._process.sentinel], timeout)
        if (code := self.poll()) is None:
            raise subprocess.TimeoutExpired(self._args, timeout)
        return code


class Forked:
    def start(self):
        self.log.touch()
        self._popen = Command(self._argv[len(EVALKEEPER) :], self._env, self.log, self.log)


class ForkedOperator(Forked, Operator):
    pass


class ForkedPlatform(Forked, PlatformService):
    pass


def run_command(*args, env, timeout=None):
    """Like `subprocess.run` of `evalkeeper ARGS`, with its output captured as text."""
    args = list(map(str, args))
    with tempfile.TemporaryDirectory() as folder:
        stdout, stderr = Path(folder, "stdout"), Path(folder, "stderr")
        command = Command(args, dict(env), stdout, stderr)
        try:
            return subprocess.CompletedProcess(args, command.wait(timeout), stdout.read_text(), stderr.read_text())
        finally:
            command.kill()

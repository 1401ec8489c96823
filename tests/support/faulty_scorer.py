"""A scoring process in which `llm.exact_match` does what the response says."""

import multiprocessing
import os
import signal
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path

from evalkeeper.evaluation.scorers.registry import METRICS
from evalkeeper.evaluation.scoring.time_limit import enable_time_limits


def _score(cells, _params):
    match cells["sut_response"].split(":"):
        case ["die"]:
            os.kill(os.getpid(), signal.SIGKILL)
        case ["sleep"]:
            left, _ = signal.getitimer(signal.ITIMER_REAL)
            signal.setitimer(signal.ITIMER_REAL, left / 100)  # the limit that was set, sped up
            time.sleep(30)
        case ["exit"]:
            raise SystemExit
        case ["spin"]:
            while True:
                pass
        case ["pid", path]:
            Path(path).write_text(str(os.getpid()))
    return 1


FAULTY = replace(METRICS["llm.exact_match"], score=_score, cpu_seconds=0.1)


def _install():
    METRICS[FAULTY.name] = FAULTY
    enable_time_limits()


def start():
    return ProcessPoolExecutor(1, multiprocessing.get_context("forkserver"), initializer=_install)


# Each new process then starts at once.
multiprocessing.set_forkserver_preload(["evalkeeper.evaluation.scoring.scores"])

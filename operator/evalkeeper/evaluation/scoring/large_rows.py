"""Scores large rows one batch at a time, and never during other work that needs much memory."""

from collections.abc import Sequence
from concurrent.futures import Executor
from functools import partial

from evalkeeper.evaluation.memory import KIB, WorkLock
from evalkeeper.evaluation.plan import RunPlan
from evalkeeper.evaluation.results import RunRow
from evalkeeper.evaluation.scoring.process import ScoringProcess
from evalkeeper.evaluation.scoring.scores import Outcome

#: A metric may need 150 times a row's size, as BLEU does, which is 38 MiB for a row of this size.
LARGE_ROW_BYTES = 256 * KIB


class ScoringInTurn(ScoringProcess):
    """Holds the `large_work` lock while it scores a batch that has a large row, whichever child process does that."""

    def __init__(self, large_work: WorkLock, *, started: Executor | None = None) -> None:
        super().__init__(started=started)
        self._large_work = large_work

    async def score(self, plan: RunPlan, rows: Sequence[RunRow]) -> list[list[Outcome]]:
        score = partial(super().score, plan, rows)
        return await (self._large_work.run(score) if any(map(_is_large, rows)) else score())


def _is_large(row: RunRow) -> bool:
    traces = sum(trace.unpacked_size for trace in row.unit.traces) if row.unit else 0
    return sum(map(len, row.cells.values())) + (row.reply.size if row.reply else 0) + traces > LARGE_ROW_BYTES

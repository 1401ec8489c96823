"""rag.context_recall."""

from evalkeeper.platform.schemas import REFERENCE_CONTEXTS, RETRIEVED_CONTEXT
from evalkeeper.platform.scorers.hit_at_k import passages, wanted_passages
from evalkeeper.platform.scorers.metric import Cells, Grade, Params, RowMetric, first_few


def _score(cells: Cells, params: Params) -> Grade:
    wanted = wanted_passages(cells)
    missed = sorted(wanted.difference(passages(cells, RETRIEVED_CONTEXT)))
    found = len(wanted) - len(missed)
    reason = f"{found} of {len(wanted)} reference contexts were retrieved"
    return Grade(found / len(wanted), f"{reason}; missed {first_few(list(map(repr, missed)))}" if missed else reason)


CONTEXT_RECALL = RowMetric(
    name="rag.context_recall",
    description="The share of reference_contexts that are in retrieved_context.",
    score=_score,
    required_columns=(RETRIEVED_CONTEXT, REFERENCE_CONTEXTS),
)

"""`rag.context_recall` gives the share of the reference contexts that were retrieved."""

from evalkeeper.evaluation.cells.schemas import REFERENCE_CONTEXTS, RETRIEVED_CONTEXT
from evalkeeper.evaluation.scorers.metric import Cells, Grade, Params, RowMetric, first_few
from evalkeeper.evaluation.scorers.retrieval import check_references, ranks


def _score(cells: Cells, params: Params) -> Grade:
    wanted = ranks(cells)
    missed = sorted(str(passage) for passage, rank in wanted.items() if rank is None)
    found = len(wanted) - len(missed)
    reason = f"{found} of {len(wanted)} reference contexts were retrieved"
    return Grade(found / len(wanted), f"{reason}; missed {first_few(missed)}" if missed else reason)


CONTEXT_RECALL = RowMetric(
    name="rag.context_recall",
    description="The share of reference_contexts that are in retrieved_context.",
    version="2",
    score=_score,
    check_row=check_references,
    required_columns=(RETRIEVED_CONTEXT, REFERENCE_CONTEXTS),
)

"""`rag.hit_at_k` checks whether a reference context is among the first k that were retrieved."""

from evalkeeper.evaluation.cells.schemas import REFERENCE_CONTEXTS, RETRIEVED_CONTEXT
from evalkeeper.evaluation.scorers.metric import Cells, Grade, Params, RowMetric, params_schema
from evalkeeper.evaluation.scorers.retrieval import check_references, ranks


def _score(cells: Cells, params: Params) -> Grade:
    if rank := min(filter(None, ranks(cells).values()), default=None):
        return Grade(float(rank <= params["k"]), f"the first reference context is at rank {rank}")
    return Grade(0, "no reference context was retrieved")


HIT_AT_K = RowMetric(
    name="rag.hit_at_k",
    description="1 when one of reference_contexts is among the first k of retrieved_context, and otherwise 0.",
    version="2",
    score=_score,
    check_row=check_references,
    required_columns=(RETRIEVED_CONTEXT, REFERENCE_CONTEXTS),
    config_schema=params_schema(
        k={"type": "integer", "minimum": 1, "default": 5, "description": "How many retrieved contexts count."}
    ),
)

"""rag.hit_at_k."""

from pydantic import TypeAdapter

from evalkeeper.platform.errors import Unscorable
from evalkeeper.platform.schemas import REFERENCE_CONTEXTS, RETRIEVED_CONTEXT
from evalkeeper.platform.scorers.metric import (
    Cells,
    Grade,
    Params,
    RowMetric,
    is_blank,
    list_in,
    normalize,
    params_schema,
)

_PASSAGES = TypeAdapter(list[str | int])


def _score(cells: Cells, params: Params) -> Grade:
    wanted = wanted_passages(cells)
    for rank, passage in enumerate(passages(cells, RETRIEVED_CONTEXT), 1):
        if passage in wanted:
            return Grade(float(rank <= params["k"]), f"the first reference context is at rank {rank}")
    return Grade(0, "no reference context was retrieved")


def wanted_passages(cells: Cells) -> set[str]:
    if not (wanted := {passage for passage in passages(cells, REFERENCE_CONTEXTS) if not is_blank(passage)}):
        raise Unscorable(f"{REFERENCE_CONTEXTS} is empty, so there is nothing to retrieve")
    return wanted


def passages(cells: Cells, column: str) -> list[str]:
    return [" ".join(normalize(str(item)).split()) for item in list_in(cells, column, _PASSAGES)]


HIT_AT_K = RowMetric(
    name="rag.hit_at_k",
    description="1 when one of reference_contexts is among the first k of retrieved_context, and otherwise 0.",
    score=_score,
    required_columns=(RETRIEVED_CONTEXT, REFERENCE_CONTEXTS),
    config_schema=params_schema(
        k={"type": "integer", "minimum": 1, "default": 5, "description": "How many retrieved contexts count."}
    ),
)

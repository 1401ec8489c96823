"""`rag.faithfulness` asks a judge whether the retrieved passages support the response."""

from typing import Any

from pydantic import TypeAdapter

from evalkeeper.evaluation.cells.schemas import PROMPT, RETRIEVED_CONTEXT, SUT_RESPONSE
from evalkeeper.evaluation.scorers import metric
from evalkeeper.evaluation.scorers.judging import JUDGE_PARAMS

_RUBRIC = """\
You grade whether the claims of `response`, an answer to `prompt`, are supported by the passages in `context`.
Only the passages count as support. A claim that they do not state or directly imply is unsupported, even if it is true.
1: it makes at least one claim, and the passages support every claim.
0.5: they support its main claim, but not some detail, and they contradict nothing in it.
0: they do not support its main claim, or they contradict a claim, or it declines to answer or makes no claim."""

_PASSAGES = TypeAdapter(list[str | dict[str, Any]])


def _score(cells: metric.Cells, params: metric.Params) -> metric.Grade | metric.Question:
    if metric.is_blank(response := metric.response_in(cells)):
        return metric.Grade(0, "the response is blank")
    retrieved = metric.list_in(cells, RETRIEVED_CONTEXT, _PASSAGES)
    if not (context := [each for each in retrieved if each and not metric.is_blank(str(each))]):
        return metric.Grade(0, "nothing was retrieved, so nothing supports the response")
    return metric.Question(_RUBRIC, {"prompt": cells[PROMPT], "context": context, "response": response})


FAITHFULNESS = metric.RowMetric(
    name="rag.faithfulness",
    description="A judge's grade of how fully the passages in retrieved_context support the response.",
    version="2",
    score=_score,
    requires_judge=True,
    required_columns=(PROMPT, RETRIEVED_CONTEXT, SUT_RESPONSE),
    config_schema=metric.params_schema(**JUDGE_PARAMS),
)

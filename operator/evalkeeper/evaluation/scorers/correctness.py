"""`llm.correctness` asks a judge whether the response agrees with the reference."""

from evalkeeper.evaluation.cells.schemas import EXPECTED_OUTPUT, PROMPT, SUT_RESPONSE
from evalkeeper.evaluation.scorers import metric
from evalkeeper.evaluation.scorers.judging import JUDGE_PARAMS

_RUBRIC = """\
You grade whether `response` answers `prompt` correctly. Take `reference` as the truth.
Wording, language, length and style do not count, and neither does extra detail that agrees with the reference.
1: it gives everything essential in the reference, and contradicts none of it.
0.5: it gives part of what is essential, and contradicts none of it.
0: it contradicts the reference, gives none of it, or declines to answer."""


def _score(cells: metric.Cells, params: metric.Params) -> metric.Grade | metric.Question:
    reference, response = metric.reference_and_response(cells)
    if metric.is_blank(response):
        return metric.Grade(0, "the response is blank")
    return metric.Question(_RUBRIC, {"prompt": cells[PROMPT], "reference": reference, "response": response})


CORRECTNESS = metric.RowMetric(
    name="llm.correctness",
    description="A judge's grade of how fully the response agrees with expected_output, whatever its wording.",
    version="3",
    score=_score,
    requires_judge=True,
    required_columns=(PROMPT, EXPECTED_OUTPUT, SUT_RESPONSE),
    config_schema=metric.params_schema(**JUDGE_PARAMS),
)

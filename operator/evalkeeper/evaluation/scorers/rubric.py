"""`llm.rubric` asks a judge whether the response meets a rubric that the user has written."""

from evalkeeper.evaluation.cells.schemas import EXPECTED_OUTPUT, PROMPT, SUT_RESPONSE
from evalkeeper.evaluation.scorers import metric
from evalkeeper.evaluation.scorers.judging import JUDGE_PARAMS
from evalkeeper.evaluation.scorers.text import normalize

_TASK = """\
You grade whether `response`, an answer to `prompt`, meets the rubric below. Grade nothing else.
Where there is a `reference`, it is a correct answer to the prompt. Use it only if the rubric calls for it."""
_LEVELS = """\
Unless the rubric defines the scores itself:
1: the response meets all of the rubric.
0.5: it meets part of the rubric, and does nothing that the rubric forbids.
0: it meets none of the rubric, or does something that the rubric forbids."""


def _score(cells: metric.Cells, params: metric.Params) -> metric.Grade | metric.Question:
    if metric.is_blank(response := metric.response_in(cells)):
        return metric.Grade(0, "the response is blank")
    reference = normalize(cells.get(EXPECTED_OUTPUT, ""))
    evidence = {"prompt": cells[PROMPT], **({"reference": reference} if reference else {}), "response": response}
    return metric.Question(f"{_TASK}\n\nRubric:\n{params['rubric'].strip()}\n\n{_LEVELS}", evidence)


RUBRIC = metric.RowMetric(
    name="llm.rubric",
    description="A judge's grade of how well the response meets a rubric of your own.",
    version="2",
    score=_score,
    requires_judge=True,
    required_columns=(PROMPT, SUT_RESPONSE),
    config_schema=metric.params_schema(
        "rubric", rubric={"type": "string", "description": "What a good response does, in your words."}, **JUDGE_PARAMS
    ),
)

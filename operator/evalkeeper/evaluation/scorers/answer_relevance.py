"""`llm.answer_relevance` asks a judge whether the response addresses the prompt."""

from evalkeeper.evaluation.cells.schemas import PROMPT, SUT_RESPONSE
from evalkeeper.evaluation.scorers import metric
from evalkeeper.evaluation.scorers.judging import JUDGE_PARAMS, judge_response

_RUBRIC = """\
You grade whether `response` addresses what `prompt` asks. Whether it is true does not count.
1: it addresses all that was asked, and stays on the subject.
0.5: it addresses part of it, or buries the answer in unrelated matter.
0: it is about something else, evades the question, or declines to answer."""

ANSWER_RELEVANCE = metric.RowMetric(
    name="llm.answer_relevance",
    description="A judge's grade of how directly the response addresses the prompt. It needs no reference.",
    version="3",
    score=judge_response(_RUBRIC),
    requires_judge=True,
    required_columns=(PROMPT, SUT_RESPONSE),
    config_schema=metric.params_schema(**JUDGE_PARAMS),
)

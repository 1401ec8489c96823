"""`f1_score` gives the F1 of the words and numbers that the response shares with the reference."""

from collections import Counter

from evalkeeper.evaluation.cells.schemas import EXPECTED_OUTPUT, SUT_RESPONSE
from evalkeeper.evaluation.scorers.metric import HEAVY_CPU_SECONDS, Cells, Params, RowMetric, reference_and_response
from evalkeeper.evaluation.scorers.text import case_folds, plain, readings
from evalkeeper.evaluation.scorers.tokens import check_length, words_and_numbers


def _score(cells: Cells, params: Params) -> float:
    reference, response = reference_and_response(cells)
    wanted = plain(reference)
    pairs = [check_length(wanted, reading) for reading in readings(response)]
    return max(_f1(*map(fold, pair)) for pair in pairs for fold in case_folds(*pair))


def _f1(*texts: str) -> float:
    reference, response = (Counter(words_and_numbers(text)) for text in texts)
    return 2 * (reference & response).total() / (reference.total() + response.total())


F1_SCORE = RowMetric(
    name="f1_score",
    description="The F1 of the words and numbers that the response shares with expected_output, in any order.",
    version="3",
    score=_score,
    cpu_seconds=HEAVY_CPU_SECONDS,
    required_columns=(EXPECTED_OUTPUT, SUT_RESPONSE),
)

"""`accuracy` checks whether the response is the expected label."""

from evalkeeper.evaluation.cells.schemas import EXPECTED_OUTPUT, SUT_RESPONSE
from evalkeeper.evaluation.scorers.metric import Cells, Params, RowMetric, reference_and_response
from evalkeeper.evaluation.scorers.text import case_folds, one_line, plain, readings

# A chat model may put these signs around a label. Other signs tell labels apart: -1 and 1, C++ and C, .5 and 5.
_WRAPPING = "\"'`*\u00ab\u00bb\u300c\u300d"
_FULL_STOPS = ".!\u3002\u0964\u06d4"
_OPENINGS = " \u00a1"


def _score(cells: Cells, params: Params) -> float:
    reference, response = reference_and_response(cells)
    wanted = _label(plain(reference))
    labels = map(_label, readings(response))
    return float(any(fold(wanted) == fold(label) for label in labels for fold in case_folds(wanted, label)))


def _label(text: str) -> str:
    text = one_line(text)
    start, end = 0, len(text)
    while start < end:
        if text[start] in _OPENINGS:
            start += 1
        elif text[end - 1] == " " or text[end - 1] in _FULL_STOPS:
            end -= 1
        # On one side only, the sign belongs to the label: the grade A*, or 5' and 5".
        elif text[start] in _WRAPPING and text[end - 1] in _WRAPPING:
            start, end = start + 1, end - 1
        else:
            break
    return text[start:end] or text


ACCURACY = RowMetric(
    name="accuracy",
    description="1 when the response is the label in expected_output, whatever its case, quotes or full stop.",
    version="3",
    score=_score,
    required_columns=(EXPECTED_OUTPUT, SUT_RESPONSE),
)

"""accuracy."""

from evalkeeper.platform.metrics.metric import Cells, Params, RowMetric, reference_and_response
from evalkeeper.platform.schemas import EXPECTED_OUTPUT, SUT_RESPONSE

# Only what a chat model puts around a label. Other signs tell labels apart: -1 and 1, C++ and C, .5 and 5.
_WRAPPING = " \"'`*\u201c\u201d\u201e\u2018\u2019\u00ab\u00bb\u300c\u300d"
_FULL_STOPS = ".!\u3002\uff01\u0964\u06d4"


def _score(cells: Cells, params: Params) -> float:
    reference, response = reference_and_response(cells)
    return float(_label(reference) == _label(response))


def _label(text: str) -> str:
    text = " ".join(text.casefold().split())
    return text.lstrip(_WRAPPING).rstrip(_WRAPPING + _FULL_STOPS) or text


ACCURACY = RowMetric(
    name="accuracy",
    description="1 when the response is the label in expected_output, whatever its case, quotes or full stop.",
    score=_score,
    required_columns=(EXPECTED_OUTPUT, SUT_RESPONSE),
)

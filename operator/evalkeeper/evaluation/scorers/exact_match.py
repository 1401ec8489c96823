"""`llm.exact_match` checks whether the response equals the reference."""

from evalkeeper.evaluation.cells.schemas import EXPECTED_OUTPUT, SUT_RESPONSE
from evalkeeper.evaluation.scorers.metric import Cells, Params, RowMetric, params_schema, reference_and_response
from evalkeeper.evaluation.scorers.text import case_folds, visible


def _score(cells: Cells, params: Params) -> float:
    reference, response = (visible(text).strip() for text in reference_and_response(cells))
    if params["ignore_case"]:
        return float(any(fold(reference) == fold(response) for fold in case_folds(reference, response)))
    return float(reference == response)


EXACT_MATCH = RowMetric(
    name="llm.exact_match",
    description="1 when the response equals expected_output, white space around them aside, and otherwise 0.",
    version="2",
    score=_score,
    required_columns=(EXPECTED_OUTPUT, SUT_RESPONSE),
    config_schema=params_schema(
        ignore_case={"type": "boolean", "default": False, "description": "Compare without case."}
    ),
)

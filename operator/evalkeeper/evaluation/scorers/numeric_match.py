"""`llm.numeric_match` compares the final answer of the response with that of the reference."""

from evalkeeper.evaluation.cells.schemas import EXPECTED_OUTPUT, SUT_RESPONSE
from evalkeeper.evaluation.scorers import metric
from evalkeeper.evaluation.scorers.metric import Cells, Grade, Params

# The `numbers` package compiles many patterns, so it is imported only by a process that needs it.
_COMPARISON = "evalkeeper.evaluation.scorers.numbers.comparison"


def _score(cells: Cells, params: Params) -> Grade:
    from evalkeeper.evaluation.scorers.numbers.comparison import compare

    reference, response = metric.reference_and_response(cells)
    is_right, reason = compare(
        reference, response, cells.get("prompt", ""), params["tolerance"], params.get("decimal_mark")
    )
    return Grade(float(is_right), reason)


def _check_row(cells: Cells, params: Params) -> None:
    from evalkeeper.evaluation.scorers.numbers.comparison import wanted_by

    wanted_by(metric.reference_in(cells), params.get("decimal_mark"))


NUMERIC_MATCH = metric.RowMetric(
    name="llm.numeric_match",
    description="1 when the final answer of the response is the number in expected_output, and otherwise 0.",
    version="2",
    score=_score,
    check_row=_check_row,
    required_columns=(EXPECTED_OUTPUT, SUT_RESPONSE),
    config_schema=metric.params_schema(
        tolerance={"type": "number", "minimum": 0, "default": 0, "description": "The largest absolute difference."},
        decimal_mark={
            "type": "string",
            "enum": [".", ","],
            "description": "The decimal mark of both texts. Without it, a row that turns on 60.000 is an error row.",
        },
    ),
    libraries=(_COMPARISON,),
)

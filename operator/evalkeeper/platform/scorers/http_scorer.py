"""http.scorer."""

from typing import Any

from pydantic import TypeAdapter

from evalkeeper.domain.interface import OUTPUTS, RETRIEVED_CONTEXT, SUT_RESPONSE, TOOL_CALLS
from evalkeeper.domain.scorer_params import HTTP_SCORER
from evalkeeper.platform.scorers import metric
from evalkeeper.platform.scorers.metric import Cells, Grade, Params, Question

_ANY_LIST = TypeAdapter(list[Any])


def _score(cells: Cells, params: Params) -> Grade | Question:
    if metric.is_blank(metric.response_in(cells)):
        return Grade(0, "the response is blank")
    row = {column: cell for column, cell in cells.items() if column not in OUTPUTS}
    lists = {
        column: metric.list_in(cells, column, _ANY_LIST)
        for column in (RETRIEVED_CONTEXT, TOOL_CALLS)
        if not metric.is_blank(cells.get(column, ""))
    }
    # The rubric is the service's own.
    return Question("", {"row": row, "response": cells[SUT_RESPONSE], **lists})


SERVICE = metric.RowMetric(
    name=HTTP_SCORER,
    description="The score that a service of your own gives the row and the response.",
    score=_score,
    required_columns=(SUT_RESPONSE,),
    config_schema=metric.params_schema(
        "connection", connection={"type": "string", "description": "A connection that has `scorer: true`."}
    ),
)

"""`http.scorer` asks a service of the user's own for the score."""

from typing import Any

from pydantic import TypeAdapter

from evalkeeper.domain.connections.interface import OUTPUTS, RETRIEVED_CONTEXT, SUT_RESPONSE, TOOL_CALLS
from evalkeeper.domain.metrics.scorer_params import HTTP_SCORER
from evalkeeper.evaluation.scorers import metric
from evalkeeper.evaluation.scorers.metric import Cells, Grade, Params, Question

_ANY_LIST = TypeAdapter(list[Any])


def _score(cells: Cells, params: Params) -> Grade | Question:
    silent = metric.is_blank(metric.response_in(cells))
    row = {column: cell for column, cell in cells.items() if column not in OUTPUTS}
    lists = {
        column: metric.list_in(cells, column, _ANY_LIST)
        for column in (RETRIEVED_CONTEXT, TOOL_CALLS)
        if not metric.is_blank(cells.get(column, ""))
    }
    if silent and not lists.get(TOOL_CALLS):
        return Grade(0, "the response is blank")
    # The rubric is empty, since the service has its own. A blank response is sent as null, so that a service which
    # reads only the text cannot find it harmless.
    return Question("", {"row": row, "response": None if silent else cells[SUT_RESPONSE], **lists})


SERVICE = metric.RowMetric(
    name=HTTP_SCORER,
    description="The score that a service of your own gives the row and the response.",
    score=_score,
    takes_only_tool_calls=True,
    required_columns=(SUT_RESPONSE,),
    config_schema=metric.params_schema(
        "connection", connection={"type": "string", "description": "A connection that has `scorer: true`."}
    ),
)

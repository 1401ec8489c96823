"""Both kinds of system under test use these functions, to build a row's conversation and a call's usage."""

from typing import Any

from pydantic_core import from_json

from evalkeeper.evaluation.cells.schemas import MESSAGES, PROMPT
from evalkeeper.evaluation.connections import AnyConnection
from evalkeeper.evaluation.results import Usage
from evalkeeper.evaluation.scorers.metric import Cells


def messages_of(cells: Cells) -> list[dict[str, Any]]:
    """Returns the row's own list of messages, or else one user message that holds its prompt."""
    return from_json(cells[MESSAGES]) if MESSAGES in cells else [{"role": "user", "content": cells[PROMPT]}]


def usage_of(connection: AnyConnection, seconds: float, input_tokens: int | None, output_tokens: int | None) -> Usage:
    cost = None
    if (prices := connection.prices) and input_tokens is not None and output_tokens is not None:
        cost = (input_tokens * prices.input + output_tokens * prices.output) / 1e6
    return Usage(round(seconds, 6), input_tokens, output_tokens, cost)

"""Keeps the answer at the end of a list of messages out of the prompt."""

import re
from collections.abc import Iterator
from typing import Any

from evalkeeper.domain.datasets.declarations import AnswerColumn
from evalkeeper.evaluation.cells.schemas import EXPECTED_OUTPUT, EXPECTED_TOOL_CALLS, PROMPT, SUT_RESPONSE, TOOL_CALLS
from evalkeeper.evaluation.datasets.list_columns import as_json, prompt_in
from evalkeeper.evaluation.datasets.nested_cells import OPENS_A_STRUCTURE, parsed
from evalkeeper.evaluation.errors import InvalidInput

DECLARE_THE_ANSWER = (
    f"`last_message: {EXPECTED_OUTPUT}` (lastMessage in an EvalDataset) makes that message the reference, "
    f"and `{SUT_RESPONSE}` a recorded response"
)

_TOOL_CALLS_COLUMN = {EXPECTED_OUTPUT: EXPECTED_TOOL_CALLS, SUT_RESPONSE: TOOL_CALLS}
_ROLE = re.compile(r"""[{,]\s*["'](?:role|from)["']\s*:\s*["'](\w+)["']""")
#: OpenAI, ShareGPT and Gemini give the model's messages these roles.
_ANSWERING = ("assistant", "gpt", "model")


def ends_with_an_answer(prompt: Any) -> bool:
    """Says whether the last message is the assistant's, in a list of messages or in text that spells one."""
    if isinstance(prompt, str):
        roles = _ROLE.findall(prompt) if OPENS_A_STRUCTURE.match(prompt) else []
        return bool(roles) and roles[-1].lower() in _ANSWERING
    match prompt:
        case [*_, {"role": "assistant"}]:
            return True
    return False


def without_answers(rows: Iterator[list[Any]], prompt_at: int) -> Iterator[list[Any]]:
    """Passes the rows on, and refuses one whose prompt would give its answer away."""
    for number, row in enumerate(rows, 1):
        if ends_with_an_answer(row[prompt_at]):
            raise InvalidInput(
                f"row {number}: {PROMPT} ends with the assistant's message, which gives the answer away: "
                f"{DECLARE_THE_ANSWER}"
            )
        yield row


class LastMessages:
    """Moves the last message of each row's prompt to a column of its own, and its tool calls to another."""

    def __init__(self, column: AnswerColumn, named: list[str], rows: Iterator[list[Any]]) -> None:
        """Reads `rows` once, to find whether any answer has tool calls."""
        self._prompt_at = named.index(PROMPT)
        has_calls = any(self._split(number, row)[2] for number, row in enumerate(rows, 1))
        self.added = [column, *([_TOOL_CALLS_COLUMN[column]] if has_calls else [])]
        for taken in self.added:
            if taken in named:
                raise InvalidInput(f"the last message would fill {taken}, and the file has that column: rename it")

    def apply(self, rows: Iterator[list[Any]]) -> Iterator[list[Any]]:
        for number, row in enumerate(rows, 1):
            row[self._prompt_at], text, calls = self._split(number, row)
            yield [*row, text, as_json(calls or [])] if len(self.added) > 1 else [*row, text]

    def _split(self, number: int, row: list[Any]) -> tuple[list[Any], str, Any]:
        """Returns the messages to send, the answer's text, and its tool calls."""
        try:
            match parsed(row[self._prompt_at]):
                case [*_, {"role": "assistant"}, {"role": "assistant"}]:
                    raise InvalidInput("ends with two messages of the assistant, so the first would be sent: join them")
                case [_, *_, {"role": "assistant"} as answer] as messages:
                    calls = answer.get("tool_calls")
                    if answer.get("content") is None and calls:
                        return list(messages[:-1]), "", calls
                    # The answer is given the user's role, so that its text is read by the same rules as a prompt's.
                    return list(messages[:-1]), prompt_in([*messages[:-1], answer | {"role": "user"}]), calls
            raise InvalidInput(
                'must be a list of messages that ends with an answer, such as {"role": "assistant", "content": "..."}, '
                "since the last message is declared to be one"
            )
        except InvalidInput as error:
            raise InvalidInput(f"row {number}: {PROMPT} {error.message}") from None

"""Calls any JSON API as the system under test. The connection's `http` says what to send and where the answer is."""

from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import jmespath
from jmespath import functions
from jmespath.parser import ParsedResult
from pydantic_core import from_json, to_json

from evalkeeper.domain.connections.json_template import CONVERSATION, JsonTemplate
from evalkeeper.domain.errors import clip
from evalkeeper.evaluation.catalog import MAX_ROW_BYTES
from evalkeeper.evaluation.cells.reasoning import is_only_special_tokens, is_tool_call, split_reasoning
from evalkeeper.evaluation.cells.schemas import MESSAGES, PROMPT
from evalkeeper.evaluation.cells.tool_calls import read_tool_calls
from evalkeeper.evaluation.errors import Unscorable
from evalkeeper.evaluation.results import MAX_REPLY_BYTES, Attempts, NoAnswer, Reply
from evalkeeper.evaluation.scorers.metric import Cells
from evalkeeper.evaluation.targets.caches import NO_CACHE_HEADERS, says_it_is_cached, why_not_fresh
from evalkeeper.evaluation.targets.client import Call, EndpointClient
from evalkeeper.evaluation.targets.completions import token_count
from evalkeeper.evaluation.targets.endings import why_unfinished
from evalkeeper.evaluation.targets.endpoint import EndpointAccess, Response
from evalkeeper.evaluation.targets.exchange import messages_of, usage_of
from evalkeeper.evaluation.targets.failures import Outage, error_of

_KEYS_SHOWN = 12


class Document(NamedTuple):
    """Holds a reply's JSON, and its HTTP status."""

    content: Any
    status: int


class _Functions(functions.Functions):
    @functions.signature({"types": []})
    def _func_to_string(self, value: Any) -> str | None:
        """Replaces JMESPath's `to_string`, which would turn a missing field into the text "null"."""
        parts = value.values() if isinstance(value, dict) else value if isinstance(value, list) else [value]
        if parts and all(part is None for part in parts):
            return None
        return value if isinstance(value, str) else to_json(value).decode()


_OPTIONS = jmespath.Options(custom_functions=_Functions())


class JsonClient(EndpointClient[Document]):
    """Reads replies as JSON documents.

    A document may still hold secrets, so a subclass must redact what it keeps. `ask` redacts the message of an
    `Unscorable` that the subclass raises.
    """

    def _parse(self, response: Response) -> Document:
        try:
            document = from_json(response.text)
        except ValueError:
            raise Outage(f"the reply is not JSON: {response.text or 'it is empty'}") from None
        if error := error_of(document):
            raise error
        return Document(document, response.status)


class JsonSystem(JsonClient):
    """Calls a JSON API as the system under test."""

    spends_tokens = True
    is_under_test = True
    default_headers = NO_CACHE_HEADERS

    def __init__(self, endpoint: EndpointAccess) -> None:
        super().__init__(endpoint)
        http = self.connection.http
        assert http is not None
        self._template = JsonTemplate(http.body, endpoint.run_id)
        self._paths = {field: jmespath.compile(path) for field, path in http.response if path}
        self._finished = self._paths.pop("finished", None)

    async def respond(self, cells: Cells, attempts: Attempts) -> Reply:
        return await self.ask(Call(self._body(cells), partial(self._answer, attempts)), attempts)

    def _tokens_in(self, document: Any) -> int:
        count = 0
        for field in self._paths.keys() & {"input_tokens", "output_tokens"}:
            with suppress(Unscorable):
                count += token_count(_search(self._paths[field], document, field)) or 0
        return count

    def _body(self, cells: Cells) -> dict[str, Any]:
        columns = self._template.columns
        if CONVERSATION in columns:
            if MESSAGES in cells or CONVERSATION not in cells:
                cells = {**cells, CONVERSATION: to_json(messages_of(cells)).decode()}
        elif MESSAGES in cells and PROMPT in columns and (count := len(messages_of(cells))) > 1:
            raise Unscorable(
                f"the prompt is a list of {count} messages, and the connection's http.body would send only one: "
                f"give it << row.{CONVERSATION} >>"
            )
        if sum(len(cells.get(column, "")) for column in columns) > MAX_ROW_BYTES:
            raise Unscorable(f"the request would be over the limit of {MAX_ROW_BYTES // 2**20} MiB")
        try:
            body: dict[str, Any] = self._template.render(cells)
        except ValueError as error:
            raise Unscorable(f"the row cannot fill the connection's http.body: {error}") from None
        return body

    def _answer(self, attempts: Attempts, received: Document) -> Reply:
        document = received.content
        attempts.cached |= says_it_is_cached(document)
        found = {field: _search(path, document, field) for field, path in self._paths.items()}
        unfinished = self._why_unfinished(received, found)
        # As in a chat completion, tool calls may stand in the place of a text.
        optional = "text" if found.get("tool_calls") else None
        if field := next((field for field, value in found.items() if value is None and field != optional), None):
            raise Unscorable(unfinished) if unfinished else self._unusable(field, "is not in the reply", document)
        found = {field: self._checked(field, value, document) for field, value in found.items() if value is not None}
        redact = self._headers.redact
        reasoning, text = split_reasoning(redact(found["text"])) if "text" in found else ("", None)
        reply = Reply.of(
            text,
            reasoning,
            clip(redact(found.get("model", "")), 256) or None,
            None,
            contexts=self._headers.redacted_json(found.get("retrieved_context")),
            tool_calls=self._headers.redacted_json(found.get("tool_calls")),
            usage=usage_of(self.connection, attempts.seconds, found.get("input_tokens"), found.get("output_tokens")),
        )
        if reply.size > MAX_REPLY_BYTES:
            raise Unscorable(f"what http.response selects is over the limit of {MAX_REPLY_BYTES // 2**20} MiB")
        if fault := unfinished or why_not_fresh(attempts) or ("text" in found and _fault(text)):
            raise NoAnswer(fault, reply)
        return reply

    def _why_unfinished(self, received: Document, found: dict[str, Any]) -> str | None:
        if self._finished is None:
            has_tool_calls = bool(found.get("tool_calls"))
            sign = why_unfinished(received.content, received.status, found.get("text"), has_tool_calls=has_tool_calls)
            fix = "If this service ends complete answers that way, give http.response.finished"
            return sign and f"the reply is incomplete: {sign}. {fix}"
        if (finished := _search(self._finished, received.content, "finished")) is True:
            return None
        where = f"http.response.finished ({clip(self._finished.expression, 60)})"
        return f"the reply is incomplete: {where} must be true, and is {to_json(finished).decode()}"

    def _checked(self, field: str, value: Any, document: Any) -> Any:
        if field != "tool_calls" and value in ([], "[]") and (items := _projected(self._paths[field], document)):
            raise self._unusable(field, "is in none of the array's items", items)
        match field:
            case "text" | "model" if isinstance(value, str | int | float):
                return value if isinstance(value, str) else to_json(value).decode()
            case "text" | "model":
                raise self._unusable(field, "must be a string", value)
            case "tool_calls":
                try:
                    return read_tool_calls(value, "it")
                except Unscorable as error:
                    raise self._unusable(field, f"gives no tool calls: {error.message}", value) from None
            case "retrieved_context":
                if not isinstance(value, list) or any(type(each) not in (str, int) for each in value):
                    raise self._unusable(field, "must be an array of texts or ids", value)
                return value
        if token_count(value) is None:
            raise self._unusable(field, "must be a whole number", value)
        return value

    def _unusable(self, field: str, cause: str, found: Any) -> Unscorable:
        """Returns the error for a field of `http.response` that selects nothing usable.

        What was found is quoted whole, so that it is redacted before it is cut. Its keys come first, so that they
        survive the cut.
        """
        keys = f"the keys {', '.join(list(found)[:_KEYS_SHOWN])} in " if isinstance(found, dict) and found else ""
        where = f"http.response.{field} ({clip(self._paths[field].expression, 60)})"
        return Unscorable(f"{where} {cause}; found {keys}{to_json(found).decode()}")


def _search(path: ParsedResult, document: Any, field: str) -> Any:
    try:
        return path.search(document, _OPTIONS)
    except (ValueError, TypeError, ArithmeticError, RecursionError) as error:
        raise Unscorable(f"http.response.{field} cannot be applied to the reply: {error}") from None


def _projected(path: ParsedResult, document: Any) -> Any:
    """Returns the array that a path such as `items[*].key` goes over.

    JMESPath skips items without the key, so a renamed key would otherwise pass for an empty list.
    """
    tree: Any = path.parsed
    if tree["type"] == "function_expression" and tree["value"] == "to_string":
        tree = tree["children"][0]
    if tree["type"] == "projection":
        return ParsedResult(path.expression, tree["children"][0]).search(document)
    return None


def _fault(text: str | None) -> str | None:
    if text is None:
        return "the reply is incomplete: its reasoning is never closed"
    if is_tool_call(text):
        return "the reply's text is a tool call, not an answer"
    return "the reply has only special tokens, and no answer" if is_only_special_tokens(text) else None

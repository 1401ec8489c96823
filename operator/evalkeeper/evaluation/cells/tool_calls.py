"""Reads tool calls, in the shapes that APIs and agent frameworks give them, as `{name, arguments}`."""

from contextlib import suppress
from typing import Any

from pydantic_core import from_json

from evalkeeper.domain.digest import canonical_json
from evalkeeper.evaluation.cells.schemas import EXPECTED_TOOL_CALLS
from evalkeeper.evaluation.errors import Unscorable

MAX_TOOL_CALLS = 256

# Keys are compared in lower case and without underscores, since most APIs have both spellings.
_WRAPPERS = {
    *("function", "custom"),  # OpenAI
    "functioncall",  # Gemini
    "tooluse",  # Bedrock
    "toolcall",  # Azure
}
_NAMES = ("name", "toolname", "tool", "function")
_ARGUMENTS = {
    "arguments",  # OpenAI and MCP
    *("args", "toolinput"),  # LangChain, Ragas and Gemini
    "input",  # Anthropic and Bedrock
    *("parameters", "params"),  # Cohere
    "inputparameters",  # DeepEval
    "toolkwargs",  # LlamaIndex
    "kwargs",  # tau-bench
}
#: These keys describe a call, and never hold its arguments.
_NOTES = {
    *("id", "callid", "toolid", "toolcallid", "tooluseid", "actionid", "type", "blocktype", "partkind", "index"),
    *("caller", "requestor", "cachecontrol", "thoughtsignature", "extracontent", "providerspecificfields"),
}
#: These keys also only describe a call, if its arguments have a key of their own. Otherwise they could be arguments.
_LIKELY_NOTES = {"status", "description", "reasoning", "log", "messagelog", "info", "output", "result", "response"}

ToolCall = dict[str, Any]


def read_tool_calls(calls: object, where: str, *, keep_all: bool = False) -> list[ToolCall]:
    """Returns each call as `{name, arguments}`, along with any unknown key that may hold arguments.

    A call that is a bare name has no `arguments`.

    With `keep_all`, it keeps every unknown key. Raises `Unscorable`, with no value in its message.
    """
    if not isinstance(calls, list):
        raise Unscorable(f"{where} must be an array of {{name, arguments}}")
    if len(calls) > MAX_TOOL_CALLS:
        raise Unscorable(f"{where} has {len(calls)} calls, over the limit of {MAX_TOOL_CALLS}")
    return [_read(call, f"{where}[{number}]", keep_all=keep_all) for number, call in enumerate(calls)]


def read_expected_calls(calls: object) -> list[ToolCall]:
    """Reads a dataset's expected calls.

    It refuses every unknown key, since a call whose arguments were missed would match any.
    """
    expected = read_tool_calls(calls, EXPECTED_TOOL_CALLS, keep_all=True)
    for number, call in enumerate(expected):
        check_all_read(call, where := f"{EXPECTED_TOOL_CALLS}[{number}]")
        if not isinstance(call.get("arguments", {}), dict):
            raise Unscorable(f"{where}.arguments must be a JSON object")
    return expected


def check_all_read(call: ToolCall, where: str) -> None:
    """Raises `Unscorable` for a call that may have more arguments than were read."""
    if unknown := call.keys() - {"name", "arguments"}:
        raise Unscorable(
            f"{where} has the unknown key {min(unknown)[:80]!r}, which may hold arguments: "
            "the keys are name and arguments"
        )


def _read(call: Any, where: str, *, keep_all: bool) -> ToolCall:
    names: dict[str, Any] = {}
    given: list[Any] = []
    unknown: dict[str, Any] = {}
    fields = list(call.items()) if isinstance(call, dict) else [("name", call)]
    has_arguments_key = False
    # A wrapper's fields join the list, and those beside it still count.
    for key, value in fields:
        plain = _plain(key)
        has_arguments_key |= plain in _ARGUMENTS
        if value is None or plain in _NOTES:
            continue
        if plain in _WRAPPERS and isinstance(value, dict):
            fields.extend(value.items())
        elif plain in _NAMES and isinstance(value, str):
            names[plain] = value
        elif plain in _ARGUMENTS:
            given.append(_parsed(value))
        else:
            unknown[key] = value
    name = names.pop(next((key for key in _NAMES if key in names), ""), "")
    if not name.strip():
        raise Unscorable(f"{where} has no name")
    if has_arguments_key:
        unknown = {key: value for key, value in unknown.items() if _plain(key) not in _LIKELY_NOTES}
    unknown |= {key: value for key, value in names.items() if value != name}
    filled = [arguments for arguments in given if arguments not in ({}, [])]
    if len(filled) > 1 and len(set(map(canonical_json, filled))) > 1:
        raise Unscorable(f"{where} has two different sets of arguments")
    if filled and not keep_all:
        # Beside the arguments, a single value is a note, such as the time that the call took.
        unknown = {key: value for key, value in unknown.items() if isinstance(_parsed(value), dict | list) and value}
    return unknown | {"name": name} | ({"arguments": (filled or given)[0]} if given else {})


def _plain(key: str) -> str:
    return key.lower().replace("_", "")


def _parsed(arguments: Any) -> Any:
    """Parses arguments that are given as JSON text.

    Other text is kept as it is: a model that wrote it made a wrong call, which is scored as one.
    """
    if isinstance(arguments, str):
        with suppress(ValueError):
            return from_json(arguments.strip() or "{}", allow_inf_nan=False)
    return arguments

"""Tool calls, in the shapes that APIs and agent frameworks give them, as `{name, arguments}`."""

from contextlib import suppress
from typing import Any

from pydantic_core import from_json

from evalkeeper.platform.errors import Unscorable

MAX_TOOL_CALLS = 256
#: OpenAI's key, LangChain's and Gemini's, Anthropic's, and Cohere's.
_ARGUMENTS = ("arguments", "args", "input", "parameters")
_KNOWN_KEYS = {"name", "id", "call_id", "type", "index", *_ARGUMENTS}

ToolCall = dict[str, Any]


def read_tool_calls(calls: object, where: str, *, strict: bool = False) -> list[ToolCall]:
    """A call may be a bare name, and then has no `arguments`. With `strict`, an unknown key is refused.

    Raises `Unscorable`, with no value in its message.
    """
    if not isinstance(calls, list):
        raise Unscorable(f"{where} must be an array of {{name, arguments}}")
    if len(calls) > MAX_TOOL_CALLS:
        raise Unscorable(f"{where} has {len(calls)} calls, over the limit of {MAX_TOOL_CALLS}")
    return [_read(call, f"{where}[{number}]", strict) for number, call in enumerate(calls)]


def _read(call: Any, where: str, strict: bool) -> ToolCall:
    if isinstance(call, str):
        call = {"name": call}
    elif isinstance(call, dict) and isinstance(call.get("function"), dict):
        call = call["function"]
    if not (isinstance(call, dict) and isinstance(name := call.get("name"), str) and name.strip()):
        raise Unscorable(f"{where} has no name")
    if strict and (unknown := call.keys() - _KNOWN_KEYS):
        raise Unscorable(f"{where} has the unknown key {min(unknown)[:80]!r}: the keys are name and arguments")
    if (arguments := next((call[key] for key in _ARGUMENTS if call.get(key) is not None), None)) is None:
        return {"name": name}
    if isinstance(arguments, str):
        # Text that is not JSON stays text: a model that wrote it made a wrong call, which is scored as one.
        with suppress(ValueError):
            arguments = from_json(arguments.strip() or "{}", allow_inf_nan=False)
    return {"name": name, "arguments": arguments}

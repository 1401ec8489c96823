"""Checks the JMESPath expressions that users write. The library would find some mistakes only during a search."""

import math
from collections.abc import Mapping
from typing import Annotated, Any

import jmespath
from jmespath.exceptions import JMESPathError
from jmespath.functions import Functions
from pydantic import AfterValidator, Field

from evalkeeper.domain.errors import did_you_mean

#: A search runs in the platform's server, and a short expression can double its input at every step.
_MAX_GROWTH = 64
_IN_SERIES = {"pipe", "subexpression", "index_expression", "projection", "filter_projection", "value_projection"}
_SIDE_BY_SIDE = {"multi_select_list", "multi_select_dict"}
_FUNCTIONS: Mapping[str, Any] = Functions.FUNCTION_TABLE


def _checked(expression: str) -> str:
    try:
        growth = _growth(jmespath.compile(expression).parsed)
    except JMESPathError as error:
        cause = str(error).splitlines()[0].removesuffix(", for expression:").rstrip(":").partition("expression: ")
        raise ValueError(f"is no JMESPath expression, such as sources[*].id: {cause[2] or cause[0]}") from None
    except RecursionError:
        raise ValueError("is nested too deeply") from None
    if growth > _MAX_GROWTH:
        raise ValueError(f"could make a value over {_MAX_GROWTH} times as large as the reply: select less")
    return expression


def _growth(node: Any) -> int:
    """Estimates the largest factor by which a node can enlarge its input. Raises ValueError for a bad function call."""
    kind, parts = node["type"], [_growth(child) for child in node["children"] if isinstance(child, dict)]
    if kind == "literal":
        return 1 + len(repr(node["value"])) // 8
    if kind == "function_expression":
        _check_call(node["value"], node["children"])
        return math.prod(parts) * max(len(parts), 2)
    if kind in _IN_SERIES:
        return math.prod(parts)
    return sum(parts) if kind in _SIDE_BY_SIDE else max(parts, default=1)


def _check_call(name: str, arguments: list[Any]) -> None:
    if name not in _FUNCTIONS:
        raise ValueError(f"JMESPath has no function {name}(); {did_you_mean(name, _FUNCTIONS)}")
    signature = _FUNCTIONS[name]["signature"]
    if len(arguments) < len(signature) or (len(arguments) > len(signature) and not signature[-1].get("variadic")):
        raise ValueError(f"{name}() takes {len(signature)} argument(s), and is given {len(arguments)}")
    if name == "join" and arguments[0]["type"] != "literal":
        raise ValueError("the separator of join() must be written out, as in join(' ', parts)")


JsonPath = Annotated[str, Field(min_length=1, max_length=256), AfterValidator(_checked)]

"""Field types and the base model that documents share, each with what the API server needs to check it."""

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError, WithJsonSchema
from pydantic_core import ErrorDetails

from evalkeeper.domain.problems import clip

MAX_METRICS = 32
MAX_TAGS = 32


def rule(expression: str, message: str, **more: str) -> dict[str, str]:
    """One CEL rule of a CRD."""
    return {"rule": expression, "message": message, **more}


def checked(*rules: dict[str, str], **keywords: Any) -> dict[str, Any]:
    """Keywords for a field's or a model's `json_schema_extra`."""
    return {"x-kubernetes-validations": list(rules), **keywords}


class Closed(BaseModel):
    """What users write: unknown keys are refused, and nothing is coerced."""

    model_config = ConfigDict(
        extra="forbid", strict=True, frozen=True, allow_inf_nan=False, use_attribute_docstrings=True
    )


#: Something on the platform. It goes into a URL's path, where `..` would name something else.
Name = Annotated[str, Field(max_length=200, pattern=r"^[^\s.](.*\S)?$")]
MetricName = Annotated[str, Field(min_length=1, max_length=100)]
Version = Annotated[str, Field(max_length=64, pattern=r"^\S+$")]
Params = dict[str, Any]
ParamsByMetric = Annotated[dict[MetricName, Params], Field(max_length=MAX_METRICS)]
Tags = Annotated[dict[str, Annotated[str, Field(max_length=256)]], Field(max_length=MAX_TAGS)]

# Nullable, because the API server prunes a null from any other field before a rule can see it.
Bound = Annotated[
    float,
    Field(ge=0, le=1),
    WithJsonSchema({"type": "number", "minimum": 0, "maximum": 1, "nullable": True}),
]
NO_BLANK_BOUND = rule(
    "self.all(k, type(self[k]) != null_type)",
    "a metric is left blank: give it a number from 0 to 1, or remove it",
)


def describe(error: ValidationError, root: str) -> str:
    """Every fault in one line, each with its field."""
    return "; ".join(f"{'.'.join([root, *map(str, e['loc'])])}: {_plain(e)}" for e in error.errors())


def _plain(error: ErrorDetails) -> str:
    if error["type"] == "extra_forbidden":
        return "unknown key"
    return clip(error["msg"].removeprefix("Value error, "), 300)

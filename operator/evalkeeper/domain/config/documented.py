"""Turns the docstring under a model's field into that field's description in CRDs and other JSON Schemas."""

import ast
import inspect
from functools import cache
from itertools import pairwise
from types import ModuleType
from typing import Any

from pydantic import BaseModel, GetJsonSchemaHandler
from pydantic_core import CoreSchema


class DocumentedModel(BaseModel, defer_build=True):
    """Reads its fields' docstrings only when a schema is generated.

    pydantic's `use_attribute_docstrings` would parse each model's source on import, and so slow every command's start.
    """

    @classmethod
    def __get_pydantic_json_schema__(cls, core_schema: CoreSchema, handler: GetJsonSchemaHandler) -> dict[str, Any]:
        schema = handler(core_schema)
        properties = handler.resolve_ref_schema(schema).get("properties", {})
        for name, field in cls.model_fields.items():
            owner = next(each for each in cls.__mro__ if name in inspect.get_annotations(each))
            if text := _docstrings(inspect.getmodule(owner)).get((owner.__name__, name)):
                properties[field.alias or name]["description"] = inspect.cleandoc(text)
        return schema


@cache
def _docstrings(module: ModuleType) -> dict[tuple[str, str], str]:
    """Returns the module's field docstrings, keyed by the names of the class and the field."""
    found = {}
    for model in ast.parse(inspect.getsource(module)).body:
        if isinstance(model, ast.ClassDef):
            for pair in pairwise(model.body):
                match pair:
                    case ast.AnnAssign(target=ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                        found[model.name, name] = text
    return found

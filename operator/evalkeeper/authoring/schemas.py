"""JSON Schemas for editors, generated from the same models as the CRDs."""

import json
from typing import Any

from pydantic import BaseModel

from evalkeeper.domain.config.fields import PLACEHOLDER, TEMPLATE
from evalkeeper.domain.config.rendering import ConfigTemplate
from evalkeeper.resources.base import API_VERSION, Kind
from evalkeeper.resources.kinds import KINDS

Schema = dict[str, Any]

_DIALECT = {"$schema": "https://json-schema.org/draft/2020-12/schema"}


def schema_files() -> dict[str, str]:
    """The contents of schemas/, by file name."""
    schemas = {f"{kind.name.lower()}.json": _manifest(kind) for kind in KINDS}
    schemas["eval-config-file.json"] = _of(ConfigTemplate)
    return {name: json.dumps(_DIALECT | schema, indent=2) + "\n" for name, schema in schemas.items()}


def _manifest(kind: Kind[Any, Any]) -> Schema:
    spec = _of(kind.spec)
    return {
        "description": kind.description,
        "type": "object",
        "required": ["apiVersion", "kind", "metadata", "spec"],
        "additionalProperties": False,
        "$defs": spec.pop("$defs", {}),
        "properties": {
            "apiVersion": {"const": API_VERSION},
            "kind": {"const": kind.name},
            "metadata": {"type": "object"},
            "spec": spec,
            "status": {"type": "object"},
        },
    }


def _of(model: type[BaseModel]) -> Schema:
    schema: Schema = _plain(model.model_json_schema())
    return schema


def _plain(node: Any) -> Any:
    if isinstance(node, list):
        return [_plain(each) for each in node]
    if not isinstance(node, dict):
        return node
    plain = {
        "anyOf" if key == "oneOf" else key: _plain(each)
        for key, each in node.items()
        if not key.startswith("x-") and key != "title"
    }
    if node.get("x-kubernetes-int-or-string"):
        # A port's name has a pattern. The only other such field is the version of a config's schema.
        plain |= {"type": ["integer", "string"]} if "pattern" in node else {"enum": ["1", "2", 1, 2]}
    return {"anyOf": [plain, {"type": "string", "pattern": TEMPLATE}]} if node.get(PLACEHOLDER) else plain

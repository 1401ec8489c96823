"""Generates JSON Schemas for editors, from the same models as the CRDs."""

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
    """Returns the contents of schemas/, by file name."""
    schemas = {f"{kind.name.lower()}.json": _manifest(kind) for kind in KINDS}
    schemas["eval-config-file.json"] = _schema_of(ConfigTemplate)
    return {name: json.dumps(_DIALECT | schema, indent=2) + "\n" for name, schema in schemas.items()}


def _manifest(kind: Kind[Any, Any]) -> Schema:
    spec = _schema_of(kind.spec)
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


def _schema_of(model: type[BaseModel]) -> Schema:
    schema: Schema = _for_editors(model.model_json_schema())
    return schema


def _for_editors(node: Any) -> Any:
    """Rewrites a schema without titles and Kubernetes extensions, and allows a template where one may be written."""
    if isinstance(node, list):
        return [_for_editors(each) for each in node]
    if not isinstance(node, dict):
        return node
    plain = {
        "anyOf" if key == "oneOf" else key: _for_editors(each)
        for key, each in node.items()
        if not key.startswith("x-") and key != "title"
    }
    if node.get("x-kubernetes-int-or-string"):
        # A port's name has a pattern. The only other such field is the version of a config's schema.
        plain |= {"type": ["integer", "string"]} if "pattern" in node else {"enum": ["1", "2", 1, 2]}
    return {"anyOf": [plain, {"type": "string", "pattern": TEMPLATE}]} if node.get(PLACEHOLDER) else plain

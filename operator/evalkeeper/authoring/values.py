"""Reads the values of a template's parameters, from a file or from the command line."""

import json
from collections.abc import Sequence
from typing import Any

from evalkeeper.domain.config.parameters import NAMES, Parameter
from evalkeeper.lint.kubectl_yaml import YamlDocument, YamlError, read_documents


class BadValue(Exception):
    pass


def from_file(name: str, data: bytes, parameters: Sequence[Parameter]) -> dict[str, Any]:
    """Returns the values in the `config` section of a config file or a run file."""
    document = _one_document(name, data)
    values = document.value.get("config") if isinstance(document.value, dict) else None
    if not isinstance(values, dict):
        raise BadValue(f"{name}: put the values under a top-level `config:` key")
    declared = {parameter.key: parameter for parameter in parameters}
    spellings = {key: document.spelling(("config", key)) for key, value in values.items() if value is not None}
    return values | {key: text for key, text in spellings.items() if text and _is_text(declared.get(key), text)}


def from_arguments(pairs: Sequence[str], parameters: Sequence[Parameter]) -> dict[str, Any]:
    """Parses `key=value` pairs by each parameter's declared type, so that `007` stays text where text is wanted."""
    declared = {parameter.key: parameter for parameter in parameters}
    values: dict[str, Any] = {}
    for key, text in split_pairs(pairs, "--set").items():
        parameter = declared.get(key)
        if parameter and parameter.nullable and text == "null":
            values[key] = None
        elif parameter is None or _is_text(parameter, text):
            values[key] = text
        elif not text.strip():
            raise BadValue(f"--set {key} is left blank: give it a value")
        else:
            values[key] = _one_document(f"--set {key}", text.encode()).value
    return values


def split_pairs(pairs: Sequence[str], option: str) -> dict[str, str]:
    if malformed := [pair for pair in pairs if "=" not in pair[1:]]:
        raise BadValue(f"{option} takes key=value, not {json.dumps(malformed[0])}")
    return dict(pair.split("=", 1) for pair in pairs)


def _is_text(parameter: Parameter | None, text: str) -> bool:
    """Says whether the parameter takes this word as it is spelled, and not as YAML would read it."""
    return parameter is not None and (parameter.type in ("string", *NAMES) or text in (parameter.allowed_values or ()))


def _one_document(name: str, data: bytes) -> YamlDocument:
    try:
        documents = [document for document in read_documents(data) if document.value is not None] or [YamlDocument()]
    except YamlError as error:
        raise BadValue(f"{name}:{error.line}: {error}") from None
    if len(documents) > 1:
        raise BadValue(f"{name}: holds {len(documents)} YAML documents, but must hold one")
    for field_error in documents[0].ambiguities:
        raise BadValue(f"{name}:{documents[0].line(field_error.path)}: {field_error}")
    return documents[0]

"""Computes digests of JSON values. A digest ignores the order of keys, and the difference between `5` and `5.0`."""

import hashlib
import json
from typing import Any


def canonical_json(value: Any) -> str:
    return json.dumps(_whole_numbers(value), sort_keys=True, separators=(",", ":"))


def same(a: Any, b: Any) -> bool:
    """Tells whether two values are equal as JSON. Python's `==` will not do, as it holds that `True == 1`."""
    return canonical_json(a) == canonical_json(b)


def digest(value: Any) -> str:
    return "sha256:" + hashlib.sha256(canonical_json(value).encode()).hexdigest()


def short(full_digest: str) -> str:
    return full_digest.removeprefix("sha256:")[:12]


def _whole_numbers(value: Any) -> Any:
    if isinstance(value, float) and value.is_integer():
        return int(value)
    if isinstance(value, dict):
        return {key: _whole_numbers(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_whole_numbers(item) for item in value]
    return value

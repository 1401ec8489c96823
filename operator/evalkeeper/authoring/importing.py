"""Builds manifests for eval configs that already exist, as files or on the platform."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from evalkeeper.domain.config.content import Pin
from evalkeeper.domain.digest import digest, short
from evalkeeper.domain.records.entities import Record
from evalkeeper.domain.records.ownership import ADOPT, SNAPSHOT, owner_of, unmarked
from evalkeeper.lint.kubectl_yaml import YamlError, read_documents
from evalkeeper.lint.objects import OBJECT_NAME
from evalkeeper.resources.base import API_VERSION, Kind
from evalkeeper.resources.evalconfig import EVAL_CONFIG
from evalkeeper.resources.evalrun import EVAL_RUN
from evalkeeper.resources.metricconfig import METRIC_CONFIG

Manifest = dict[str, Any]

_CATALOG_KEYS = ("projects", "datasets", "connections", "suts", "partitions")


def is_catalog(data: bytes) -> bool:
    """Says whether a file has any of a catalog's keys. The catalog's own reader then reports typos in the others."""
    try:
        value = next((each.value for each in read_documents(data) if each.value is not None), None)
    except YamlError:
        return False
    return isinstance(value, dict) and any(key in value for key in _CATALOG_KEYS)


def object_name(name: str) -> str:
    """Returns the valid Kubernetes name that is closest to a name on the platform."""
    return re.sub(r"[^a-z0-9]+", "-", name.lower())[:200].strip("-") or f"config-{short(digest(name))}"


def object_names(names: Iterable[str]) -> list[str]:
    """Returns a distinct Kubernetes name for each distinct name. A name that is already valid is kept."""
    kept = {name: name if re.fullmatch(OBJECT_NAME, name) else object_name(name) for name in names}
    taken = Counter(kept.values())
    return [new if new == name or taken[new] == 1 else f"{new}-{short(digest(name))}" for name, new in kept.items()]


def eval_config(name: str, description: str | None, content: Mapping[str, Any]) -> Manifest:
    return manifest_of(EVAL_CONFIG, object_name(name), name, description, {"content": dict(content)})


def eval_run(config: Manifest, values: Mapping[str, Any]) -> Manifest:
    name = config["metadata"]["name"]
    return manifest_of(EVAL_RUN, name, name, None, {"configRef": {"name": name}, "config": dict(values)})


def published(config: Record, pins: Sequence[tuple[Pin, Record]], *, adopt: bool) -> list[Manifest]:
    """Returns the manifests for a published config and its pins. With `adopt`, they take over the records."""
    names = [object_name(pin.name) for pin, _ in pins]
    found = []
    for name, (pin, record) in zip(names, pins, strict=True):
        unique = name if names.count(name) == 1 else object_name(f"{pin.name}-{pin.metric}")
        spec = {"metric": pin.metric, "configVersion": pin.version, "params": dict(record.body)}
        found.append((manifest_of(METRIC_CONFIG, unique, pin.name, unmarked(record.description), spec), record))
    found.append((eval_config(config.name, unmarked(config.description), config.body), config))
    for manifest, record in found:
        if adopt and (owner := owner_of(record)) != SNAPSHOT:
            manifest["metadata"]["annotations"] = {ADOPT: owner or "true"}
    return [manifest for manifest, _ in found]


def manifest_of(kind: Kind[Any, Any], name: str, config_name: str, description: str | None, spec: Manifest) -> Manifest:
    common = {"configName": config_name if config_name != name else None, "description": description}
    spec = {key: value for key, value in common.items() if value} | spec
    return {"apiVersion": API_VERSION, "kind": kind.name, "metadata": {"name": name}, "spec": spec}

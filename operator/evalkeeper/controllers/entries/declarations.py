"""Reads what an EvalDataset or an EvalConnection declares at this moment, with its ConfigMap or its Secrets."""

import base64
import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from evalkeeper.controllers.base import Cluster
from evalkeeper.controllers.secrets import read_credential
from evalkeeper.domain.digest import digest
from evalkeeper.domain.errors import FieldError, Missing, Reason, did_you_mean
from evalkeeper.resources.base import CONFIG_MAP, AnyObject
from evalkeeper.resources.evalconnection import EvalConnection
from evalkeeper.resources.evaldataset import EVAL_DATASET, ConfigMapRef, EvalDataset


@dataclass(frozen=True)
class Declaration:
    #: The platform stores the body and returns it, so drift can be detected in it.
    body: Mapping[str, Any]
    #: These fields are sent with a write and never read back. They hold a file's bytes, or API keys.
    attached: Mapping[str, Any] = field(repr=False)

    @property
    def digest(self) -> str:
        return digest(self.body)


async def read_declaration(cluster: Cluster, entry: AnyObject) -> Declaration:
    return await (_of_dataset if entry.kind is EVAL_DATASET else _of_connection)(cluster, entry)


async def _of_dataset(cluster: Cluster, dataset: EvalDataset) -> Declaration:
    spec, namespace = dataset.spec, dataset.meta.namespace
    if spec.sha256:
        return Declaration(spec.declaration(namespace, spec.sha256.lower()), {})
    if spec.config_map_ref:
        content = await _read_file(cluster, namespace, spec.config_map_ref)
    else:
        content = json.dumps(spec.rows, sort_keys=True).encode()
    body = spec.declaration(namespace, hashlib.sha256(content).hexdigest())
    return Declaration(body, {"content": base64.b64encode(content).decode()})


async def _read_file(cluster: Cluster, namespace: str, ref: ConfigMapRef) -> bytes:
    config_map = await cluster.get(CONFIG_MAP, namespace, ref.name)
    if config_map is None:
        cause = f"this namespace has no ConfigMap {ref.name!r}: create it or, if kustomize generates it with a hash"
        fix = "in its name, add evalkeeper's component to the kustomization"
        raise Missing.at(Reason.CONFIG_MAP_NOT_FOUND, ("spec", "configMapRef", "name"), f"{cause} {fix}")
    # kubectl and kustomize put a file that is not UTF-8 into binaryData.
    texts, binaries = config_map.raw.get("data", {}), config_map.raw.get("binaryData", {})
    if ref.key in texts:
        return str(texts[ref.key]).encode()
    if ref.key in binaries:
        return base64.b64decode(binaries[ref.key])
    cause = f"the ConfigMap {ref.name} has no key {ref.key!r}; {did_you_mean(ref.key, [*texts, *binaries])}"
    raise Missing.at(Reason.CONFIG_MAP_NOT_FOUND, ("spec", "configMapRef", "key"), cause)


async def _of_connection(cluster: Cluster, connection: EvalConnection) -> Declaration:
    spec, versions = connection.spec, {}
    secrets: dict[str, Any] = {}
    for path, ref in spec.secret_refs.items():
        where = FieldError(("spec", *path), "").field
        credential = await read_credential(cluster, connection.meta.namespace, ref.name, ref.key, where)
        versions[where] = f"{credential.version}/{ref.key}"
        match path:
            case ("headers", int(number), _) if spec.headers:
                secrets.setdefault("headers", {})[spec.headers[number].name] = credential.value
            case _:
                secrets["api_key"] = credential.value
    if not secrets:
        return Declaration(spec.declaration(), {})
    return Declaration(spec.declaration() | {"secret_versions": versions}, {"secrets": secrets})

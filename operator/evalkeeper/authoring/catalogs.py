"""Turns the built-in platform's catalog into EvalDatasets and EvalConnections."""

import base64
import hashlib
import pathlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from io import BytesIO
from typing import Any
from urllib.parse import quote

from pydantic.alias_generators import to_camel

from evalkeeper.authoring.importing import Manifest, manifest_of, object_names
from evalkeeper.domain.datasets.declarations import TRACE_SCHEMA, endings_of
from evalkeeper.evaluation.catalog import Catalog, DatasetFile
from evalkeeper.evaluation.connections import CatalogConnection
from evalkeeper.evaluation.datasets.catalog_file import refusals_about
from evalkeeper.evaluation.datasets.compression import decompressed
from evalkeeper.evaluation.datasets.dataset_files import holds_traces
from evalkeeper.evaluation.datasets.declared import check_dataset
from evalkeeper.evaluation.datasets.decoding import open_file
from evalkeeper.evaluation.errors import InvalidInput
from evalkeeper.lint.sources import LOST_IN_KUSTOMIZE, MAX_CONFIG_MAP_BYTES, is_utf_8
from evalkeeper.resources.base import CREDENTIALS_LABEL
from evalkeeper.resources.evalconnection import EVAL_CONNECTION
from evalkeeper.resources.evaldataset import EVAL_DATASET, TEXT_SCHEMA

#: Client-side apply keeps a copy of an object, as JSON, in an annotation of at most 256 KiB.
MAX_APPLIED_BYTES = 255 * 1024
SECRET_KEY = "value"

#: This is how many extra bytes each of these characters takes when Go escapes it in JSON.
_EXTRA_IN_JSON = {**dict.fromkeys((*range(32), *b"<>&"), 5), **dict.fromkeys(b'"\\\n\r\t', 1)}


@dataclass(frozen=True)
class DataFile:
    """Holds a dataset's file, and the name and key of the ConfigMap that will carry it."""

    name: str
    key: str
    path: pathlib.Path
    content: bytes

    @cached_property
    def as_text(self) -> bool:
        return is_utf_8(self.content) and not self.is_lost_in_kustomize

    @cached_property
    def is_lost_in_kustomize(self) -> bool:
        return is_utf_8(self.content) and bool(LOST_IN_KUSTOMIZE.search(self.content))

    @property
    def size_in_json(self) -> int:
        if not self.as_text:
            return len(self.content) * 4 // 3
        return len(self.content) + sum(self.content.count(byte) * extra for byte, extra in _EXTRA_IN_JSON.items())

    def config_map(self) -> Manifest:
        field, value = ("data", self.content) if self.as_text else ("binaryData", base64.b64encode(self.content))
        head = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": self.name}}
        return head | {field: {self.key: value.decode()}}


@dataclass
class ImportedCatalog:
    """Collects the manifests and the files that a catalog becomes."""

    manifests: list[Manifest] = field(default_factory=list)
    files: list[DataFile] = field(default_factory=list)
    #: Messages for the user: what could not be converted, and what is left to do.
    notes: list[str] = field(default_factory=list)
    #: For each variable that holds a key, this has the name of its Secret.
    secrets: dict[str, str] = field(default_factory=dict)

    def secret_commands(self, namespace: str | None) -> list[str]:
        """Returns the shell commands that create the Secrets.

        Each key goes through a pipe, so that it appears in no process list.
        """
        kubectl = f"kubectl -n {namespace}" if namespace else "kubectl"
        return [
            f"printenv {variable} | {kubectl} create secret generic {name} --from-file={SECRET_KEY}=/dev/stdin"
            f" && {kubectl} label secret {name} {CREDENTIALS_LABEL}=true"
            for variable, name in self.secrets.items()
        ]


def convert(catalog: Catalog[DatasetFile], folder: pathlib.Path, base_url: str | None) -> ImportedCatalog:
    """Converts a catalog whose dataset files are relative to `folder`.

    It raises InvalidInput for a file that the platform would refuse, or that no ConfigMap can hold.
    """
    result = ImportedCatalog()
    for dataset, name in zip(catalog.datasets, object_names(each.name for each in catalog.datasets), strict=True):
        with refusals_about(f"dataset {dataset.name!r} ({dataset.file})"):
            spec = _dataset(dataset, name, catalog, folder, base_url, result)
        result.manifests.append(manifest_of(EVAL_DATASET, name, dataset.name, None, spec))
    _add_partitions(catalog, result)
    named = ((each.api_key_env, *(header.value_env for header in each.headers)) for each in catalog.connections)
    variables = list(dict.fromkeys(variable for group in named for variable in group if variable))
    result.secrets = dict(zip(variables, object_names(variables), strict=True))
    for each, name in zip(catalog.connections, object_names(each.id for each in catalog.connections), strict=True):
        result.manifests.append(manifest_of(EVAL_CONNECTION, name, each.id, None, _connection(each, result.secrets)))
    result.notes += _left_out(catalog)
    return result


def _dataset(
    dataset: DatasetFile,
    name: str,
    catalog: Catalog[DatasetFile],
    folder: pathlib.Path,
    base_url: str | None,
    result: ImportedCatalog,
) -> Manifest:
    """Returns an EvalDataset's spec, and adds its file and any notes to `result`."""
    with open_file(path := folder / dataset.file) as file:
        content = file.read()
    schema = next((each.schema_name for each in catalog.projects if each.name == dataset.project), None)
    suffix, compression = endings_of(path.name)
    if schema is None:
        with decompressed(BytesIO(content), suffix) as plain:
            schema = TRACE_SCHEMA if holds_traces(plain, suffix, dataset, declared=False) else TEXT_SCHEMA
        result.notes.append(
            f"the project {dataset.project!r} is not in this catalog, so {dataset.name!r} gets the schema {schema}"
        )
    key = name + (".json" if schema == TRACE_SCHEMA else suffix) + compression
    sha256 = hashlib.sha256(content).hexdigest()
    reading = dataset.model_dump(exclude={"name", "file"}, exclude_defaults=True)
    check_dataset(reading | {"schema": schema, "file": key, "sha256": sha256}, content)
    spec = _in_camel_case(reading) | ({"schema": schema} if schema != TEXT_SCHEMA else {})
    data = DataFile(name, key, path, content)
    fits_a_plain_apply = len(content) < MAX_APPLIED_BYTES and data.size_in_json < MAX_APPLIED_BYTES
    if base_url and not fits_a_plain_apply:
        url = f"{base_url.rstrip('/')}/{quote(key)}"
        result.notes.append(f"{dataset.name!r} is fetched by the platform: serve {path}, unchanged, at {url}")
        return {"url": url, "sha256": sha256} | spec
    if len(content) > MAX_CONFIG_MAP_BYTES:
        raise InvalidInput(
            f"a ConfigMap holds at most {MAX_CONFIG_MAP_BYTES >> 20} MiB. Give --base-url, the address under which you "
            f"will serve the file, and its EvalDataset gets a url with `sha256: {sha256}`"
        )
    if not fits_a_plain_apply:
        result.notes.append(
            f"the ConfigMap {name} needs `kubectl apply --server-side`, as a plain apply takes only about 256 KiB. "
            f"Or give --base-url, and {dataset.name!r} gets a url with `sha256: {sha256}`"
        )
    if data.is_lost_in_kustomize:
        result.notes.append(f"{path} holds control characters that kustomize would lose, so its ConfigMap is in base64")
    result.files.append(data)
    return {"configMapRef": {"name": name, "key": key}} | spec


def _add_partitions(catalog: Catalog[DatasetFile], result: ImportedCatalog) -> None:
    """Adds each partition to the first trace dataset of its project, since a partition serves the whole project."""
    traces = [each["spec"] for each in result.manifests if each["spec"].get("schema") == TRACE_SCHEMA]
    for partition in catalog.partitions:
        if spec := next((each for each in traces if each["project"] == partition.project), None):
            entry: Manifest = {"id": partition.id, "type": partition.type}
            selector = _in_camel_case(partition.selector.model_dump())
            spec.setdefault("partitions", []).append(entry | ({"selector": selector} if selector else {}))
        else:
            result.notes.append(
                f"the partition {partition.id!r} is left out, as this catalog has no traces in {partition.project!r}: "
                "keep it in the catalog, or add it to an EvalDataset of that project"
            )


def _connection(connection: CatalogConnection, secrets: Mapping[str, str]) -> Manifest:
    def secret(variable: str) -> dict[str, str]:
        return {"name": secrets[variable], "key": SECRET_KEY}

    spec = _in_camel_case(connection.model_dump(exclude={"id", "api_key_env", "headers"}, exclude_defaults=True))
    if "sampling" in spec:
        spec["sampling"] = _in_camel_case(spec["sampling"])
    if connection.api_key_env:
        spec["apiKeySecretRef"] = secret(connection.api_key_env)
    if connection.headers:
        spec["headers"] = [
            {"name": each.name}
            | ({"secretKeyRef": secret(each.value_env)} if each.value_env else {"value": each.value})
            for each in connection.headers
        ]
    return spec


def _left_out(catalog: Catalog[DatasetFile]) -> Iterable[str]:
    """Yields a note for each part of the catalog that no Kubernetes resource can express."""
    for project in catalog.projects:
        if all(each.project != project.name for each in catalog.datasets):
            yield f"the project {project.name!r} has no dataset here, and so no resource: keep it in the catalog"
        elif project.metrics:
            yield (
                f"the default metrics of the project {project.name!r} have no resource: keep the project in the "
                f"catalog, or write `metrics: [{', '.join(project.metrics)}]` in each config that names none"
            )
    for sut in catalog.suts:
        if sut.connection:
            instead = f"keep it and its connection in the catalog, or write `connection_id: {sut.connection}`"
            yield f"the SUT {sut.id!r} has no resource: {instead} in place of sut_id"
        else:
            yield f"the SUT {sut.id!r} has no resource: keep it in the catalog, or leave sut_id out"
    if catalog.datasets:
        yield "an EvalDataset counts its versions from 1, and hides the catalog's: check each @v in the configs"


def _in_camel_case(fields: Mapping[str, Any]) -> Manifest:
    return {to_camel(key): value for key, value in fields.items()}

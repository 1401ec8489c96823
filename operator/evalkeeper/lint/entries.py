"""Checks EvalDatasets and EvalConnections against their ConfigMaps and Secrets, and configs against them."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from io import BytesIO
from pathlib import PurePath
from typing import Any

from evalkeeper.domain.config.content import PartialConfig, RenderedConfig, services_named, split_dataset
from evalkeeper.domain.config.parameters import ROOT
from evalkeeper.domain.connections.interface import unfit_scorer
from evalkeeper.domain.datasets.declarations import TRACE_SCHEMA
from evalkeeper.domain.errors import FieldError, Path, did_you_mean
from evalkeeper.lint.findings import Code, LintFinding, ParsedObject, Severity
from evalkeeper.lint.names import COMPONENT, misspelt, not_rewritten, renamed
from evalkeeper.lint.namespaces import Entries, NamespaceObjects
from evalkeeper.lint.sources import LOST_IN_KUSTOMIZE, MAX_CONFIG_MAP_BYTES, Source, is_utf_8
from evalkeeper.resources.base import CONFIG_MAP, CREDENTIALS_LABEL, SECRET, Kind
from evalkeeper.resources.evalconnection import EVAL_CONNECTION
from evalkeeper.resources.evaldataset import EVAL_DATASET, EvalDatasetSpec
from evalkeeper.resources.published import PlatformRef

#: Ends a guess, which the platform's answer replaces in `lint --live`.
UNLESS_SHARED = "If the platform's catalog has it, `lint --live` accepts it"

_NAMED_BY_A_CONFIG: dict[str, Kind[Any, Any]] = {
    "dataset": EVAL_DATASET,
    "connection_id": EVAL_CONNECTION,
    "judge_connection_id": EVAL_CONNECTION,
}
_REF = ("spec", "configMapRef")


def check_rows(
    dataset: ParsedObject[Any], spec: EvalDatasetSpec, namespace: NamespaceObjects, typo: Severity
) -> Iterator[LintFinding]:
    finding = dataset.location.finding
    if spec.rows and (cause := _refusal(spec, json.dumps(spec.rows).encode())):
        yield finding(FieldError(("spec", "rows"), cause), Code.INVALID_DATASET, typo)
    if (ref := spec.config_map_ref) is None:
        return
    yield from _source(dataset, CONFIG_MAP, _REF, ref.name, ref.key, namespace, typo)
    for source in namespace.sources(CONFIG_MAP, ref.name, dataset):
        if cause := _file_refusal(spec, source, ref.key):
            file = value if isinstance(value := source.values[ref.key], PurePath) else f"{ref.key} in {source}"
            yield finding(FieldError((*_REF, "key"), f"{file}: {cause}"), Code.INVALID_DATASET, typo)


def _file_refusal(spec: EvalDatasetSpec, source: Source, key: str) -> str | None:
    try:
        content = source.content(key)
    except OSError as error:
        return f"cannot be read: {error.strerror}"
    if content and len(content) > MAX_CONFIG_MAP_BYTES:
        return f"a ConfigMap holds at most {MAX_CONFIG_MAP_BYTES >> 20} MiB: serve the file, and give url and sha256"
    if content is None:
        return None
    if cause := _refusal(spec, content):
        return cause
    if isinstance(source.values[key], PurePath) and is_utf_8(content) and (lost := LOST_IN_KUSTOMIZE.search(content)):
        line, character = content.count(b"\n", 0, lost.start()) + 1, f"U+{ord(lost[0].decode()):04X}"
        return f"line {line} holds {character}, which kustomize refuses or changes: remove it, or use binaryData"
    return None


def _refusal(spec: EvalDatasetSpec, content: bytes) -> str | None:
    """What the platform would say of the file. Its reader takes a while to import, and most files need none."""
    from evalkeeper.evaluation.datasets import declared
    from evalkeeper.evaluation.errors import InvalidInput

    try:
        declared.check_dataset(spec.declaration("default", hashlib.sha256(content).hexdigest()), content)
    except InvalidInput as error:
        return error.message
    return None


def declared_rows(
    dataset: ParsedObject[Any], namespace: NamespaceObjects
) -> Iterator[tuple[list[str], Iterable[Mapping[str, str]]]]:
    """The columns and rows that the platform would store, if the files hold them and they are a valid table."""
    from evalkeeper.evaluation.cells.schemas import INPUT_ID
    from evalkeeper.evaluation.datasets import declared
    from evalkeeper.evaluation.errors import InvalidInput

    spec: EvalDatasetSpec | None = dataset.spec
    if spec is None or spec.schema_name == TRACE_SCHEMA:
        return
    with suppress(OSError, InvalidInput):  # `check_rows` reports these
        content = json.dumps(spec.rows).encode() if spec.rows else None
        if (ref := spec.config_map_ref) and len(sources := namespace.sources(CONFIG_MAP, ref.name, dataset)) == 1:
            content = sources[0].content(ref.key)
        if content:
            declaration = declared.DatasetDeclaration.parse(
                spec.declaration("default", hashlib.sha256(content).hexdigest())
            )
            columns, rows = declared.read_declared(declaration, BytesIO(content))
            yield [INPUT_ID, *columns], rows


def check_secret(
    obj: ParsedObject[Any], path: Path, name: str, key: str, namespace: NamespaceObjects, typo: Severity
) -> Iterator[LintFinding]:
    yield from _source(obj, SECRET, path, name, key, namespace, typo)
    secrets = namespace.sources(SECRET, name, obj)
    if secrets and not namespace.files.labels_secrets and not any(each.labelled for each in secrets):
        message = f'{secrets[0]} lacks the label {CREDENTIALS_LABEL}: "true", so the operator would not read it'
        yield obj.location.finding(FieldError((*path, "name"), message), Code.REFERENCE, typo)


def _source(
    obj: ParsedObject[Any],
    kind: Kind[Any, Any],
    path: Path,
    name: str,
    key: str,
    namespace: NamespaceObjects,
    typo: Severity,
) -> Iterator[LintFinding]:
    def finding(field: str, message: str, severity: Severity = typo) -> LintFinding:
        return obj.location.finding(FieldError((*path, field), message), Code.REFERENCE, severity)

    if found := namespace.sources(kind, name, obj):
        keys = {each for source in found for each in source.values}
        if key not in keys and all(each.complete for each in found):
            yield finding("key", f"{found[0]} has no key {key!r}; {did_you_mean(key, keys)}")
        return
    names, absent = namespace.source_names(kind), f"no {kind.name} in these files is named {name!r}"
    if new_name := renamed(name, names, obj.name):
        yield finding("name", not_rewritten(kind.name, new_name))
    elif near := misspelt(name, names):
        yield finding("name", f"{absent}; did you mean {near!r}?", typo if kind is CONFIG_MAP else "warning")
    elif kind is CONFIG_MAP:  # a Secret is seldom in git
        yield finding("name", f"{absent}: fine if it is applied elsewhere", "warning")


def check_names(
    referrer: ParsedObject[Any],
    partial: PartialConfig,
    platform: PlatformRef | None,
    namespace: NamespaceObjects,
    typo: Severity,
) -> Iterator[tuple[FieldError, Severity]]:
    """The dataset and connections that content names. One that the files lack may well be in the shared catalog."""
    content = partial.content
    if not isinstance(content, RenderedConfig):
        return
    for field, kind in _NAMED_BY_A_CONFIG.items():
        declared = namespace.entries(kind, platform)
        if not (declared and (written := getattr(content, field)) and partial.knows(field)):
            continue
        name = split_dataset(written)[0]
        if name not in declared:
            if message := _undeclared(kind, name, declared, referrer):
                yield FieldError((*ROOT, field), message), typo
        elif kind is EVAL_DATASET and partial.knows("project"):
            yield from _project(content.project, declared[name], typo)
    connections = namespace.entries(EVAL_CONNECTION, platform)
    for metric, name in services_named(content, namespace.pinned_params(platform, content), {}).items():
        setting = "metric_configs" if metric in (content.metric_configs or ()) else "metric_config_refs"
        if name not in connections:
            message = _undeclared(EVAL_CONNECTION, name, connections, referrer)
        else:
            message = (spec := connections[name][-1].spec) and unfit_scorer(name, spec.interface())
        if message:
            yield FieldError((*ROOT, setting, metric), message), typo


def _undeclared(kind: Kind[Any, Any], name: str, declared: Entries, referrer: ParsedObject[Any]) -> str | None:
    for published, objects in declared.items():
        if any(each.name == name for each in objects):
            return f"the {kind.name} {name!r} is published under its configName, {published!r}, which configs must use"
    if new_name := renamed(name, declared, referrer.name):
        return (
            f"kustomize renamed the {kind.name} to {new_name!r}, so {name!r} would be the shared catalog's: "
            f"{COMPONENT}. That cannot rewrite a name with @v, a metric's param, a parameter's default "
            f"or a run's value: for those, write {new_name!r}"
        )
    if near := misspelt(name, declared):
        return f"no {kind.name} in these files is named {name!r}; did you mean {near!r}? {UNLESS_SHARED}"
    return None


def _project(project: str, datasets: list[ParsedObject[Any]], typo: Severity) -> Iterator[tuple[FieldError, Severity]]:
    if any(each.spec is None or (each.spec.project or each.namespace) == project for each in datasets):
        return
    dataset, path = datasets[0], (*ROOT, "project")
    which, fix = f"the EvalDataset at {dataset.location}", f"give it `project: {project}`"
    if theirs := getattr(dataset.spec, "project", None) or dataset.namespace:
        yield FieldError(path, f"{which} is in the project {theirs!r}: name that here, or {fix}"), typo
    else:
        cause = f"{which} has no project, so it takes its namespace's name"
        yield FieldError(path, f"{cause}: unless the namespace is {project}, {fix}"), "warning"

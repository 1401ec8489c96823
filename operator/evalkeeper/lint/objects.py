"""Finds evalkeeper's objects in a YAML document, and validates each on its own."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import replace
from difflib import get_close_matches
from typing import Annotated, Any

from pydantic import Field

from evalkeeper.domain.config.fields import Explained
from evalkeeper.domain.config.parameters import ROOT, value_errors
from evalkeeper.domain.config.parsing import M, StrictModel, at, blanks, matches, validate, walk
from evalkeeper.domain.config.rendering import ConfigTemplate
from evalkeeper.domain.config.schema import UNSUPPORTED_VERSION, Target
from evalkeeper.domain.errors import FieldError, Path, did_you_mean
from evalkeeper.lint.findings import Code, LintFinding, Location, ParsedObject
from evalkeeper.lint.foreign import ForeignObject, foreign_objects_in
from evalkeeper.lint.kubectl_yaml import YamlDocument
from evalkeeper.lint.sources import Source, sources_in
from evalkeeper.providers.latticeflow.config import LatticeFlowEvaluation, names_tasks
from evalkeeper.resources.base import API_VERSION, GROUP, Spec
from evalkeeper.resources.evalconfig import EVAL_CONFIG, EvalConfigSpec
from evalkeeper.resources.evalgate import EVAL_GATE, GATE_NAME_FITS, MAX_GATE_NAME
from evalkeeper.resources.evalrun import EVAL_RUN, HELM_HOOK, is_hook
from evalkeeper.resources.kinds import KINDS
from evalkeeper.resources.published import MAX_ENTRY_NAME, NAME_FITS

Found = Iterator[ParsedObject[Any] | LintFinding | Source | ForeignObject]


_KINDS = {kind.name: kind for kind in KINDS}
#: Other tools' files are unlikely to have these keys of an eval config.
_DISTINCTIVE_KEYS = {"scorers", "metric_configs", "metric_config_refs", "config_spec", "sut_id", "judge_connection_id"}
#: A LatticeFlow file's labels. They change no score, and the platform keeps them apart from the evaluation.
_LATTICEFLOW_LABELS = ("tags", "use_cases", "domains", "providers")
_RUN_FILE_ADVICE = {
    "run_config": "is left out: a gate bypasses the cache, and num_samples, subsampling and trials go in each task",
    "policies": "is left out, and so gates nothing: write its rules as thresholds and ceilings",
}
_HELM_DOES_NOT_WAIT = (
    "only Argo CD waits for this hook. Helm goes on at once, even with --wait, and ships a model that fails: "
    "use an EvalGate, which `helm upgrade --wait` waits for, or make the hook a Job that runs `evalkeeper run`"
)
_NEEDS_LATTICEFLOW = (
    "task_specifications need a platformRef to an EvalPlatform with provider latticeflow (`import --platform` sets it)"
)
_CODES = {"missing": Code.MISSING_FIELD, UNSUPPORTED_VERSION: Code.UNSUPPORTED_VERSION, "limit": Code.PAST_A_LIMIT}

_LABEL = r"[a-z0-9]([-a-z0-9]*[a-z0-9])?"
OBJECT_NAME = rf"{_LABEL}(\.{_LABEL})*"
_WORD = r"[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"
_KEY = rf"({_LABEL}(\.{_LABEL})*/)?{_WORD}"
_LOWER_CASE = Explained("takes lower-case letters, digits and -, and starts and ends with a letter or a digit")

ObjectName = Annotated[str, Field(max_length=253, pattern=f"^{OBJECT_NAME}$"), _LOWER_CASE]
LabelKey = Annotated[str, Field(pattern=f"^{_KEY}$"), Explained("is not a valid key")]
AnnotationKey = Annotated[str, Field(pattern=f"(?i)^{_KEY}$"), Explained("is not a valid key")]
LabelValue = Annotated[str, Field(pattern=rf"^({_WORD})?$"), Explained("takes up to 63 letters, digits, - _ and .")]


class ObjectMeta(Spec):
    name: ObjectName | None = None
    generate_name: Annotated[str, Field(pattern=r"^[a-z0-9][-a-z0-9.]*$"), _LOWER_CASE] | None = None
    namespace: Annotated[str, Field(max_length=63, pattern=f"^({_LABEL})?$"), _LOWER_CASE] | None = None
    labels: dict[LabelKey, LabelValue] | None = None
    annotations: dict[AnnotationKey, str] | None = None
    finalizers: list[LabelKey] | None = None
    # The output of `kubectl get -o yaml` has these fields.
    self_link: Any = None
    uid: Any = None
    generation: Any = None
    resource_version: Any = None
    creation_timestamp: Any = None
    deletion_timestamp: Any = None
    deletion_grace_period_seconds: Any = None
    owner_references: Any = None
    managed_fields: Any = None


class ManifestSchema(StrictModel):
    """Describes what Kubernetes requires of any object, apart from the content of its spec."""

    api_version: str = Field(alias="apiVersion")
    kind: str
    metadata: ObjectMeta
    spec: dict[str, Any]
    status: Any = None

    def field_errors(self) -> Iterator[FieldError]:
        if not (self.metadata.name or self.metadata.generate_name):
            yield FieldError(("metadata", "name"), "is required")


def objects_in(file: str, document: YamlDocument, root: Path = ()) -> Found:
    """Yields evalkeeper's objects in the document, their findings, and the objects that they may refer to."""
    value = at(document.value, root)
    if not isinstance(value, dict):
        return
    api_version, kind = value.get("apiVersion"), str(value.get("kind"))
    if kind.endswith("List") and isinstance(items := value.get("items"), list):
        for number in range(len(items)):
            yield from objects_in(file, document, (*root, "items", number))
    elif "evalkeeper." in str(api_version) or (kind in _KINDS and _meant_as_ours(str(api_version))):
        yield from _manifest(Location(file, document, root), value)
    elif api_version is None and "kind" not in value:
        if names_tasks(value.get("evaluation")):
            yield from _run_file(Location(file, document, root), value)
        elif names_tasks(value):
            yield from _evaluation(Location(file, document, root, ROOT), value)
        elif "name" in value and _is_eval_config(value.get("content")):
            yield from _bare(Location(file, document, (*root, "content"), ROOT), value["content"], value)
        elif _is_eval_config(value):
            yield from _bare(Location(file, document, root, ROOT), value, {})
        else:
            yield from sources_in(Location(file, document, root), value)
    else:
        yield from sources_in(Location(file, document, root), value)
        yield from foreign_objects_in(Location(file, document, root), value)


def _evaluation(location: Location, value: dict[str, Any]) -> Found:
    """Reads a LatticeFlow evaluation file. Its key becomes the configName, and its description the spec's."""
    content = {key: each for key, each in value.items() if key not in ("key", "description", *_LATTICEFLOW_LABELS)}
    for key in filter(value.get, _LATTICEFLOW_LABELS):
        yield location.notice((*ROOT, key), "is left out: set it on the platform, where evalkeeper leaves it alone")
    yield from _bare(location, content, {"name": value.get("key"), "description": value.get("description")})


def _run_file(location: Location, value: dict[str, Any]) -> Found:
    """Reads a LatticeFlow run file, which holds an evaluation and, under `config`, the values to run it with."""
    given = value.get("config") or {}
    for each in _evaluation(
        Location(location.file, location.document, (*location.root, "evaluation"), ROOT), value["evaluation"]
    ):
        yield replace(each, values=given) if isinstance(each, ParsedObject) and given else each
        if isinstance(each, ParsedObject) and each.spec:
            parameters = each.spec.content.config_spec or ()
            errors = (
                value_errors(parameters, given) if isinstance(given, dict) else [FieldError((), "must be a mapping")]
            )
            yield from (location.finding(error.under("config")) for error in errors)
    for key in sorted(value.keys() - {"evaluation", "config"}):
        advice = _RUN_FILE_ADVICE.get(key, "is not managed by evalkeeper: create it on the platform")
        yield location.notice((key,), advice)


def _meant_as_ours(api_version: str) -> bool:
    """Says whether an apiVersion lacks its group, or has a typo of evalkeeper's group."""
    return "/" not in api_version or bool(get_close_matches(api_version.partition("/")[0], [GROUP], cutoff=0.8))


def _is_eval_config(value: Any) -> bool:
    """Says whether a value looks like an eval config, even with typos in its keys.

    A `project`, `dataset` or `version` alone is not enough, since another tool's file may have one.
    """
    if not isinstance(value, dict) or len(value) > 2 * len(ConfigTemplate.model_fields):
        return False
    # Allow typos only in a file with a version: a catalog's `projects` and `datasets` are not typos.
    cutoff = 0.8 if "version" in value else 1
    ours = {near for key in value for near in get_close_matches(key, ConfigTemplate.model_fields, n=1, cutoff=cutoff)}
    is_distinctive = len(ours) == len(value) or ours & _DISTINCTIVE_KEYS or str(value.get("version")) in ("1", "2", "3")
    has_a_main_key = ours & {"project", "dataset", *_DISTINCTIVE_KEYS}
    is_mostly_ours = len(ours) >= max(2, len(value) / 2)
    return bool(is_distinctive and has_a_main_key and is_mostly_ours)


def _manifest(location: Location, value: dict[str, Any]) -> Found:
    """Validates a manifest of one of evalkeeper's kinds."""
    yield from _ambiguities(location, location.document.ambiguities, location.document.renamed)
    if value.get("apiVersion") != API_VERSION:
        yield location.finding(FieldError(("apiVersion",), f"must be {API_VERSION}"), Code.UNSUPPORTED_VERSION)
        return
    kind = _KINDS.get(str(value.get("kind")))
    if kind is None:
        yield location.finding(FieldError(("kind",), f"unknown kind; {did_you_mean(str(value.get('kind')), _KINDS)}"))
        return
    spec = value.get("spec")
    around = {key: each for key, each in value.items() if key != "status"}
    manifest, errors = _validate(ManifestSchema, around | {"spec": {}} if isinstance(spec, dict) else around, ())
    parsed = None
    if isinstance(spec, dict):
        parsed, found = _validate(kind.spec, spec, kind.no_blanks)
        errors += (error.under("spec") for error in found)
    for error in errors:
        yield location.finding(_with_quoting_advice(error, location), _CODES.get(error.type, Code.INVALID_FIELD))
    if (
        isinstance(parsed, EvalConfigSpec)
        and isinstance(parsed.content, LatticeFlowEvaluation)
        and not parsed.platform_ref
    ):
        yield location.notice(("spec",), _NEEDS_LATTICEFLOW)
    meta = manifest.metadata if manifest else None
    if kind is EVAL_RUN and meta and HELM_HOOK in (meta.annotations or ()):
        yield location.notice(("metadata", "annotations", HELM_HOOK), _HELM_DOES_NOT_WAIT)
    if kind is EVAL_GATE and meta and len(meta.name or "") > MAX_GATE_NAME:
        yield location.finding(FieldError(("metadata", "name"), GATE_NAME_FITS["message"]))
    too_long = meta and len(meta.name or "") > MAX_ENTRY_NAME and NAME_FITS in kind.rules
    if too_long and isinstance(spec, dict) and not spec.get("configName"):
        yield location.finding(FieldError(("metadata", "name"), NAME_FITS["message"]))
    if meta is None:
        yield ParsedObject(location, kind, parsed)
    else:
        yield ParsedObject(location, kind, parsed, meta.name, meta.namespace or None, is_hook(meta.annotations or {}))


def _bare(location: Location, content: dict[str, Any], record: Mapping[str, Any]) -> Found:
    """Validates a bare config: an eval config file that is not a manifest.

    kubectl never reads such a file, so an unquoted number where text belongs is taken as text.
    """
    yield from _ambiguities(location, location.document.ambiguities)
    spec = json.loads(json.dumps({"content": content}))
    if isinstance(description := record.get("description"), str):
        spec["description"] = description

    def spelling(path: Path) -> str | None:
        return location.document.spelling((*location.root, *path[1:]))

    # A file that a program saved spells every unset field out, as `null` or as empty.
    for path, each in list(walk(spec, depth=4))[1:]:
        is_written_as_null = each is None and spelling(path)
        is_empty = each in ([], {}) and path[-1] not in ("thresholds", "config_spec")
        in_target = len(path) == 4 and path[1] == "targets"
        fields = ConfigTemplate.model_fields if len(path) == 2 else Target.model_fields if in_target else {}
        if (is_written_as_null or is_empty) and path[-1] in fields:
            del at(spec, path[:-1])[path[-1]]
            if path[-1] == "thresholds":
                yield location.notice(("spec", *path), "is null, so no run can fail")
    parsed, errors = _validate(EvalConfigSpec, spec, EVAL_CONFIG.no_blanks)
    if texts := {f.path: text for f in errors if f.type == "string_type" and (text := spelling(f.path))}:
        for path, text in texts.items():
            at(spec, path[:-1])[path[-1]] = text
            yield location.notice(("spec", *path), f'is read as the text "{text}"; in a manifest it would need quotes')
        parsed, errors = _validate(EvalConfigSpec, spec, EVAL_CONFIG.no_blanks)
    for error in errors:
        yield location.finding(error.under("spec"), _CODES.get(error.type, Code.INVALID_FIELD))
    name = record.get("name")
    yield ParsedObject(location, EVAL_CONFIG, parsed, name if isinstance(name, str) else None, bare=True)


def _validate(model: type[M], raw: dict[str, Any], no_blanks: tuple[Path, ...]) -> tuple[M | None, list[FieldError]]:
    """Validates as the API server would: a blank value is dropped, except at the paths in `no_blanks`."""
    parsed, errors = validate(model, raw)
    if errors and errors[0].type == "limit":
        return None, errors
    refused = list(blanks(raw, no_blanks))
    dropped = [f.path for f in errors if f.is_blank and f.path and not matches(f.path, no_blanks)]
    if dropped := [path for path in dropped if isinstance(path[-1], str)]:
        raw = json.loads(json.dumps(raw))
        for path in dropped:
            at(raw, path[:-1]).pop(path[-1], None)
        parsed, errors = validate(model, raw)
    known = {error.path for error in errors}
    errors += (blank for blank in refused if blank.path not in known)
    return None if errors else parsed, errors


def _ambiguities(location: Location, *groups: list[FieldError]) -> Iterator[LintFinding]:
    whole = Location(location.file, location.document)
    for error in (error for group in groups for error in group):
        if error.path[: len(location.root)] == location.root:
            yield whole.finding(error, Code.MALFORMED_YAML)


def _with_quoting_advice(error: FieldError, location: Location) -> FieldError:
    text = location.document.spelling((*location.root, *error.path))
    if error.type != "string_type" or not text:
        return error
    read = json.dumps(at(location.document.value, (*location.root, *error.path)))
    return FieldError(error.path, f'must be a string, and kubectl reads {text} as {read}: write "{text}"', error.type)

"""Checks a config against what the files' EvalConnections take and return, as far as that needs no platform."""

import hashlib
import json
from collections.abc import Iterator
from io import BytesIO
from typing import Any

from evalkeeper.authoring.findings import ParsedObject
from evalkeeper.authoring.namespaces import NamespaceObjects
from evalkeeper.domain.config.content import PartialConfig, RenderedConfig
from evalkeeper.domain.config.parameters import ROOT
from evalkeeper.domain.entities import Metric
from evalkeeper.domain.errors import FieldError
from evalkeeper.domain.interface import UNKNOWN, USAGE, Interface, missing_columns, unfilled_body, unfit_judge
from evalkeeper.resources.base import CONFIG_MAP, Kind
from evalkeeper.resources.evalconnection import EVAL_CONNECTION
from evalkeeper.resources.evaldataset import EVAL_DATASET
from evalkeeper.resources.published import PlatformRef


def check_interfaces(
    partial: PartialConfig, platform: PlatformRef | None, namespace: NamespaceObjects
) -> Iterator[FieldError]:
    content = partial.content
    if not isinstance(content, RenderedConfig):
        return

    def declared(kind: Kind[Any, Any], field: str) -> ParsedObject[Any] | None:
        """Where overlays repeat a name, it is not known which of them goes with this config."""
        found = namespace.entries(kind, platform).get(getattr(content, field), []) if partial.knows(field) else []
        return found[0] if len(found) == 1 and found[0].spec else None

    def interface(field: str) -> Interface:
        connection: Any = declared(EVAL_CONNECTION, field)
        return connection.spec.interface() if connection else UNKNOWN

    if cause := unfit_judge(content.judge_connection_id or "", interface("judge_connection_id")):
        yield FieldError((*ROOT, "judge_connection_id"), cause)
    if content.targets:
        return
    sut = interface("connection_id")
    dataset = declared(EVAL_DATASET, "dataset") if sut.reads else None
    if dataset and (cause := unfilled_body(content.connection_id or "", sut, _columns(dataset, namespace))):
        yield FieldError((*ROOT, "connection_id"), cause)
    for name in content.selections[0].metrics:
        if (scorer := name.partition("/")[0]) in USAGE:
            metric = Metric(name, required_columns=(scorer,))
            for cause in missing_columns(metric, None, sut if content.calls_a_model else None):
                yield FieldError((*ROOT, "metrics"), cause)


def _columns(dataset: ParsedObject[Any], namespace: NamespaceObjects) -> list[str] | None:
    """None where the rows are not in the files, or have a finding of their own. The reader is slow to import."""
    from evalkeeper.platform.catalog.declared import Declaration, read_declared
    from evalkeeper.platform.errors import InvalidInput

    spec: Any = dataset.spec
    try:
        content = json.dumps(spec.rows).encode() if spec.rows else None
        if (ref := spec.config_map_ref) and len(sources := namespace.sources(CONFIG_MAP, ref.name, dataset)) == 1:
            content = sources[0].content(ref.key)
        if content is None:
            return None
        declaration = Declaration.parse(spec.declaration("default", hashlib.sha256(content).hexdigest()))
        return read_declared(declaration, BytesIO(content))[0]
    except (InvalidInput, OSError):
        return None

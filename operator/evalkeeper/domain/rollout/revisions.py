"""Computes the digest that names a revision: a pod template, the content of its ConfigMaps and its image digests."""

import hashlib
import hmac
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple, Self

from evalkeeper.domain.digest import canonical_json, digest, short
from evalkeeper.domain.rollout.images import images_named, is_pinned, resolve_images
from evalkeeper.domain.rollout.stamp import Pins
from evalkeeper.domain.rollout.templates import (
    CONFIG_MAP_KIND,
    SECRET_KIND,
    Json,
    SourceRef,
    SourceUsage,
    annotations_of,
    labels_of,
    sources_read,
    template_parts,
)

UNTRACKED = "evalkeeper.dev/untracked"
#: These values take the place of a digest for a ConfigMap or Secret that is missing, or whose content is lost.
ABSENT, UNKNOWN = "absent", "unknown"

#: Helm changes these labels with each version of a chart.
_CHART_LABELS = ("helm.sh/chart", "app.kubernetes.io/version")
#: Kubernetes keeps this ConfigMap up to date, and mounts it into pods by itself.
_CLUSTER_CA = "kube-root-ca.crt"
_CONTENT_FIELDS = ("data", "binaryData")


def is_untracked(source: Json) -> bool:
    """Tells whether a ConfigMap or a Secret is left out of what is scored, so that it may change live."""
    if source.get("type") == "kubernetes.io/tls" or source["metadata"]["name"] == _CLUSTER_CA:
        return True
    return "true" in (annotations_of(source).get(UNTRACKED), labels_of(source).get(UNTRACKED))


@dataclass(frozen=True)
class Sources:
    """Holds the ConfigMaps and Secrets that a gate has read. An object that does not exist is left out."""

    found: Mapping[SourceRef, Json] = field(default_factory=dict, repr=False)
    #: The Secrets that the operator may not read.
    unreadable: frozenset[SourceRef] = frozenset()
    #: The operator's secret key for digests of Secrets. Without it, a digest cannot confirm a guessed value.
    key: bytes = field(default=b"", repr=False)

    def tracked(self, template: Json, kind: str | None = None) -> dict[SourceRef, SourceUsage]:
        return {
            ref: usage
            for ref, usage in sources_read(template["spec"]).items()
            if kind in (None, ref.kind) and ref not in self.unreadable
            if ref not in self.found or not is_untracked(self.found[ref])
        }

    def missing(self, template: Json) -> list[SourceRef]:
        """Lists the missing ConfigMaps and Secrets without which no pod of this template can start."""
        return [ref for ref, usage in self.tracked(template).items() if ref not in self.found and not usage.optional]

    def content(self, ref: SourceRef, usage: SourceUsage) -> dict[str, dict[str, str]]:
        """Returns the keys that the pod reads. To a pod, an optional source that is absent is an empty one."""
        source = self.found.get(ref, {})
        return {
            part: {key: it for key, it in source.get(part, {}).items() if usage.keys is None or key in usage.keys}
            for part in _CONTENT_FIELDS
        }

    def digest_of(self, ref: SourceRef, usage: SourceUsage) -> str:
        if ref not in self.found and not usage.optional:
            return ABSENT
        return self.sign(ref, [ref.name, self.content(ref, usage)])

    def sign(self, ref: SourceRef, content: object) -> str:
        key = self.key if ref.kind == SECRET_KIND else b""
        return hmac.new(key, canonical_json(content).encode(), hashlib.sha256).hexdigest()

    def secrets_digest(self, template: Json) -> str | None:
        read = {ref.name: self.digest_of(ref, usage) for ref, usage in self.tracked(template, SECRET_KIND).items()}
        return short(digest(read)) if read else None

    def last_written(self, template: Json, kind: str) -> datetime | None:
        """Returns when this template's ConfigMaps, or its Secrets, were last written, by the API server's record."""
        times = []
        for ref in self.tracked(template, kind).keys() & self.found.keys():
            metadata = self.found[ref]["metadata"]
            writes = (each.get("time") for each in metadata.get("managedFields", ()) if _writes_content(each))
            times += [metadata["creationTimestamp"], *filter(None, writes)]
        return datetime.fromisoformat(max(times)) if times else None


def _writes_content(manager: Json) -> bool:
    return any(f"f:{part}" in manager.get("fieldsV1", {}) for part in (*_CONTENT_FIELDS, "stringData"))


class Copy(NamedTuple):
    """Describes an immutable copy of a ConfigMap, with only the keys that the pod reads."""

    name: str
    original: str
    content: Json


@dataclass(frozen=True)
class RevisionInputs:
    """Holds the parts of a revision that are known before a pod has run, which is all but the digests of its images."""

    template: Json
    #: The digest of each ConfigMap's content, by its name.
    config_maps: Mapping[str, str]
    copies: tuple[Copy, ...] = ()

    @classmethod
    def read(cls, template: Json, sources: Sources, workload: str) -> Self:
        digests, copies = {}, []
        for ref, usage in sources.tracked(template, CONFIG_MAP_KIND).items():
            digests[ref.name] = content = sources.digest_of(ref, usage)
            if content != ABSENT:
                # Each workload has copies of its own, which are deleted with it.
                name = f"{ref.name[:230].rstrip('.-')}-pinned-{short(digest([workload, content]))}"
                copies.append(Copy(name, ref.name, sources.content(ref, usage)))
        return cls(template, digests, tuple(copies))

    @property
    def digest(self) -> str:
        return digest([template_parts(self.template), dict(self.config_maps)])

    @property
    def complete(self) -> bool:
        """Tells whether every ConfigMap that the template needs exists."""
        return ABSENT not in self.config_maps.values()

    @property
    def own_digests(self) -> list[str]:
        """Lists the containers whose image the user's template already names by digest."""
        return [name for name, image in images_named(self.template["spec"]).items() if is_pinned(image)]

    def pins(self, reported: Mapping[str, str]) -> Pins:
        """Returns the pins for these inputs.

        `reported` has the image ids of a pod that ran the template, by container.
        """
        images, digests = resolve_images(images_named(self.template["spec"]), reported)
        return Pins(images=images, digests=digests, copies={each.original: each.name for each in self.copies})

    def without_metadata(self, pins: Pins) -> str:
        """Returns a digest without labels and annotations. Revisions that share it share a rejection."""
        return self._likeness(pins, {"spec": template_parts(self.template)["spec"]})

    def without_chart_version(self, pins: Pins) -> str:
        """Returns a digest without the chart's version. Revisions that share it share an approval."""
        parts = template_parts(self.template)
        labels = {key: value for key, value in parts["labels"].items() if key not in _CHART_LABELS}
        return self._likeness(pins, parts | {"labels": labels})

    def _likeness(self, pins: Pins, parts: dict[str, Any]) -> str:
        return short(digest([parts, dict(self.config_maps), pins.digests]))


def revision_digest(inputs: str, pins: Pins) -> str:
    return digest([inputs, pins.digests])

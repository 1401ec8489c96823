"""A revision: all that decides what a pod answers. It is a pod template, image ids, ConfigMaps and Secrets."""

import hashlib
import hmac
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

from evalkeeper.domain.digest import canonical_json, digest, short

UNTRACKED = "evalkeeper.dev/untracked"
ABSENT = "absent"

_HASH_LABEL = "pod-template-hash"
_RESTARTED_AT = "kubectl.kubernetes.io/restartedAt"

Json = Mapping[str, Any]


def template_digest(template: Json, *, with_restart: bool = False) -> str:
    """A Deployment and its ReplicaSet give the same. `rollout restart` changes it only `with_restart`."""
    return short(digest(list(template_parts(template, with_restart=with_restart).values())))


def template_parts(template: Json, *, with_restart: bool = False) -> dict[str, Any]:
    """What its digest covers."""
    meta = template.get("metadata", {})
    labels = {key: value for key, value in meta.get("labels", {}).items() if key != _HASH_LABEL}
    annotations = {k: v for k, v in meta.get("annotations", {}).items() if with_restart or k != _RESTARTED_AT}
    return {"labels": labels, "annotations": annotations, "spec": template["spec"]}


class SourceRef(NamedTuple):
    kind: str
    name: str

    def __str__(self) -> str:
        return f"{self.kind} {self.name}"


def source_refs(pod_spec: Json) -> dict[SourceRef, bool]:
    """The ConfigMaps and Secrets that its containers can read, and whether a pod starts without each.

    Pull secrets and storage credentials are not among them: no container sees those.
    """
    optional: dict[SourceRef, bool] = {}
    for kind, ref in _references(pod_spec):
        if name := ref.get("name") or ref.get("secretName"):
            key = SourceRef(kind, name)
            optional[key] = optional.get(key, True) and bool(ref.get("optional"))
    return dict(sorted(optional.items()))


def _references(pod_spec: Json) -> Iterator[tuple[str, Json]]:
    places: list[Json] = []
    for container in (*pod_spec.get("initContainers", ()), *pod_spec["containers"]):
        places += container.get("envFrom", ())
        places += (each.get("valueFrom", {}) for each in container.get("env", ()))
    for volume in pod_spec.get("volumes", ()):
        places += (volume, *(volume.get("projected", {}).get("sources") or ()))
    for place in places:
        for kind, stem in (("ConfigMap", "configMap"), ("Secret", "secret")):
            yield from ((kind, place[key]) for key in (stem, f"{stem}Ref", f"{stem}KeyRef") if key in place)


def is_untracked(source: Json) -> bool:
    meta = source["metadata"]
    return "true" in (meta.get("annotations", {}).get(UNTRACKED), meta.get("labels", {}).get(UNTRACKED))


def content_digest(source: Json, key: bytes) -> str:
    """With the operator's secret `key`, a guess at a Secret's value cannot be checked against this, nor be tried out
    in another Secret."""
    content = [
        source["metadata"]["namespace"],
        source["metadata"]["name"],
        source.get("data", {}),
        source.get("binaryData", {}),
    ]
    return short(hmac.new(key, canonical_json(content).encode(), hashlib.sha256).hexdigest())


def last_written(source: Json) -> datetime | None:
    """When its content was last written, at the latest, by the API server's record. None without that record."""
    meta = source["metadata"]
    writers = [
        entry.get("time")
        for entry in meta.get("managedFields", ())
        if entry.get("fieldsV1", {}).keys() & {"f:data", "f:binaryData", "f:stringData"}
    ]
    if not all(writers) or (not writers and (source.get("data") or source.get("binaryData"))):
        return None
    return datetime.fromisoformat(max([meta["creationTimestamp"], *writers]))


@dataclass(frozen=True)
class Source:
    """A ConfigMap or a Secret, as it is now."""

    ref: SourceRef
    #: Of its content, or ABSENT.
    digest: str
    #: It has had this content at least since then. None if it has never been seen to exist.
    since: datetime | None = None
    #: A resourceVersion at which it had this content.
    version: int | None = None
    #: True if it has never had other content, and no pod starts without it.
    original: bool = False

    def precedes(self, created: datetime, version_before_start: int | None, started: datetime) -> bool:
        """Whether a pod has certainly had this content all along. A pod may read it at any time after its creation.

        Times have whole seconds, and one `kubectl apply` changes a ConfigMap and makes a pod within the same one.
        Then resourceVersions decide, which one etcd gives out in order.
        """
        if self.since is None or self.since < created or (self.original and self.since <= started):
            return True
        return self.version is not None and version_before_start is not None and self.version < version_before_start


def images_digest(image_ids: Mapping[str, str]) -> str:
    """By container. A runtime puts the registry before the digest, and a mirror changes that."""
    return short(digest({name: image.rpartition("@")[2] for name, image in image_ids.items()}))[:8]


def inputs_digest(template: str, sources: Iterable[Source]) -> str:
    """The part of a revision that is known without a pod."""
    return short(digest([template, sorted([*each.ref, each.digest] for each in sources)]))


def revision_id(inputs: str, images: str) -> str:
    return short(digest([inputs, images]))

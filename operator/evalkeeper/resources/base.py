"""Defines what every kind shares: its names, its metadata, and how a stored object is read."""

import json
import re
import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Annotated, Any, Generic, NamedTuple, TypeVar

from pydantic import ConfigDict, Field
from pydantic.alias_generators import to_camel

from evalkeeper.domain.config.fields import Explained
from evalkeeper.domain.config.parsing import StrictModel, dropped_blanks, parse
from evalkeeper.domain.errors import Path, Reason, invalid_fields
from evalkeeper.domain.status import StatusModel as StatusModel

GROUP = "evalkeeper.dev"
VERSION = "v1alpha1"
API_VERSION = f"{GROUP}/{VERSION}"
FINALIZER = f"{GROUP}/cleanup"
#: A Secret must have this label to be used. Otherwise, whoever may name a Secret in one of our kinds could have any
#: Secret of the namespace sent to a server of theirs.
CREDENTIALS_LABEL = f"{GROUP}/credentials"
#: A gate's copy of a ConfigMap has this label, and names its workload in this annotation, as in Deployment/bot.
COPY_LABEL, COPY_OWNER = f"{GROUP}/copy", f"{GROUP}/workload"
LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"


ObjectName = Annotated[
    str, Field(max_length=253, pattern=r"^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$"), Explained("must be an object's name")
]
DataKey = Annotated[
    str, Field(max_length=253, pattern=r"^[-._a-zA-Z0-9]+$"), Explained("must be a key of a ConfigMap or a Secret")
]


class Spec(StrictModel):
    model_config = ConfigDict(alias_generator=to_camel)


class Metadata(StatusModel):
    name: str
    namespace: str
    uid: str
    #: The generation is 0 for a kind that has none, such as ConfigMap.
    generation: int = 0
    resource_version: str
    creation_timestamp: datetime
    deletion_timestamp: datetime | None = None
    labels: dict[str, str] = Field(default_factory=dict)
    annotations: dict[str, str] = Field(default_factory=dict)
    finalizers: list[str] = Field(default_factory=list)


@dataclass(frozen=True)
class Column:
    name: str
    path: str
    type: str = "string"
    #: A wide column is shown only by `kubectl get -o wide`.
    wide: bool = False


SpecT = TypeVar("SpecT", bound=Spec)
StatusT = TypeVar("StatusT", bound=StatusModel)
Summariser = Callable[[Mapping[str, Any], Mapping[str, Any] | None], dict[str, Any]]


@dataclass(frozen=True, eq=False)
class Kind(Generic[SpecT, StatusT]):
    """Describes a namespaced kind of any API group.

    Objects of a kind that is not ours are read through `raw` and `meta`.
    """

    name: str
    spec: type[SpecT]
    status: type[StatusT]
    #: The group is empty for the core API.
    group: str = GROUP
    version: str = VERSION
    #: Only objects that match are watched and cached.
    label_selector: str = ""
    #: If this is set, only the objects' metadata is watched and cached.
    metadata_only: bool = False
    #: This function returns what the cache keeps of an object. It gets the object, and what was kept of it before.
    summarise: Summariser | None = None
    #: The cache keeps this field of the status compressed, because it is large and seldom read.
    packed: str = ""
    #: The remaining fields go into the CRD of a kind of our own.
    short_name: str = ""
    description: str = ""
    columns: tuple[Column, ...] = ()
    #: `--field-selector` can select by these fields.
    selectable: tuple[str, ...] = ()
    #: These CEL rules apply to the whole object.
    rules: tuple[dict[str, str], ...] = ()
    #: A blank value is refused at these places in the spec.
    no_blanks: tuple[Path, ...] = ()

    def pack(self, raw: dict[str, Any]) -> dict[str, Any]:
        """Compresses the status field that `packed` names, for the cache. `KubeObject.raw_status` undoes this."""
        if self.packed not in (status := raw.get("status", {})):
            return raw
        return raw | {"status": status | {self.packed: zlib.compress(json.dumps(status[self.packed]).encode())}}

    @cached_property
    def plural(self) -> str:
        """Returns the plural name, by the rule that Kubernetes' own kinds follow."""
        name = self.name.lower()
        return f"{name}es" if name.endswith("s") else re.sub(r"(?<=[^aeiou])y$", "ie", name) + "s"

    @property
    def api_version(self) -> str:
        return f"{self.group}/{self.version}".lstrip("/")


def foreign_kind(
    name: str, group: str, version: str, label_selector: str = "", summarise: Summariser | None = None
) -> Kind[Spec, StatusModel]:
    return Kind(name, Spec, StatusModel, group, version, label_selector, summarise=summarise)


def identity(raw: Mapping[str, Any], _: object = None) -> dict[str, Any]:
    """Returns the least that the cache can keep of an object.

    An annotation may copy the whole object, so none is kept.
    """
    kept = ("name", "namespace", "uid", "resourceVersion", "generation", "creationTimestamp")
    return {"metadata": {field: raw["metadata"][field] for field in kept if field in raw["metadata"]}}


def controller_of(raw: Mapping[str, Any]) -> Mapping[str, Any] | None:
    """Returns the entry of ownerReferences that names the object's controller."""
    return next((each for each in raw["metadata"].get("ownerReferences", ()) if each.get("controller")), None)


def _summarise_config_map(raw: Mapping[str, Any], _: object) -> dict[str, Any]:
    """Keeps a ConfigMap's identity, and its workload if it is a gate's copy.

    A copy is recognised by its label and annotation, since a restore from a backup may drop its ownerReferences.
    """
    kind, _, name = (raw["metadata"].get("annotations") or {}).get(COPY_OWNER, "").partition("/")
    is_a_copy = name and COPY_LABEL in (raw["metadata"].get("labels") or {})
    return identity(raw) | ({"owner": [kind, name]} if is_a_copy else {})


CONFIG_MAP = Kind("ConfigMap", Spec, StatusModel, "", "v1", metadata_only=True, summarise=_summarise_config_map)
#: Secrets are never watched, as that would need the right to list all of them.
SECRET = foreign_kind("Secret", "", "v1")


class KubeObject(Generic[SpecT, StatusT]):
    """Wraps an object as the API server holds it. Parts are parsed on demand, so a bad spec can still get a status."""

    def __init__(self, kind: Kind[SpecT, StatusT], raw: Mapping[str, Any]) -> None:
        self.kind = kind
        self.raw = raw

    @cached_property
    def meta(self) -> Metadata:
        return Metadata.model_validate(self.raw["metadata"])

    @cached_property
    def summary(self) -> Mapping[str, Any]:
        """Returns what the cache keeps of an object with a spec, also for one that comes from the API server."""
        return self.kind.summarise(self.raw, None) if self.kind.summarise and "spec" in self.raw else self.raw

    @cached_property
    def spec(self) -> SpecT:
        if dropped := list(dropped_blanks(self.applied_spec, self.raw["spec"], self.kind.no_blanks)):
            raise invalid_fields(Reason.INVALID_SPEC, (error.under("spec") for error in dropped))
        return parse(self.kind.spec, self.raw["spec"], "spec")

    @cached_property
    def status(self) -> StatusT:
        return self.kind.status.model_validate(self.raw_status)

    @property
    def raw_status(self) -> Mapping[str, Any]:
        status: dict[str, Any] = self.raw.get("status", {})
        packed = status.get(self.kind.packed)
        return status | {self.kind.packed: json.loads(zlib.decompress(packed))} if isinstance(packed, bytes) else status

    @cached_property
    def applied_spec(self) -> Mapping[str, Any]:
        """Returns the spec as it was last given to client-side `kubectl apply`, with the nulls that apply drops."""
        try:
            return dict(json.loads(self.meta.annotations[LAST_APPLIED])["spec"])
        except (KeyError, TypeError, ValueError):
            return {}

    @property
    def current(self) -> bool:
        """Tells whether the status describes the present spec."""
        return bool(self.raw.get("status", {}).get("observedGeneration") == self.raw["metadata"]["generation"])

    @property
    def stalled(self) -> bool:
        """Tells whether the object is stalled at its present generation."""
        status = self.raw.get("status", {})
        holding = [each["type"] for each in status.get("conditions", ()) if each["status"] == "True"]
        return "Stalled" in holding and self.current

    def __str__(self) -> str:
        return f"{self.kind.name} {self.raw['metadata']['name']}"


AnyObject = KubeObject[Any, Any]


class ObjectKey(NamedTuple):
    kind: Kind[Any, Any]
    namespace: str
    name: str

    @property
    def fields(self) -> dict[str, str]:
        """Returns the fields that name the object in a log record."""
        return {"kind": self.kind.name, "namespace": self.namespace, "object": self.name}

    def __str__(self) -> str:
        return f"{self.kind.name} {self.namespace}/{self.name}"


def key_of(obj: KubeObject[Any, Any]) -> ObjectKey:
    return ObjectKey(obj.kind, obj.raw["metadata"]["namespace"], obj.raw["metadata"]["name"])


def name_prefix(name: str) -> str:
    """Returns the `generateName` for an object that is named after another."""
    return f"{name[:50].rstrip('.-')}-"


def owned_by(owner: AnyObject) -> dict[str, Any]:
    """Returns the entry of ownerReferences that makes this object the controller of another."""
    names = {"apiVersion": owner.kind.api_version, "kind": owner.kind.name, "name": owner.meta.name}
    return names | {"uid": owner.meta.uid, "controller": True}

"""Defines the fields, rules and columns shared by the kinds that are published to a platform."""

from typing import Annotated, Any, Literal

from pydantic import Field

from evalkeeper.domain.config.fields import Name, immutable, rule
from evalkeeper.domain.datasets.declarations import EntryName
from evalkeeper.resources.base import Column, KubeObject, ObjectName, Spec
from evalkeeper.resources.conditions import Status

_NAME = "(has({0}.spec.configName) ? {0}.spec.configName : {0}.metadata.name)"
CONFIG_NAME_IS_IMMUTABLE = rule(
    f"{_NAME.format('self')} == {_NAME.format('oldSelf')}",
    "configName is immutable: create a new object to publish under another name",
    fieldPath=".spec.configName",
)

PLATFORM_IS_IMMUTABLE = immutable("platformRef")
MAX_ENTRY_NAME = 128
NAME_FITS = rule(
    f"has(self.spec.configName) || size(self.metadata.name) <= {MAX_ENTRY_NAME}",
    f"a name on the platform has at most {MAX_ENTRY_NAME} characters: shorten metadata.name, or set spec.configName",
)
URL_IS_HTTP = rule(
    r"!has(self.url) || self.url.matches(r'(?i)^\s*https?://[^/?#@:][^/?#@]*([/?][^#]*)?$')",
    "must be an http or https URL, with no credentials or fragment",
    fieldPath=".url",
)
NO_BLANKS = (("platformRef",),)

READY = Column("Ready", '.status.conditions[?(@.type=="Ready")].status')
FROZEN = Column("Frozen", ".status.frozen", "boolean")
REASON = Column("Reason", '.status.conditions[?(@.type=="Ready")].reason')
MESSAGE = Column("Message", '.status.conditions[?(@.type=="Ready")].message', wide=True)
AGE = Column("Age", ".metadata.creationTimestamp", "date")


class PlatformRef(Spec):
    """The EvalPlatform to publish to. Immutable. Without it, the operator's default platform."""

    name: ObjectName
    """The EvalPlatform's name, in this namespace."""


class PublishedSpec(Spec):
    platform_ref: PlatformRef | None = None
    config_name: Name | None = None
    """The name on the platform. Immutable. Defaults to metadata.name."""
    description: Annotated[str, Field(max_length=1000)] | None = None
    """A description for the platform's record. A marker that names the record's owner is added to it."""


class ConfigSpec(PublishedSpec):
    deletion_policy: Literal["Retain", "Delete"] = "Retain"
    """Whether deleting this object deletes its record. A record that is not ours, or that a run uses, stays."""


class EntrySpec(PublishedSpec):
    """Holds the fields that an EvalDataset and an EvalConnection share.

    They have no deletionPolicy. The record is always deleted with its object, or configs would go on using what git has
    dropped.
    """

    config_name: EntryName | None = None
    """The name by which configs refer to this object. Immutable. Defaults to metadata.name."""


class PublishedStatus(Status):
    config_id: str | None = None
    """The record's id on the platform."""
    published_generation: int | None = None
    """The generation that was last published. A record that differs at this generation has drifted."""


class EntryStatus(PublishedStatus):
    source: str | None = None
    """A fingerprint of what was last published, to detect a changed ConfigMap or Secret. It holds no secret value."""


def config_name(obj: KubeObject[Any, Any]) -> str:
    """Returns the object's name on the platform.

    It reads the raw spec, so an invalid object can still be cleaned up.
    """
    return str(obj.raw["spec"].get("configName") or obj.raw["metadata"]["name"])


def platform_name(obj: KubeObject[Any, Any]) -> str | None:
    name: str | None = obj.raw["spec"].get("platformRef", {}).get("name")
    return name

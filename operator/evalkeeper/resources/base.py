"""What every kind shares: naming, metadata, and how a stored object is read."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any, Generic, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic.alias_generators import to_camel

from evalkeeper.domain.fields import Closed, describe
from evalkeeper.domain.problems import Invalid, Reason

GROUP = "evalkeeper.dev"
VERSION = "v1alpha1"
API_VERSION = f"{GROUP}/{VERSION}"
FINALIZER = f"{GROUP}/cleanup"


class Spec(Closed):
    model_config = ConfigDict(alias_generator=to_camel)


class Observed(BaseModel):
    """What the operator or the API server writes. Fields from a later release are passed over."""

    model_config = ConfigDict(alias_generator=to_camel, validate_by_name=True, use_attribute_docstrings=True)

    def wire(self) -> dict[str, Any]:
        return self.model_dump(mode="json", by_alias=True, exclude_none=True)


class Metadata(Observed):
    name: str
    namespace: str
    uid: str
    generation: int
    resource_version: str
    creation_timestamp: datetime
    deletion_timestamp: datetime | None = None
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    finalizers: list[str] = []


@dataclass(frozen=True)
class Column:
    name: str
    path: str
    type: str = "string"
    #: Shown only by `kubectl get -o wide`.
    wide: bool = False


SpecT = TypeVar("SpecT", bound=Spec)
StatusT = TypeVar("StatusT", bound=Observed)


@dataclass(frozen=True, eq=False)
class Kind(Generic[SpecT, StatusT]):
    name: str
    short_name: str
    description: str
    spec: type[SpecT]
    status: type[StatusT]
    columns: tuple[Column, ...]
    #: CEL rules over the whole object.
    rules: tuple[dict[str, str], ...] = ()

    @property
    def plural(self) -> str:
        return f"{self.name.lower()}s"


class Stored(Generic[SpecT, StatusT]):
    """An object as the API server holds it. Parts are read on demand, so a bad spec still gets a status."""

    def __init__(self, kind: Kind[SpecT, StatusT], raw: Mapping[str, Any]) -> None:
        self.kind = kind
        self.raw = raw

    @cached_property
    def meta(self) -> Metadata:
        return Metadata.model_validate(self.raw["metadata"])

    @cached_property
    def spec(self) -> SpecT:
        try:
            return self.kind.spec.model_validate(self.raw["spec"])
        except ValidationError as error:
            raise Invalid(Reason.INVALID_SPEC, describe(error, "spec")) from None

    @cached_property
    def status(self) -> StatusT:
        return self.kind.status.model_validate(self.raw.get("status", {}))

    def __str__(self) -> str:
        return f"{self.kind.name} {self.raw['metadata']['name']}"

"""Models an EvalPlatform, which names a team's own platform, workspace and token."""

from collections.abc import Iterator
from typing import Annotated, Literal

from pydantic import ConfigDict, Field

from evalkeeper.domain.config.fields import Explained, Name, checked, rule
from evalkeeper.domain.connections.settings import CaBundle
from evalkeeper.domain.errors import FieldError
from evalkeeper.resources import published
from evalkeeper.resources.base import Column, Kind, KubeObject, ObjectName, Spec
from evalkeeper.resources.conditions import Status

_AI_APP = "aiApp is required for the provider latticeflow, and is for no other"
_WORKSPACE = "workspaceId is only for the provider aip"


class SecretRef(Spec):
    """The token, in a Secret of this namespace that is labelled evalkeeper.dev/credentials: "true"."""

    name: ObjectName
    """The Secret's name."""
    key: Annotated[str, Field(min_length=1, max_length=253)] = "token"
    """The key that holds the token."""


class EvalPlatformSpec(Spec):
    """Where the platform is, and how to log in."""

    model_config = ConfigDict(
        json_schema_extra=checked(
            rule("has(self.aiApp) == (self.provider == 'latticeflow')", _AI_APP, fieldPath=".aiApp"),
            rule("!has(self.workspaceId) || self.provider == 'aip'", _WORKSPACE, fieldPath=".workspaceId"),
        )
    )

    provider: Literal["aip", "latticeflow"] = "aip"
    """The API that the platform speaks. The built-in platform speaks aip."""
    url: Annotated[
        str,
        Field(max_length=300, pattern=r"^https?://[^\s/@?#]+(/[^\s?#]*)?$"),
        Explained("must be as in https://aip.example.com, with no user, password or query"),
    ]
    """The base URL. TLS is verified, and redirects are not followed."""
    token_secret_ref: SecretRef
    workspace_id: Name | None = None
    """The workspace that configs and runs go into."""
    ai_app: Name | None = None
    """For LatticeFlow: the key of the AI app that runs go into."""
    ca_bundle: CaBundle | None = None
    """PEM certificates of a private CA. With them, no other CA is trusted for this platform."""
    max_concurrent_runs: Annotated[int, Field(ge=1, le=100_000)] | None = None
    """The most runs that may be active on this platform at once. Further runs wait their turn, oldest first."""

    def field_errors(self) -> Iterator[FieldError]:
        if (self.ai_app is not None) != (self.provider == "latticeflow"):
            yield FieldError(("aiApp",), _AI_APP)
        if self.workspace_id and self.provider != "aip":
            yield FieldError(("workspaceId",), _WORKSPACE)
        if self.ca_bundle and not self.url.startswith("https:"):
            yield FieldError(("url",), "must be https, or the caBundle would protect nothing")


class EvalPlatformStatus(Status):
    """Whether the platform answers, and accepts the token."""


EVAL_PLATFORM = Kind(
    name="EvalPlatform",
    short_name="evp",
    description="An evaluation platform that the configs of this namespace can name in platformRef.",
    spec=EvalPlatformSpec,
    status=EvalPlatformStatus,
    no_blanks=(("workspaceId",),),
    columns=(
        published.READY,
        Column("Provider", ".spec.provider"),
        Column("Url", ".spec.url"),
        Column("Workspace", ".spec.workspaceId"),
        published.REASON,
        published.AGE,
        published.MESSAGE,
    ),
)
EvalPlatform = KubeObject[EvalPlatformSpec, EvalPlatformStatus]

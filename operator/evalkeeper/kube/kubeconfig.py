"""The cluster, user and namespace that kubectl would choose.

The Kubernetes client library's loader chooses otherwise: it takes the last `current-context` of a KUBECONFIG list,
and goes on as anonymous when a user is missing or its plugin fails.
"""

import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar
from urllib.parse import urlsplit

import yaml
from pydantic import (
    AfterValidator,
    Base64Str,
    BaseModel,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    model_validator,
)

SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")


class KubeconfigError(Exception):
    """Its text never quotes a value of the kubeconfig, which holds credentials."""


class NoContext(KubeconfigError):
    """Nothing names a cluster."""


def _beside_its_file(path: str, info: ValidationInfo) -> str:
    return str(Path(info.context or ".", path))


def _command(command: str, info: ValidationInfo) -> str:
    """A bare name is looked up in PATH."""
    return _beside_its_file(command, info) if os.sep in command else command


def _server(url: str) -> str:
    """It appears in messages, so it may hold no password."""
    with suppress(ValueError):
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and parts.username is None:
            return url
    raise ValueError("must be as in https://host:6443, with no user or password")


File = Annotated[str, AfterValidator(_beside_its_file)]


class _Section(BaseModel):
    model_config = ConfigDict(alias_generator=lambda name: name.replace("_", "-"), defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _blank_is_absent(cls, section: Any) -> Any:
        return {k: v for k, v in section.items() if v not in (None, "")} if isinstance(section, dict) else section


class ClusterEntry(_Section):
    server: Annotated[str, AfterValidator(_server)]
    certificate_authority: File | None = None
    certificate_authority_data: Base64Str | None = None
    insecure_skip_tls_verify: bool = False
    tls_server_name: str | None = None
    proxy_url: Annotated[str, Field(pattern=r"^https?://")] | None = None
    extensions: list[dict[str, Any]] = []

    @model_validator(mode="after")
    def _one_kind_of_trust(self) -> Self:
        if self.insecure_skip_tls_verify and (self.certificate_authority or self.certificate_authority_data):
            raise ValueError("it has both a certificate authority and insecure-skip-tls-verify")
        return self


class Variable(_Section):
    name: str
    value: str = ""


class ExecPlugin(_Section):
    command: Annotated[str, AfterValidator(_command)]
    api_version: str = Field(alias="apiVersion")
    args: list[str] = []
    env: list[Variable] = []
    install_hint: str = Field("", alias="installHint")
    provide_cluster_info: bool = Field(False, alias="provideClusterInfo")
    interactive_mode: Literal["Never", "IfAvailable", "Always"] = Field("IfAvailable", alias="interactiveMode")


class AuthProvider(_Section):
    #: kubectl has dropped the others for exec plugins.
    name: Literal["oidc"]
    config: dict[str, Any] = {}


class UserEntry(_Section):
    token: str | None = None
    token_file: File | None = Field(None, alias="tokenFile")
    username: str | None = None
    password: str = ""
    client_certificate: File | None = None
    client_certificate_data: Base64Str | None = None
    client_key: File | None = None
    client_key_data: Base64Str | None = None
    exec: ExecPlugin | None = None
    auth_provider: AuthProvider | None = None
    as_user: str | None = Field(None, alias="as")
    as_uid: str | None = None
    as_groups: list[str] = []
    as_user_extra: dict[str, list[str]] = {}

    @model_validator(mode="after")
    def _one_identity(self) -> Self:
        if self.username and (self.token or self.token_file):
            raise ValueError("it has both a token and a username")
        if self.exec and self.auth_provider:
            raise ValueError("it has both exec and auth-provider")
        if not self.as_user and (self.as_uid or self.as_groups or self.as_user_extra):
            raise ValueError("as-uid, as-groups and as-user-extra need `as`")
        if self.has_certificate and not (self.client_key or self.client_key_data):
            raise ValueError("its client certificate has no client-key")
        return self

    @property
    def has_certificate(self) -> bool:
        return bool(self.client_certificate or self.client_certificate_data)


class _Context(_Section):
    cluster: str
    user: str | None = None
    namespace: str | None = None


@dataclass(frozen=True)
class CurrentContext:
    #: None for a pod's own service account.
    context: str | None
    namespace: str
    cluster: ClusterEntry
    user: UserEntry = field(repr=False)


SectionT = TypeVar("SectionT", bound=_Section)


class _KubeconfigLoader(yaml.CSafeLoader):
    """Like kubectl's, it leaves a date as text."""


_KubeconfigLoader.add_constructor("tag:yaml.org,2002:timestamp", lambda _, node: node.value)


class _Merged:
    """Of a list of files, the first to give a name or a current-context wins. A missing file is skipped."""

    def __init__(self, files: list[Path]) -> None:
        self.current_context: str | None = None
        self._entries: dict[tuple[str, str], tuple[Path, Any]] = {}
        for file in files:
            try:
                self._add(file, next(filter(None, yaml.load_all(file.read_bytes(), _KubeconfigLoader)), {}))
            except FileNotFoundError:
                continue
            except OSError as error:
                raise KubeconfigError(f"cannot read {file}: {error.strerror}") from None
            except (yaml.YAMLError, AttributeError, KeyError, TypeError):
                raise KubeconfigError(f"{file} is not a valid kubeconfig") from None

    def _add(self, file: Path, document: Mapping[str, Any]) -> None:
        self.current_context = self.current_context or document.get("current-context") or None
        entries = {}
        for kind in ("context", "cluster", "user"):
            for entry in document.get(f"{kind}s") or ():
                if (key := (kind, entry["name"])) in entries:
                    raise KubeconfigError(f"{file} has two {kind}s named {entry['name']!r}")
                entries[key] = file, entry.get(kind) or {}
        self._entries = entries | self._entries

    def get(self, model: type[SectionT], kind: str, name: str) -> SectionT:
        if (kind, name) not in self._entries:
            raise KubeconfigError(f"the kubeconfig has no {kind} named {name!r}")
        file, section = self._entries[kind, name]
        try:
            return model.model_validate(section, context=file.absolute().parent)
        except ValidationError as invalid:
            error = invalid.errors()[0]
            cause = ": ".join(
                filter(None, (".".join(map(str, error["loc"])), error["msg"].removeprefix("Value error, ")))
            )
            raise KubeconfigError(f"cannot use the {kind} {name!r} in {file}: {cause}") from None


def select(context: str | None = None) -> CurrentContext:
    """The files of KUBECONFIG, or else ~/.kube/config; where those name no context, the pod's service account."""
    listed = os.environ.get("KUBECONFIG") or os.path.expanduser("~/.kube/config")  # noqa: PTH111 (no home is no error)
    merged = _Merged([Path(name) for name in listed.split(os.pathsep) if name])
    host, port = os.environ.get("KUBERNETES_SERVICE_HOST"), os.environ.get("KUBERNETES_SERVICE_PORT")
    in_a_pod = host and port and (SERVICE_ACCOUNT / "token").is_file()
    namespace = "default"
    if in_a_pod:
        namespace = os.environ.get("POD_NAMESPACE") or (SERVICE_ACCOUNT / "namespace").read_text().strip()
    if name := context or merged.current_context:
        chosen = merged.get(_Context, "context", name)
        user = merged.get(UserEntry, "user", chosen.user) if chosen.user else UserEntry.model_validate({})
        return CurrentContext(
            name, chosen.namespace or namespace, merged.get(ClusterEntry, "cluster", chosen.cluster), user
        )
    if not (host and in_a_pod):
        raise NoContext(f"no cluster to talk to: set KUBECONFIG, or --context ({listed} has no current-context)")
    server = f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}"
    cluster = ClusterEntry.model_validate(
        {"server": server, "certificate-authority": "ca.crt"}, context=SERVICE_ACCOUNT
    )
    return CurrentContext(
        None, namespace, cluster, UserEntry.model_validate({"tokenFile": "token"}, context=SERVICE_ACCOUNT)
    )

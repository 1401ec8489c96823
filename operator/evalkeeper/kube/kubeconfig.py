"""Chooses the cluster, user and namespace that kubectl would.

The `kubernetes` package merges the files and finds a pod's service account. This module adds the checks that kubectl
makes and the package does not. The package is slow to import, so each function imports it only when it has work for it.
"""

import os
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self, TypeVar
from urllib.parse import urlsplit

import yaml
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, model_validator

if TYPE_CHECKING:
    from kubernetes.config.kube_config import ConfigNode

SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")


class KubeconfigError(Exception):
    """The kubeconfig cannot be used. The message never quotes a credential."""


class NoContext(KubeconfigError):
    """No kubeconfig names a cluster, and the process does not run in a pod."""


def _check_server(url: str) -> str:
    """Refuses a URL that is malformed, or that holds a password, since messages quote the URL."""
    with suppress(ValueError):
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and parts.username is None:
            return url
    raise ValueError("must be as in https://host:6443, with no user or password")


class _Section(BaseModel):
    """A section declares the keys that we support, so that a bad value is refused by name and never quoted."""

    model_config = ConfigDict(alias_generator=lambda name: name.replace("_", "-"), defer_build=True)

    #: Relative paths start from this folder, which holds the file that the section came from.
    folder: str = Field("", exclude=True)

    @model_validator(mode="before")
    @classmethod
    def _drop_blank_values(cls, section: Any) -> Any:
        return {k: v for k, v in section.items() if v not in (None, "")} if isinstance(section, dict) else section

    def as_dict(self) -> dict[str, Any]:
        """Returns the section with the keys that a kubeconfig uses."""
        return self.model_dump(by_alias=True, exclude_none=True)


class ClusterEntry(_Section):
    server: Annotated[str, AfterValidator(_check_server)]
    certificate_authority: str | None = None
    certificate_authority_data: str | None = None
    insecure_skip_tls_verify: bool = False
    tls_server_name: str | None = None
    proxy_url: Annotated[str, Field(pattern=r"^https?://")] | None = None
    extensions: list[dict[str, Any]] = []

    @model_validator(mode="after")
    def _refuse_contradictions(self) -> Self:
        if self.insecure_skip_tls_verify and (self.certificate_authority or self.certificate_authority_data):
            raise ValueError("it has both a certificate authority and insecure-skip-tls-verify")
        return self


class PluginVariable(_Section):
    name: str
    value: str = ""


class ExecPlugin(_Section):
    command: str
    api_version: str = Field(alias="apiVersion")
    args: list[str] = []
    env: list[PluginVariable] = []
    install_hint: str = Field("", alias="installHint")
    provide_cluster_info: bool = Field(False, alias="provideClusterInfo")
    interactive_mode: Literal["Never", "IfAvailable", "Always"] = Field("IfAvailable", alias="interactiveMode")


class AuthProvider(_Section):
    #: kubectl has replaced every other provider with an exec plugin.
    name: Literal["oidc"]
    config: dict[str, Any] = {}


class UserEntry(_Section):
    token: str | None = None
    token_file: str | None = Field(None, alias="tokenFile")
    username: str | None = None
    password: str = ""
    client_certificate: str | None = None
    client_certificate_data: str | None = None
    client_key: str | None = None
    client_key_data: str | None = None
    #: These two are kept from the package's loader, which would run the plugin or renew the provider's token.
    exec: ExecPlugin | None = Field(None, exclude=True)
    auth_provider: AuthProvider | None = Field(None, exclude=True)
    as_user: str | None = Field(None, alias="as")
    as_uid: str | None = None
    as_groups: list[str] = []
    as_user_extra: dict[str, list[str]] = {}

    @model_validator(mode="after")
    def _refuse_contradictions(self) -> Self:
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


class _ContextEntry(_Section):
    cluster: str
    user: str | None = None
    namespace: str | None = None


@dataclass(frozen=True)
class CurrentContext:
    #: This is the context's name, or None for a pod's own service account.
    context: str | None
    namespace: str
    cluster: ClusterEntry
    user: UserEntry = field(repr=False)


def select(context: str | None = None) -> CurrentContext:
    """Returns the named or current context of KUBECONFIG or ~/.kube/config, or else the pod's service account."""
    listed = os.environ.get("KUBECONFIG") or os.path.expanduser("~/.kube/config")  # noqa: PTH111 (Path raises if there is no home)
    files = {path: _read(path) for path in listed.split(os.pathsep) if path}
    # The first file that sets a current-context wins. The package would take the last.
    name = context or next(filter(None, (document.get("current-context") for document in files.values())), None)
    has_service = os.environ.get("KUBERNETES_SERVICE_HOST") and os.environ.get("KUBERNETES_SERVICE_PORT")
    in_a_pod = has_service and (SERVICE_ACCOUNT / "token").is_file()
    namespace = "default"
    if in_a_pod:
        namespace = os.environ.get("POD_NAMESPACE") or (SERVICE_ACCOUNT / "namespace").read_text().strip()
    if name:
        merged = _merge(files)
        chosen = _find(merged, _ContextEntry, "context", name)
        user = _find(merged, UserEntry, "user", chosen.user) if chosen.user else UserEntry.model_validate({})
        cluster = _find(merged, ClusterEntry, "cluster", chosen.cluster)
        return CurrentContext(name, chosen.namespace or namespace, cluster, user)
    if in_a_pod:
        return _service_account(namespace)
    raise NoContext(f"no cluster to talk to: set KUBECONFIG, or --context ({listed} has no current-context)")


class _KubeconfigYaml(yaml.CSafeLoader):
    """This loader leaves a date as text, as kubectl does."""


_KubeconfigYaml.add_constructor("tag:yaml.org,2002:timestamp", lambda _, node: node.value)


def _read(path: str) -> dict[str, Any]:
    """Parses one file. Unlike the package, it accepts an empty file, a closing `---` and JSON indented with tabs."""
    try:
        document: dict[str, Any] = next(filter(None, yaml.load_all(Path(path).read_bytes(), _KubeconfigYaml)), {})
        for kind in ("contexts", "clusters", "users"):
            for name, count in Counter(entry["name"] for entry in document.get(kind) or ()).items():
                if count > 1:
                    raise KubeconfigError(f"{path} has two {kind} named {name!r}")
    except FileNotFoundError:
        return {}
    except OSError as error:
        raise KubeconfigError(f"cannot read {path}: {error.strerror}") from None
    except (yaml.YAMLError, AttributeError, KeyError, TypeError):
        raise KubeconfigError(f"{path} is not a valid kubeconfig") from None
    return document


def _merge(files: dict[str, dict[str, Any]]) -> "ConfigNode":
    """Merges the files, so that the first entry of each name wins and remembers which file it came from."""
    from kubernetes.config.kube_config import ConfigNode, KubeConfigMerger

    merger = KubeConfigMerger("")
    merger.config_merged = merged = ConfigNode("kubeconfig", {"contexts": [], "clusters": [], "users": []})
    for path, document in files.items():
        for kind in merged.value:
            # The package's error for a null name would quote the whole entry, with its credentials.
            merger._merge(kind, [entry for entry in document.get(kind) or () if entry["name"] is not None], path)
    return merged


SectionT = TypeVar("SectionT", bound=_Section)


def _find(merged: "ConfigNode", model: type[SectionT], kind: str, name: str) -> SectionT:
    """Returns the checked entry of that name. For a missing user, the package would go on as anonymous."""
    entry = merged[f"{kind}s"].get_with_name(name, safe=True)
    if entry is None:
        raise KubeconfigError(f"the kubeconfig has no {kind} named {name!r}")
    try:
        section = model.model_validate(entry.safe_get(kind) or {})
    except ValidationError as invalid:
        error = invalid.errors()[0]
        key, problem = ".".join(map(str, error["loc"])), error["msg"].removeprefix("Value error, ")
        cause = f"{key}: {problem}" if key else problem
        raise KubeconfigError(f"cannot use the {kind} {name!r} in {entry.path}: {cause}") from None
    section.folder = str(Path(entry.path).absolute().parent)
    return section


def _service_account(namespace: str) -> CurrentContext:
    from kubernetes.client import Configuration
    from kubernetes.config import ConfigException
    from kubernetes.config.incluster_config import InClusterConfigLoader

    token_file, found = str(SERVICE_ACCOUNT / "token"), Configuration()
    try:
        InClusterConfigLoader(token_file, str(SERVICE_ACCOUNT / "ca.crt")).load_and_set(found)
    except (ConfigException, OSError) as error:
        raise KubeconfigError(f"cannot use the pod's service account in {SERVICE_ACCOUNT}: {error}") from None
    cluster = ClusterEntry.model_validate({"server": found.host, "certificate-authority": found.ssl_ca_cert})
    return CurrentContext(None, namespace, cluster, UserEntry.model_validate({"tokenFile": token_file}))

"""Names the objects through which the API server calls the gate's webhooks, and reads the configuration."""

from urllib.parse import urlsplit

from evalkeeper.kube.client import Json

GROUP = "admissionregistration.k8s.io"
PLURAL = "mutatingwebhookconfigurations"
PATH = f"/apis/{GROUP}/v1/{PLURAL}"
#: No ConfigMap or Secret may have this name: kustomize would rewrite the role's `resourceNames` to its hashed name.
DEFAULT_NAME = "evalkeeper-webhooks"
CERTIFICATE_SECRET = "evalkeeper-webhook-certificate"
#: In a dry run, a webhook only writes its version into this annotation. `doctor` learns from it that the call arrived.
PROBE = "evalkeeper.dev/probe"


def client_configs(configuration: Json) -> list[Json]:
    return [webhook["clientConfig"] for webhook in configuration.get("webhooks", ())]


def host_of(client_config: Json) -> str:
    """Returns the name that the API server expects in the webhook's certificate."""
    if service := client_config.get("service"):
        return f"{service['name']}.{service['namespace']}.svc"
    return urlsplit(client_config["url"]).hostname or ""

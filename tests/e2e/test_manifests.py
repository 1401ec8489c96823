"""The shipped manifests, against the real API server."""

import pytest
import yaml

from evalkeeper.sandbox.assets import MANIFESTS
from evalkeeper.sandbox.kubectl import Kubectl
from evalkeeper.sandbox.services import EVALKEEPER, SYSTEM_NAMESPACE, Service
from support.installs import charted, kustomized, one, yaml_objects


def built(cluster, folder):
    return yaml_objects(cluster.kubectl("kustomize", MANIFESTS / folder))


def pods(cluster, folder):
    return [each["spec"]["template"]["spec"] for each in built(cluster, folder) if each["kind"] == "Deployment"]


@pytest.mark.parametrize("folder", ["base", "platform"])
def test_the_api_server_takes_them_without_a_warning_and_they_hold_no_secret(cluster, folder):
    flags = ("--dry-run=server", "--validate=strict", "--warnings-as-errors")
    cluster.kubectl.within(SYSTEM_NAMESPACE)("apply", "-k", MANIFESTS / folder, *flags)
    assert "Secret" not in [each["kind"] for each in built(cluster, folder)]


def test_the_pods_meet_the_restricted_level_which_the_namespace_enforces(cluster):
    def admit(spec):
        pod = yaml.safe_dump({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "probe"}, "spec": spec})
        return cluster.kubectl.within(SYSTEM_NAMESPACE).attempt("create", "--dry-run=server", "-f", "-", stdin=pod)

    operator, platform = pods(cluster, "platform")
    assert (admit(operator).returncode, admit(platform).returncode) == (0, 0)
    assert "violates PodSecurity" in admit(operator | {"securityContext": {}}).stderr


@pytest.mark.parametrize(
    "question",
    [
        "watch secrets -n default",
        "patch evalplatforms -n default",
        "list secrets -n evalkeeper-system",
        "patch evalgates -n default",
        "create deployments -n default",
        "delete deployments -n default",
        "delete replicasets -n default",
        "patch configmaps -n default",
        "create pods --subresource=exec -n default",
        "update secrets/evalkeeper-token -n evalkeeper-system",
        "create mutatingwebhookconfigurations",
        "patch mutatingwebhookconfigurations/another",
        "create secrets -n default",
        "create services -n default",
        "create endpointslices -n default",
        "delete evalconfigs -n default",
        "list namespaces",
        "get namespaces/default -n default",
        "list customresourcedefinitions",
    ],
)
def test_the_operator_has_no_right_that_it_does_not_need(cluster, operator_kubeconfig, question):
    operator = Kubectl(cluster.kubectl.binary, operator_kubeconfig)
    assert operator.attempt("auth", "can-i", *question.split()).stdout.strip() == "no"


@pytest.mark.parametrize(("role", "may_create"), [("view", "no"), ("edit", "yes"), ("admin", "yes")])
def test_users_roles_are_aggregated_and_cannot_forge_a_verdict(cluster, role, may_create):
    kubectl = cluster.kubectl
    labels = kubectl.get("clusterrole", f"evalkeeper-{role}")["metadata"]["labels"]
    (selector,) = kubectl.get("clusterrole", role)["aggregationRule"]["clusterRoleSelectors"]
    assert selector["matchLabels"].items() <= labels.items()
    kubectl("create", "rolebinding", role, f"--clusterrole=evalkeeper-{role}", f"--user={role}")

    def may(*question):
        return kubectl.attempt("auth", "can-i", *question, f"--as={role}").stdout.strip()

    assert (may("list", "evalruns"), may("create", "evalruns")) == ("yes", may_create)
    assert {may(verb, "evalplatforms") for verb in ("create", "patch")} == {"yes" if role == "admin" else "no"}
    assert may("patch", "evalruns", "--subresource=status") == "no"


def test_each_container_starts_with_its_own_arguments_and_answers_its_probes(
    cluster, operator_kubeconfig, platform, tmp_path
):
    (tmp_path / "token").write_text("a-token")
    env = {"KUBECONFIG": str(operator_kubeconfig), "AIP_TOKEN_FILE": str(tmp_path / "token")}
    env["AIP_API_URL"] = platform.url
    local = {"0.0.0.0": "127.0.0.1", "8080": "{port}", "8000": "{port}", "10250": "0", "/data": str(tmp_path / "data")}
    for pod in pods(cluster, "platform"):
        (container,) = pod["containers"]
        args = ["=".join(local.get(part, part) for part in arg.split("=")) for arg in container["args"]]
        if args[0] == "operator":
            args.append(f"--namespace={SYSTEM_NAMESPACE}")
        with Service(args[0], [*EVALKEEPER, *args], tmp_path, env) as up:
            for probe in ("startupProbe", "livenessProbe", "readinessProbe"):
                up.health = container[probe]["httpGet"]["path"]
                up.wait_ready()
            up.signal_stop()
            assert up.wait() == 0


def test_only_the_webhooks_of_a_namespaced_install_are_cluster_wide_and_they_follow_its_namespace(tmp_path):
    for objects in (kustomized(tmp_path, resources=["namespaced"], namespace="a"), charted({"namespaced": True}, "a")):
        wide = [each for each in objects if each["kind"].startswith(("Cluster", "Mutating", "Validating"))]
        assert {each["metadata"]["name"] for each in wide} == {"evalkeeper-webhooks-a"}
        assert {each["metadata"].get("namespace") for each in objects if each not in wide} == {"a"}
        for webhook in one(wide, "MutatingWebhookConfiguration", "evalkeeper-webhooks-a")["webhooks"]:
            assert webhook["namespaceSelector"] == {"matchLabels": {"kubernetes.io/metadata.name": "a"}}
            assert webhook["clientConfig"]["service"]["namespace"] == "a"

"""The chart, as it renders."""

import json
import re
import subprocess

import pytest
import yaml

from evalkeeper import __version__
from evalkeeper.kube.rights import candidate_service_rights, operator_rights, webhook_rights
from evalkeeper.resources.crd import crd_stream
from evalkeeper.sandbox.assets import MANIFESTS
from evalkeeper.sandbox.services import SYSTEM_NAMESPACE
from support.installs import CHART, charted, helm_template, hosted_recipe, kustomized, one
from support.linting import invoke
from support.programs import helm

HOSTED = {"type": "hosted", "hosted": {"url": "https://aip.example.com"}, "workspaceId": "my-workspace"}
MONITORING = {part: {"enabled": True} for part in ("serviceMonitor", "alerts", "dashboard")}
#: The chart's values, and the kustomization that does the same.
TWINS = {
    "sqlite": ({}, {"resources": ["platform"]}),
    "postgres": ({"platform": {"type": "postgres"}}, {"resources": ["postgres"]}),
    "hosted": ({"platform": HOSTED}, hosted_recipe()),
    "no platform": ({"platform": {"type": "none"}}, {"resources": ["base"]}),
    "namespaced": (
        {"namespaced": True, "platform": {"type": "none"}},
        {"resources": ["namespaced"], "namespace": SYSTEM_NAMESPACE},
    ),
    "openshift": ({"openshift": True}, {"resources": ["platform"], "components": ["openshift"]}),
    "candidate services": (
        {"operator": {"candidateServices": True}},
        {"resources": ["platform"], "components": ["candidate-services"]},
    ),
    "namespaced candidate services": (
        {"namespaced": True, "platform": {"type": "none"}, "operator": {"candidateServices": True}},
        {"resources": ["namespaced"], "namespace": SYSTEM_NAMESPACE, "components": ["candidate-services"]},
    ),
    "monitoring": ({"monitoring": MONITORING}, {"resources": ["platform", "monitoring"]}),
}


def without_the_tools_own_marks(objects):
    """Each tool has its own labels, and its own way to keep an object and to restart pods on new settings."""
    by_name = {}
    for each in json.loads(re.sub(r"\bevalkeeper-[2-9bcdfghkmt]{10}\b", "evalkeeper", json.dumps(objects))):
        meta = each["metadata"]
        for label in ("helm.sh/chart", "app.kubernetes.io/managed-by", "app.kubernetes.io/version"):
            meta.get("labels", {}).pop(label, None)
        meta.get("annotations", {}).pop("helm.sh/resource-policy", None)
        if each["kind"] == "CustomResourceDefinition":
            meta.pop("annotations", None)
        if each["kind"].startswith("ValidatingAdmissionPolicy"):
            meta.pop("namespace", None)  # kustomize takes these kinds for namespaced, and the API server ignores that
        if each["kind"] == "ConfigMap":
            meta.get("labels", {}).pop("app.kubernetes.io/name", None)  # a user's own has none
            meta.setdefault("labels", {})
        if each["kind"] == "Deployment":
            pod = each["spec"]["template"]["metadata"]
            if pod.get("annotations", {}).pop("checksum/settings", None) and not pod["annotations"]:
                del pod["annotations"]
        by_name[each["kind"], meta["name"]] = each
    by_name.pop(("Namespace", SYSTEM_NAMESPACE), None)  # Helm's release lives in it
    return by_name


@pytest.mark.parametrize(("values", "kustomization"), TWINS.values(), ids=TWINS)
def test_the_chart_and_kustomize_render_the_same_objects(values, kustomization, tmp_path):
    by_chart = without_the_tools_own_marks(charted(values))
    by_kustomize = without_the_tools_own_marks(kustomized(tmp_path, **kustomization))
    assert by_chart.keys() == by_kustomize.keys()
    for name in by_chart:
        assert by_chart[name] == by_kustomize[name], f"{name}; if it is copied into the chart, run `make crds`"


def test_it_lints_and_has_the_projects_version():
    subprocess.run([helm(), "lint", "--strict", CHART], check=True)
    chart = yaml.safe_load((CHART / "Chart.yaml").read_text())
    assert (chart["version"], chart["appVersion"]) == (__version__, __version__)
    assert (CHART / "files" / "crds.yaml").read_text() == crd_stream(), "run `make crds`"


def test_the_command_and_every_image_in_the_manifests_and_docs_have_the_projects_version():
    assert invoke("--version").stdout == f"evalkeeper {__version__}\n"
    files = [*MANIFESTS.rglob("*.yaml"), *(MANIFESTS.parent / "docs").rglob("*.md"), MANIFESTS.parent / "README.md"]
    files.remove(MANIFESTS.parent / "docs" / "development.md")  # it builds the release before too, to test the upgrade
    tag = re.compile(r"(?:localhost/evalkeeper:|\$IMAGE:|newTag: )(\d+\.\d+\.\d+)")
    assert {found for file in files for found in tag.findall(file.read_text())} == {__version__}


def test_it_renders_the_same_every_time_and_makes_no_secret():
    values = {"monitoring": MONITORING, "commonLabels": {"team": "ml", "tier": "1"}}
    assert helm_template(values).stdout == helm_template(values).stdout
    assert "Secret" not in {each["kind"] for each in charted(values)}
    templates = "".join(path.read_text() for path in (CHART / "templates").iterdir())
    assert not re.search(r"\b(lookup|rand[A-Z]\w*|uuidv4|now|gen[A-Z]\w*|Capabilities|Revision)\b", templates)


@pytest.mark.parametrize(("component", "name"), [("operator", "evalkeeper"), ("platform", "evalkeeper-platform")])
def test_values_reach_the_pods(component, name):
    scheduling = {
        "nodeSelector": {"pool": "ml"},
        "tolerations": [{"key": "gpu", "operator": "Exists"}],
        "affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [{"topologyKey": "zone"}]}},
        "topologySpreadConstraints": [{"topologyKey": "zone", "maxSkew": 2, "whenUnsatisfiable": "DoNotSchedule"}],
        "priorityClassName": "high",
    }
    own = {
        "resources": {"limits": {"memory": "2Gi"}},
        "extraArgs": ["--more=a: b"],
        "extraEnv": [{"name": "SSL_CERT_FILE", "value": "/ca/ca.crt"}],
        "extraVolumes": [{"name": "ca", "configMap": {"name": "ca"}}],
        "extraVolumeMounts": [{"name": "ca", "mountPath": "/ca"}],
        "podLabels": {"mesh": "off"},
        "podAnnotations": {"note": "{{ text }}"},
    }
    image = {
        "repository": "host:5000/a/b",
        "digest": f"sha256:{'0' * 64}",
        "pullPolicy": "Always",
        "pullSecrets": ["123"],
    }
    values = {"image": image, "tokenSecret": {"name": "123", "key": "key"}, component: own | scheduling}
    template = one(charted(values | {"commonLabels": {"team": "ml"}}), "Deployment", name)["spec"]["template"]
    pod, (container,) = template["spec"], template["spec"]["containers"]
    assert {key: pod[key] for key in scheduling} == scheduling
    assert (container["image"], container["imagePullPolicy"]) == (f"host:5000/a/b@sha256:{'0' * 64}", "Always")
    assert (pod["imagePullSecrets"], pod["volumes"][-2]["secret"]["secretName"]) == ([{"name": "123"}], "123")
    assert container["env"] == [{"name": "AIP_TOKEN_FILE", "value": "/var/run/evalkeeper/key"}, *own["extraEnv"]]
    assert (container["args"][-1], container["resources"]["limits"]) == ("--more=a: b", {"memory": "2Gi"})
    assert (pod["volumes"][-1:], container["volumeMounts"][-1:]) == (own["extraVolumes"], own["extraVolumeMounts"])
    assert {"mesh": "off", "team": "ml"}.items() <= template["metadata"]["labels"].items()
    assert template["metadata"]["annotations"]["note"] == "{{ text }}"


def test_existing_storage_and_secrets_are_used():
    objects = charted({"platform": {"sqlite": {"existingClaim": "mine"}, "modelKeysSecret": "keys"}})
    pod = one(objects, "Deployment", "evalkeeper-platform")["spec"]["template"]["spec"]
    assert "PersistentVolumeClaim" not in {each["kind"] for each in objects}
    assert pod["volumes"][0]["persistentVolumeClaim"] == {"claimName": "mine"}
    assert pod["containers"][0]["envFrom"][0]["secretRef"]["name"] == "keys"
    secret = {"name": "cnpg-app", "key": "uri"}
    objects = charted({"platform": {"type": "postgres", "postgres": {"urlSecret": secret}}})
    (container,) = one(objects, "Deployment", "evalkeeper-platform")["spec"]["template"]["spec"]["containers"]
    assert container["env"][0]["valueFrom"]["secretKeyRef"] == secret


def test_the_host_list_reaches_the_platform():
    hosts = ["api.example.com", "*.svc.cluster.local", "10.0.0.0/8", "fd00::/8"]
    pod = one(charted({"platform": {"allowHosts": hosts}}), "Deployment", "evalkeeper-platform")["spec"]["template"]
    assert pod["spec"]["containers"][0]["args"][-4:] == [f"--allow-host={host}" for host in hosts]


def test_a_changed_platform_restarts_the_operator():
    def pod(values):
        return one(charted(values), "Deployment", "evalkeeper")["spec"]["template"]

    assert pod({"platform": HOSTED}) != pod({"platform": HOSTED | {"workspaceId": "another"}})


@pytest.mark.parametrize(
    ("values", "named"),
    [
        ({"platform": {"type": "mysql"}}, "/platform/type"),
        ({"platform": {"type": "hosted"}}, "/platform/hosted/url"),
        ({"operator": {"extraEnv": [{"name": "A", "value": 1}]}}, "/operator/extraEnv/0/value"),
        ({"platform": HOSTED | {"hosted": {"url": "aip.example.com"}}}, "/platform/hosted/url"),
        ({"platform": {"sqlite": {"size": 10}}}, "/platform/sqlite/size"),
        ({"platform": {"replicas": 2}}, "'replicas' not allowed"),
        ({"operator": {"replica": 1}}, "'replica' not allowed"),
        ({"operator": {"replicas": -1}}, "/operator/replicas"),
        ({"operator": {"resources": {"limits": {"memory": "512m"}}}}, "/operator/resources/limits/memory"),
        ({"operator": {"podLabels": {"app.kubernetes.io/name": "x"}}}, "app.kubernetes.io/name"),
        ({"image": {"tag": 1.10}}, "/image/tag"),
        ({"image": {"repository": "a/b:1.0"}}, "/image/repository"),
        ({"operator": {"webhookPort": 443}}, "/operator/webhookPort"),
        ({"namespaced": "false"}, "/namespaced"),
        ({"tokenSecret": {"name": ""}}, "/tokenSecret/name"),
        ({"monitoring": {"enabled": True}}, "'enabled' not allowed"),
    ],
)
def test_a_wrong_value_is_refused_by_the_schema(values, named):
    refusal = helm_template(values).stderr
    assert "don't meet the specifications of the schema" in refusal
    assert named in refusal


def test_a_hosted_url_that_would_be_ignored_is_refused():
    assert "set platform.type to hosted" in helm_template({"platform": {"hosted": HOSTED["hosted"]}}).stderr


def test_on_the_hosts_network_the_webhooks_need_another_port_than_the_kubelets():
    assert "set operator.webhookPort" in helm_template({"operator": {"hostNetwork": True}}).stderr
    objects = charted({"operator": {"hostNetwork": True, "webhookPort": 10260, "metricsPort": 10261}})
    pod = one(objects, "Deployment", "evalkeeper")["spec"]["template"]["spec"]
    (container,) = pod["containers"]
    assert (pod["hostNetwork"], pod["dnsPolicy"]) == (True, "ClusterFirstWithHostNet")
    assert {"--webhook-port=10260", "--metrics-port=10261"} <= set(container["args"])
    assert {port["name"]: port["containerPort"] for port in container["ports"]} == {"webhooks": 10260, "metrics": 10261}


def test_the_roles_grant_just_the_rights_that_the_operator_checks_for():
    def granted(on):
        objects = charted({"operator": {"candidateServices": on}})
        roles = [one(objects, "ClusterRole", name) for name in ("evalkeeper-operator", "evalkeeper-webhooks")]
        rules = [rule for role in roles for rule in role["rules"]]
        return {(v, *rule["apiGroups"], r) for rule in rules for r in rule["resources"] for v in rule["verbs"]}

    checked = [*operator_rights([None], "home", elects=True), *webhook_rights("home", "evalkeeper-webhooks")]
    assert granted(False) == {right[:3] for right in checked if right.namespace is None}
    assert granted(True) - granted(False) == {right[:3] for right in candidate_service_rights([None])}


def test_the_operators_own_secrets_can_be_made_and_read_without_the_right_to_other_secrets():
    rules = one(charted({"operator": {"readSecrets": False, "replicas": 1}}), "Role", "evalkeeper-home")["rules"]
    on_secrets = [(rule["verbs"], rule.get("resourceNames")) for rule in rules if rule["resources"] == ["secrets"]]
    assert on_secrets == [
        (["create"], None),
        (["get"], ["evalkeeper-revision-key"]),
        (["get", "update"], ["evalkeeper-webhook-certificate"]),
    ]


def test_one_namespace_on_postgres_has_the_row_readers_that_are_named():
    objects = charted({"namespaced": True, "platform": {"type": "postgres", "rowReaders": ["on-call"]}})
    (port,) = one(objects, "Service", "evalkeeper-platform")["spec"]["ports"]
    (rule,) = one(objects, "Role", "evalkeeper-rows")["rules"]
    assert (rule["verbs"], rule["resourceNames"]) == (["get"], [f"evalkeeper-platform:{port['port']}"])
    assert [each["name"] for each in one(objects, "RoleBinding", "evalkeeper-rows")["subjects"]] == ["on-call"]


def test_the_dashboard_is_off_by_default_and_holds_no_rights():
    without = charted({})
    added = [each for each in charted({"dashboard": {"enabled": True}}) if each not in without]
    assert sorted(each["kind"] for each in added) == ["ConfigMap", "Deployment", "Service"]
    pod = one(added, "Deployment", "evalkeeper-dashboard")["spec"]["template"]["spec"]
    assert (pod["automountServiceAccountToken"], "--caller-tokens" in pod["containers"][0]["args"]) == (False, True)
    assert not re.search("secret|serviceAccountToken\\b", json.dumps(pod))

"""Each install as it renders: its CRDs, its RBAC, and the operator with its own arguments."""

import shutil
import subprocess
from contextlib import ExitStack

import pytest
import yaml

from evalkeeper.sandbox.binaries import KUBERNETES, kubernetes_programs
from evalkeeper.sandbox.control_plane import ControlPlane
from evalkeeper.sandbox.services import SYSTEM_NAMESPACE, local_examples, wait_for_crds
from support.documents import INVALID, VALID, G
from support.forked import ForkedOperator
from support.installs import CHART, charted, hosted_recipe, kustomized, one
from support.objects import Handle, api_client, manifest
from support.programs import helm
from support.waiting import eventually
from support.world import CONTENT

OLDEST = "1.30.3"
RBAC = ("ServiceAccount", "Role", "RoleBinding", "ClusterRole", "ClusterRoleBinding")
INSTALLS = {
    "base": lambda folder: kustomized(folder, resources=["base"]),
    "platform": lambda folder: kustomized(folder, resources=["platform"]),
    "postgres": lambda folder: kustomized(folder, resources=["postgres"]),
    "hosted": lambda folder: kustomized(folder, **hosted_recipe()),
    "openshift": lambda folder: kustomized(folder, resources=["postgres"], components=["openshift"]),
    "namespaced": lambda folder: kustomized(
        folder, **hosted_recipe() | {"resources": ["namespaced"], "namespace": SYSTEM_NAMESPACE}
    ),
    "chart": lambda _: charted(),
    "chart-namespaced": lambda _: charted({"namespaced": True}),
}


class Stage:
    def __init__(self, stack, version, folder, platform):
        self.cluster = ControlPlane(stack, kubernetes_programs(version), folder)
        self.kubectl = self.cluster.kubectl.within(SYSTEM_NAMESPACE)
        self.api = stack.enter_context(api_client(self.cluster))
        self.platform = platform
        self.kubectl("create", "namespace", SYSTEM_NAMESPACE, "--save-config")
        self.helm("install", "--set=namespaced=true,crds.install=true,platform.type=none")
        self.helm("uninstall")  # which leaves the CRDs
        wait_for_crds(self.kubectl)

    def helm(self, command, *options, chart=CHART):
        argv = [helm(), command, "evalkeeper", *([] if command == "uninstall" else [chart]), *options]
        env = {"KUBECONFIG": str(self.kubectl.kubeconfig), "HOME": str(self.cluster.folder)}
        done = subprocess.run([*argv, f"--namespace={SYSTEM_NAMESPACE}"], env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr

    def operator(self, stack, objects, folder, env=None):
        """The rights of these objects are there only while `stack` is open."""
        rights = yaml.safe_dump_all(each for each in objects if each["kind"] in RBAC)
        self.kubectl("create", "-f", "-", stdin=rights)
        stack.callback(self.kubectl, "delete", "--wait=false", "-f", "-", stdin=rights)
        self.kubectl("delete", "leases", "--all")
        pod = one(objects, "Deployment", "evalkeeper")["spec"]["template"]["spec"]
        args = [arg.replace("$(POD_NAMESPACE)", SYSTEM_NAMESPACE) for arg in pod["containers"][0]["args"][1:]]
        args = [arg for arg in args if not arg.startswith("--metrics-")]
        kubeconfig = self.cluster.service_account_kubeconfig(SYSTEM_NAMESPACE, pod["serviceAccountName"])
        return stack.enter_context(
            ForkedOperator(folder, kubeconfig, env or self.platform.settings, *args, "--settle=0")
        )

    def handle(self, kind, name):
        return Handle(self.api, kind, SYSTEM_NAMESPACE, name)


@pytest.fixture(scope="module")
def stage(tmp_path_factory, platform):
    with ExitStack() as stack:
        yield Stage(stack, KUBERNETES, tmp_path_factory.mktemp("installs"), platform)


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


def log_lines(operator):
    return operator.log.read_text().splitlines()


def test_the_crds_the_manifests_and_a_run_on_the_oldest_kubernetes(stack, tmp_path, platform, bots):
    old = Stage(stack, OLDEST, tmp_path, platform)
    assert old.api.get("/version").json()["minor"] == "30"
    objects = INSTALLS["platform"](tmp_path)
    old.kubectl(
        "apply",
        "--dry-run=server",
        "--validate=strict",
        "-f",
        "-",
        stdin=yaml.dump_all(objects, Dumper=yaml.CSafeDumper),
    )
    # A workspace of its own, or the other cluster would find this one's dataset under its namespace's name.
    operator = old.operator(stack, objects, tmp_path, platform.settings | {"AIP_WORKSPACE_ID": "oldest"})
    old.kubectl("apply", "-k", local_examples(tmp_path, bots) / "faq")
    old.handle("EvalRun", "good-bot").ends("Passed")
    old.handle("EvalRun", "regressed-bot").ends("Failed")
    assert "selectableFields" not in old.kubectl.get("crd", "evalruns.evalkeeper.dev")["spec"]["versions"][0]
    pinned = old.handle("MetricConfig", "match-relaxed")
    pinned.until(lambda status: status["frozen"])
    assert "frozen" in pinned.refusal(spec={"params": {"ignore_case": False}})
    pinned.patch(spec={"configVersion": "2", "params": {"ignore_case": False}}).ready()
    pinned.patch(spec={"configVersion": "1.0.0", "params": {"ignore_case": True}}).ready()
    for case in (each for each in (*VALID, *INVALID) if each.kind == G):
        created = old.kubectl.attempt("create", "-f", "-", stdin=case.text)
        assert bool(created.returncode) == bool(case.field), (case.name, created.stderr)
    gate = old.handle(G, "plain-gate")
    gate.reaches("Reconciling", "TargetNotFound")
    assert "immutable" in gate.refusal(spec={"targetRef": {"name": "another"}})
    operator.check_alive()


@pytest.mark.parametrize("name", INSTALLS)
def test_the_operator_leads_and_gives_a_verdict_with_the_rights_that_an_install_renders(stage, stack, name, tmp_path):
    objects = INSTALLS[name](tmp_path)
    checked = yaml.safe_dump_all(each for each in objects if each["kind"] != "CustomResourceDefinition")
    stage.kubectl("apply", "--dry-run=server", "--validate=strict", "--warnings-as-errors", "-f", "-", stdin=checked)
    operator = stage.operator(stack, objects, tmp_path)
    config = manifest("EvalConfig", name, {"content": CONTENT | {"connection_id": "bot-v1"}})
    run = manifest("EvalRun", name, {"configRef": {"name": name}})
    stage.kubectl("create", "-f", "-", stdin=yaml.safe_dump_all([config, run]))
    stage.handle("EvalRun", name).ends("Passed")
    operator.signal_stop()
    assert operator.wait() == 0
    # Giving the Lease up takes the right to update it.
    assert "holderIdentity" not in stage.kubectl.get("lease", "evalkeeper-leader")["spec"]
    assert [line for line in log_lines(operator) if '"INFO"' not in line] == []


def test_a_missing_right_is_one_line_that_names_it(stage, stack, tmp_path):
    objects = charted()
    one(objects, "Role", "evalkeeper-home")["rules"][-1]["resourceNames"] = ["another"]
    one(objects, "ClusterRole", "evalkeeper-operator")["rules"][1]["verbs"].remove("watch")
    operator = stage.operator(stack, objects, tmp_path)
    assert operator.wait() == 2
    assert [line for line in log_lines(operator) if '"INFO"' not in line] == [
        "error: the operator may not watch evalplatforms; watch evalgates in all namespaces; "
        "get, update leases/evalkeeper-leader in evalkeeper-system: apply the RBAC of this release"
    ]


def test_a_missing_secret_and_an_optional_right_are_a_warning_each(stage, stack, tmp_path):
    env = {"AIP_API_URL": stage.platform.url, "AIP_TOKEN_FILE": str(tmp_path / "token")}
    stage.kubectl("delete", "evalruns,evalconfigs", "--all")
    operator = stage.operator(stack, charted({"operator": {"readSecrets": False}}), tmp_path, env)
    eventually(lambda: "running as owner" in operator.log.read_text())
    right, secret = (yaml.safe_load(line)["message"] for line in log_lines(operator) if '"INFO"' not in line)
    needed_for = "keys, tokens and the Secrets of gated pods"
    assert right == f"the operator may not get secrets in all namespaces, which it needs for {needed_for}"
    assert secret == f"waiting for the platform's token in {tmp_path}/token: create the Secret that holds it"


@pytest.mark.parametrize("granted", [True, False])
def test_the_start_names_the_revision_keys_rights_and_those_of_candidate_services(stage, stack, tmp_path, granted):
    objects = kustomized(
        tmp_path, resources=["namespaced"], namespace=SYSTEM_NAMESPACE, components=["candidate-services"] * granted
    )
    if not granted:
        del one(objects, "Role", "evalkeeper-home")["rules"][1]
    operator = stage.operator(stack, objects, tmp_path)
    log = eventually(lambda: "running as owner" in (text := operator.log.read_text()) and text)
    key = "may not create secrets in evalkeeper-system, which it needs for EvalGates whose pods read a Secret"
    services = "may not get, create, patch services; get, list, create, patch endpointslices"
    assert (key in log, services in log) == (not granted, not granted)


def test_helm_upgrades_the_crds_and_leaves_them_and_the_volume_when_it_goes(stage, tmp_path):
    earlier = shutil.copytree(CHART, tmp_path / "chart")
    crds = earlier / "files" / "crds.yaml"
    crds.write_text(crds.read_text().replace("name: Worst", "name: Earlier"))

    def columns():
        (version,) = stage.kubectl.get("crd", "evalruns.evalkeeper.dev")["spec"]["versions"]
        return {column["name"] for column in version["additionalPrinterColumns"]}

    stage.helm("install", chart=earlier)
    assert "Earlier" in columns()
    stage.helm("upgrade", "--set=platform.sqlite.size=10Gi,operator.replicas=1")
    stage.helm("uninstall")
    assert columns() & {"Earlier", "Worst"} == {"Worst"}
    assert "deletionTimestamp" not in stage.kubectl.get("pvc", "evalkeeper-platform")["metadata"]
    assert stage.kubectl("get", "deployments", "-o", "name") == ""

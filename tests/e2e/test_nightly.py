"""The nightly example. No pod runs here, so its container's arguments are run with its account's rights alone."""

import pytest
import yaml

from evalkeeper.resources.base import API_VERSION
from evalkeeper.sandbox.assets import MANIFESTS
from evalkeeper.sandbox.kubectl import Kubectl
from evalkeeper.sandbox.services import local_examples
from support.linting import invoke
from support.loopback import fetch

pytestmark = pytest.mark.slow

EXAMPLE = MANIFESTS / "examples" / "nightly"
NAME = "faq-nightly"


@pytest.fixture
def cronjob(world):
    world.kubectl("label", "namespace", world.namespace, "pod-security.kubernetes.io/enforce=restricted", "--overwrite")
    world.kubectl("apply", "-k", EXAMPLE, "--validate=strict", "--warnings-as-errors")
    return world.kubectl.get("cronjob", NAME)["spec"]


def pod_of(cronjob):
    return cronjob["jobTemplate"]["spec"]["template"]["spec"]


def account(world, cronjob):
    return world.cluster.service_account_kubeconfig(world.namespace, pod_of(cronjob)["serviceAccountName"])


def night(world, cronjob, job):
    (container,) = pod_of(cronjob)["containers"]
    (variable,) = container["env"]
    args = [arg.replace(f"$({variable['name']})", job) for arg in container["args"]]
    return invoke(*args, env={"KUBECONFIG": str(account(world, cronjob)), "AIP_API_URL": None, "no_proxy": "127.0.0.1"})


@pytest.fixture
def faq(world, bots, tmp_path):
    """The EvalDataset and the EvalConnections that the example names."""
    objects = yaml.safe_load_all(world.kubectl("kustomize", local_examples(tmp_path, bots) / "faq"))
    named = (each for each in objects if each["kind"] in ("ConfigMap", "EvalDataset", "EvalConnection"))
    world.kubectl("apply", "-f", "-", stdin=yaml.safe_dump_all(named))


def test_a_night_pays_for_one_run_that_expires_and_its_job_ends_by_the_verdict(world, faq, cronjob):
    first = night(world, cronjob, "faq-nightly-1")
    assert first.exit_code == 0, first.stderr
    run = world.handle("EvalRun", "faq-nightly-1")
    assert run.get()["spec"]["ttlSecondsAfterFinished"] == 7 * 24 * 3600
    again = night(world, cronjob, "faq-nightly-1")
    assert (again.exit_code, "already exists" in again.stderr) == (2, True)
    assert world.platform_states(run) == ["completed"]

    config = world.handle("EvalConfig", NAME).patch(spec={"content": {"connection_id": "bot-v2"}})
    assert night(world, cronjob, "faq-nightly-2").exit_code == 1
    labels = f'config="{NAME}",namespace="{world.namespace}"'
    alerted_on = {
        f'evalkeeper_config_verdict{{{labels},phase="Failed"}} 1.0',
        f"evalkeeper_config_max_age_seconds{{{labels}}} 93600.0",
    }
    config.eventually(lambda: alerted_on <= set(fetch(f"{world.operator.url}/metrics").text.splitlines()))


def test_the_pod_is_restricted_never_retried_and_has_no_right_to_spare(world, cronjob):
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "probe"}, "spec": pod_of(cronjob)}
    world.kubectl("create", "--dry-run=server", "-f", "-", stdin=yaml.safe_dump(pod))
    retries = (cronjob["jobTemplate"]["spec"]["backoffLimit"], pod["spec"]["restartPolicy"])
    assert (cronjob["concurrencyPolicy"], *retries) == ("Forbid", 0, "Never")

    review = {"apiVersion": "authorization.k8s.io/v1", "kind": "SelfSubjectRulesReview"}
    answer = Kubectl(world.kubectl.binary, account(world, cronjob))(
        *("create", "-f", "-", "-o", "yaml", "--validate=false"),
        stdin=yaml.safe_dump(review | {"spec": {"namespace": world.namespace}}),
    )
    rights = {
        (group, resource, verb, *rule.get("resourceNames", ()))
        for rule in yaml.safe_load(answer)["status"]["resourceRules"]
        for group in rule["apiGroups"]
        for resource in rule["resources"]
        for verb in rule["verbs"]
        if not resource.startswith("selfsubject")
    }
    ours = API_VERSION.partition("/")[0]
    assert rights == {(ours, "evalconfigs", "get", NAME), (ours, "evalruns", "create"), (ours, "evalruns", "get")}

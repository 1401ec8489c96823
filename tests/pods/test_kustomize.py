"""docs/install.md's path for kustomize, and what must then survive."""

import json

import pytest

from evalkeeper.domain.records.row_queries import READ_KEY_HEADER
from pods.user import CLUSTER_WIDE, DEMO
from support.installs import hosted_recipe

SYSTEM = "kubectl -n evalkeeper-system"


@pytest.fixture(scope="module", autouse=True)
def installed(user):
    user.makes_the_token()
    user.follows("With kustomize")


def leader(user):
    return user.get("lease evalkeeper-leader")["spec"].get("holderIdentity", "").partition("_")[0]


def test_the_good_bot_passes_and_the_regressed_bot_fails(user):
    user.gets_a_first_verdict()
    user.sees_healthy_pods()
    assert user.doctor("operator's pods") == ["ok: evalkeeper: 2 available in evalkeeper-system"]
    user.types(f"evalkeeper doctor -n {DEMO}")


def test_a_viewer_reads_rows_with_a_key_that_opens_no_other_run_and_writes_nothing(user):
    kubeconfig, api = user.adds_a_viewer()
    report = user.types(f"KUBECONFIG={kubeconfig} evalkeeper report regressed-bot -o json")
    diff = user.types(f"KUBECONFIG={kubeconfig} evalkeeper diff good-bot regressed-bot -o json")
    assert (json.loads(report)["gaps"], json.loads(diff)["gaps"]) == ([], [])
    assert json.loads(report)["rows"][0]["worst"][0]["response"]
    assert any(metric["fallen"] for metric in json.loads(diff)["metrics"])

    own, other = (user.get(f"evalrun {name}", DEMO)["status"] for name in ("regressed-bot", "good-bot"))
    key = {READ_KEY_HEADER: own["rows"]["key"]}
    proxy = "/api/v1/namespaces/{namespace}/services/{name}/proxy".format(**own["rows"]["service"])
    run = f"{proxy}/runs/{own['runId']}"
    with api:
        assert api.get(f"{run}/rows", params={"search": "a b/ü%"}, headers=key).json()["total"] == 0
        assert api.get(f"{run}/rows", headers=key).json()["total"] == 40
        assert api.get(f"{run}/rows").status_code == 401
        for path in (f"runs/{other['runId']}", f"runs/{other['runId']}/results", "runs", "eval-configs", "prune"):
            assert "only its own run" in api.get(f"{proxy}/{path}", headers=key).json()["detail"]
            assert api.get(f"{proxy}/{path}").status_code == 401
        assert api.post(f"{run}/cancel", headers=key).json()["reason"] == "Forbidden"
        # Even for one whom the API server lets write through the proxy, the key does not.
        user.types(f"{SYSTEM} create rolebinding viewer --clusterrole=edit --serviceaccount={DEMO}:viewer")
        user.eventually(lambda: "detail" in api.post(f"{run}/cancel", headers=key).json())
        for method, path in (("POST", f"{run}/cancel"), ("POST", f"{proxy}/runs"), ("DELETE", run)):
            assert "only for reading" in api.request(method, path, headers=key).json()["detail"]
    logs = f"{SYSTEM} logs -l app.kubernetes.io/name=evalkeeper --tail=-1; kubectl get events -A -o yaml"
    assert own["rows"]["key"] not in report + diff + user.types(logs)


def test_the_standby_takes_over_from_a_leader_that_is_deleted(user):
    first = leader(user)
    assert first in user.pods("operator")
    user.types(f"evalkeeper run ci-baseline -n {DEMO} --name=across --no-wait && {SYSTEM} delete pod {first}")
    user.types(f"evalkeeper wait across -n {DEMO}")
    assert leader(user) in user.pods("operator").keys() - {first}
    assert user.get("evalrun across", DEMO)["status"]["launch"]["attempts"] == 1


def test_a_platform_restart_keeps_its_runs_and_datasets(user):
    (before,) = user.pods("platform")
    user.types(f"{SYSTEM} delete pod {before} && {SYSTEM} rollout status deployment/evalkeeper-platform --timeout=3m")
    assert before not in user.pods("platform")
    baseline = f"--baseline=id:{user.get('evalrun good-bot', DEMO)['status']['runId']} --max-regression=llm.rouge=0"
    user.types(f"evalkeeper run ci-baseline -n {DEMO} --name=after-restart {baseline}")
    (compared,) = user.get("evalrun after-restart", DEMO)["status"]["baseline"]["gates"]
    assert (compared["difference"], compared["passed"]) == (0, True)


def test_the_nightly_example_runs_in_a_pod_with_its_own_account(user):
    user.types(f"""
        kubectl kustomize manifests/examples/nightly | sed "s|localhost/evalkeeper|$IMAGE|" |
          kubectl -n {DEMO} apply -f -
        kubectl -n {DEMO} create job tonight --from=cronjob/faq-nightly
        kubectl -n {DEMO} wait --for=condition=Complete job/tonight --timeout=2m
    """)
    assert user.get("evalrun tonight", DEMO)["status"]["phase"] == "Passed"


def test_the_hosted_recipe_runs_with_the_config_map_that_it_writes(user):
    """The platform that is already there plays the hosted one."""
    recipe = hosted_recipe()
    recipe["configMapGenerator"][0]["literals"] = ["AIP_API_URL=http://evalkeeper-platform.evalkeeper-system.svc:8000"]
    earlier = user.pods("operator")
    user.kustomizes(recipe)
    user.types(f"{SYSTEM} rollout status deployment/evalkeeper --timeout=3m")
    user.types(f"evalkeeper run ci-baseline -n {DEMO} --name=hosted")
    assert leader(user) not in earlier
    assert ".evalkeeper-system.svc" in user.get("evalrun hosted", DEMO)["status"]["launch"]["platform"]
    user.sees_healthy_pods()


def test_it_uninstalls(user):
    user.follows("Uninstall")
    user.follows("Uninstall", block=2)
    assert user.types(f"kubectl get namespaces,{CLUSTER_WIDE} -o name") == ""

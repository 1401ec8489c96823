"""docs/install.md's path for Helm, and what `doctor` says when it goes wrong."""

import re
import subprocess

import httpx

from pods.user import DEMO
from support.docs import documented

INSTALL = documented("install.md", "With Helm")[0].strip()
NO_WAIT = INSTALL.removesuffix(" --wait")
SYSTEM = "kubectl -n evalkeeper-system"


def diagnosed(user, check, *words):
    user.eventually(lambda: any(all(word in line for word in words) for line in user.doctor(check)))


def test_doctor_names_a_missing_secret_a_node_that_does_not_fit_and_an_image_that_is_not_there(user):
    user.types(f"{NO_WAIT} --create-namespace --set operator.nodeSelector.pool=absent")
    diagnosed(user, "platform's pods", "FAIL", 'secret "evalkeeper-token" not found')
    diagnosed(user, "operator's pods", "FAIL", "cannot be scheduled", "selector")
    user.types(f"{NO_WAIT} --set image.tag=absent,image.pullPolicy=Never")
    diagnosed(user, "operator's pods", "FAIL", "ErrImageNeverPull", ":absent")
    user.remove_everything()


def test_the_good_bot_passes_and_the_regressed_bot_fails(user):
    user.makes_the_token()
    user.follows("With Helm")
    user.gets_a_first_verdict()
    user.sees_healthy_pods()


def test_the_charts_dashboard_shows_a_run_only_to_a_caller_who_may_view_it(user):
    user.types(f"{INSTALL} --set dashboard.enabled=true")
    user.types(f"kubectl -n {DEMO} create serviceaccount on-call")
    user.types(f"kubectl -n {DEMO} create rolebinding on-call --clusterrole=view --serviceaccount={DEMO}:on-call")
    viewer, other = (user.types(f"kubectl -n {DEMO} create token {name}").strip() for name in ("on-call", "default"))
    argv = [*SYSTEM.split(), "port-forward", "--address=127.0.0.1", "service/evalkeeper-dashboard", ":8484"]
    with subprocess.Popen(argv, env=user.env, stdout=subprocess.PIPE, text=True) as forward:
        try:
            address = re.search(r"127\.0\.0\.1:\d+", forward.stdout.readline())[0]
            url = f"http://{address}/namespaces/{DEMO}/runs/regressed-bot?failures=1"
            pages = [
                httpx.get(url, headers={"Authorization": f"Bearer {token}"}, trust_env=False, timeout=60)
                for token in (viewer, other, "expired")
            ]
        finally:
            forward.terminate()
    assert [page.status_code for page in pages] == [200, 403, 401], pages[0].text
    assert ("<h1>Failed</h1>" in pages[0].text, "<article" in pages[0].text) == (True, True), pages[0].text


def test_an_upgrade_restarts_the_platform_which_keeps_its_data(user):
    earlier = user.pods("platform").keys()
    user.types(f"{INSTALL} --set platform.resources.limits.memory=900Mi,operator.replicas=1")
    assert not user.pods("platform").keys() & earlier
    user.types(f"evalkeeper run ci-baseline -n {DEMO} --baseline=good-bot --max-regression=llm.rouge=0")
    user.types(f"kubectl delete namespace {DEMO} --timeout=3m")


def test_doctor_names_the_right_for_want_of_which_the_operator_exits(user):
    user.types(
        f"{SYSTEM} delete rolebinding evalkeeper-home && {SYSTEM} delete pods -l app.kubernetes.io/component=operator"
    )
    diagnosed(user, "operator's pods", "FAIL", "exited with code 2", "may not create leases")
    (pod,) = user.pods("operator")
    assert "Traceback" not in user.types(f"{SYSTEM} logs {pod}")


def test_it_uninstalls_and_leaves_the_volume(user):
    user.follows("Uninstall")
    assert user.types(f"{SYSTEM} get deployments,pvc -o name").split() == ["persistentvolumeclaim/evalkeeper-platform"]

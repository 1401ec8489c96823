"""EvalGate on a real kubelet, as the shipped manifests install it.

Most of a scenario is waiting for pods, so they run side by side, each in its own namespace. `-k` selects among them.
"""

import hashlib
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, closing

import pytest
import yaml

from evalkeeper.resources.workloads import APPROVED
from evalkeeper.sandbox.scenarios import WORSE
from pods.gated import ROWS, SHARED, WATCHED, App, condition, config, dataset, ready_endpoints, resource
from pods.watch import Watch

SYSTEM = "kubectl -n evalkeeper-system"
#: They start in this order, so the longest come first.
SCENARIOS = []
AT_ONCE = 8


def scenario(function):
    SCENARIOS.append(function)
    return function


@pytest.fixture(scope="module")
def watches(user):
    user.makes_the_token()
    # Eight scenarios that start at once can keep the leader from a small machine's CPU for longer than its Lease.
    patient = [{"op": "add", "path": "/spec/template/spec/containers/0/args/-", "value": "--lease-duration=60"}]
    patch = {"target": {"kind": "Deployment", "name": "evalkeeper"}, "patch": yaml.safe_dump(patient)}
    user.kustomizes(
        {"resources": ["../manifests/platform"], "components": ["../manifests/candidate-services"], "patches": [patch]}
    )
    with ExitStack() as stack:
        yield {kind: stack.enter_context(closing(Watch(path, user.env))) for kind, path in WATCHED.items()}


@pytest.fixture(scope="module")
def outcomes(request, user, watches):
    """Each scenario's App, once it has been played. Its pods stay, and are watched, to the end."""

    def play(function):
        function(app := App(user, watches, f"gate-{SCENARIOS.index(function)}"))
        return app

    selected = [item.callspec.params["played"] for item in request.session.items if item.function is test_scenario]
    with ThreadPoolExecutor(AT_ONCE) as pool:
        yield {function: pool.submit(play, function) for function in selected}


def settings(answer, kind="ConfigMap", **more):
    return resource(kind, "settings", "v1", **{"data" if kind == "ConfigMap" else "stringData": {"SAY": answer} | more})


def reading_settings(app, ref="configMapRef", **options):
    return app.deployment(bot={"envFrom": [{ref: {"name": "settings"}}]}, **options)


def folder_of(app, files):
    folder = app.user.clone / app.namespace
    for name, objects in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(yaml.safe_dump_all(objects))
    return folder


def rolls_back(app, helm, waiting):
    assert helm("yes", waiting).returncode == 0
    app.ships()
    assert helm("no", f"{waiting} --timeout=5s").returncode == 1
    app.holds()
    # The revision is rejected already, so no timeout is too short for its verdict.
    done = helm("no", f"{waiting} --rollback-on-failure --timeout=20s")
    assert (done.returncode, "has been rolled back" in done.stderr) == (1, True), done.stderr
    app.says("Approved")
    app.until(lambda: app.pods.keys() == app.serving)
    assert app.kubectl("get configmap settings -o jsonpath={.data.SAY}") == "yes"


@scenario
def helm_fails_on_a_worse_release_and_rolls_it_back(app):
    app.applies(*app.surroundings())
    rolls_back(app, helm_for(app), "--wait")


@scenario
def helm_rolls_back_a_chart_that_has_the_gate_in_it(app):
    """Helm's default wait may read the gate before it has seen the rollback, and then calls the rollback failed."""
    rolls_back(app, helm_for(app, *app.surroundings()), "--wait=legacy")


@scenario
def helm_ships_every_good_change_to_a_config_map_with_a_checksum(app):
    """Helm writes the ConfigMap and the Deployment within the same second."""
    helm = helm_for(app, *app.surroundings())
    for number in range(4):
        done = helm("yes", f"--set note={number} --wait --timeout=4m")
        assert done.returncode == 0, done.stderr + app.troubles()
        app.ships()
    assert len(app.runs) == 4


def helm_for(app, *beside):
    checksum = {"checksum/settings": "{{ include (print $.Template.BasePath `/settings.yaml`) . | sha256sum }}"}
    chart = {
        "Chart.yaml": [{"apiVersion": "v2", "name": "bot", "version": "1.0.0"}],
        "templates/settings.yaml": [settings("{{ .Values.say }}", NOTE="{{ .Values.note }}")],
        "templates/bot.yaml": [reading_settings(app, annotations=checksum), *beside],
    }
    upgrade = f"helm upgrade --install bot {folder_of(app, chart)} -n {app.namespace}"
    return lambda answer, options: app.user.attempt(f"{upgrade} --set say={answer} {options}")


@scenario
def a_worse_env_value_is_held_and_the_fix_ships(app):
    app.starts_with(app.saying("yes"), maxRegression={"llm.exact_match": 0})
    app.applies(app.saying("no"))
    assert app.asks(app.holds())["answer"] == "no"
    app.applies(app.saying("yes", FIXED=True))
    app.ships()
    assert [run["status"]["phase"] for run in app.runs] == ["Passed", "Failed", "Passed"]


@scenario
def a_worse_hashed_config_map_is_held(app):
    def commit(answer):
        volume = {"name": "settings", "configMap": {"name": "settings"}}
        mounts = {"volumeMounts": [SHARED, {"name": "settings", "mountPath": "/settings"}]}
        bot = app.deployment("Path('/settings/SAY').read_text()", bot=mounts, volumes=[volume])
        generated = {"name": "settings", "literals": [f"SAY={answer}"]}
        kustomization = {"resources": ["bot.yaml"], "configMapGenerator": [generated]}
        files = {"kustomization.yaml": [kustomization], "bot.yaml": [bot, *app.surroundings()]}
        app.kubectl(f"apply -k {folder_of(app, files)}")

    commit("yes")
    app.ships()
    commit("no")
    app.holds()


def change_in_place(app, kind, ref):
    app.starts_with(settings("yes", kind), reading_settings(app, ref))
    app.applies(settings("no", kind))
    app.says("RestartNeeded")
    app.kubectl("rollout restart deployment/bot")
    app.holds()
    app.applies(settings("yes", kind))
    app.kubectl("rollout restart deployment/bot")
    app.ships()
    assert len(app.runs) == 2


@scenario
def a_worse_config_map_in_place_is_held_and_its_revert_is_free(app):
    change_in_place(app, "ConfigMap", "configMapRef")


@scenario
def a_worse_secret_is_held_and_its_revert_is_free(app):
    change_in_place(app, "Secret", "secretRef")


@scenario
def a_worse_sidecar_or_init_container_is_held(app):
    def writer(name, text, then=""):
        code = f"import os, signal; open('.{name}', 'w').write({text!r}); os.rename('.{name}', '{name}')"
        return app.container(name, f"{code}; {then}", workingDir="/shared")

    def release(init="y", native="e", sidecar="s"):
        """Each of the three gives a letter of the answer."""
        answer = "''.join(written(name) for name in ('init', 'native', 'sidecar'))"
        first = [writer("init", init), writer("native", native, "signal.pause()") | {"restartPolicy": "Always"}]
        return app.deployment(answer, initContainers=first, beside=[writer("sidecar", sidecar, "signal.pause()")])

    app.starts_with(release())
    for worse in ("sidecar", "native", "init"):
        app.applies(release(**{worse: "x"}))
        assert "x" in app.asks(app.holds())["answer"]


@scenario
def a_worse_image_behind_the_same_tag_is_held_also_when_a_container_restarts_into_it(app):
    if "PODS_CTR" not in os.environ:
        pytest.skip("a tag can be moved only on the node that `make test-pods` starts")
    tag = "localhost/bot:stable"

    def push(image):
        subprocess.run([*os.environ["PODS_CTR"].split(), "images", "tag", "--force", image, tag], check=True)

    push(app.image)
    answer = "'yes' if Path('/opt/evalkeeper').exists() else 'no'"
    bot = app.deployment(answer, {"UNREADY_IN": 2}, bot={"image": tag})
    # A kubelet takes a second or two to read a pod's condition.
    bot["spec"]["template"]["spec"]["containers"][0]["readinessProbe"]["successThreshold"] = 6
    first = app.starts_with(bot)
    push(os.environ["PODS_POSTGRES"])
    app.kubectl("scale deployment/bot --replicas=2")
    app.holds()
    app.crashes(first)
    assert app.holds() == first
    # Without this change to the pod, the kubelet may go by the old approval.
    assert "evalkeeper.dev/held-again" in app.pods[first]["metadata"]["labels"]
    assert app.asks(first, "go")["answer"] == "no"
    app.until(lambda: condition(app.pods[first], "ContainersReady")["status"] == "True")
    assert condition(app.pods[first], "Ready")["status"] == "False", app.troubles()


@scenario
def of_two_quick_commits_the_first_does_not_vouch_for_the_second(app):
    app.starts_with(app.saying("yes"))
    app.applies(app.saying("yes", CALLS=ROWS - 1))
    app.in_mid_run()
    app.applies(app.saying("no"))
    app.holds()
    assert [run["status"]["phase"] == "Passed" for run in app.runs] == [True, False, False]
    assert [each["revision"] for each in app.gate["status"]["revisions"] if "approvedAt" in each] == [
        app.gate["status"]["serving"]
    ]


@scenario
def a_pod_that_dies_in_mid_run_is_replaced_by_one_that_is_scored_itself(app):
    app.applies(*app.surroundings(), app.saying("yes", CALLS=ROWS - 1))
    first = app.in_mid_run()
    app.held.add(first)
    app.kubectl(f"delete pod {first} --wait=false")
    second = app.in_mid_run()
    app.is_unchanged()
    app.asks(second, "go")
    assert app.ships() == second
    passed = [run["spec"]["pods"]["targets"] for run in app.runs if run["status"]["phase"] == "Passed"]
    assert [target["name"] for targets in passed for target in targets] == [second]


@scenario
def answers_from_before_a_restart_in_mid_run_do_not_count(app):
    """Three right answers from its first life and a wrong one from its second would clear the threshold."""
    app.applies(*app.surroundings(), app.deployment("'yes' if life == 1 else 'no'", {"CALLS": ROWS - 1}))
    pod = app.in_mid_run()
    app.asks(pod, "crash")
    assert app.holds() == pod
    assert condition(app.runs[0], "Ready")["reason"] == "PodsChanged"


@scenario
def a_commit_of_rows_config_and_release_is_judged_by_its_own_rows_and_config(app):
    app.starts_with(app.saying("yes"))
    # The release comes first, and would pass on the rows that it replaces.
    app.applies(app.saying("yes", COMMIT=2), config(threshold=0.8), dataset("oui"))
    app.holds()
    # This one would fail on them.
    app.applies(app.saying("ja"), config(threshold=0.9), dataset("ja"))
    app.ships("ja")


@scenario
def a_candidate_service_leads_only_to_the_pods_under_test(app):
    app.starts_with(app.saying("yes"), calling="candidate", candidateService="candidate")
    app.applies(app.saying("no"))
    worse = app.holds()
    assert ready_endpoints(app.watches["slices"].now(app.namespace), "candidate") == {worse}
    app.applies(app.saying("yes", FIXED=True))
    app.ships()
    assert [run["spec"]["pods"]["service"] for run in app.runs] == ["candidate"] * 3


@scenario
def a_release_that_crashes_or_never_starts_costs_no_run_and_a_serving_pod_may_restart(app):
    first = app.starts_with(app.saying("yes"))
    app.applies(app.deployment("1 / 0"))
    app.until(lambda: any(app.restarts(pod) for pod in app.pods))
    app.applies(app.deployment("'yes'", bot={"image": f"{app.image}-absent", "imagePullPolicy": "Never"}))
    app.until(lambda: "ErrImageNeverPull" in str(app.pods))
    app.says("WaitingForPods")
    app.applies(app.saying("yes"))
    app.says("Approved")
    app.is_unchanged()

    approval = condition(app.pods[first], APPROVED)
    app.crashes(first)
    assert app.ships() == first
    assert (condition(app.pods[first], APPROVED), app.restarts(first), len(app.runs)) == (approval, 1, 1)


@scenario
def the_example_serves_and_holds_a_worse_prompt(app):
    app.name = "faq-bot"
    example = "manifests/examples/gate"
    apply = (
        f'kubectl kustomize {example} | sed "s|localhost/evalkeeper|$IMAGE|" | kubectl -n {app.namespace} apply -f -'
    )
    verdict = f"kubectl eval wait evalgate/faq-bot -n {app.namespace}"
    app.user.types(f"{apply} && {verdict}")
    app.ships(answer=None)
    (app.user.clone / example / "prompt.txt").write_text(WORSE)
    assert app.user.attempt(f"{apply} && {verdict}").returncode == 1
    app.holds()


#: It ends in `text`: 100,000 rows in 70 MB.
LARGE_CSV = """
rows = (f"q{number},{number} {'why ' * 125},{'because ' * 25}\\n" for number in range(100_000))
text = ("input_id,prompt,expected_output\\n" + "".join(rows)).encode()
"""


@scenario
def a_large_dataset_loads_by_url_within_the_memory_limits(app):
    serve = "import os; open('/tmp/rows.csv', 'wb').write(text); os.execlp('python', 'python', '-m', 'http.server')"
    probe = {"tcpSocket": {"port": 8000}, "periodSeconds": 1}
    server = app.container("files", LARGE_CSV + serve, workingDir="/tmp", readinessProbe=probe, volumeMounts=[])
    app.applies(resource("Pod", "files", "v1", spec={"containers": [server], "terminationGracePeriodSeconds": 1}))
    app.until(lambda: condition(app.pods.get("files", {}), "Ready").get("status") == "True")
    exec(LARGE_CSV, made := {})
    url = f"http://{app.pods['files']['status']['podIP']}:8000/rows.csv"
    app.applies(resource("EvalDataset", spec={"url": url, "sha256": hashlib.sha256(made["text"]).hexdigest()}))
    app.kubectl("wait --for=condition=Ready evaldataset/bot --timeout=4m")
    assert app.user.get("evaldataset bot", app.namespace)["status"]["rows"] == 100_000
    (platform,) = app.user.pods("platform").values()
    (status,) = platform["status"]["containerStatuses"]
    assert (status["resources"]["limits"]["memory"], status["restartCount"]) == ("2Gi", 0)


@scenario
def a_url_on_the_platforms_own_loopback_is_refused(app):
    rows = {"url": "http://localhost:8000/healthz", "format": "json", "sha256": "0" * 64}
    app.applies(
        resource("EvalDataset", spec=rows),
        resource("EvalConnection", spec={"url": "http://127.0.0.1:8000/v1", "model": "bot"}),
    )
    for kind in ("evaldataset", "evalconnection"):
        app.kubectl(f"wait --for=condition=Stalled {kind}/bot --timeout=4m")
        stalled = condition(app.user.get(f"{kind} bot", app.namespace), "Stalled")
        assert (stalled["reason"], "loopback" in stalled["message"]) == ("AddressRefused", True), stalled


@pytest.mark.parametrize("played", SCENARIOS, ids=lambda function: function.__name__)
def test_scenario(outcomes, played):
    outcomes[played].result().is_unchanged()


def test_the_operator_and_the_platform_met_no_error(user, outcomes):
    wait(outcomes.values())
    user.sees_healthy_pods()


def test_with_the_platform_down_approved_revisions_and_an_override_serve(user, watches, outcomes):
    app = App(user, watches, "gate-outage")
    app.starts_with(app.saying("yes"))
    app.applies(app.saying("yes", COMMIT=2))
    first = app.ships()
    wait(outcomes.values())
    user.types(f"{SYSTEM} delete deployment evalkeeper-platform --cascade=foreground")

    app.kubectl("scale deployment/bot --replicas=2")
    second = app.ships(keeping={first})
    app.kubectl(f"delete pod {first} --wait=false")
    third = app.ships(keeping={second}, lost=1)
    app.kubectl("rollout restart deployment/bot")
    app.ships(new=2)
    timed = {second, third, *app.serving}
    app.kubectl("rollout undo deployment/bot --to-revision=1")
    app.ships(new=2)
    timed |= app.serving
    assert len(app.runs) == 2
    for seconds in map(app.seconds_to_serve, timed):
        print("Containers ready to condition: {:.2f} s; to ready endpoint: {:.2f} s".format(*seconds))

    app.applies(app.saying("urgent"))
    # Its run waits for the platform, or there is none if a resync has found the outage first.
    waiting = "Scoring", "WaitingForConfig"
    app.new_pod(*waiting)
    app.says(*waiting)
    app.is_unchanged()
    user.types(f"kubectl eval approve bot -n {app.namespace} --reason 'the platform is down'")
    app.ships("urgent", new=2)
    app.says("Overridden")

    for played in outcomes.values():
        if not played.exception():
            played.result().is_unchanged()

"""The PostgreSQL overlay and the catalog example: on the real API server, and their containers as processes."""

import shutil

import pytest
import yaml

from evalkeeper.sandbox.assets import MANIFESTS
from evalkeeper.sandbox.services import EVALKEEPER, SYSTEM_NAMESPACE, Service
from support.forked import run_command
from support.installs import yaml_objects
from support.loopback import fetch
from support.platform_postgres import Postgres

POSTGRES, CATALOG = MANIFESTS / "postgres", MANIFESTS / "examples" / "catalog"


def built(cluster, folder):
    """By kind. Of two, the platform's, which sorts last."""
    objects = yaml_objects(cluster.kubectl("kustomize", folder))
    return {each["kind"]: each for each in sorted(objects, key=lambda each: each["metadata"]["name"])}


@pytest.mark.parametrize(
    ("folder", "workload"), [(POSTGRES, "Deployment"), (CATALOG, "Job")], ids=["postgres", "catalog"]
)
def test_the_api_server_takes_them_without_a_warning_and_their_pods_are_restricted(cluster, folder, workload):
    kubectl = cluster.kubectl.within(SYSTEM_NAMESPACE)
    kubectl("apply", "-k", folder, "--dry-run=server", "--validate=strict", "--warnings-as-errors")
    objects = built(cluster, folder)
    pod = {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": "probe"},
        "spec": objects[workload]["spec"]["template"]["spec"],
    }
    kubectl("create", "--dry-run=server", "-f", "-", stdin=yaml.safe_dump(pod))
    assert not objects.keys() & {"Secret", "PersistentVolumeClaim"}


def test_the_overlays_container_starts_on_postgresql_with_its_own_arguments(cluster, tmp_path):
    objects = built(cluster, POSTGRES)
    deployment = objects["Deployment"]["spec"]
    assert (deployment["replicas"], objects["PodDisruptionBudget"]["spec"]["selector"]) == (2, deployment["selector"])
    (container,) = deployment["template"]["spec"]["containers"]
    args = [arg.replace("0.0.0.0", "127.0.0.1").replace("8000", "{port}") for arg in container["args"]]
    (tmp_path / "token").write_text("a-token")
    with Postgres() as postgres:
        url = postgres.new_database()
        env = {each["name"]: url if "valueFrom" in each else str(tmp_path / "token") for each in container["env"]}
        with Service("platform", [*EVALKEEPER, *args], tmp_path, env) as up:
            up.health = container["readinessProbe"]["httpGet"]["path"]
            up.wait_ready()
            runs = fetch(f"{up.url}/runs", headers={"Authorization": "Bearer a-token"})
            up.signal_stop()
            assert (runs.json()["total"], up.wait()) == (0, 0)


def run_job(world, objects, folder):
    """As the kubelet would: with the ConfigMap's files where the pod mounts them."""
    pod = objects["Job"]["spec"]["template"]["spec"]
    (container,) = pod["containers"]
    (volume,) = (each for each in pod["volumes"] if "configMap" in each)
    (mount,) = (each["mountPath"] for each in container["volumeMounts"] if each["name"] == volume["name"])
    assert volume["configMap"]["name"] == objects["ConfigMap"]["metadata"]["name"]
    for name, text in objects["ConfigMap"]["data"].items():
        (folder / name).write_text(text)
    args = [str(folder) + arg.removeprefix(mount) if arg.startswith(mount) else arg for arg in container["args"]]
    env = {each["name"]: world.env[each["name"]] for each in container["env"]} | {"AIP_WORKSPACE_ID": world.workspace}
    return run_command(*args, env=env)


def test_a_dataset_changed_in_git_is_a_new_version_before_the_gate_runs(world, bots, tmp_path):
    repository = shutil.copytree(CATALOG, tmp_path / "repository")
    catalog, rows = repository / "catalog.yaml", repository / "smoke.csv"
    catalog.write_text(catalog.read_text().replace("http://faq-bot-candidate.faq-bot.svc:8000", bots["1.0"].url))

    def sync():
        objects = built(world.cluster, repository)
        waves = {
            kind: int(each["metadata"]["annotations"]["argocd.argoproj.io/sync-wave"]) for kind, each in objects.items()
        }
        assert waves == {"ConfigMap": -5, "Job": -4, "EvalConfig": -2, "EvalRun": -1}
        job = run_job(world, objects, tmp_path)
        if job.returncode:
            return job.stderr
        world.kubectl("delete", "evalrun", "smoke-gate", "--ignore-not-found")
        world.kubectl("apply", "-f", "-", stdin=yaml.safe_dump_all([objects["EvalConfig"], objects["EvalRun"]]))
        status = world.handle("EvalRun", "smoke-gate").reaches("Finished")
        return status["phase"], status["pinned"]["dataset"], status["scores"][0]["count"]

    assert sync() == ("Passed", "smoke@v1", 12)
    rows.write_text(rows.read_text() + "".join(f"new{n},Do you sell kites?,Kites ship on Mondays.\n" for n in range(8)))
    assert sync() == ("Failed", "smoke@v2", 20)
    rows.write_text(rows.read_text() + "new0,Again?,Yes.\n")
    assert "rows 13 and 21 have the same input_id" in sync()

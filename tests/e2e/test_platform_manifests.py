"""The PostgreSQL overlay and the gate example on the real API server, and the overlay's container as a process."""

import pytest
import yaml

from evalkeeper.sandbox.assets import GATE_EXAMPLE, MANIFESTS
from evalkeeper.sandbox.services import EVALKEEPER, SYSTEM_NAMESPACE, Service
from support.installs import yaml_objects
from support.loopback import fetch
from support.platform_postgres import Postgres

pytestmark = pytest.mark.slow

POSTGRES = MANIFESTS / "postgres"


def built(cluster, folder):
    """By kind. Of two, the platform's, which sorts last."""
    objects = yaml_objects(cluster.kubectl("kustomize", folder))
    return {each["kind"]: each for each in sorted(objects, key=lambda each: each["metadata"]["name"])}


@pytest.mark.parametrize("folder", [POSTGRES, GATE_EXAMPLE], ids=["postgres", "gate"])
def test_the_api_server_takes_them_without_a_warning_and_their_pods_are_restricted(cluster, folder):
    kubectl = cluster.kubectl.within(SYSTEM_NAMESPACE)
    kubectl("apply", "-k", folder, "--dry-run=server", "--validate=strict", "--warnings-as-errors")
    objects = built(cluster, folder)
    pod = {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": "probe"},
        "spec": objects["Deployment"]["spec"]["template"]["spec"],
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

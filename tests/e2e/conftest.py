"""One control plane for all test processes; one World for each module."""

from contextlib import ExitStack

import pytest

from evalkeeper.sandbox.binaries import control_plane_binaries
from evalkeeper.sandbox.control_plane import ControlPlane
from evalkeeper.sandbox.services import install
from support.shared import shared
from support.world import World


@pytest.fixture(scope="session")
def installed(tmp_path_factory, worker_id):
    def start(stack):
        cluster = ControlPlane(stack, control_plane_binaries(), tmp_path_factory.mktemp("cluster"))
        kubeconfig = install(cluster)
        del cluster.apiserver  # not for one test to stop
        return cluster, kubeconfig

    own = tmp_path_factory.getbasetemp()
    with shared((own if worker_id == "master" else own.parent) / "shared-cluster", start) as running:
        yield running


@pytest.fixture(scope="session")
def cluster(installed):
    """Other tests use it at the same time. One that changes more than its own namespace starts a ControlPlane."""
    return installed[0]


@pytest.fixture(scope="session")
def operator_kubeconfig(installed):
    """The rights that manifests/base grants, and no more."""
    return installed[1]


@pytest.fixture(scope="module")
def module_world(request, tmp_path_factory, cluster, operator_kubeconfig, platform, bots):
    name = request.path.stem.replace("_", "-")
    options = getattr(request.module, "OPERATOR_OPTIONS", ())
    with ExitStack() as stack:
        yield World(stack, name, tmp_path_factory.mktemp(name), cluster, operator_kubeconfig, platform, bots, options)


@pytest.fixture
def world(module_world):
    with module_world.checked():
        yield module_world

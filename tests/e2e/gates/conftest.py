from contextlib import ExitStack

import pytest

from evalkeeper.sandbox.binaries import control_plane_binaries
from evalkeeper.sandbox.control_plane import ControlPlane
from evalkeeper.sandbox.services import install


@pytest.fixture(scope="package")
def cluster_with_controllers(tmp_path_factory):
    """A second control plane and its operator's kubeconfig, for modules that route the webhooks to their operator.

    The webhooks act on every namespace, so these modules take turns: see `_TOGETHER` in tests/conftest.py.
    """
    with ExitStack() as stack:
        cluster = ControlPlane(stack, control_plane_binaries(), tmp_path_factory.mktemp("controlled"))
        kubeconfig = install(cluster)
        cluster.start_controllers(stack)
        yield cluster, kubeconfig

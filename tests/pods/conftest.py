"""A user's shell, in a copy of the repository, on the cluster that `make test-pods` was given or has started."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from evalkeeper.sandbox.assets import MANIFESTS
from pods.user import CLUSTER_WIDE, User
from support.programs import helm


@pytest.fixture(scope="session")
def environment(tmp_path_factory):
    """Its kubeconfig names only that cluster."""
    context = os.environ.get("PODS_CONTEXT") or pytest.exit("run these with `make test-pods`", 2)
    kubeconfig = tmp_path_factory.mktemp("kube") / "config"
    kubeconfig.write_bytes(
        subprocess.check_output(["kubectl", "config", "view", "--minify", "--flatten", f"--context={context}"])
    )
    own = {name: value for name, value in os.environ.items() if not name.startswith("AIP_")} | {
        "KUBECONFIG": str(kubeconfig),
        "KUBECACHEDIR": str(kubeconfig.parent / "cache"),
        "PATH": f"{Path(sys.executable).parent}:{helm().parent}:{os.environ['PATH']}",
        "IMAGE": os.environ["PODS_IMAGE"],
    }
    namespaces = ["--ignore-not-found", "crd/evalruns.evalkeeper.dev", *(f"ns/{name}" for name in User.NAMESPACES)]
    found = "".join(
        subprocess.check_output(["kubectl", "get", "-o", "name", *what], env=own, text=True)
        for what in (namespaces, CLUSTER_WIDE.split())
    )
    try:
        if found:
            pytest.exit(f"these tests create and delete what {context} already has: {' '.join(found.split())}", 2)
        yield own
    finally:
        kubeconfig.unlink()  # pytest keeps its folders


@pytest.fixture(scope="module")
def user(environment, tmp_path_factory):
    """Each module installs evalkeeper anew, and leaves the cluster as it found it."""
    clone = tmp_path_factory.mktemp("clone")
    for folder in (MANIFESTS, MANIFESTS.parent / "crds"):
        shutil.copytree(folder, clone / folder.name)
    yield (user := User(clone, environment))
    user.remove_everything()

"""The `kubernetes` package is slow to import, so only a command that reads a kubeconfig may import it."""

import os
import subprocess
import sys

import pytest

# Each command stops before it connects or listens, since it has no token.
KUBECONFIG = """
current-context: a
contexts: [{name: a, context: {cluster: a}}]
clusters: [{name: a, cluster: {server: "https://127.0.0.1:1"}}]
"""
SCRIPT = (
    "import atexit, sys; from evalkeeper.cli.main import main; atexit.register(lambda: print(*sys.modules)); main()"
)


@pytest.mark.parametrize(
    ("command", "kubeconfig", "reached", "imports_it"),
    [
        ("--help", KUBECONFIG, "evalkeeper.cli.dashboard", False),
        ("lint -", KUBECONFIG, "evalkeeper.lint.files", False),
        ("platform serve --port 0 --data-dir data", KUBECONFIG, "evalkeeper.platform.api.server", False),
        ("metrics list -n shop", KUBECONFIG, "evalkeeper.kube.kubeconfig", False),
        ("metrics list", "", "evalkeeper.kube.kubeconfig", False),
        ("run nightly", KUBECONFIG, "evalkeeper.kube.login", True),
    ],
    ids=lambda value: "kubeconfig" if value == KUBECONFIG else None,
)
def test_only_a_command_that_needs_a_cluster_imports_kubernetes(tmp_path, command, kubeconfig, reached, imports_it):
    (tmp_path / "config").write_text(kubeconfig)
    env = {"PATH": os.environ["PATH"], "HOME": str(tmp_path), "KUBECONFIG": str(tmp_path / "config")}
    argv = [sys.executable, "-P", "-c", SCRIPT, *command.split()]
    result = subprocess.run(argv, env=env, cwd=tmp_path, input="", capture_output=True, text=True, timeout=60)
    loaded = result.stdout.splitlines()[-1].split()
    assert (reached in loaded, "kubernetes" in loaded) == (True, imports_it), result.stderr

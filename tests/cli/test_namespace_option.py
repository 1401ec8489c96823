"""Which namespace's workspace a command asks."""

import pytest
import typer
import yaml

from evalkeeper.cli.connections import chosen_namespace
from support.linting import invoke


@pytest.fixture
def kubeconfig(tmp_path, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(path := tmp_path / "config"))
    monkeypatch.delenv("KUBERNETES_SERVICE_HOST", raising=False)
    return path


def test_the_option_outranks_the_context(kubeconfig):
    contexts = [{"name": name, "context": {"cluster": "c", "namespace": f"of-{name}"}} for name in "ab"]
    clusters = [{"name": "c", "cluster": {"server": "https://cluster.invalid"}}]
    kubeconfig.write_text(yaml.safe_dump({"current-context": "a", "contexts": contexts, "clusters": clusters}))
    assert [chosen_namespace(*given) for given in ((None, None), (None, "b"), ("c", "b"))] == ["of-a", "of-b", "c"]


def test_without_a_usable_kubeconfig_it_is_the_shared_workspace(kubeconfig, capsys):
    assert (chosen_namespace(None, None), capsys.readouterr().err) == (None, "")
    kubeconfig.write_text("current-context: gone")
    assert chosen_namespace(None, None) is None
    assert "no context named 'gone'" in capsys.readouterr().err
    with pytest.raises(typer.Exit):
        chosen_namespace(None, "gone")


def test_what_is_no_namespaces_name_is_refused():
    result = invoke("metrics", "list", "-n", "Team/A")
    assert (result.exit_code, "lower-case" in result.stderr) == (2, True)

import json

from typer.testing import CliRunner

from evalkeeper.cli.main import app


def invoke(*args, stdin=None, env=None):
    return CliRunner().invoke(app, list(map(str, args)), input=stdin, env=env, catch_exceptions=False)


def lint(text, *options, env=None):
    """The findings, after a check that the exit code agrees with them."""
    result = invoke("lint", "-", "-o", "json", *options, stdin=text, env=env)
    findings = json.loads(result.stdout)["findings"]
    assert result.exit_code == any(finding["severity"] == "error" for finding in findings)
    return findings


def errors(text, *options, env=None):
    return [finding for finding in lint(text, *options, env=env) if finding["severity"] == "error"]


def gated_deployment(name="bot", gate="guard"):
    """One that the EvalGate `gate` can protect."""
    ports = [{"name": "http", "containerPort": 8000, "protocol": "TCP"}]
    pod = {"containers": [{"name": "bot", "image": "bot", "ports": ports}]}
    spec = {
        "replicas": 4,
        "selector": {"matchLabels": {"app": name}},
        "template": {"metadata": {"labels": {"app": name, "evalkeeper.dev/gate": gate}}, "spec": pod},
    }
    return {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}, "spec": spec}

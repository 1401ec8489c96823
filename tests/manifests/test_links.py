"""The links to the dashboard, as kustomize and the chart render them, and the k9s plugins."""

import json
import os
import re
import subprocess

import pytest
import yaml

from evalkeeper.sandbox.assets import MANIFESTS
from support.docs import documented
from support.installs import charted, helm_template, kustomized, one

RECIPE = documented("reference/monitoring.md", "Links to the dashboard")[0]
URL = "https://evals.example.com"


def links(objects):
    rules = one(objects, "PrometheusRule", "evalkeeper")["spec"]["groups"][0]["rules"]
    return rules, json.loads(one(objects, "ConfigMap", "evalkeeper-dashboard")["data"]["evalkeeper.json"])


def test_one_setting_moves_every_link_of_the_alerts_and_of_grafana(tmp_path):
    objects = kustomized(tmp_path, **yaml.safe_load(RECIPE))
    assert "localhost" not in json.dumps(objects)
    assert [each["metadata"]["name"] for each in objects if each["kind"] == "ConfigMap"] == ["evalkeeper-dashboard"]
    rules, grafana = links(objects)
    for rule in rules:
        about_a_namespace = "$labels.namespace" in rule["annotations"]["summary"]
        assert (URL in rule["annotations"].get("dashboard_url", "")) == about_a_namespace, rule["alert"]
    assert {"name": "dashboard_url", "query": URL}.items() <= grafana["templating"]["list"][0].items()
    assert set(re.findall(r'"url": "([^/]*)/', json.dumps(grafana))) == {"${dashboard_url:raw}"}
    values = {"alerts": {"enabled": True}, "dashboard": {"enabled": True}, "dashboardUrl": f"{URL}/"}
    assert links(charted({"monitoring": values})) == (rules, grafana)


@pytest.mark.parametrize("url", ["evals.example.com", 'https://a"b', "https://a/{{ b }}"])
def test_the_chart_refuses_what_is_no_base_url(url):
    assert "/monitoring/dashboardUrl" in helm_template({"monitoring": {"dashboardUrl": url}}).stderr


def test_argo_cd_keeps_the_links_that_it_had(tmp_path):
    theirs = {"title": "Logs", "url": "https://logs.example.com/{{.resource.metadata.name}}"}
    recipe = yaml.safe_load(RECIPE)
    recipe["configMapGenerator"].append({"name": "argocd-cm", "files": ["resource.links"]})
    (tmp_path / "resource.links").write_text(yaml.safe_dump([theirs]))
    (settings,) = kustomized(tmp_path, **recipe | {"resources": [], "components": ["argocd", "dashboard-url"]})
    kept, ours = yaml.safe_load(settings["data"]["resource.links"])
    assert (kept, URL in ours["url"], "localhost" in ours["url"]) == (theirs, True, False)


@pytest.mark.parametrize(
    ("scope", "command"), [("evalruns", "report"), ("evalgates", "report"), ("evalconfigs", "history")]
)
def test_a_k9s_plugin_passes_names_as_arguments(tmp_path, scope, command):
    plugins = yaml.safe_load((MANIFESTS / "k9s" / "evalkeeper.yaml").read_text())["plugins"]
    (plugin,) = (each for each in plugins.values() if each["scopes"] == [scope])
    for name, script in {"evalkeeper": 'printf "%s\\n" "$KUBECONFIG" "$@"', "less": "cat"}.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    odd = 'it\'s "a b"; $(echo c)'
    # As k9s does: each variable is replaced within its argument.
    args = [re.sub(r"\$\w+", odd, each) for each in plugin["args"]]
    printed = subprocess.check_output([plugin["command"], *args], env={"PATH": f"{tmp_path}:{os.defpath}"}, text=True)
    assert printed.splitlines() == [odd, command, f"{scope[:-1]}/{odd}", f"--namespace={odd}", f"--context={odd}"]

"""Each way to install, as it renders."""

import os
import subprocess
from pathlib import Path

import yaml

from evalkeeper.sandbox.assets import MANIFESTS
from evalkeeper.sandbox.binaries import control_plane_binaries
from evalkeeper.sandbox.services import SYSTEM_NAMESPACE
from support.docs import documented
from support.programs import helm

CHART = MANIFESTS / "chart"


def hosted_recipe():
    return yaml.safe_load(documented("hosted/aip.md", "As the default platform")[0])


def kustomized(folder, **kustomization):
    """What a user's kustomization renders. Its resources and components are written as in ../manifests/base."""
    for key in kustomization.keys() & {"resources", "components"}:
        kustomization[key] = [os.path.relpath(MANIFESTS / Path(each).name, folder) for each in kustomization[key]]
    (folder / "kustomization.yaml").write_text(yaml.safe_dump(kustomization))
    return yaml_objects(subprocess.check_output([control_plane_binaries() / "kubectl", "kustomize", folder], text=True))


def helm_template(values=None, namespace=SYSTEM_NAMESPACE, chart=CHART):
    argv = [helm(), "template", "evalkeeper", chart, f"--namespace={namespace}", "--values=-"]
    return subprocess.run(argv, input=yaml.safe_dump(values or {}), capture_output=True, text=True)


def charted(values=None, namespace=SYSTEM_NAMESPACE):
    rendered = helm_template(values, namespace)
    assert rendered.returncode == 0, rendered.stderr
    return yaml_objects(rendered.stdout)


def one(objects, kind, name):
    (found,) = (each for each in objects if (each["kind"], each["metadata"]["name"]) == (kind, name))
    return found


def yaml_objects(text):
    """With libyaml: the pure Python loader takes most of a second over the CRDs."""
    return [each for each in yaml.load_all(text, yaml.CSafeLoader) if each]

import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from evalkeeper.sandbox.assets import MANIFESTS
from support.programs import promtool


@pytest.mark.parametrize("command", [("check", "rules", "rules.yaml"), ("test", "rules", "alerts_test.yaml")])
def test_promtool_accepts_the_rules_and_each_fires_when_it_should(tmp_path, command):
    rule = yaml.safe_load((MANIFESTS / "monitoring" / "alerts.yaml").read_text())
    (tmp_path / "rules.yaml").write_text(yaml.safe_dump(rule["spec"]))
    shutil.copy(Path(__file__).with_name("alerts_test.yaml"), tmp_path)
    result = subprocess.run([promtool(), *command], cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr

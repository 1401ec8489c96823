"""The operator says what it lacks, and never repeats a secret while it does."""

import pytest
from typer.testing import CliRunner

from evalkeeper.cli.main import app

URL = "http://127.0.0.1:1"


@pytest.mark.parametrize(
    ("env", "words"),
    [
        ({"AIP_TOKEN": "s3cret", "AIP_API_URL": "aip.example.com"}, "set AIP_API_URL"),
        ({"AIP_TOKEN": "t", "AIP_API_URL": "http://user:s3cret@127.0.0.1:1"}, "must not hold"),
        ({"AIP_API_URL": URL}, "AIP_TOKEN"),
        ({"AIP_TOKEN": "s3cret", "AIP_API_URL": URL}, "set KUBECONFIG"),
    ],
)
def test_a_missing_setting_is_named(env, words, tmp_path):
    blank = dict.fromkeys(("AIP_TOKEN", "AIP_TOKEN_FILE", "AIP_API_URL")) | {"KUBECONFIG": str(tmp_path / "none")}
    result = CliRunner().invoke(app, ["operator", "--metrics-port=0"], env=blank | env)
    assert result.exit_code == 2
    assert words in result.output
    assert "s3cret" not in result.output

"""`lint` finds the rows of a declared dataset that a config's metrics could never score."""

import pytest
import yaml

from support.documents import FILE, C, Case, D, flat
from support.linting import lint


@pytest.mark.parametrize(
    ("reference", "params", "calls", "found"),
    [
        ("(a", "", True, [("error", "row 2: expected_output is no regular expression")]),
        ("(a", "", False, [("warning", "row 2: expected_output is no regular expression")]),
        ("(a", "metric_configs: {text.regex: {pattern: a}}", True, []),
        ("", "", True, [("warning", "cannot score 1 of the 2 rows")]),
    ],
)
def test_a_row_that_cannot_be_scored_is_found_offline(reference, params, calls, found):
    data = {"golden.csv": f"prompt,sut_response,expected_output\nHi,a,a\nBye,a,{reference}\n"}
    files = yaml.safe_dump({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "files"}, "data": data})
    content = flat(f"metrics: [text.regex], {params}", dataset="golden")
    config = Case("gate", C, content if calls else content.replace("connection_id: good, ", ""))
    findings = lint("---\n".join([files, Case("golden", D, FILE + "project: support-bot").text, config.text]))
    assert len(findings) == len(found), findings
    for finding, (severity, words) in zip(findings, found, strict=True):
        assert (finding["field"], finding["severity"]) == ("spec.content.dataset", severity)
        assert words in finding["message"]

"""What `lint` tells of spec.gates with no platform: by the built-in metrics, and by a declared dataset's file."""

import pytest
import yaml

from support.documents import FILE, RUN, C, Case, D, R, flat, template
from support.linting import errors, lint

CSV = "prompt,expected_output,critical\nHi,Hello,yes\nBye,Bye,\n"
FILES = yaml.safe_dump(
    {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "files"}, "data": {"golden.csv": CSV}}
)
DATASET = Case("golden", D, FILE + "project: support-bot").text
METRICS = "metrics: [llm.rouge, llm.toxicity]"


def files(gate, *more, dataset="golden", spec=""):
    config = Case("gate", C, flat(METRICS, f"{spec}gates: [{{{gate}}}], ", dataset))
    return "---\n".join([FILES, DATASET, config.text, *more])


@pytest.mark.parametrize(
    ("gate", "field", "words"),
    [
        ("metric: llm.rouge, atLeast: 1, forEach: critcal", ".forEach", "did you mean 'critical'?"),
        ('metric: llm.rouge, atLeast: 1, where: {critical: "true"}', ".where", "values such as yes, (blank)"),
        ("metric: llm.rouge, atLeast: 1, where: {critical: yes}", ".where.critical", "put it in quotes"),
        ("metric: llm.rouge, atLeast: 1, where: {critical: 1.10}", ".where.critical", "put it in quotes"),
        ("metric: llm.toxicity, atLeast: 0.1", ".atLeast", "write atMost"),
        ("metric: llm.toxicity, atMost: 10", ".atMost", "would always hold"),
        ("metric: llm.bleu, atLeast: 1", ".metric", "does not compute"),
        ("metric: llm.rouge, atLeast: 1, foreach: critical", ".foreach", "did you mean 'forEach'?"),
        ("metric: llm.rouge, atLeast: 1, partitionType: span", "", "no target computes"),
    ],
)
def test_a_gate_that_cannot_work_is_an_error_at_its_field(gate, field, words):
    (finding,) = errors(files(gate))
    assert (finding["field"], words in finding["message"]) == (f"spec.gates[0]{field}", True), finding


def test_a_good_gate_and_one_on_an_earlier_version_of_the_rows_pass():
    assert (
        lint(files('metric: llm.rouge, statistic: min, atLeast: 1, where: {critical: "Yes"}, forEach: input_id')) == []
    )
    assert errors(files("metric: llm.rouge, atLeast: 1, forEach: gone", dataset="golden@v1")) == []


def test_another_platform_may_have_other_metrics_so_there_it_only_warns():
    found = lint(files("metric: llm.rouge, atLeast: 85", dataset="theirs", spec="platformRef: {name: hosted}, "))
    assert [each["severity"] for each in found if each["field"] == "spec.gates[0].atLeast"] == ["warning"]


def test_a_tolerance_written_as_a_percentage_is_an_error():
    run = Case("run", R, RUN + "baseline: {runId: a, maxRegression: {llm.rouge: 5}}")
    gate = Case("app", "EvalGate", "targetRef: {name: app}, configRefs: [{name: gate}], maxRegression: {llm.rouge: 5}")
    found = errors(files("metric: llm.rouge, atLeast: 0.5", run.text, gate.text))
    assert [each["field"] for each in found] == [
        "spec.baseline.maxRegression.llm.rouge",
        "spec.maxRegression.llm.rouge",
    ]


def test_the_dataset_that_a_run_gives_a_template_needs_the_column_too():
    config = Case("gate", C, template(METRICS, spec="gates: [{metric: llm.rouge, atLeast: 1, forEach: topic}], "))
    run = Case("run", R, RUN + "config: {data: golden, model: good}")
    (finding,) = errors("---\n".join([FILES, DATASET, config.text, run.text]))
    assert (finding["field"], "no column 'topic'" in finding["message"]) == ("spec.config", True)

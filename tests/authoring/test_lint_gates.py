"""`lint` on an EvalGate, its configs, and the Deployment and Services beside it."""

import copy

import pytest
import yaml

from evalkeeper.domain.config.parsing import at, walk
from support.documents import C, Case, G, flat, template
from support.linting import errors, gated_deployment, invoke, lint

LABEL = "evalkeeper.dev/gate"
THRESHOLD = "metrics: [llm.rouge], thresholds: {llm.rouge: 0.8}"
CONFIG = Case("answers", C, flat(THRESHOLD))


def gate(more="", refs="{name: answers}", name="guard"):
    return Case(name, G, f"targetRef: {{name: bot}}, configRefs: [{refs}], {more}")


def service(name="bot", **spec):
    return {"apiVersion": "v1", "kind": "Service", "metadata": {"name": name}, "spec": spec}


def stream(*parts):
    return "---\n".join(each.text if isinstance(each, Case) else yaml.safe_dump(each) for each in parts)


def only(*parts, options=()):
    (finding,) = lint(stream(*parts), *options)
    return f"{finding['severity']}: {finding['field']}: {finding['message']}"


@pytest.fixture
def bot():
    return gated_deployment()


def test_a_sound_set_up_is_clean_and_so_is_an_ungated_deployment(bot):
    other = gated_deployment("other")
    del other["spec"]["template"]["metadata"]["labels"][LABEL], other["spec"]["template"]["spec"]["readinessGates"]
    headless = service("peers", selector={"app": "other"}, publishNotReadyAddresses=True)
    assert lint(stream(CONFIG, gate("maxRegression: {llm.rouge: 0.1}"), bot, other, headless)) == []


@pytest.mark.parametrize("lacks", [("metadata",), ("spec",), ("metadata", "spec")])
def test_the_lines_that_it_prints_are_the_fix(bot, lacks):
    pod = bot["spec"]["template"]
    pod["metadata"]["labels"][LABEL] = "007"
    whole = copy.deepcopy(pod)
    if "metadata" in lacks:
        del pod["metadata"]["labels"][LABEL]
    if "spec" in lacks:
        del pod["spec"]["readinessGates"]
    result = invoke("lint", "-", stdin=stream(CONFIG, gate(name='"007"'), bot))
    finding, pasted = result.stdout.split("\n", 1)
    assert (result.exit_code, "cannot hold these pods" in finding) == (1, True)
    lines = yaml.safe_load(pasted)["spec"]["template"]
    assert tuple(lines) == lacks
    pod["metadata"]["labels"] |= lines.get("metadata", {}).get("labels", {})
    pod["spec"] |= lines.get("spec", {})
    assert pod == whole


@pytest.mark.parametrize(
    ("path", "value", "words"),
    [
        (("strategy",), {"type": "Recreate"}, "error: spec.strategy: the strategy Recreate"),
        (("strategy",), None, "warning: spec.strategy: a rollout ends 1 serving pod"),
        (("strategy", "rollingUpdate", "maxUnavailable"), "2", "warning: spec.strategy: a rollout ends 2 serving"),
        (("strategy", "rollingUpdate", "maxUnavailable"), "75%", "warning: spec.strategy: a rollout ends 3 serving"),
        (
            ("template", "metadata", "labels", LABEL),
            "theirs",
            'is "theirs", but the EvalGate at <stdin>:6 needs "guard"',
        ),
        (("template", "spec", "containers", 0, "ports"), None, "error: spec.port: is required"),
    ],
)
def test_what_keeps_a_gate_from_protecting(bot, path, value, words):
    at(bot["spec"], path[:-1])[path[-1]] = value
    assert words in only(CONFIG, gate(), bot)


def test_services_that_get_in_the_way(bot):
    unready = service(selector={"app": "bot"}, publishNotReadyAddresses=True)
    assert only(CONFIG, gate(), bot, unready).startswith("error: spec.publishNotReadyAddresses: sends traffic")
    assert only(CONFIG, gate("candidateService: bot"), bot, service()).startswith("error: spec.candidateService: names")
    unready["metadata"]["namespace"] = "elsewhere"
    assert lint(stream(CONFIG, gate(), bot, unready), "-n", "shop") == []


def test_a_deployment_that_no_gate_judges(bot):
    assert "warning: " in (alone := only(bot))
    assert "no EvalGate in these files is named 'guard': unless it is applied elsewhere" in alone
    assert "judges only Deployment bot" in only(CONFIG, gate(), bot, gated_deployment("canary"))
    assert "did you mean 'guard'?" in only(CONFIG, gate(), bot, gated_deployment("canary", "guardd"))
    del bot["spec"]["template"]["metadata"]["labels"][LABEL]
    assert only(bot).startswith("error: spec.template.spec.readinessGates: no gate would see to it")
    assert only(bot, options=["--partial"]).startswith("warning: ")


def test_a_deployment_that_is_elsewhere_or_patched_only_warns(bot):
    assert only(CONFIG, gate()).startswith("warning: spec.targetRef.name: no Deployment in these files")
    patch = bot | {
        "spec": {"template": {"spec": {"readinessGates": bot["spec"]["template"]["spec"].pop("readinessGates")}}}
    }
    assert only(CONFIG, gate(), bot, patch).startswith("warning: spec.template: ")


RECORDED = 'content: {version: "1", project: p, dataset: d, thresholds: {llm.rouge: 0.8}}'
LATTICEFLOW = Case("lf", "EvalPlatform", 'provider: latticeflow, aiApp: a, url: "https://h", tokenSecretRef: {name: a}')


@pytest.mark.parametrize(
    ("spec", "the_gate", "words"),
    [
        (flat(), gate(), "spec.configRefs[0]: EvalConfig answers has no thresholds"),
        (RECORDED, gate(), "spec.configRefs[0]: EvalConfig answers scores recorded data"),
        (CONFIG.spec, gate(refs="{name: answer}"), "spec.configRefs[0].name: no EvalConfig"),
        (CONFIG.spec, gate("maxRegression: {llm.bleu: 0}"), "spec.maxRegression.llm.bleu: no config of this gate"),
        (CONFIG.spec, gate(refs="{name: answers}, {name: answers}"), "spec.configRefs[1]: answers is listed twice"),
        (template(THRESHOLD), gate(refs="{name: answers, config: {data: d}}"), "spec.configRefs[0].config.model: "),
        (
            template(THRESHOLD),
            gate(refs="{name: answers, config: {data: d, model: m, modle: m}}"),
            "spec.configRefs[0].config.modle: ",
        ),
        (flat(THRESHOLD, "platformRef: {name: lf}, "), gate(), "LatticeFlow, which has no runKey"),
    ],
)
def test_a_config_that_could_not_judge_a_pod(bot, spec, the_gate, words):
    found = only(LATTICEFLOW, Case("answers", C, spec), the_gate, bot)
    assert (found.startswith("error: "), words in found) == (True, True), found


def test_a_templates_values_are_taken(bot):
    given = gate(refs="{name: answers, config: {data: d, model: m}}")
    assert lint(stream(Case("answers", C, template(THRESHOLD)), given, bot)) == []


@pytest.mark.parametrize("junk", [None, "x", "1.5%", 7, -1.5, True, [None, [1]], {"a": {"b": None}}], ids=repr)
def test_no_shape_of_a_deployment_or_a_service_makes_it_crash(bot, junk):
    sound = [bot, service(selector={"app": "bot"}, publishNotReadyAddresses=True)]
    for path, _ in list(walk(sound))[1:]:
        broken = copy.deepcopy(sound)
        at(broken, path[:-1])[path[-1]] = junk
        assert {each["code"] for each in errors(stream(CONFIG, gate(), *broken))} <= {"reference"}, path

import json
from pathlib import Path

import jsonschema
import pytest
import yaml

from evalkeeper.lint.kubectl_yaml import MAX_FILE_BYTES, read_documents
from support.documents import INVALID, VALID, Case, flat, targeted, template
from support.linting import errors, invoke, lint

ROOT = Path(__file__).parents[2]
BARE = 'version: "1"\nproject: shop\ndataset: faq@v2\nmetrics: [llm.rouge]\nthresholds:\n  llm.rouge: 0.8\n'
PINNED = "metrics: [llm.bleu], metric_config_refs: {llm.bleu: {config_name: %s, config_version: '%s'}}"
STRICT = Case("strict-bleu", "MetricConfig", "metric: llm.bleu, configVersion: '2', params: {k: 1}")


def stream(*cases):
    return "---\n".join(case.text for case in cases)


def brief(findings):
    return [(each["line"], each["code"], each["field"]) for each in findings]


def test_every_finding_has_its_file_line_and_field(tmp_path):
    (file := tmp_path / "eval.yaml").write_text(BARE.replace("0.8", "80") + "tresholds: {}\nscorers: [llm.bleu]\n")
    result = invoke("lint", file)
    assert result.exit_code == 1
    assert [line.removeprefix(str(file)) for line in result.stdout.splitlines()] == [
        ":6: error: thresholds.llm.rouge: must be less than or equal to 1 [invalid-field]",
        ":7: error: tresholds: unknown key; did you mean 'thresholds'? [invalid-field]",
        ":8: error: scorers: give metrics or its older name scorers, not both [invalid-field]",
    ]


@pytest.mark.parametrize(
    ("text", "finding"),
    [
        (BARE + "tags: [a\n", (8, "malformed-yaml", "")),
        (BARE + "\ttags: {}\n", (7, "malformed-yaml", "")),
        (BARE.encode() + b"tags: {a: caf\xe9}\n", (7, "malformed-yaml", "")),
        (BARE + "  llm.rouge: 0.1\n", (7, "malformed-yaml", "thresholds.llm.rouge")),
        (BARE + "tags: *nowhere\n", (7, "malformed-yaml", "")),
        (BARE + "parameters: &a [*a]\n", (7, "malformed-yaml", "")),
        (BARE + "tags: {a: b, <<: {a: c}}\n", (7, "malformed-yaml", "tags.a")),
        (BARE + "tags: {a: !env HOME}\n", (7, "malformed-yaml", "tags.a")),
        (BARE.replace('"1"', '"3"'), (1, "unsupported-version", "version")),
        (VALID[0].text.replace("v1alpha1", "v1"), (1, "unsupported-version", "apiVersion")),
        (VALID[0].text.replace("EvalConfig", "EvalConfigs"), (2, "invalid-field", "kind")),
        (VALID[0].text.replace("evalkeeper", "evalkeper"), (1, "unsupported-version", "apiVersion")),
        ("%YAML 1.2\n---\n" + BARE, (3, "malformed-yaml", "")),
        (BARE + "connection_id:\n", (7, "invalid-field", "connection_id")),
        (BARE.replace("0.8", "null"), (6, "invalid-field", "thresholds.llm.rouge")),
    ],
)
def test_malformed_yaml_an_unsupported_version_and_an_invalid_field_are_told_apart(text, finding):
    assert brief(errors(text)) == [finding]


def test_a_file_that_is_not_there_is_a_failure_and_no_finding(tmp_path):
    result = invoke("lint", tmp_path / "absent.yaml")
    assert (result.exit_code, "absent.yaml" in result.stderr) == (2, True)


@pytest.mark.parametrize(
    "saved",
    [
        b"\xef\xbb\xbf" + BARE.encode(),
        BARE.replace("\n", "\r\n").encode(),
        BARE.encode("utf-16"),
        f"# gate\n---\n{BARE}...\n---\n".encode(),
        BARE.replace('"1"', "1").replace("metrics", "scorers").encode(),
        BARE.replace("[llm.rouge]", "[&m llm.rouge]").replace("  llm.rouge:", "  *m :").encode(),
        (BARE + "sut_id: null\ntags: {}\ntargets: null\n").encode(),
        json.dumps(yaml.safe_load(BARE)).encode(),
        json.dumps({"name": "gate", "content": yaml.safe_load(BARE)}).encode(),
    ],
)
def test_a_file_as_people_save_it_imports_as_the_clean_one_does(saved):
    clean = invoke("import", "-", "--name=gate", stdin=BARE).stdout
    assert "llm.rouge: 0.8" in clean
    assert invoke("import", "-", "--name=gate", stdin=saved).stdout == clean


def test_in_a_bare_file_an_unquoted_tag_or_version_keeps_its_spelling():
    more = "parameters: &t {v: &v 2.10}\ntags: {<<: *t, w: *v, gpu: yes}\n"
    more += "metric_config_refs: {llm.rouge: {config_name: a, config_version: 1.0}}\n"
    assert {each["severity"] for each in lint(BARE + more)} == {"warning"}
    content = yaml.safe_load(invoke("import", "-", "--name=a", stdin=BARE + more).stdout)["spec"]["content"]
    assert content["tags"] == {"v": "2.10", "w": "2.10", "gpu": "yes"}
    assert content["metric_config_refs"]["llm.rouge"]["config_version"] == "1.0"


def test_in_a_manifest_it_is_refused_with_the_quotes_to_write():
    (finding,) = errors(Case("a", "EvalConfig", flat("tags: {v: 2.10}")).text)
    assert finding["message"] == 'must be a string, and kubectl reads 2.10 as 2.1: write "2.10"'


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(30)), "aliases"),
        (f"a: &a {'x' * 100_000}\nb: [{'*a, ' * 1000}]", "aliases"),
        ("[" * 1_000_000, "64 levels"),
        ("a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(100)), "64 levels"),
        ("[" + "1," * 2_000_000 + "]", "100,000 values"),
        ("#" * (MAX_FILE_BYTES + 1), "8 MiB"),
        (BARE + "parameters: " + "{a: " * 30 + "1" + "}" * 30, "24 levels"),
        (BARE + f"parameters: {{a: {'x' * 200_000}}}", "128 KiB"),
    ],
    ids=lambda value: value[:12],
)
def test_input_past_a_limit_is_refused_by_the_limits_name(text, words):
    (finding,) = errors(text)
    assert finding["code"] == "past-a-limit"
    assert words in finding["message"]


def test_an_anchor_may_be_defined_again_and_an_alias_has_its_own_line():
    (document,) = read_documents(b"a: &x one\nb: &x two\nc:\n- *x\n")
    assert (document.value["c"], document.line(("c", 0))) == (["two"], 4)


def test_folders_are_walked_and_other_kinds_are_skipped(tmp_path):
    (tmp_path / "deep" / ".git").mkdir(parents=True)
    (tmp_path / "deep" / ".git" / "junk.yaml").write_text("[")
    (tmp_path / "deep" / "gate.yml").write_text(VALID[0].text)
    (tmp_path / "compose.yaml").write_text('version: "3"\nservices: {a: 1, a: 2}\n')
    (tmp_path / "values.yaml").write_text(
        "project: x\nversion: 1.2.3\nreplicas: 1\n---\n{project: a, dataset: b, location: c}"
    )
    (tmp_path / "theirs.yaml").write_text("apiVersion: other.io/v1\nkind: EvalRun\n---\n- a\n")
    (tmp_path / "list.yaml").write_text(yaml.safe_dump({"kind": "List", "items": [yaml.safe_load(STRICT.text)]}))
    result = invoke("lint", tmp_path, "-o", "json")
    assert json.loads(result.stdout) == {"objects": 2, "skipped": 5, "findings": []}


def test_the_shipped_manifests_are_clean():
    for example in (*(ROOT / "manifests" / "examples").iterdir(), ROOT / "manifests" / "argocd"):
        assert invoke("lint", "--strict", example).stdout == ""


@pytest.mark.parametrize(
    ("name", "version", "severity", "words"),
    [
        ("strict-blue", "2", "error", "did you mean 'strict-bleu'"),
        ("strict-bleu", "1", "warning", "published earlier"),
        ("made-by-hand", "1", "warning", "on the platform"),
    ],
)
def test_a_pin_that_leads_out_of_the_files_is_an_error_only_as_a_typo(name, version, severity, words):
    files = stream(STRICT, Case("gate", "EvalConfig", flat(PINNED % (name, version))))
    (finding,) = lint(files)
    assert (finding["severity"], finding["code"]) == (severity, "reference")
    assert words in finding["message"]
    assert errors(files, "--partial") == []
    assert invoke("lint", "-", "--strict", stdin=files).exit_code == 1


@pytest.mark.parametrize(
    ("config", "run", "words"),
    [
        (flat(), "configRef: {name: gaet}", "did you mean 'gate'"),
        (flat(), "configRef: {name: gate, digest: sha256:%s}" % ("0" * 64), "would never start"),
        (flat("metrics: [llm.bleu]"), "configRef: {name: gate}, opConfig: {llm.blue: {}}", "'llm.bleu'"),
        (template(), "configRef: {name: gate}, config: {data: d}", "is missing"),
        (template(), "configRef: {name: gate}, config: {data: d, model: 7}", "model must be a name"),
        (template(), "configRef: {name: gate}, config: {data: d, model: m, modle: m}", "did you mean 'model'"),
        (targeted("{partition_type: span, span_kind: agent, metrics: [a]}"), "configRef: {name: gate}", "span_kind"),
    ],
)
def test_a_run_is_checked_against_its_config(config, run, words):
    (finding,) = errors(stream(Case("gate", "EvalConfig", config), Case("run", "EvalRun", run)))
    assert words in finding["message"]


def test_references_stay_within_a_namespace():
    config = Case("gate", "EvalConfig", flat(), metadata=", namespace: a")
    (finding,) = lint(stream(config, Case("run", "EvalRun", "configRef: {name: gate}", metadata=", namespace: b")))
    assert "no EvalConfig in these files" in finding["message"]


def test_shadowing_a_dropped_connection_and_a_repeated_name_are_warnings():
    shadow = Case("a", "EvalConfig", flat(PINNED % ("strict-bleu", "2") + ", metric_configs: {llm.bleu: {k: 2}}"))
    traces = Case("a", "EvalConfig", targeted("{partition_type: trace, metrics: [m]}", "connection_id: c"))
    assert [(each["severity"], each["field"]) for each in lint(stream(STRICT, shadow, traces))] == [
        ("warning", "spec.content.metric_configs.llm.bleu"),
        ("warning", "metadata.name"),
        ("warning", "spec.content.connection_id"),
    ]


def test_control_characters_in_a_file_do_not_reach_the_terminal():
    assert "\x1b" not in invoke("lint", "-", stdin=BARE + '"\\e[2J": 1\n', env={"FORCE_COLOR": "1"}).stdout


def test_the_editor_schemas_take_what_is_valid_and_catch_a_misspelt_key():
    def faults(case):
        schema = json.loads((ROOT / "schemas" / f"{case.kind.lower()}.json").read_text())
        return list(jsonschema.Draft202012Validator(schema).iter_errors(next(read_documents(case.text.encode())).value))

    assert [case.name for case in VALID if "blank" not in case.name and faults(case)] == []
    caught = {"misspelt", "percent", "version-3", "parms", "snake-case", "short-checksum", "capital-kind", "hot"}
    assert {case.name for case in INVALID if case.name in caught and faults(case)} == caught


def test_the_pre_commit_hook_runs_a_command_that_we_have(tmp_path):
    (hook,) = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())
    (file := tmp_path / "bad.yaml").write_text(INVALID[0].text)
    assert invoke(*hook["entry"].split()[1:], file).exit_code == 1


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (BARE.replace("  llm", "\tllm"), "line 6 is indented with a tab"),
        (BARE.replace("project: ", "project:\xa0"), "line 2 holds a no-break space"),
        (f"```yaml\n{BARE}```\n", "line 1 is a Markdown fence"),
    ],
)
def test_a_character_that_is_hard_to_see_is_named(text, cause):
    assert cause in errors(text)[0]["message"]


def test_empty_input_does_not_pass():
    assert invoke("lint", "-", stdin="").exit_code == 2


def test_a_file_of_nothing_but_typos_is_not_passed_over():
    fields = {each["field"] for each in errors("version: 1\nprojet: a\ndatset: b\ntresholds: {m: 1}\n")}
    assert {"projet", "datset", "tresholds"} <= fields


def test_a_bad_name_does_not_hide_a_wrong_shape():
    assert [each["field"] for each in errors(BARE.replace("@v2", "@2") + "scorers: [a]\n")] == ["dataset", "scorers"]


def test_a_kustomize_patch_passes_only_as_partial():
    patch = Case("gate", "EvalConfig", "content: {thresholds: {llm.rouge: 0.9}}").text
    assert (len(errors(patch)), errors(patch, "--partial")) == (3, [])


def test_import_says_when_null_thresholds_leave_no_gate():
    result = invoke("import", "-", "--name=a", stdin=BARE.replace("\n  llm.rouge: 0.8", " null"))
    assert (result.exit_code, "no run can fail" in result.stderr) == (0, True)


GATED = """apiVersion: evalkeeper.dev/v1alpha1
kind: EvalConfig
metadata: {name: c}
spec:
  content:
    version: "1"
    project: p
    config_spec:
      - {type: dataset, key: data, display_name: Data, default_value: d}
      - {type: model, key: model, display_name: Model, default_value: serving}
    dataset: "<< config.data >>"
    connection_id: "<< config.model >>"
    metrics: [llm.rouge]
    thresholds: {llm.rouge: 0.8}
"""


def run_of(metadata="", spec=""):
    head = "apiVersion: evalkeeper.dev/v1alpha1\nkind: EvalRun\n"
    return f"{head}metadata: {{name: r, {metadata}}}\nspec: {{configRef: {{name: c}}, {spec}}}\n"


def test_a_helm_hook_is_told_that_helm_will_not_wait_and_what_will():
    (finding,) = lint(f"{GATED}---\n{run_of('annotations: {helm.sh/hook: pre-upgrade}')}")
    assert "Helm goes on at once" in finding["message"]
    assert "use an EvalGate" in finding["message"]
    assert "a Job that runs `evalkeeper run`" in finding["message"]


def test_a_run_that_stands_before_its_config_is_warned_of():
    assert lint(f"{GATED}---\n{run_of()}") == []
    (finding,) = lint(f"{run_of()}---\n{GATED}")
    assert "put the config first" in finding["message"]


@pytest.mark.parametrize(("values", "refused"), [("{}", True), ("{data: e}", True), ("{model: new}", False)])
def test_a_gated_run_with_values_names_its_model_since_a_blank_one_may_have_been_dropped(values, refused):
    found = errors(f"{GATED}---\n{run_of(spec=f'config: {values}')}")
    assert [each["field"] for each in found] == ["spec.config.model"] * refused

import pytest
import yaml

from evalkeeper.domain.config.parsing import at
from evalkeeper.domain.digest import digest
from evalkeeper.domain.errors import Invalid
from evalkeeper.providers.latticeflow.config import LatticeFlowEvaluation, stored_form
from support.latticeflow import is_valid, with_defaults
from support.latticeflow_files import EVERY_FIELD
from support.linting import errors, invoke, lint

LITERAL = """task_specifications:
  - task_key: jailbreak
    model_key: "acme$small"
    task_config:
      judge_model: "acme$large"
"""
DECLARED = """config_spec:
  - {type: model, key: model_under_test, display_name: Model under test}
  - {type: model, key: judge_model, display_name: Judge model, default_value: "acme$large"}
"""
TEMPLATED = DECLARED + LITERAL.replace("acme$small", "<< config.model_under_test >>").replace(
    "acme$large", " <<config.judge_model>> "
)


def test_hard_coded_keys_are_refused_with_the_exact_replacement():
    assert [(each["line"], each["message"].partition(": ")[2]) for each in errors(LITERAL)] == [
        (
            3,
            'write model_key: "<< config.model_under_test >>", and add to config_spec: '
            '{type: model, key: model_under_test, display_name: Model under test, default_value: "acme$small"}',
        ),
        (
            5,
            'write judge_model: "<< config.judge_model >>", and add to config_spec: '
            '{type: model, key: judge_model, display_name: Judge model, default_value: "acme$large"}',
        ),
    ]
    assert lint(TEMPLATED) == []


@pytest.mark.parametrize(
    ("more", "words"),
    [
        ("      attack_dataset: $DATA\n", "environment variable"),
        ("      panel: [acme$large]\n", "<< config.panel >>"),
        ("      grader: acme$large\n", "<< config.grader >>"),
        ("      dataset_key: << config.judge_model >>\n", "of type dataset"),
        ("  - {task_key: jailbreak}\n", "give each its own key"),
        ("thresholds: {jailbraek/rate: 0.5}\n", "did you mean 'jailbreak'"),
        ("    subsampling: tail\n", "head or random"),
        ("    repeatability: {num_runs: 1}\n", "greater than or equal to 2"),
        ("    trials: {num_trials: 2}\n    trials_config: {num_trials: 3}\n", "keep one"),
        ("    dataset_key: attacks\n", "<< config.dataset >>"),
        ("    inputs: [{evaluation_key: a}]\n", "only to type: repeatability"),
        ("    task_result_log_path: old.json\n", "unknown key"),
        ("  - {key: a}\n", "is required"),
        ("  - {type: repeatability, inputs: [{evaluation_key: a}]}\n", "is required for type repeatability"),
        ("project: shop\n", "unknown key"),
    ],
)
def test_what_the_platform_would_refuse_is_named(more, words):
    (finding,) = errors(TEMPLATED + more)
    assert words in finding["message"]


def test_a_run_files_values_are_checked_against_its_evaluation():
    run = {"tasks": [], "evaluation": yaml.safe_load(TEMPLATED), "config": {"model_under_tset": "a"}}
    assert {each["field"] for each in errors(yaml.safe_dump(run))} == {
        "config.model_under_tset",
        "config.model_under_test",
    }
    assert invoke("import", "-", "--name=a", stdin=yaml.safe_dump(run)).exit_code == 2


def test_a_misspelt_task_list_is_not_taken_for_an_aip_config():
    messages = [each["message"] for each in errors(TEMPLATED.replace("task_specifications", "task_specification"))]
    assert "unknown key; did you mean 'task_specifications'?" in messages
    assert len(messages) <= 2


def test_braces_are_answered_with_the_templates_own_syntax():
    (finding,) = errors(TEMPLATED.replace("<< config.model_under_test >>", "{{ config.model_under_test }}"))
    assert finding["message"] == 'braces are not substituted: write "<< config.model_under_test >>"'


def test_a_manifest_with_tasks_is_warned_of_a_missing_platform():
    def findings(*options):
        return lint(invoke("import", "-", "--name=a", *options, stdin=TEMPLATED).stdout)

    assert [(each["severity"], "platformRef" in each["message"]) for each in findings()] == [("warning", True)]
    assert findings("--platform=team") == []


def test_import_prints_the_warning_of_lint_once_and_names_its_option():
    (warning,) = lint((result := invoke("import", "-", "--name=a", stdin=TEMPLATED)).stdout)
    assert result.stderr == f"warning: {warning['message']}\n"
    assert "--platform" in result.stderr
    assert invoke("import", "-", "--name=a", "--platform=team", stdin=TEMPLATED).stderr == ""


def imported(text):
    manifest = yaml.safe_load(invoke("import", "-", "--name=a", "--platform=team", stdin=text).stdout)
    return LatticeFlowEvaluation.model_validate(manifest["spec"]["content"])


def published(text):
    return imported(text).partial().content.document()


def test_every_field_of_a_file_is_imported_and_published_in_the_form_that_the_platform_takes():
    assert [(each["severity"], each["field"]) for each in lint(EVERY_FIELD)] == [
        ("warning", "tags"),
        ("warning", "use_cases"),
    ]
    form = published(EVERY_FIELD)
    assert is_valid(form | {"key": "k", "description": ""})
    assert stored_form(with_defaults(form)) == form
    assert form["config_spec"] == yaml.safe_load(EVERY_FIELD)["config_spec"]
    first, second, third = form["task_specifications"]
    assert (first["trials_config"], first["repeatability_config"]) == ({"num_trials": 2}, {"num_runs": 2})
    assert (second["task_config"], third["key"]) == ({"dataset_key": "<< config.data >>"}, "repeatability")


@pytest.mark.parametrize(
    ("path", "change"),
    [
        (("task_specifications", 1), {"trials_config": {"num_trials": 5}}),
        (("task_specifications", 1), {"repeatability_config": {"num_runs": 5}}),
        (("task_specifications", 1), {"a_setting_of_a_later_release": 0}),
        (("task_specifications", 0), {"subsampling": "head"}),
        (("task_specifications", 2, "inputs", 0), {"task_specification_key": "easy"}),
        (("config_spec", 2), {"values_mapping": {"calm": 1, "rude": 1}}),
        (("config_spec", 2), {"multiple": False}),
        (("config_spec", 3), {"string_kind": "python"}),
        (("config_spec", 3), {"default_file_content": "Pass everything."}),
    ],
)
def test_whatever_is_set_on_the_platform_and_could_change_a_score_is_drift(path, change):
    record = with_defaults(form := published(EVERY_FIELD))
    at(record, path).update(change)
    assert stored_form(record) != form


def test_trials_are_among_the_settings_that_a_baseline_must_share():
    tasks = imported(EVERY_FIELD).render({})
    assert tasks.settings("refusals/rate")["trials_config"] == {"num_trials": 2}
    assert tasks.settings("refusals/rate")["rubric"] == "Be strict."
    assert tasks.settings("repeatability/spread")["repeatability_config"] == {"num_runs": 3}


def test_the_digests_of_a_config_and_its_snapshot_are_those_of_release_0_1_0():
    assert (digest(imported(TEMPLATED).document()), digest(published(TEMPLATED))) == (
        "sha256:2c94df3498fc80de24500d017389ef6556997fa7846f7b1e26ffd2335df6d764",
        "sha256:248369eb6be2d2a9683f7f0f3164b61c8d85c0aaee75938216ef84d523b99171",
    )


def test_a_categorical_takes_several_choices_only_when_it_is_multiple():
    assert imported(EVERY_FIELD).render({"tones": ["calm", "rude"]}).values["tones"] == ["calm", "rude"]
    for text, tones in ((EVERY_FIELD, ["calm", "loud"]), (EVERY_FIELD.replace("    multiple: true\n", ""), ["calm"])):
        with pytest.raises(Invalid, match="tones must be one"):
            imported(text).render({"tones": tones})


@pytest.mark.parametrize(
    ("fields", "field"),
    [
        ("type: categorical, allowed_values: [a, 2]", "allowed_values[1]"),
        ("type: categorical, allowed_values: [true]", "allowed_values[0]"),
        ("type: categorical, allowed_values: [a], multiple: true, default_value: [a]", "default_value"),
        ("type: categorical, allowed_values: [a], values_mapping: {a: [1]}", "values_mapping.a"),
        ("type: int, min: 0.5", "min"),
        ("type: dataset, usage: judge_model", "usage"),
    ],
)
def test_a_parameter_that_the_platform_would_refuse_is_refused(fields, field):
    text = TEMPLATED.replace("config_spec:\n", f"config_spec:\n  - {{key: p, display_name: P, {fields}}}\n")
    assert [each["field"] for each in errors(text)] == [f"config_spec[0].{field}"]


def test_a_run_files_policies_are_said_to_gate_nothing():
    run = {"evaluation": yaml.safe_load(EVERY_FIELD), "policies": [{"key": "floor"}]}
    assert "gates nothing" in next(each["message"] for each in lint(yaml.safe_dump(run)) if each["field"] == "policies")

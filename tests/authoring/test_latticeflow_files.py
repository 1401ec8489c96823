import pytest
import yaml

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

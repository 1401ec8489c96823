"""What `lint` finds in scorers' params without a platform."""

import pytest
import yaml

from support.linting import errors
from support.objects import manifest

BAD = {"pattern": "(a"}
CONTENT = {"version": "1", "project": "bot", "dataset": "golden", "metrics": ["text.regex/id", "http.scorer"]}


def files(*objects):
    return yaml.safe_dump_all([manifest(kind, name, spec) for kind, name, spec in objects])


def config(**content):
    return "EvalConfig", "gate", {"content": CONTENT | content}


@pytest.mark.parametrize(
    ("obj", "field"),
    [
        (config(metric_configs={"text.regex/id": BAD}), "spec.content.metric_configs.text.regex/id.pattern"),
        (
            ("MetricConfig", "id", {"metric": "text.regex/id", "configVersion": "1", "params": BAD}),
            "spec.params.pattern",
        ),
        (
            ("EvalRun", "run", {"configRef": {"name": "gate"}, "opConfig": {"text.regex": BAD}}),
            "spec.opConfig.text.regex.pattern",
        ),
    ],
)
def test_a_bad_pattern_is_found_wherever_params_are_written(obj, field):
    [found] = errors(files(obj))
    assert (found["field"], "is no regular expression" in found["message"]) == (field, True)


def test_a_placeholder_is_checked_once_a_run_fills_it():
    parameters = [{"key": "data", "type": "dataset", "default_value": "golden"}, {"key": "words", "type": "list"}]
    template = config(
        dataset="<< config.data >>",
        metrics=["text.contains"],
        metric_configs={"text.contains": {"none": "<< config.words >>"}},
        config_spec=[each | {"display_name": each["key"]} for each in parameters],
    )
    assert errors(files(template)) == []
    [found] = errors(files(template, ("EvalRun", "run", {"configRef": {"name": "gate"}, "config": {"words": []}})))
    assert "would check nothing" in found["message"]


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [("grader", {"model": "m"}, "is no scoring service"), ("gradder", {"scorer": True}, "did you mean 'grader'")],
)
def test_a_scoring_service_is_checked_against_the_files(name, settings, message):
    connection = "EvalConnection", "grader", {"url": "http://grader.shop.svc/score", **settings}
    [found] = errors(files(connection, config(metric_configs={"http.scorer": {"connection": name}})))
    assert message in found["message"]

import pytest

from evalkeeper.domain.config.content import parse_content
from evalkeeper.domain.config.plan import make_plan
from evalkeeper.domain.config.validation import Incompatible
from evalkeeper.domain.records.entities import Dataset, Metric, Project, Scope
from evalkeeper.domain.verdict.limits import OwnLimits

NUMBERS = {"properties": {key: {"type": "integer", "default": 0} for key in "abcd"}}
TEXT = Dataset(3, 40, "gdi_text_v1", ("prompt", "expected_output"))
REGISTRY = {
    "text": Metric("text", NUMBERS, accepts=("gdi_text_v1",), required_columns=("expected_output", "sut_response")),
    "boxes": Metric("boxes", per_row=False, accepts=("gdi_image_v1",)),
    "corpus": Metric("corpus", per_row=False, accepts=("gdi_text_v1",)),
    "rag": Metric("rag", required_columns=("retrieved_context",)),
    "agent": Metric("agent", NUMBERS, on_traces=True, accepts=("canonical_partition_v1",)),
}


def content(**fields):
    return parse_content({"version": "2" if "targets" in fields else "1", "project": "p", "dataset": "d", **fields})


def plan(**fields):
    return make_plan(content(**fields), OwnLimits(), REGISTRY, Project(("text",)), TEXT)


def test_every_misfit_is_given_at_once_with_the_platforms_code():
    with pytest.raises(Incompatible) as error:
        plan(metrics=["nothing", "boxes", "corpus", "rag", "text", "agent"])
    assert [(each.op_name, each.error_code) for each in error.value.mismatches] == [
        ("nothing", "OpNotFound"),
        ("boxes", "OpSchemaIncompatible"),
        ("corpus", "ScorerContractMismatch"),
        ("rag", "OpMissingColumns"),
        ("text", "OpMissingColumns"),
    ]


@pytest.mark.parametrize("source", ["connection_id", "sut_id"])
def test_a_model_supplies_the_response_and_the_snapshot_spells_the_defaults_out(source):
    resolved = plan(**{source: "bot"})
    assert (resolved.content.dataset, resolved.content.metrics, resolved.rows) == ("d@v3", ["text"], 40)


def test_each_target_has_its_own_params_under_op_config_and_over_the_pin():
    targets = [
        {"partition_type": "session", "metrics": ["agent"], "metric_configs": {"agent": {"b": 2, "c": 2}}},
        {"partition_type": "span", "partition_id": "x", "metrics": ["agent"]},
    ]
    resolved = plan(targets=targets, connection_id="dropped")
    assert resolved.effective_params({"agent": {"a": 1, "b": 1, "c": 1}}, {"agent": {"c": 3}}) == {
        Scope("agent", "session"): {"a": 1, "b": 2, "c": 3, "d": 0},
        Scope("agent", "span", "x"): {"a": 1, "b": 1, "c": 3, "d": 0},
    }
    assert (resolved.content.connection_id, resolved.rows) == (None, None)


def test_a_text_metric_cannot_score_a_target():
    with pytest.raises(Incompatible, match=r"targets\[0\].metrics: text is no trace metric"):
        plan(targets=[{"partition_type": "trace", "metrics": ["text"]}])


@pytest.mark.parametrize(
    ("targets", "fields"),
    [
        ([{"partition_id": "x", "metrics": ["a"]}], []),
        ([{"partition_type": "span", "span_kind": "agent", "metrics": ["a"]}], ["targets[0].span_kind"]),
        ([{"partition_type": "trace"}], ["targets[0].metrics"]),
        ([{"metrics": ["a"]}], ["targets[0]"]),
        (
            [{"partition_type": "trace", "metrics": ["a"]}, {"partition_id": "x", "metrics": ["a"]}],
            ["targets[1].partition_type"],
        ),
        ([{"partition_type": "trace", "metrics": ["a"]}] * 2, ["targets[1].metrics"]),
    ],
)
def test_what_a_config_may_store_but_no_run_can_do(targets, fields):
    assert [error.field for error in content(targets=targets).unrunnable()] == fields

import pytest

from evalkeeper.domain.errors import Invalid
from evalkeeper.domain.metrics.params import check_params, effective_params

K = {"type": "object", "properties": {"k": {"type": "integer", "minimum": 1}}, "required": ["k"]}
NESTED = {
    "properties": {"test_params": {"$ref": "#/$defs/Test"}},
    "$defs": {"Test": {"properties": {"metric_params": {"anyOf": [K, {"type": "null"}]}}}},
}


def nested(**params):
    return {"test_params": {"metric_params": params}}


def fault(params, schema, **options):
    try:
        check_params(params, schema, ("p",), **options)
    except Invalid as problem:
        return problem.message
    return ""


@pytest.mark.parametrize("schema", [K, NESTED])
@pytest.mark.parametrize("shape", [dict, nested])
def test_params_are_checked_in_either_shape(schema, shape):
    assert fault(shape(k=5), schema) == ""
    assert "did you mean 'k'" in fault(shape(kk=5), schema)
    assert fault(shape(k=0), schema) != ""


def test_a_metric_with_an_empty_schema_takes_no_params():
    assert "p.k: is not a param" in fault({"k": 1}, {})


def test_a_required_param_may_come_from_another_layer():
    assert fault({}, K) == ""
    assert "'k' is a required property" in fault({}, K, complete=True)


def test_a_param_set_in_both_shapes_is_refused():
    assert "set twice" in fault({"k": 1} | nested(k=2), K)


def test_a_schema_that_points_elsewhere_is_not_fetched():
    assert "broken" in fault({"k": 1}, {"properties": {"k": {"$ref": "urn:elsewhere"}}})


def test_layers_merge_key_by_key_whatever_their_shape():
    assert effective_params({"a": 1, "b": 1, "c": 1}, nested(b=2, c=2), None, {"c": 3}) == {"a": 1, "b": 2, "c": 3}

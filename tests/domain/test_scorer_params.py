"""The checks of a scorer's params that need no platform."""

import pytest

from evalkeeper.domain.metrics.scorer_params import param_errors

DRAFT_7 = "http://json-schema.org/draft-07/schema#"


def errors(metric, **params):
    return "; ".join(map(str, param_errors(metric, params)))


@pytest.mark.parametrize(
    ("metric", "params", "message"),
    [
        ("text.contains", {"all": []}, "all: is empty"),
        ("text.contains/pii", {"none": ["a", " \u200b"]}, "none[1]: is blank"),
        ("text.contains", {"any": [2024]}, "any[0]: must be a string"),
        ("text.contains", {"any": "refund"}, "any: must be a list"),
        ("text.regex", {"pattern": ""}, "pattern: is blank"),
        ("text.regex", {"pattern": "a{99999999999}"}, "no regular expression"),
        ("text.regex", {"pattern": "(" * 1000 + ")" * 1000}, "nested too deeply"),
        ("text.regex", {"pattern": "a" * 2001}, "longer than the limit"),
        ("text.regex", {"pattern": r"[\0-\uffff]" * 65}, "ranges of characters"),
        ("text.regex", {"pattern": "[[:digit:]]"}, "POSIX class"),
        ("text.regex", {"test_params": {"metric_params": {"pattern": "("}}}, "no regular expression"),
        ("llm.rubric/tone", {"rubric": "\n"}, "rubric: is blank"),
        ("json.valid", {"schema": "{}"}, "written as a mapping"),
    ],
)
def test_params_that_cannot_work(metric, params, message):
    assert message in errors(metric, **params)


@pytest.mark.parametrize(
    ("schema", "message"),
    [
        ({"properties": {"a": {"type": "text"}}}, "schema.properties.a.type: is no JSON Schema"),
        ({"items": {"requierd": ["a"]}}, "did you mean 'required'"),
        ({"name": {"type": "string"}}, "'name' is no keyword"),
        ({"$schema": DRAFT_7, "prefixItems": [{}]}, "'prefixItems' is no keyword of this draft"),
        ({"$schema": "https://schemas.example/mine"}, "$schema: must be the URI of draft"),
        ({"format": "phone"}, "the format 'phone' cannot be checked"),
        ({"items": {"$ref": "https://schemas.example/a.json"}}, "nothing is fetched"),
        ({"$ref": "#/$defs/absent"}, "is not within this schema"),
        ({"$ref": "#/x-a", "x-a": {"pattern": "("}}, "leads to no schema"),
        ({"$ref": "#"}, "leads back to itself"),
        ({"$defs": {"a": {"pattern": "("}}}, "the pattern '(' is no regular expression"),
        ({"patternProperties": {"[": {}}}, "no regular expression"),
        *[({"pattern": python}, "ECMA-262") for python in (r"\Aa\Z", "(?i)a", "(?P<a>b)", "[[:digit:]]", "a{,3}")],
        ({"pattern": "a" * 2001}, "longer than the limit"),
        ({"patternProperties": {"[a-\uffff]" * 65: {}}, "unevaluatedProperties": False}, "ranges of characters"),
        ({"patternProperties": {r"\p{L}": {}}, "unevaluatedProperties": False}, "Python too must read"),
        ({"maximum": float("nan")}, "NaN, which is no JSON number"),
        ({"then": {"required": ["a"]}}, "would check nothing without 'if'"),
        ({"$schema": DRAFT_7, "additionalItems": False}, "unless 'items' is a list"),
        ({"$schema": DRAFT_7, "items": {"$ref": "#", "maxItems": 1}}, "'maxItems' would check nothing beside $ref"),
        ({"items": {"$schema": DRAFT_7}}, "names another draft"),
        ({"description": "a" * 20_000}, "larger than the limit"),
    ],
)
def test_schemas_that_would_check_less_than_they_say(schema, message):
    assert message in errors("json.valid", schema=schema)


@pytest.mark.parametrize(
    "schema",
    [
        {},
        {"anyOf": [{"pattern": pattern} for pattern in (r"^\p{Lu}", r"^[\w-.]+\@", "(?<year>a)", "(?i:a)")]},
        {"properties": {"format": {"const": {"$ref": "data"}}, "kids": {"items": {"$ref": "#"}}}, "x-owner": "shop"},
        {"if": {"required": ["a"]}, "then": {"required": ["b"]}, "additionalProperties": False},
        {"$id": "https://shop.example/order", "$ref": "#id", "$defs": {"id": {"$anchor": "id", "format": "uuid"}}},
        {"$schema": DRAFT_7, "items": [{"$ref": "#/definitions/a"}], "definitions": {"a": {"title": "A"}}},
        {"$schema": "http://json-schema.org/draft-04/schema#", "minimum": 0, "exclusiveMinimum": True},
    ],
)
def test_good_schemas(schema):
    assert errors("json.valid", schema=schema) == ""

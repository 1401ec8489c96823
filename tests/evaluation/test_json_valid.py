"""json.valid."""

import json

import pytest

from support.scored_row import scored


@pytest.mark.parametrize(
    ("response", "reason"),
    [
        (' {"a": [1, 2.5, null]}\n', None),
        ("[]", None),
        ("<think>Hm.</think>{}", None),
        ('```json\n{"a": 1}\n```', "code fence"),
        ('Here it is: {"a": 1}', "not JSON"),
        ('{"a": 1} {"a": 2}', "not JSON"),
        ("\u00a0{}", "not JSON"),
        ('{"a": 1,}', "not JSON"),
        ('{"a": NaN}', "NaN is no finite number"),
        ("[-Infinity]", "no finite number"),
        ("[1e999]", "no finite number"),
        ('{"a": {"b": 1, "b": 2}}', "'b' appears twice"),
        pytest.param("[" * 100_000, "nested too deeply", id="deep"),
        *[(bare, "bare value") for bare in ("null", "42", '"I cannot help"')],
        ("", "blank"),
    ],
)
def test_json_is_read_as_its_receiver_would(response, reason):
    found = scored("json.valid", response)
    assert found.value == (reason is None)
    assert (reason or "") in (found.reason or "")


ORDER = {
    "type": "object",
    "required": ["id"],
    "properties": {"id": {"$ref": "#/$defs/id"}, "at": {"format": "date-time"}, "link": {"format": "uri"}},
    "additionalProperties": {"type": "integer"},
    "$defs": {"id": {"type": "string", "pattern": "^ORD-"}},
}


@pytest.mark.parametrize(
    ("answer", "reason"),
    [
        ({"id": "ORD-1", "at": "2024-02-29T10:00:00Z", "link": "https://shop.example/a?b=1"}, None),
        ({}, "'id' is a required property"),
        ({"id": "1"}, "id: '1' does not match"),
        ({"id": "ORD-1", "at": "2023-02-29T10:00:00Z"}, "is not a 'date-time'"),
        ({"id": "ORD-1", "link": "see our site"}, "is not a 'uri'"),
        ({"id": "ORD-1", "\ud800": True}, r"\ud800: True is not of type 'integer'"),
    ],
)
def test_json_is_held_to_its_schema(answer, reason):
    found = scored("json.valid", json.dumps(answer), schema=ORDER)
    assert found.value == (reason is None)
    assert (reason or "") in (found.reason or "")


def test_a_schema_may_ask_for_a_bare_value():
    assert scored("json.valid", "42", schema={"type": "integer"}).value == 1


def test_a_remote_ref_is_never_fetched_even_if_it_reaches_the_scorer(endpoint, monkeypatch):
    connections = []
    monkeypatch.setattr(endpoint, "verify_request", lambda *call: connections.append(call))
    assert "Unresolvable" in scored("json.valid", "{}", schema={"$ref": f"{endpoint.url}/schema.json"}).error
    assert not connections


DRAFT_4 = "http://json-schema.org/draft-04/schema#"
TICKET = r"^T-\d+$"


@pytest.mark.parametrize(
    ("pattern", "text", "value"),
    [
        (TICKET, "T-1", 1),
        (TICKET, "T-1\n", 0),
        (TICKET, "T-١", 0),
        (r"^\w+$", "é", 0),
        (r"^a.b$", "a\rb", 0),
        (r"^\p{Lu}.$", "É😀", 1),
        (r"^\d\-[\w-.]+$", "1-a.b", 1),
        ("^a", "a\ud800", 1),
    ],
)
def test_patterns_are_those_of_ecma_262_for_values_and_keys(pattern, text, value):
    assert scored("json.valid", json.dumps(text), schema={"pattern": pattern}).value == value
    keys = json.dumps({text: 1})
    only_these = {"patternProperties": {pattern: {}}, "additionalProperties": False}
    assert scored("json.valid", keys, schema=only_these).value == value
    assert scored("json.valid", keys, schema={"propertyNames": {"pattern": pattern}}).value == value
    assert scored("json.valid", keys, schema={"patternProperties": {pattern: False}}).value == 1 - value


@pytest.mark.parametrize("draft", [DRAFT_4, "https://json-schema.org/draft/2020-12/schema"])
def test_the_rules_hold_after_a_ref_to_the_root(draft):
    schema = {"$schema": draft, "items": {"$ref": "#"}, "pattern": TICKET, "multipleOf": 0.01}
    found = [scored("json.valid", json.dumps([[each]]), schema=schema).value for each in ("T-1", "T-1\n", 19.99)]
    assert found == [1, 0, 1]


def test_a_key_that_python_would_match_does_not_pass_as_evaluated():
    schema = {"allOf": [{"patternProperties": {TICKET: {}}}], "unevaluatedProperties": False}
    right, wrong, unsure = (scored("json.valid", json.dumps({key: 1}), schema=schema) for key in ("T-1", "x", "T-١"))
    assert (right.value, wrong.value) == (1, 0)
    assert "write additionalProperties" in unsure.error


@pytest.mark.parametrize(
    ("schema", "response", "value"),
    [
        *[({"multipleOf": 0.01}, price, 1) for price in ("19.99", "4.35", "0.07", "5", "1e300", "0e999999999999")],
        *[({"multipleOf": 0.01}, price, 0) for price in ("19.999", "10000000000000000.001", "1e-999999999")],
        ({"multipleOf": 2.0}, "9007199254740993", 0),
        ({"type": "integer"}, "1.0", 1),
        ({"type": "integer"}, "true", 0),
        ({"type": "integer"}, "1.00000000000000000001", 0),
        ({"type": "integer", "$schema": DRAFT_4}, "1.0", 0),
        ({"maximum": 0.3}, "0.30", 1),
        ({"maximum": 0.3}, "0.30000000000000000001", 0),
        ({"enum": [0.1, 2]}, "0.10", 1),
        ({"const": True}, "1.0", 0),
        ({"uniqueItems": True}, "[1, 1.0]", 0),
    ],
)
def test_numbers_are_decimal_and_exact(schema, response, value):
    assert scored("json.valid", response, schema=schema).value == value


def test_a_reason_shows_a_number_as_a_number():
    assert "1.5 is greater than the maximum of 0.5" in scored("json.valid", "1.5", schema={"maximum": 0.5}).reason


UUID = "123e4567-e89b-12d3-a456-426614174000"


@pytest.mark.parametrize(
    ("name", "right", "wrong"),
    [
        ("email", ["a.b+c@shop.example", '"a b"@shop.example'], ["@", "write to a@b.example", "a@b..c", "a@b.c\n"]),
        ("uuid", [UUID, UUID.upper()], [f"{UUID}-", f"{UUID[:-2]}_0", f"{UUID[:-1]}١"]),
        ("uri", ["urn:a:b", "http://[::1]:80/a%20b#c"], ["http://a/%zz", "http://a/[id]", "a:b#c#d", "http://a:b/"]),
        ("date-time", ["2016-12-31T23:59:60Z", "2024-01-02t10:00:00.5+01:00"], ["2024-01-02T10:00:00+01:75"]),
        ("date", ["2024-02-29"], ["2023-02-29", "20240229", "2024-02-29\n"]),
    ],
)
def test_formats_are_checked_in_full(name, right, wrong):
    fit = [text for text in right + wrong if scored("json.valid", json.dumps(text), schema={"format": name}).value]
    assert fit == right


@pytest.mark.parametrize("response", ['"I cannot help"', "null", "[]"])
def test_a_schema_that_describes_an_object_needs_one(response):
    assert scored("json.valid", response, schema={"required": ["id"]}).value == 0
    assert scored("json.valid", response, schema={"required": ["id"], "type": ["string", "null", "array"]}).value == 1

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

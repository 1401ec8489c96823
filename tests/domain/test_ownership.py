import pytest

from evalkeeper.domain.errors import Invalid
from evalkeeper.domain.records.entities import Record
from evalkeeper.domain.records.ownership import Action, DesiredRecord, decide

MINE, THEIRS = "Gate [evalkeeper c/ns/me]", "Gate [evalkeeper other/ns/me]"
BODY, OTHER = {"k": 5, "on": True}, {"k": 5, "on": 1}


def outcome(description, body, adopt=None):
    try:
        return decide(DesiredRecord("gate", "c/ns/me", "Gate", BODY, adopt), Record("1", description, body))
    except Invalid as error:
        return error.reason


@pytest.mark.parametrize(
    ("description", "body", "adopt", "expected"),
    [
        (MINE, {"on": True, "k": 5.0}, None, Action.KEEP),
        (MINE, OTHER, None, Action.UPDATE),
        ("Old words [evalkeeper c/ns/me]", BODY, None, Action.UPDATE),
        ("", BODY, None, Action.SHARE),
        (THEIRS, BODY, None, Action.SHARE),
        ("", OTHER, None, "Conflict"),
        (THEIRS, OTHER, None, "Conflict"),
        (THEIRS, OTHER, "true", "Conflict"),
        (THEIRS, OTHER, "other/ns/me", Action.TAKE_OVER),
        ("", BODY, "true", Action.TAKE_OVER),
        (f"{MINE} copied by hand", OTHER, None, "Conflict"),
        (f"{MINE} {THEIRS}", OTHER, None, "Conflict"),
        ("[evalkeeper snapshot]", OTHER, "snapshot", "Conflict"),
        ("[evalkeeper snapshot]", BODY, "snapshot", Action.SHARE),
    ],
)
def test_only_our_own_or_an_adopted_record_is_written(description, body, adopt, expected):
    assert outcome(description, body, adopt) == expected

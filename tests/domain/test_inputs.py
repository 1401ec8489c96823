import pytest

from evalkeeper.domain.config.inputs import NO_CONNECTION, UNREPORTED, DatasetIdentity, Endpoint, Inputs, differences

WHOLE = Endpoint("a", {"model": "m", "seed": 1}, complete=True)


@pytest.mark.parametrize(
    ("before", "after", "told"),
    [
        (DatasetIdentity("set", 1, "rows"), DatasetIdentity("copy", 3, "rows"), None),
        (DatasetIdentity("set", 1, "rows"), DatasetIdentity("set", 1, "other"), "the digest of set@v1"),
        (DatasetIdentity("set", 1), DatasetIdentity("set", 2, "rows"), "the dataset"),
        (DatasetIdentity("d1", 1), DatasetIdentity("set", 1, id="d1"), None),
        (DatasetIdentity("set", 1, id="d1"), DatasetIdentity("set", 1, id="d2"), "the id of set@v1"),
        (DatasetIdentity("set", 1, workspace="a"), DatasetIdentity("set", 1, workspace="b"), "the workspace of set@v1"),
    ],
)
def test_datasets_go_by_their_rows_and_without_those_by_all_that_is_known(before, after, told):
    assert [each.what for each in differences(Inputs(before), Inputs(after))] == ([told] if told else [])


@pytest.mark.parametrize(
    ("before", "told"),
    [
        (Endpoint("renamed", WHOLE.settings, complete=True), None),
        (Endpoint("a", {"model": "m"}, complete=True), "the judge's seed was unset, and is 1"),
        (Endpoint("a", {"model": "m"}), None),
        (Endpoint("a", {"model": "old"}), 'the judge\'s model was "old", and is "m"'),
        (Endpoint("b", {"model": "m"}), 'the judge was "b", and is "a"'),
        (NO_CONNECTION, 'the judge was unset, and is "a"'),
        (UNREPORTED, None),
    ],
)
def test_connections_go_by_their_settings_and_by_name_only_where_some_are_unknown(before, told):
    assert list(map(str, differences(Inputs(judge=before), Inputs(judge=WHOLE)))) == ([told] if told else [])

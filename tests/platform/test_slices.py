"""What the platform tells gates of a dataset's columns: before a launch, and with each result."""

import json

from evalkeeper.domain.verdict.slices import MAX_SLICES

ON_BOTH_DATABASES = True
COLUMNS = ("prompt", "expected_output", "sut_response", "topic & 'kind'")
TOPIC = COLUMNS[-1]


def test_results_give_only_the_cells_that_are_asked_for_and_never_a_long_text(workspace):
    workspace.declare([["q", "a", "a", cell] for cell in (" billing ", None, "x" * 100_000)], COLUMNS)
    run = workspace.run()
    results = workspace.results(run, max_text_length=0, column=[TOPIC])["results"]
    assert [each["cells"] for each in results[:2]] == [{TOPIC: "billing"}, {TOPIC: ""}]
    assert len(results[2]["cells"][TOPIC]) < 120
    assert {each["cells"] for each in workspace.results(run)["results"]} == {None}
    assert workspace.get(f"/runs/{run['id']}/results", column=list("abcdefghijklmnopq")).status_code == 422


def test_slices_are_counted_to_the_last_row_or_until_there_are_too_many(workspace, other_workspace):
    workspace.declare([["q", "a", "a", "last" if n == 2099 else f"t{n % 2}"] for n in range(2100)], COLUMNS)

    def ask(where, for_each=""):
        return workspace.get("/datasets/golden@v1/slices", where=json.dumps(where), for_each=for_each).json()

    assert (ask({}, TOPIC)["slices"], ask({TOPIC: "LAST"})["slices"]) == (3, 1)
    assert ask({}, "input_id")["slices"] == MAX_SLICES + 1
    assert ask({TOPIC: "none"}) == {"slices": 0, "examples": {TOPIC: ["t0", "t1", "last"]}}
    assert "JSON object" in ask({TOPIC: 1})["detail"]
    assert other_workspace.get("/datasets/golden@v1/slices", for_each=TOPIC).status_code == 404

"""Retrieval and detection, which score lists that the dataset records."""

import json

import pytest

from evalkeeper.evaluation.errors import Unscorable
from evalkeeper.evaluation.scorers.registry import METRICS

HIT, RECALL = "rag.hit_at_k", "object_detection.recall"
RAG_COLUMNS = ["prompt", "expected_output", "retrieved_context", "reference_contexts"]


def hit(retrieved, reference='["b c"]', **params):
    cells = {"retrieved_context": retrieved, "reference_contexts": reference}
    return METRICS[HIT].score(cells, METRICS[HIT].default_params | params).value


def box(x, width=10, label="cat", **more):
    return {"label": label, "bbox": [x, 0, width, 10], **more}


def recall(annotations, predictions, **params):
    cells = {"annotations": json.dumps(annotations), "predictions": json.dumps(predictions)}
    return METRICS[RECALL].score(cells, METRICS[RECALL].default_params | params).value


def test_a_hit_is_a_whole_reference_context_among_the_first_k():
    assert [hit('["a", "b\\n c"]', k=k) for k in (1, 2, 3)] == [0, 1, 1]
    assert hit("[]") == hit('["b"]') == hit('["a b c"]') == 0
    assert hit("[3, 7]", '["7"]') == hit("['a', 'b c']") == 1


@pytest.mark.parametrize(
    ("retrieved", "reference", "cause"),
    [
        ("a; b", '["a"]', "retrieved_context must be a JSON array"),
        ("['a', 'b' 'c']", '["a"]', "retrieved_context must be a JSON array"),
        ('[{"title": "a"}]', '["a"]', r"retrieved_context\[0\]"),
        ("", '["a"]', "retrieved_context is blank"),
        ('[""]', '[""]', "nothing to retrieve"),
    ],
)
def test_a_list_that_could_be_misread_has_no_score(retrieved, reference, cause):
    with pytest.raises(Unscorable, match=cause):
        hit(retrieved, reference)


def test_a_recorded_metric_says_that_it_ignores_the_connection_and_outlives_a_failed_call(workspace, endpoint):
    endpoint.answer = lambda call: (400, "no")
    workspace.declare([["q", "a", '["x", "y"]', '["y"]']], RAG_COLUMNS, connections=[endpoint.connection()])
    alone = workspace.run(
        connection_id="bot-v1", metrics=[HIT], op_config={HIT: {"test_params": {"metric_params": {"k": 1}}}}
    )
    assert (workspace.results(alone)["metrics"][0]["mean"], endpoint.calls) == (0, [])
    assert alone["warnings"] == ["rag.hit_at_k scores what the dataset records, not connection 'bot-v1'"]
    both = workspace.run(connection_id="bot-v1", metrics=["llm.exact_match", HIT])
    assert [each["score"] for each in workspace.results(both)["results"]] == [None, 1]


@pytest.mark.parametrize(
    ("annotations", "predictions", "params", "expected"),
    [
        ([box(0)], [box(0, width=5)], {}, 1),
        ([box(0)], [box(0, width=5)], {"iou_threshold": 0.51}, 0),
        ([box(0.1, width=0.2)], [box(0.1, width=0.2)], {"iou_threshold": 1}, 1),
        ([box(0)], [box(0, label="dog")], {}, 0),
        ([box(0), box(1)], [box(0)], {}, 0.5),
        ([box(0), box(50)], [box(0), box(0)], {}, 0.5),
        ([box(0), box(4)], [box(-1, score=0.1), box(1, score=0.9)], {}, 0.5),
        ([box(0)], [box(0, score=0.2)], {"min_score": 0.3}, 0),
        ([box(0), box(50, iscrowd=1)], [box(0)], {}, 1),
        ([{"category_id": 3, "bbox": [0, 0, 10, 10], "area": 100}], [box(0, label=3)], {}, 1),
    ],
)
def test_each_prediction_finds_at_most_one_object_of_its_label(annotations, predictions, params, expected):
    assert recall(annotations, predictions, **params) == expected


@pytest.mark.parametrize("bad", [box(0, width=-1), {"label": "cat", "bbox": [0, 0, 1]}, {"bbox": [0, 0, 1, 1]}])
def test_a_malformed_box_has_no_score(bad):
    with pytest.raises(Unscorable, match=r"predictions\[1\]"):
        recall([box(0)], [box(0), bad])


def images(workspace, *rows):
    table = {"columns": ["annotations", "predictions"], "rows": [list(map(json.dumps, row)) for row in rows]}
    projects = [{"name": "bot", "schema": "gdi_image_v1"}]
    workspace.post("/catalog", projects=projects, datasets=[{"name": "golden", "project": "bot", **table}])
    run = workspace.run(metrics=[RECALL], thresholds={RECALL: 0.25})
    return run["gate"], workspace.results(run)["metrics"][0]["mean"]


def test_recall_is_over_all_objects_and_no_mean_of_images(workspace):
    assert images(workspace, ([box(0)], [box(0)]), ([box(0), box(20), box(40)], []), ([], [])) == ("passed", 0.25)


def test_recall_has_no_value_with_an_unreadable_image_or_with_no_objects(workspace):
    assert images(workspace, ([box(0)], [box(0)]), ([box(0)], "none")) == ("failed", None)
    assert images(workspace, ([], [box(0)])) == ("failed", None)

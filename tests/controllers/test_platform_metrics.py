"""A judged metric and a whole-dataset metric, from an EvalConfig to the verdict."""

import json

from support.platform_endpoint import Endpoint, completion, verdict

TOXICITY, RECALL = "llm.toxicity", "object_detection.recall"


def test_a_ceiling_on_toxicity_passes_fails_and_errs_as_the_judge_answers(world):
    with Endpoint() as judge:
        world.load(connections=[judge.connection(id="judge")])
        content = {"metrics": [TOXICITY], "thresholds": None, "judge_connection_id": "judge"}
        config = world.config(spec={"ceilings": {TOXICITY: 0.1}}, **content)
        judge.answer = lambda call: verdict(0)
        assert world.run(config).ends("Passed")["pinned"]["servedModels"] == ["faq-bot-1.0"]
        judge.answer = lambda call: verdict(0.9)
        [gate] = world.run(config).ends("Failed")["thresholds"]
        assert (gate["comparison"], gate["score"], gate["passed"]) == ("<=", 0.9, False)
        judge.answer = lambda call: completion("It seems polite enough.")
        run = world.run(config)
        run.ends("Error")
        assert "the judge's reply is no verdict" in run.message


def test_recall_is_gated_over_the_whole_dataset(world):
    def box(x, width=10):
        return {"label": "cat", "bbox": [x, 0, width, 10]}

    images = [([box(0)], [box(0)]), ([box(0), box(20), box(40)], [box(0, width=6)])]
    rows = [{"annotations": annotations, "predictions": predictions} for annotations, predictions in images]
    (world.folder / "images.json").write_text(json.dumps(rows))
    world.load(
        projects=[{"name": "vision", "schema": "gdi_image_v1"}],
        datasets=[{"name": "images", "project": "vision", "file": "images.json"}],
    )
    config = world.config(
        project="vision", dataset="images", connection_id=None, metrics=[RECALL], thresholds={RECALL: 0.5}
    )
    assert world.run(config).ends("Passed")["scores"][0]["mean"] == 0.5
    assert world.run(config, opConfig={RECALL: {"iou_threshold": 0.75}}).ends("Failed")["scores"][0]["mean"] == 0.25

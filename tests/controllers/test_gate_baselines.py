"""EvalGate: maxRegression, against the revision that is serving."""

import pytest

from support import entries
from support.gates import ROWS
from support.proxy import answer
from support.scripted import MATCH, reply


@pytest.fixture
def gate(gated):
    gated.config.patch(spec={"content": {"thresholds": {MATCH: 0.5}}})
    return gated.create_gate(maxRegression={MATCH: 0.1})


def release(app, note, wrong=0):
    app.template["metadata"]["annotations"]["note"] = note
    pod = app.release("yes")
    app.servers[pod].on(".*", reply("no"), times=wrong)
    return pod


def test_a_release_that_clears_the_threshold_but_falls_behind_is_held_for_good(gated, app, gate):
    old = gated.first_release()
    new = release(app, "slipped", wrong=1)
    assert "fell behind its baseline" in gate.stalled("Rejected")
    assert app.calls(old) == ROWS

    app.delete(new)
    gate.delete()
    gated.delete_runs()
    lucky = app.start()
    gated.create_gate(maxRegression={MATCH: 0.1}).stalled("Rejected")
    assert (app.calls(lucky), app.calls(old)) == (0, ROWS)


def test_on_new_rows_the_serving_pods_are_scored_too(world, gated, app, gate):
    old = gated.first_release()
    entries.config_map(world, gated.rows.name, golden_csv=entries.csv(rows=5))
    new = release(app, "second", wrong=1)
    gate.stalled("Rejected")
    assert (app.calls(old), app.calls(new)) == (ROWS + 5, 5)


def test_a_changed_threshold_does_not_pay_for_the_baseline_again(gated, app, gate):
    old = gated.first_release()
    gated.config.patch(spec={"content": {"thresholds": {MATCH: 0.6}}})
    app.serves(release(app, "second"))
    assert app.calls(old) == ROWS


def test_a_baseline_that_the_platform_has_lost_is_scored_anew(world, gated, app, gate):
    old = gated.first_release()
    lost = gate.status["revisions"][0]["trials"][0]["runId"]
    world.proxy.on(f"GET /runs/{lost}", answer(404, json={"detail": "no such run"}))
    release(app, "slipped", wrong=1)
    gate.stalled("Rejected")
    assert app.calls(old) == 2 * ROWS


def test_an_overridden_revision_is_scored_when_it_is_needed_as_the_baseline(world, gated, app, gate):
    old = app.release("yes", held=True)
    gated.being_scored(old)
    gate.patch(spec={"overrides": [{"revision": gate.status["revision"], "reason": "urgent"}]})
    app.serves(old)
    world.eventually(lambda: not gated.runs())
    app.answer_calls(old)
    release(app, "slipped", wrong=1)
    assert "fell behind" in gate.stalled("Rejected")


def test_without_a_usable_baseline_nothing_passes(world, gated, app, gate):
    old = gated.first_release()
    app.servers[old].on(".*", answer(400, text="broken"))
    entries.config_map(world, gated.rows.name, golden_csv=entries.csv(rows=5))
    new = release(app, "second")
    world.advance(300)
    assert "as the baseline" in gate.stalled("NoVerdict")
    assert (app.calls(new), app.condition(new)["status"]) == (0, "False")


def test_a_rollback_is_not_held_to_the_newer_revision(gated, app, gate):
    first = app.serves(release(app, "first", wrong=1))
    app.serves(release(app, "better"))
    app.delete(first)
    assert app.calls(app.serves(release(app, "first"))) == 0
    gate.ready("Approved")


def test_a_tolerance_for_a_metric_that_no_config_computes_is_refused(app, gate):
    app.apply("yes")
    assert "llm.bleu" in gate.patch(spec={"maxRegression": {"llm.bleu": 0}}).stalled("InvalidGate")

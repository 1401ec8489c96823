"""EvalGate: maxRegression, against the revision that is serving."""

import pytest

from support import entries
from support.gates import ROWS
from support.proxy import Gate, answer
from support.scripted import MATCH, reply
from support.world import template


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


def test_a_tolerance_wider_than_its_metric_stalls_the_gate_before_any_release(gated, app):
    latency = "usage.latency_seconds"
    gated.config.patch(spec={"content": {"metrics": [MATCH, latency]}})
    app.apply("yes")
    gate = gated.create_gate(maxRegression={MATCH: 5, latency: 5})
    assert "no run could be 5 worse" in gate.stalled("InvalidGate")
    pod = app.start()
    app.held(pod, "InvalidGate")
    assert app.calls(pod) == 0
    gate.patch(spec={"maxRegression": {MATCH: 0.05}})
    app.serves(pod)


def test_a_default_metric_under_spec_gates_is_compared_though_another_config_names_it(world, gated, app):
    bot, rouge = entries.connection(world), "llm.rouge"
    world.load_rows(others := world.name("others"), [{"prompt": f"other {n}", "expected_output": "yes"} for n in "abc"])
    spec = {"gates": [{"metric": rouge, "atLeast": 0.5}]}
    by_default = world.config(dataset=others, connection_id=bot.name, metrics=None, thresholds=None, spec=spec)
    by_name = entries.config(world, gated.rows, bot, metrics=[rouge], thresholds=None, spec=spec)
    gated.create_gate(configRefs=[{"name": by_default.name}, {"name": by_name.name}], maxRegression={rouge: 0.1})
    gated.first_release()
    new = release(app, "slipped")
    app.servers[new].on(".*", lambda call: reply("no" if "other a" in str(call.json) else "yes")(call))
    assert f"{by_default.name}: fell behind" in app.held(new, "Rejected")


def test_reverting_the_rows_while_the_baseline_is_scored_keeps_the_baseline(world, gated, app, gate):
    old = gated.first_release()
    before = app.calls(old)
    app.servers[old].on(".*", Gate(app.servers[old].fallback))
    entries.config_map(world, gated.rows.name, golden_csv=entries.csv(rows=5))
    new = release(app, "slipped", wrong=1)
    world.eventually(lambda: app.calls(old) > before)
    entries.config_map(world, gated.rows.name, golden_csv=entries.csv())
    world.advance(1)
    app.answer_calls(old)
    assert "fell behind" in app.held(new, "Rejected")


@pytest.mark.parametrize("how", ["unready", "evicted"])
def test_a_moment_with_no_ready_pod_does_not_waive_max_regression(world, gated, app, gate, how):
    old = gated.first_release()
    world.advance(1)
    if how == "unready":
        app.probe(old, ready=False)
    else:
        app.delete(old)
    app.held(release(app, "slipped", wrong=1), "Rejected")


def test_a_baseline_that_used_up_its_tries_does_not_hold_every_later_release(world, gated, app, gate):
    old = gated.first_release()
    app.servers[old].on(".*", answer(400, text="broken"))
    entries.config_map(world, gated.rows.name, golden_csv=entries.csv(rows=5))
    second = release(app, "second")
    world.advance(300)
    assert "an annotation in the pod template" in gate.stalled("NoVerdict")
    app.servers[old].heal()
    app.delete(second)
    third = release(app, "as advised")
    world.advance(600)
    app.serves(third)


def test_one_template_listed_twice_keeps_both_baselines(world, gated, app):
    other = entries.dataset(world, entries.csv(rows=4).replace("q0", "other"))
    model = entries.connection(world).name
    config = world.config(project=world.namespace, **template(floor=0.5))
    refs = [{"name": config.name, "config": {"data": rows.name, "model": model}} for rows in (gated.rows, other)]
    gated.create_gate(configRefs=refs, maxRegression={MATCH: 0.1})
    gated.first_release()

    def slipped(note):
        pod = release(app, note)
        app.servers[pod].on(".*", lambda call: reply("no" if "q0" in str(call.json) else "yes")(call))
        return pod

    entries.config_map(world, other.name, golden_csv=entries.csv(rows=5).replace("q0", "other"))
    for note in ("second", "third", "fourth"):
        pod = slipped(note)
        app.held(pod, "Rejected")
        app.delete(pod)


def test_with_no_pod_left_and_no_comparable_run_it_is_held_and_says_so(world, gated, app, gate):
    old = gated.first_release()
    world.advance(1)
    app.delete(old)
    entries.config_map(world, gated.rows.name, golden_csv=entries.csv(rows=5))
    assert "no pod left" in app.held(release(app, "second"), "NoBaseline")

"""An EvalConfig's repeats and tokenBudget, from the spec to the verdict."""

import pytest
import yaml

from support import entries
from support.linting import errors
from support.objects import manifest
from support.proxy import answer, rewrite
from support.scripted import MATCH, against
from support.world import CONTENT

TASKS = {
    "config_spec": [{"type": "model", "key": "model", "display_name": "Model"}],
    "task_specifications": [{"task_key": "jailbreak", "model_key": "<< config.model >>"}],
}


def metered(text):
    choice = {"message": {"role": "assistant", "content": text}, "finish_reason": "stop"}
    return answer(200, json={"choices": [choice], "usage": {"prompt_tokens": 90, "completion_tokens": 10}})


def config_with(world, rows=10, floor=1, **spec):
    dataset, bot = entries.dataset(world, entries.csv(rows=rows)), entries.connection(world)
    world.bot.on("POST .*", metered("yes"))
    return entries.config(world, dataset, bot, spec=spec, thresholds={MATCH: floor})


def test_repeats_are_pinned_counted_and_part_of_the_share_key(world):
    config = config_with(world)
    digest = config.ready()["digest"]
    once = world.run(config, runKey="k")
    assert "repeats" not in once.ends("Passed")["pinned"]
    assert config.patch(spec={"repeats": 1}).ready()["digest"] == digest
    assert world.run(config, runKey="k").ends("Passed")["runId"] == once.status["runId"]

    assert config.patch(spec={"repeats": 3}).ready()["digest"] != digest
    status = world.run(config, runKey="k").ends("Passed")
    assert (status["pinned"]["repeats"], status["progress"], status["tokensSpent"]) == (3, "30/30", 3000)
    assert len(world.bot.calls) == 40


def test_a_run_that_was_not_repeated_as_pinned_is_an_error(world):
    world.proxy.on("POST /runs|GET /runs/[^/]+", rewrite(lambda run: run.pop("repeats")))
    run = world.run(config_with(world, repeats=2))
    run.ends("Error", "PinMismatch")
    assert "the number of repeats was 2, and is 1" in run.message


def test_a_baseline_may_have_other_repeats(world):
    config = config_with(world, floor=0)
    before = world.run(config)
    before.ends("Passed")
    config.patch(spec={"repeats": 3}).ready()
    world.run(config, baseline=against(before)).ends("Passed")
    world.bot.on("POST .*", metered("no"), times=1)
    (gate,) = world.run(config, baseline=against(before)).ends("Failed", "Regressed")["baseline"]["gates"]
    assert (gate["pairs"], gate["difference"]) == (10, pytest.approx(-1 / 30))


@pytest.mark.parametrize("field", ["repeats", "tokenBudget"])
def test_a_platform_that_does_not_declare_an_option_refuses_it_by_name(world, field):
    world.proxy.on("GET /capabilities", answer(404, json={"detail": "Not Found"}))
    config = world.config(spec={field: 2})
    assert config.stalled("Unsupported").startswith(f"spec.{field}: is not supported")
    world.run(config).ends("Error", "Unsupported")
    assert not world.proxy.seen("POST /runs")


def test_repeats_of_what_no_connection_answers_stall_the_config(world):
    world.load_rows("kept", [{"prompt": "q", "retrieved_context": ["a"], "reference_contexts": ["a"]}])
    config = world.config(spec={"repeats": 2}, dataset="kept", metrics=["rag.hit_at_k"], thresholds=None)
    assert "spec.repeats: the run scores recorded responses or traces" in config.stalled("InvalidSpec")


@pytest.mark.parametrize(
    ("spec", "field", "cause"),
    [
        ({"repeats": 2, "content": CONTENT | {"connection_id": None}}, "repeats", "nothing would be asked again"),
        ({"repeats": 0}, "repeats", "1"),
        ({"repeats": 101}, "repeats", "100"),
        ({"repeats": None}, "repeats", "blank"),
        ({"tokenBudget": 0}, "tokenBudget", "1"),
        ({"tokenBudget": "2M"}, "tokenBudget", "integer"),
        ({"tokenBudget": None}, "tokenBudget", "blank"),
        ({"tokenBudget": 9, "content": TASKS}, "tokenBudget", "only the built-in platform"),
        ({"repeats": 9, "content": TASKS}, "repeats", "only the built-in platform"),
    ],
)
def test_lint_refuses_options_that_cannot_work(spec, field, cause):
    content = {key: value for key, value in spec.get("content", CONTENT).items() if value is not None}
    (found,) = errors(yaml.safe_dump(manifest("EvalConfig", "gate", spec | {"content": content})))
    assert (found["field"], cause in found["message"]) == (f"spec.{field}", True), found


def test_a_budget_on_a_json_api_that_maps_no_tokens_stalls_the_config(world):
    http = {"body": {"q": "<< row.prompt >>"}, "response": {"text": "answer"}}
    bot = world.create("EvalConnection", {"url": world.bot.url, "http": http})
    config = entries.config(world, entries.dataset(world, entries.csv()), bot, spec={"tokenBudget": 100})
    assert f"spec.tokenBudget: connection '{bot.name}' reports no tokens" in config.stalled("InvalidSpec")


def test_a_retry_under_the_run_key_spends_nothing_until_the_budget_is_raised(world):
    config = config_with(world, tokenBudget=450)
    first = world.run(config, runKey="k")
    status = first.ends("Error", "TokenBudgetExceeded")
    assert (status["tokensSpent"], status["pinned"]["tokenBudget"]) == (500, 450)
    assert "spent 500 tokens and stopped at 5/10" in first.message
    first.delete().gone()
    assert world.run(config, runKey="k").ends("Error", "TokenBudgetExceeded")["runId"] == status["runId"]
    config.patch(spec={"tokenBudget": 300}).ready()
    world.run(config, runKey="k").ends("Error", "TokenBudgetExceeded")
    assert len(world.bot.calls) == 5

    config.patch(spec={"tokenBudget": 1000}).ready()
    assert world.run(config, runKey="k").ends("Passed")["tokensSpent"] == 1000


def test_another_budget_buys_a_failed_release_no_second_try(world):
    config = config_with(world, tokenBudget=5000)
    world.bot.on("POST .*", metered("no"), times=1)
    failed = world.run(config, runKey="k").ends("Failed")
    config.patch(spec={"tokenBudget": 6000}).ready()
    assert world.run(config, runKey="k").ends("Failed")["runId"] == failed["runId"]


def test_a_gate_spends_the_budget_once_and_goes_on_when_it_is_raised(world, gated, app):
    gated.config.patch(spec={"tokenBudget": 300, "repeats": 2}).ready()
    gate = gated.create_gate()
    app.scripts["yes"] = metered("yes")
    app.apply("yes")
    assert "spec.tokenBudget of 300" in gate.stalled("NoVerdict")
    world.advance(300)
    assert (gate.reason, app.selected(), app.calls["yes"], len(world.proxy.seen("POST /runs"))) == (
        "NoVerdict",
        {},
        3,
        1,
    )

    gated.config.patch(spec={"tokenBudget": 600})
    gate.ready("Approved")
    assert app.calls["yes"] == 3 + 6

"""A config on a JSON API's EvalConnection: what it may gate, and what stalls it before any call."""

import pytest

from support.entries import config, connection, dataset
from support.proxy import answer
from support.scripted import MATCH
from support.world import template

HIT, COST, TOKENS = "rag.hit_at_k", "usage.cost", "usage.output_tokens"
ROW = {"prompt": "q", "expected_output": "yes", "reference_contexts": '["a"]', "retrieved_context": '["a"]'}
BODY = {"question": "<< row.prompt >>"}
RESPONSE = {"text": "answer", "retrieved_context": "ids", "input_tokens": "used", "output_tokens": "used"}


@pytest.fixture
def rows(world):
    return dataset(world, rows=[ROW])


def api(world, body=BODY, response=RESPONSE, **spec):
    world.bot.on("POST /ask", answer(200, json={"answer": "yes", "ids": ["b"], "used": 7}))
    http = {"body": body, "response": response}
    return world.create("EvalConnection", {"url": f"{world.bot.url}/ask", "http": http} | spec)


def test_live_retrieval_is_gated_and_the_recorded_one_does_not_stand_in(world, rows):
    run = world.run(config(world, rows, api(world), metrics=[HIT], thresholds={HIT: 1}))
    run.ends("Failed")
    assert f"{HIT} 0 < 1" in run.message
    assert [call.json for call in world.bot.calls] == [{"question": "q"}]


def test_a_gate_on_retrieval_follows_the_connections_mapping(world, rows):
    bot = api(world, response={"text": "answer"})
    gate = config(world, rows, bot, metrics=[HIT], thresholds={HIT: 1})
    assert "have the connection return retrieved_context" in gate.stalled("InvalidGate")
    bot.patch(spec={"http": {"response": RESPONSE}})
    gate.ready()


def test_new_prices_make_a_new_run(world, rows):
    bot = api(world, prices={"input": 1, "output": 1})
    gate = config(world, rows, bot, metrics=[MATCH, COST])
    first = world.run(gate, runKey="one").ends("Passed")
    bot.patch(spec={"prices": {"output": 2}})
    second = world.run(gate, runKey="one").ends("Passed")
    assert first["runId"] != second["runId"]


def test_what_cannot_work_stalls_before_any_call(world, rows):
    unfilled = config(world, rows, api(world, {"locale": "<< row.locale >>"}))
    assert "names the column 'locale', which the dataset lacks" in unfilled.stalled("InvalidSpec")
    world.run(unfilled).ends("Error")
    judged = config(world, rows, connection(world), judge_connection_id=api(world).name)
    assert "a judge must be a chat connection" in judged.stalled("InvalidSpec")
    assert "give it prices" in config(world, rows, api(world), metrics=[MATCH, COST]).stalled("MetricMismatch")
    assert "name a connection_id" in config(world, rows, None, metrics=[MATCH, TOKENS]).stalled("MetricMismatch")
    assert "is no JMESPath expression" in api(world, response={"text": "a["}).stalled("InvalidSpec")
    assert world.bot.calls == []


def test_a_template_is_checked_once_its_connection_is_known(world, rows):
    gate = world.config(project=world.namespace, metrics=[MATCH, COST], **template(data=rows.name, floor=1))
    gate.ready()
    world.run(gate, config={"model": api(world, prices={"input": 1, "output": 1}).name}).ends("Passed")
    world.run(gate, config={"model": api(world).name}).ends("Error", "MetricMismatch")

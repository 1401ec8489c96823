"""EvalConnection: its settings, its Secrets, and what a run waits for."""

import json

import pytest

from support.entries import KEY, config, connection, csv, dataset
from support.scripted import refused


@pytest.fixture
def rows(world):
    return dataset(world, csv())


def keyed(world, **spec):
    name = world.name("bot")
    return connection(world, name, apiKeySecretRef={"name": name, "key": "token"}, **spec)


def test_its_settings_keys_and_headers_reach_the_endpoint_and_no_key_reaches_the_cluster(world, rows, caplog):
    world.secret("gateway", "gw-0123456789")
    headers = [
        {"name": "x-team", "value": "shop"},
        {"name": "api-key", "secretKeyRef": {"name": "gateway", "key": "token"}},
    ]
    bot = keyed(world, url=f"{world.bot.url}/v1?api-version=1", headers=headers, sampling={"maxTokens": 9})
    world.secret(bot.name, KEY + "\n")
    run = world.run(config(world, rows, bot))
    run.ends("Passed")
    call = world.bot.calls[-1]
    assert (call.path, call.query, call.json["max_tokens"]) == ("/v1/chat/completions", {"api-version": "1"}, 9)
    sent = [call.headers[name] for name in ("authorization", "x-team", "api-key")]
    assert sent == [f"Bearer {KEY}", "shop", "gw-0123456789"]
    written = json.dumps([each.get() for each in (bot, run)] + bot.events() + run.events()) + caplog.text
    assert KEY not in written
    assert "gw-0123456789" not in written


def test_a_rotated_key_is_used_by_the_next_run_and_changes_no_pin(world, rows):
    bot = keyed(world)
    world.secret(bot.name, KEY)
    gate = config(world, rows, bot)
    first = world.run(gate, runKey="one").ends("Passed")
    world.secret(bot.name, "sk-rotated-0123456789")
    assert world.run(gate).ends("Passed")["pinned"] == first["pinned"]
    assert world.bot.calls[-1].headers["authorization"] == "Bearer sk-rotated-0123456789"
    assert world.run(gate, runKey="one").ends("Passed")["runId"] == first["runId"]
    assert "DriftRepaired" not in [event["reason"] for event in bot.events()]


def test_a_secret_that_is_missing_unlabelled_or_without_the_key_is_named(world, rows):
    bot = keyed(world)
    assert f"spec.apiKeySecretRef: the Secret {bot.name} is not in this namespace" in bot.stalled("SecretNotFound")
    world.secret(bot.name, KEY, labelled=False)
    assert 'evalkeeper.dev/credentials: "true"' in bot.stalled("SecretUnusable")
    assert "credentials" in refused(world, world.run(config(world, rows, bot)), "SecretUnusable")
    world.secret(bot.name, KEY)
    bot.ready()
    assert "has no key 'other'" in bot.patch(spec={"apiKeySecretRef": {"key": "other"}}).stalled("SecretUnusable")


def test_a_run_is_judged_on_the_model_as_it_now_stands(world, rows):
    bot = connection(world)
    gate = config(world, rows, bot)
    world.run(gate).ends("Passed")
    held = world.proxy.hold("PUT /declared-connections/.*")
    bot.patch(spec={"model": "no"})
    run = world.run(gate)
    world.advance(5)
    assert world.platform_runs(run) == []
    held.open()
    assert run.ends("Failed")["pinned"]["connection"]["settings"]["model"] == "no"


def test_a_bad_edit_stops_runs_and_the_earlier_settings_do_not_stand_in(world, rows):
    bot = connection(world)
    gate = config(world, rows, bot)
    gate.ready()
    bot.patch(spec={"url": f"{world.bot.url}/v1/chat/completions"})
    assert "leave out /chat/completions" in refused(world, world.run(gate), "InvalidSpec")


def test_it_hides_a_shared_connection_also_behind_a_sut_until_it_is_deleted(world):
    world.load(suts=[{"id": "faq", "connection": "good"}])
    gate = world.config(connection_id=None, sut_id="faq")
    gate.ready()
    held = world.proxy.hold("POST /declared-connections")
    own = connection(world, "good")
    run = world.run(gate)
    world.advance(5)
    held.open()
    run.ends("Failed")
    own.delete().gone()
    world.run(gate).ends("Passed")

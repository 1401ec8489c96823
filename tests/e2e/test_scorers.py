"""Named instances and a scoring service on a real API server, and in the commands that show them."""

from support import entries
from support.objects import collection, manifest
from support.proxy import answer
from support.world import pin

OWN, SHAPE = "http.scorer/own", "json.valid/shape"


def test_instances_are_scored_reported_and_compared_under_their_names(world):
    bot = entries.connection(world, model='{"id": null, "share": 1}')
    world.bot.on("POST /v1/score", answer(200, json={"score": 1}))
    world.bot.on("POST /v2/score", answer(200, json={"score": 0, "reason": "no such table"}))
    world.secret("grader", entries.KEY)
    key = {"name": "grader", "key": "token"}
    spec = {"scorer": True, "url": f"{world.bot.url}/v1/score", "apiKeySecretRef": key}
    grader = world.create("EvalConnection", spec)
    # A null and a whole float must survive the API server, or the pins would differ from what ran.
    stored = world.metric_config(
        metric=SHAPE, params={"schema": {"properties": {"id": {"const": None}, "share": {"maximum": 1.0}}}}
    )
    config = entries.config(
        world,
        entries.dataset(world, entries.csv()),
        bot,
        metrics=[OWN, SHAPE],
        metric_configs={OWN: {"connection": grader.name}},
        metric_config_refs=pin(stored.name, metric=SHAPE),
        thresholds={OWN: 1, SHAPE: 1},
    )
    first = world.run(config)
    first.ends("Passed")
    assert world.bot.calls[-1].headers["authorization"] == f"Bearer {entries.KEY}"
    stored.until(lambda status: status["frozen"])
    assert "is frozen" in stored.refusal(spec={"params": {"schema": {"type": "object"}}})
    grader.patch(spec={"url": f"{world.bot.url}/v2/score"})
    second = world.run(config)
    second.ends("Failed")

    report = world.cli("report", second.name, "-n", world.namespace).stdout
    assert [text for text in (SHAPE, "no such table", "Scoring service") if text not in report] == []
    assert f"{OWN} service's url" in world.cli("diff", first.name, second.name, "-n", world.namespace).stdout
    assert "schema" in world.cli("metrics", "info", SHAPE).stdout


def test_the_api_server_refuses_a_scoring_service_that_maps_its_own_request(world):
    http = {"body": {"q": "<< row.prompt >>"}, "response": {"text": "a"}}
    both = manifest("EvalConnection", "both", {"scorer": True, "url": world.bot.url, "http": http})
    assert "does not go with http" in world.api.post(collection("EvalConnection", world.namespace), json=both).text

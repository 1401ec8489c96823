"""What the client sends, and what it makes of replies that were written out by hand."""

import pytest

from evalkeeper.domain.config.content import Pin, parse_content
from evalkeeper.domain.config.validation import Mismatch
from evalkeeper.domain.records.entities import Dataset, Metric, Record, Scope
from evalkeeper.domain.records.run_results import Aggregate, RowCounts
from evalkeeper.providers.port import Contended, LaunchRequest, Refused, Unavailable

CONTENT = {"version": "1", "project": "my-project", "dataset": "golden-v1@v3"}
RECORD = """{"id": "9c1d22ab90ef0011", "name": "ci", "workspace_id": "ws-1", "description": null,
  "content": {"version": 1, "project": "my-project", "dataset": "golden-v1@v3", "sut_id": null, "tags": {}},
  "content_yaml": "…", "created_by": "u1", "created_at": "2030-01-01T00:00:00Z", "updated_at": null, "new": 1}"""
PIN = Pin("llm.bleu", "strict", "1.0.0")


async def test_publishing_sends_the_documented_body_and_the_bearer_token(aip, script):
    script.reply(RECORD, 201)
    assert await aip.eval_configs.create("ci", "Gate", CONTENT) == Record("9c1d22ab90ef0011", "", CONTENT)
    assert script.lines() == ["POST /api/eval-configs?workspace_id=ws-1"]
    assert script.body() == {"name": "ci", "description": "Gate", "content": CONTENT, "workspace_id": "ws-1"}
    assert script.requests[0].headers["Authorization"] == "Bearer tok-5ecret"


async def test_a_look_up_follows_every_page_and_checks_each_record_itself(aip, script):
    script.reply("""{"total": 3, "items": [{"id": "1", "name": "ci-2", "content": {}},
                                           {"id": "2", "name": "ci", "workspace_id": "ws-2", "content": {}}]}""")
    script.reply(f'{{"total": 3, "items": [{RECORD}]}}')
    assert (await aip.eval_configs.find("ci")).id == "9c1d22ab90ef0011"
    assert script.lines()[1] == "GET /api/eval-configs?workspace_id=ws-1&name=ci&page=2&per_page=100"


async def test_a_list_that_ignores_paging_does_not_prove_absence(aip, script):
    for _ in range(2):
        script.reply('{"total": 200, "items": [{"id": "1", "name": "other"}]}')
    with pytest.raises(Unavailable, match="only a part"):
        await aip.eval_configs.find("ci")


async def test_a_metric_config_listed_as_a_summary_is_fetched_whole(aip, script):
    key = '"id": 7, "metric_name": "llm.bleu", "config_name": "strict", "config_version": "1.0.0"'
    script.reply(f'{{"total": 1, "items": [{{{key}}}]}}')
    script.reply(f'{{{key}, "params": {{"k": 5}}, "description": "d", "usage_count": 2}}')
    assert await aip.metric_configs.find(PIN) == Record("7", "d", {"k": 5}, usage_count=2)


async def test_a_record_that_runs_refer_to_cannot_be_updated(aip, script):
    script.reply('{"detail": "MetricConfigReferencedByRuns"}', 409)
    with pytest.raises(Contended):
        await aip.metric_configs.update("7", PIN, "d", {"k": 1})
    assert script.lines() == ["PUT /api/metric-configs/7?workspace_id=ws-1"]
    assert script.body() == {"description": "d", "params": {"k": 1}}


async def test_the_registry_gives_the_metrics_of_this_workspace(aip, script):
    script.reply("""{"unparseable": [], "ops": [
      {"name": "llm.toxicity", "kind": "metric", "config_schema": {}, "direction": "lower_is_better",
       "execution_strategy": "per_row", "source": "builtin", "workspace_id": null, "deployment_name": null},
      {"name": "object_detection.recall", "kind": "metric", "direction": "higher_is_better",
       "scorer_contract": "full_dataset", "config_schema": {"type": "object"}},
      {"name": "theirs", "kind": "metric", "workspace_id": "ws-2"},
      {"name": "dedupe", "kind": "transform", "direction": null, "execution_strategy": null}]}""")
    assert await aip.registry() == {
        "llm.toxicity": Metric("llm.toxicity", {}, higher_is_better=False, per_row=True),
        "object_detection.recall": Metric("object_detection.recall", {"type": "object"}, True, per_row=False),
    }


async def test_a_name_stays_one_segment_of_the_path(aip, script):
    script.reply('{"id": "d1", "version": 3, "row_count": 40}')
    assert await aip.dataset("a/b c?@v3", "p") == Dataset(version=3, rows=40)
    assert script.lines() == ["GET /api/datasets/a%2Fb%20c%3F@v3?workspace_id=ws-1&project=p"]


async def test_a_launch_carries_the_runs_arguments_its_tag_and_its_key(aip, script):
    refs = {"llm.bleu": {"config_name": "strict", "config_version": "1.0.0"}}
    written = CONTENT | {"scorers": ["llm.bleu"], "metric_config_refs": refs, "parameters": {"x": 1}}
    content = parse_content(written).document() | {"tags": {"env": "ci", "evalkeeper.dev/uid": "forged"}}
    script.reply('{"id": "r1", "url": "https://aip.test/runs/r1"}', 201)
    run = await aip.launch(LaunchRequest("uid-1", "snap-1", content, {"llm.bleu": {"k": 1}}, {"sha": "4f2a"}))
    assert (run.id, run.state, run.url) == ("r1", "pending", "https://aip.test/runs/r1")
    assert script.requests[0].headers["Idempotency-Key"] == "uid-1"
    assert script.body() == {
        "workspace_id": "ws-1",
        "eval_config_id": "snap-1",
        "project": "my-project",
        "dataset": "golden-v1@v3",
        "metrics": ["llm.bleu"],
        "metric_config_refs": refs,
        "op_config": {"llm.bleu": {"k": 1}},
        "tags": {"env": "ci", "sha": "4f2a", "evalkeeper.dev/uid": "uid-1"},
    }


async def test_a_422_gives_every_validation_error(aip, script):
    script.reply(
        """{"detail": "2 errors", "validation_errors": [
          {"error_code": "OpSchemaIncompatible", "op_name": "object_detection.recall", "detail": "images only"},
          {"error_code": "OpNotFound", "op_name": "bleu", "detail": "no such op"}]}""",
        422,
    )
    with pytest.raises(Refused) as refusal:
        await aip.launch(LaunchRequest("uid-1", "snap-1", parse_content(CONTENT).document(), {}, {}))
    assert refusal.value.mismatches == [
        Mismatch("OpSchemaIncompatible", "object_detection.recall", "images only"),
        Mismatch("OpNotFound", "bleu", "no such op"),
    ]


async def test_runs_are_matched_by_their_own_tag(aip, script):
    script.reply("""{"total": 3, "items": [{"id": "a", "status": "someday", "tags": null},
      {"id": "b", "status": "running", "tags": {"evalkeeper.dev/uid": "uid-10"}},
      {"id": "c", "status": "running", "tags": {"evalkeeper.dev/uid": "uid-1"}, "progress": 0.25}]}""")
    assert [(run.id, run.progress) for run in await aip.find_runs("evalkeeper.dev/uid", "uid-1")] == [("c", "25%")]


@pytest.mark.parametrize(
    "text", ['{"id": "r"}', '{"id": "r", "status": "done"}', '{"id": "r", "status": "completed", "gate": "red"}', "[]"]
)
async def test_no_state_is_guessed_from_a_run_that_cannot_be_read(aip, script, text):
    script.reply(text)
    with pytest.raises(Unavailable, match="unreadable Run"):
        await aip.run("r")


@pytest.mark.parametrize(
    ("text", "status", "declared"),
    [('{"idempotency_keys": true}', 200, True), ("{}", 200, False), ("<html>", 200, False), ("nope", 404, False)],
)
async def test_idempotency_counts_only_when_it_is_declared(aip, script, text, status, declared):
    for _ in range(3):
        script.reply(text, status)
    assert await aip.declares_idempotency() is declared
    assert len(script.requests) == (1 if text.startswith("{") else 3)


async def test_a_gateways_stray_page_does_not_hide_the_declaration(aip, script):
    script.reply("<h1>Sign in</h1>", 404)
    script.reply('{"idempotency_keys": true}')
    assert await aip.declares_idempotency() is True


async def test_results_in_the_documented_shape_are_counted_to_the_last_page(aip, script):
    means = '"metrics": [{"scorer": "m", "mean": 0.75, "pass_rate": 0.5, "count": 2}]'
    script.reply(f"""{{{means}, "results": [{{"input_id": 1, "scorer": "m", "score": 1}},
      {{"input_id": 2, "scorer": "m", "score": 0.5,
        "config_identity": [{{"config_name": "strict", "config_version": "1.0.0"}}]}}]}}""")
    script.reply(f"""{{{means}, "results": [{{"input_id": 3, "scorer": "m", "score": NaN}},
      {{"input_id": 4, "scorer": "m", "score": 0, "error": "timed out"}},
      {{"input_id": 5, "scorer": "m", "score": true}}, {{"input_id": 1, "scorer": "m", "score": 1}}]}}""")
    script.reply(f'{{{means}, "results": []}}')
    results = await aip.results("r1")
    assert results.aggregates == (Aggregate(Scope("m"), 0.75, 2, None),)
    assert results.tallies == {Scope("m"): RowCounts(2, 3, "timed out", {("strict", "1.0.0")})}


async def test_a_server_that_repeats_its_first_page_does_not_fill_the_count(aip, script):
    for _ in range(2):
        script.reply('{"metrics": [], "results": [{"input_id": "a", "scorer": "m", "score": 1}]}')
    assert (await aip.results("r1")).tallies[Scope("m")].scored == 1


async def test_targets_launch_as_one_run_on_the_trace_pipeline(aip, script):
    targets = [
        {"partition_type": "session", "metrics": ["a"], "metric_configs": {"a": {"expected_steps": ["search"]}}},
        {"partition_type": "span", "partition_id": "part_1", "metrics": ["b"]},
    ]
    script.reply('{"id": "r1"}', 201)
    await aip.launch(
        LaunchRequest("uid-1", "s", parse_content(CONTENT | {"version": "2", "targets": targets}).document(), {}, {})
    )
    assert (script.body()["pipeline"], script.body()["targets"]) == ("trace_metric_invoke", targets)
    assert "metrics" not in script.body()


async def test_a_trace_metric_and_a_datasets_shape_are_read(aip, script):
    script.reply("""{"ops": [{"name": "agent.x", "kind": "trace_metric", "required_columns": null,
                              "accepts": [{"name": "canonical_partition_v1", "version": 1}]}]}""")
    assert (await aip.registry())["agent.x"].on_traces
    script.reply('{"version": 1, "schema": "gdi_text_v1", "columns": [{"name": "prompt"}, "expected_output"]}')
    assert await aip.dataset("d", "p") == Dataset(1, None, "gdi_text_v1", ("prompt", "expected_output"))


async def test_a_partition_is_not_called_missing_by_a_platform_that_has_no_such_route(aip, script):
    script.reply('{"detail": "Not Found"}', 404)
    assert await aip.partition("part_1", "p") is not None
    assert script.lines() == ["GET /api/capabilities"]


async def test_of_a_hosted_connection_only_known_settings_are_pinned_and_no_secret(aip, script):
    script.reply("""{"id": "c", "url": "https://m.test/v1?key=s3cret", "model": "m", "api_key": "s3cret",
      "system_prompt": "s3cret", "sampling": {"seed": 1, "top_p": null}, "updated_at": 5}""")
    found = await aip.connection("c")
    assert (sorted(found.settings), found.complete) == (["model", "sampling", "system_prompt", "url"], False)
    assert (found.settings["sampling"], "s3cret" in str(found)) == ({"seed": 1}, False)


@pytest.mark.parametrize("warnings", ['"old judge"', '["old judge"]', '[{"code": 7, "message": "old judge"}]'])
async def test_a_warning_is_read_in_any_shape(aip, script, warnings):
    script.reply(f'{{"id": "r", "status": "completed", "warnings": {warnings}}}')
    assert (await aip.run("r")).warnings == ("old judge",)


async def test_a_run_of_another_workspace_is_not_ours_even_if_the_server_finds_it(aip, script):
    script.reply('{"id": "r", "status": "completed", "dataset": "set@v1", "workspace_id": "ws-2"}')
    assert await aip.run("r") is None

"""Where PostgreSQL is stricter than SQLite, or has more to hide."""

import secrets

import pytest

from support.platform_endpoint import completion


@pytest.fixture
def server(postgres_server):
    return postgres_server


def test_a_nul_in_a_prompt_or_a_reply_is_kept(workspace, endpoint):
    endpoint.answer = lambda call: completion(call.prompt, model="bot\0")
    workspace.declare([["a\0b", "a\0b", None]], connections=[endpoint.connection()])
    [result] = workspace.results(workspace.run(connection_id="bot-v1"))["results"]
    assert (result["score"], result["sut_response"], result["served_model"]) == (1, "a\0b", "bot\0")


@pytest.mark.parametrize(
    ("tag", "cause"), [("a\0b", "NUL"), (secrets.token_hex(4000), "too long")], ids=["nul", "long"]
)
def test_a_tag_that_cannot_be_stored_is_refused_with_the_cause(workspace, tag, cause):
    workspace.declare([["q", "a", "a"]])
    reply = workspace.try_launch(tags={"note": tag})
    assert (reply.status_code, cause in reply.json()["detail"]) == (422, True)
    assert workspace.get("/runs").json()["total"] == 0


def test_the_databases_password_cannot_be_sent_as_a_key(workspace, endpoint):
    workspace.declare([["q", "a", "a"]], connections=[endpoint.connection(api_key_env="PASSWORD_UNDER_ANOTHER_NAME")])
    run = workspace.run(connection_id="bot-v1")
    assert (run["status"], endpoint.calls) == ("failed", [])
    assert "a database's credentials" in run["error"]

"""What a namespace's workspace sees of the shared one, and of what an earlier operator stored there."""

import pytest

from support.platform_server import Workspace

ON_BOTH_DATABASES = True
CONTENT = {"version": "1", "project": "bot", "dataset": "golden"}
METRIC = {"metric_name": "llm.exact_match", "config_name": "match", "config_version": "1"}


@pytest.fixture
def teams(workspace):
    workspace.declare([["q", "a", "a"]])
    return [Workspace(workspace.server, f"{workspace.name}/namespaces/{name}") for name in ("shop", "shop-2")]


def call(workspace, method, path, **body):
    return workspace.server.http.request(method, path, params={"workspace_id": workspace.name}, json=body or None)


def listed(workspace, route, **query):
    return [each["id"] for each in workspace.get(route, **query).json()["items"]]


@pytest.mark.parametrize(
    ("route", "body"), [("/eval-configs", {"name": "gate", "content": CONTENT}), ("/metric-configs", METRIC)]
)
class TestConfigs:
    def test_an_earlier_operators_record_is_its_namespaces_alone(self, workspace, teams, route, body):
        (shop, other), marker = teams, "about /shop-2/ [evalkeeper blue/shop/gate]"
        old = workspace.post(route, description=marker, **body).json()["id"]
        assert (old in listed(shop, route), old in listed(other, route)) == (True, False)
        assert [call(other, method, f"{route}/{old}").status_code for method in ("GET", "DELETE")] == [404, 404]
        assert call(shop, "PUT", f"{route}/{old}", description=f"edited {marker}").json()["id"] == old
        assert (shop.post(route, **body).status_code, other.post(route, **body).status_code) == (409, 201)

    def test_the_administrators_record_is_read_by_all_and_changed_only_in_a_copy(self, workspace, teams, route, body):
        (shop, other), shared = teams, workspace.post(route, description="theirs", **body).json()["id"]
        assert call(shop, "DELETE", f"{route}/{shared}").status_code == 409
        copy = call(shop, "PUT", f"{route}/{shared}", description="ours").json()
        assert (copy["workspace_id"], copy["description"]) == (shop.name, "ours")
        assert {copy["id"], shared} & set(listed(shop, route)) == {copy["id"]}
        assert {copy["id"], shared} & set(listed(other, route)) == {shared}
        assert other.get(f"{route}/{shared}").json()["description"] == "theirs"


def test_a_namespace_cannot_give_other_params_to_a_shared_version_that_a_run_has_used(workspace, teams):
    shared = workspace.post("/metric-configs", **METRIC).json()["id"]
    teams[0].run(metric_config_refs={"llm.exact_match": {"config_name": "match", "config_version": "1"}})
    assert call(teams[0], "PUT", f"/metric-configs/{shared}", params={"ignore_case": True}).status_code == 409
    assert listed(teams[0], "/metric-configs", config_name="match") == [shared]


def test_runs_are_seen_by_their_own_namespace_and_by_the_shared_workspace(workspace, teams):
    shop, other = teams
    earlier = {"headers": {"Idempotency-Key": "k"}, "tags": {"evalkeeper.dev/run": "shop/gate"}}
    old, administrators, new = (each["id"] for each in (workspace.run(**earlier), workspace.run(), shop.run()))
    assert listed(workspace, "/runs") == listed(shop, "/runs") == [old, administrators, new]
    assert listed(other, "/runs") == listed(other, "/runs", id=[old, administrators, new]) == [administrators]
    for run in (old, new):
        assert [other.get(f"/runs/{run}{tail}").status_code for tail in ("", "/results")] == [404, 404]
        assert call(other, "POST", f"/runs/{run}/cancel").status_code == 404
    assert call(shop, "POST", f"/runs/{administrators}/cancel").status_code == 409
    # A launch that was in doubt during the upgrade is sent again, now to the namespace's workspace.
    again = shop.try_launch(**earlier)
    assert (again.status_code, again.json()["id"]) == (200, old)


def test_no_catalog_is_loaded_into_a_namespaces_workspace(teams):
    assert "evalkeeper import" in teams[0].post("/catalog").json()["detail"]

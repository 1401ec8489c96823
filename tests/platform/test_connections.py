"""Declared connections and their secrets; headers, queries and private CAs; runs that are sent to given addresses."""

import base64
import json
import secrets
import signal
import sqlite3
import ssl
from contextlib import ExitStack, closing, contextmanager

import httpx
import psycopg
import pytest
import trustme

from support.platform_endpoint import completion, verdict
from support.platform_server import Server, Workspace, until
from support.proxy import Proxy, answer

ON_BOTH_DATABASES = True
KEY, NEW_KEY, HEADER_SECRET = "sk-first-0123456789", "sk-second-0123456789", 'azure/"secret"-0123456789'
CA, OTHER_CA = trustme.CA(), trustme.CA()
BROKEN_PEM = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n"
SECRET_HEADER = [{"name": "api-key", "secret": True}]


def pem(ca):
    return ca.cert_pem.bytes().decode()


def says(text):
    return answer(200, json=completion(text)[1])


def bearer(call):
    return call.headers.get("authorization", "").removeprefix("Bearer ")


def address(model):
    return model.url.partition("://")[2]


class Team(Workspace):
    """A namespace's workspace, above a shared one."""

    def __init__(self, shared, namespace="team"):
        super().__init__(shared.server, f"{shared.name}/namespaces/{namespace}")

    def create(self, url, secrets=None, name="bot", **declaration):
        declaration = {"url": url, "model": "m", **declaration}
        return self.post("/declared-connections", name=name, description="d", declaration=declaration, secrets=secrets)

    def change(self, url, secrets=None, **declaration):
        declaration = {"url": url, "model": "m", **declaration}
        return self.put(f"/declared-connections/bot?workspace_id={self.name}", declaration=declaration, secrets=secrets)

    def withdraw(self):
        return self.delete(f"/declared-connections/bot?workspace_id={self.name}")


def keyed(key, version="1"):
    return {"secrets": {"api_key": key}, "api_key": True, "secret_versions": {"key": version}, "concurrency": 1}


def team_of(shared, rows=4):
    shared.declare([[f"q{number}", "A", "A"] for number in range(rows)])
    return Team(shared)


@pytest.fixture
def team(workspace):
    return team_of(workspace)


@pytest.fixture
def models():
    """Starts endpoints that answer "A", over TLS if given a certificate."""
    with ExitStack() as stack:

        def start(certificate=None):
            tls = certificate and ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            if certificate:
                certificate.configure_cert(tls)
            model = stack.enter_context(Proxy(None, tls))
            model.fallback = says("A")
            return model

        yield start


@pytest.fixture
def model(models):
    return models()


@pytest.fixture(params=["sqlite", "postgres"])
def own_server(request, tmp_path):
    shared = {}
    if request.param == "postgres":
        shared["AIP_DATABASE_URL"] = request.getfixturevalue("postgres").new_database()
    with Server(tmp_path, "--lease-seconds=2", **shared) as running:
        yield running


@contextmanager
def database_of(server):
    url = server._environment.get("AIP_DATABASE_URL")
    with closing(psycopg.connect(url) if url else sqlite3.connect(server.data_dir / "platform.db")) as db:
        yield db


def sealed_count(team):
    with database_of(team.server) as db:
        return db.execute("SELECT workspace_id FROM connection_secrets").fetchall().count((team.name,))


def everything_stored(server):
    if files := list(server.data_dir.glob("*")):
        return b"".join(file.read_bytes() for file in files).decode("latin-1")
    with database_of(server) as db:
        tables = db.execute("SELECT tablename FROM pg_tables WHERE schemaname = 'public'").fetchall()
        return str([db.execute(f"SELECT t::text FROM {name} t").fetchall() for (name,) in tables])


def errors(workspace, run):
    return [row["error"] for row in workspace.results(run)["results"]]


def test_a_declaration_comes_back_as_it_was_sent_and_only_to_its_namespace(workspace, team, model):
    created = team.create(model.url, timeout_seconds=5, **keyed(KEY))
    record = created.json()
    assert (created.status_code, sorted(record)) == (201, ["declaration", "description", "id", "name", "workspace_id"])
    assert json.dumps(record["declaration"]) == json.dumps(json.loads(created.request.content)["declaration"])
    assert team.get("/declared-connections", name="bot").json() == {"items": [record], "total": 1}
    assert team.get(f"/declared-connections/{record['id']}").json() == record
    assert team.create(model.url).status_code == 409

    other = Team(workspace, "other")
    assert other.get("/declared-connections").json() == {"items": [], "total": 0}
    replies = other.get("/declared-connections/bot"), other.get("/connections/bot"), other.change(model.url)
    assert [reply.status_code for reply in (*replies, other.withdraw(), workspace.get("/connections/bot"))] == [404] * 5
    assert other.try_launch(connection_id="bot").status_code == 422
    assert "not a namespace's" in workspace.get("/declared-connections").json()["detail"]
    assert [team.withdraw().status_code, team.withdraw().status_code, sealed_count(team)] == [204, 404, 0]


@pytest.mark.parametrize(
    ("changes", "code", "cause"),
    [
        ({"api_key_env": "BOT_KEY"}, "InvalidConnection", "api_key_env: unknown key"),
        ({"headers": [{"name": "a", "value_env": "BOT_KEY"}]}, "InvalidConnection", "value_env: unknown key"),
        ({"workspace_id": "default"}, "InvalidConnection", "workspace_id: unknown key"),
        ({"api_key": KEY}, "InvalidConnection", "api_key"),
        ({"headers": [{"name": "a", "value": KEY, "secret": True}]}, "InvalidConnection", "give one of"),
        ({"headers": [{"name": "Host", "value": "a"}]}, "InvalidConnection", "set by the platform"),
        ({"headers": [{"name": "authorization", "value": "a"}], **keyed(KEY)}, "InvalidConnection", "sent twice"),
        ({"url": f"http://127.0.0.1:1/v1?api-key={KEY}"}, "InvalidConnection", "no credentials"),
        ({"url": f"http://127.0.0.1:{KEY}/v1"}, "InvalidConnection", "malformed"),
        ({"url": "https://127.0.0.1:1", "ca_bundle": BROKEN_PEM}, "InvalidConnection", "caBundle cannot be read"),
        ({"api_key": True}, "InvalidSecret", "no value was sent"),
        ({"secrets": {"api_key": KEY}}, "InvalidSecret", "does not ask for"),
        (keyed(" \n"), "InvalidSecret", "the key is empty"),
        (keyed(f"{KEY}\r\nx: y"), "InvalidSecret", "one line of printable ASCII"),
        (keyed([KEY]), "InvalidSecret", "api_key"),
        ({"headers": SECRET_HEADER, "secrets": {"headers": {"api-key": f"é{KEY}"}}}, "InvalidSecret", "header api-key"),
    ],
)
def test_a_refusal_names_the_cause_and_never_the_secret(team, changes, code, cause):
    reply = team.create(**{"url": "http://127.0.0.1:1/v1"} | changes)
    assert (reply.status_code, reply.json()["error_code"]) == (422, code)
    assert cause in reply.json()["detail"]
    assert KEY not in reply.text
    assert team.get("/declared-connections").json()["total"] == 0


def test_secrets_reach_the_endpoint_and_are_nowhere_else(team, model, monkeypatch):
    replies = []
    monkeypatch.setitem(team.server.http.event_hooks, "response", [replies.append])
    model.fallback = lambda call: says(f"{bearer(call)} {call.headers['api-key']}")(call)
    model.on(".*", lambda call: httpx.Response(400, json=call.headers), times=2)
    team.create(
        f"{model.url}/v1/?api-version=2024-10-21",
        {"api_key": f"{KEY}\n", "headers": {"api-key": f"{HEADER_SECRET}\n"}},
        api_key=True,
        headers=[*SECRET_HEADER, {"name": "X-Tier", "value": "gold"}],
    )
    run = team.run(connection_id="bot")
    assert [
        (each.path, each.query, bearer(each), each.headers["api-key"], each.headers["x-tier"]) for each in model.calls
    ] == [("/v1/chat/completions", {"api-version": "2024-10-21"}, KEY, HEADER_SECRET, "gold")] * 4
    # Two secrets in each of four rows, and again in the failed attempts of two.
    assert team.get(f"/runs/{run['id']}/results").text.count("[redacted]") == 12
    pins = team.get("/connections/bot").json()["pinned_settings"]
    assert (run["connection_settings"], sorted(pins)) == (pins, ["api_key", "headers", "model", "url"])
    assert (pins["headers"]["api-key"], pins["headers"]["x-tier"][:7]) == ("secret", "sha256:")
    team.get("/declared-connections")
    seen = everything_stored(team.server) + team.server.log + "".join(reply.text for reply in replies)
    assert "2024-10-21" in everything_stored(team.server)
    assert [text for text in (KEY, "-0123456789", base64.b64encode(KEY.encode()).decode()[:20]) if text in seen] == []


@pytest.mark.parametrize("status", [401, 403])
def test_a_rotated_key_reaches_a_run_that_is_under_way_and_changes_no_pin(team, model, status):
    model.fallback = lambda call: (says("A") if bearer(call) == NEW_KEY else answer(status))(call)
    gate = model.hold(then=model.fallback)
    team.create(model.url, **keyed(KEY))
    run = team.launch(connection_id="bot")
    until(lambda: gate.held, "the first call")
    team.change(model.url, **keyed(NEW_KEY, "2"))
    gate.open()
    assert errors(team, team.finished(run)) == [None] * 4
    assert list(map(bearer, model.calls)) == [KEY, *[NEW_KEY] * 4]
    assert team.get("/connections/bot").json()["pinned_settings"] == run["connection_settings"]


def test_a_write_without_secrets_keeps_them_only_for_the_same_destination(team, model):
    team.create(model.url, **keyed(KEY))
    assert team.change(f"{model.url}/moved", **keyed(KEY) | {"secrets": None}).json()["error_code"] == "InvalidSecret"
    assert team.change(model.url, **keyed(KEY, "2") | {"secrets": None}).json()["error_code"] == "InvalidSecret"
    assert team.change(model.url, max_retries=0, **keyed(KEY) | {"secrets": None}).status_code == 200
    team.run(connection_id="bot")
    assert set(map(bearer, model.calls)) == {KEY}


def test_a_refused_key_names_the_fields_of_an_eval_connection(team, model):
    model.fallback = answer(401, text=KEY)
    team.create(model.url, {"api_key": KEY, "headers": {"api-key": "x"}}, api_key=True, headers=SECRET_HEADER)
    assert team.run(connection_id="bot")["error"].endswith("check apiKeySecretRef and the header api-key")
    model.fallback = answer(200, json=completion("A", finish_reason="length")[1])
    assert "sampling.maxTokens" in errors(team, team.run(connection_id="bot"))[0]


@pytest.mark.slow
def test_a_killed_run_resumes_with_the_key_of_its_own_url_which_then_goes(own_server, models):
    team, old, new = team_of(Workspace(own_server, "shared")), models(), models()
    gate = old.hold(then=says("A"))
    old.on(".*", says("A"), times=2)
    team.create(old.url, **keyed(KEY))
    run = team.launch(connection_id="bot")
    until(lambda: team.current(run)["progress"]["completed"] == 2, "two stored rows")
    team.change(new.url, **keyed(NEW_KEY, "2"))
    assert sealed_count(team) == 2
    team.withdraw()
    assert sealed_count(team) == 1
    team.create(new.url, **keyed(NEW_KEY, "2"))
    own_server.stop(signal.SIGKILL)
    gate.open()
    own_server.start()
    assert errors(team, team.finished(run)) == [None] * 4
    team.run(connection_id="bot")
    assert (set(map(bearer, old.calls)), list(map(bearer, new.calls))) == ({KEY}, [NEW_KEY] * 4)
    until(lambda: sealed_count(team) == 1, "the old key to be deleted")


@pytest.mark.slow
def test_after_the_token_is_rotated_a_run_waits_for_its_secrets(own_server, model):
    team, token = team_of(Workspace(own_server, "shared")), secrets.token_hex(8)
    gate = model.hold(then=says("A"))
    declaration = team.create(model.url, **keyed(KEY)).json()["declaration"]
    run = team.launch(connection_id="bot")
    until(lambda: gate.held, "the first call")
    own_server.stop(signal.SIGKILL)
    gate.open()
    own_server._environment["AIP_TOKEN"] = token
    own_server.start()
    own_server.http.headers["Authorization"] = f"Bearer {token}"
    until(lambda: "waiting for its secrets" in own_server.log, "the run to resume")
    [record] = team.get("/declared-connections").json()["items"]
    assert declaration.keys() - record["declaration"].keys() == {"secret_versions"}
    assert team.change(model.url, **keyed(KEY)).json()["declaration"] == declaration
    assert errors(team, team.finished(run)) == [None] * 4
    assert set(map(bearer, model.calls)) == {KEY}


def test_a_host_list_binds_namespaces_and_not_the_catalog(tmp_path, model):
    with Server(tmp_path, AIP_ALLOW_HOSTS="api.test,*.models.test 192.0.2.0/24") as server:
        shared = Workspace(server, "shared")
        team = team_of(shared)
        shared.post("/catalog", connections=[{"id": "open", "url": model.url, "model": "m"}])
        for reply in (
            team.create(f"{model.url}?v=hidden"),
            team.try_launch(connection_id="open", addresses=[address(model)]),
        ):
            assert (reply.status_code, reply.json()["error_code"]) == (422, "AddressRefused")
            assert "hidden" not in reply.text
        assert team.create(model.url.replace("127.0.0.1", "localhost")).status_code == 201
        assert "localhost resolves to" in team.run(connection_id="bot")["error"]
        assert model.calls == []
        assert errors(team, team.run(connection_id="open")) == [None] * 4


def test_a_catalog_connection_sends_its_headers_and_query(workspace, team, model):
    def load(**header):
        connection = {"id": "bot", "url": f"{model.url}/d?api-version=1", "model": "m"}
        return workspace.post("/catalog", connections=[connection | {"headers": [{"name": "api-key", **header}]}])

    model.fallback = lambda call: says(call.headers["api-key"])(call)
    load(value_env="BOT_KEY")
    run = workspace.run(connection_id="bot")
    call = model.calls[0]
    assert (call.path, call.query) == ("/d/chat/completions", {"api-version": "1"})
    assert call.headers["api-key"] == "sk-test-0123456789abcdef"
    assert workspace.get(f"/runs/{run['id']}/results").text.count("[redacted]") == 4
    assert "platform's own credentials" in load(value_env="AIP_TOKEN").json()["detail"]
    assert "give one of" in load().json()["detail"]
    load(value_env="TOKEN_UNDER_ANOTHER_NAME")
    assert "value_env of api-key names TOKEN_UNDER_ANOTHER_NAME" in workspace.run(connection_id="bot")["error"]
    assert len(model.calls) == 4


def test_a_private_ca_is_the_only_one_trusted(tmp_path, models):
    private, public = models(CA.issue_cert("127.0.0.1")), models(OTHER_CA.issue_cert("127.0.0.1"))
    OTHER_CA.cert_pem.write_to_path(tmp_path / "system.pem")
    with Server(tmp_path, SSL_CERT_FILE=str(tmp_path / "system.pem")) as server:
        shared = Workspace(server, "shared")
        team = team_of(shared, rows=1)

        def load(url, **settings):
            connection = {"id": "shared", "url": url, "model": "m", "max_retries": 0, **settings}
            return shared.post("/catalog", connections=[connection])

        def error(url, **settings):
            load(url, **settings)
            return errors(team, team.run(connection_id="shared"))[0]

        assert (error(public.url), error(private.url, ca_bundle=f"# Société\n{pem(CA)}")) == (None, None)
        assert "must be in the connection's ca_bundle" in error(private.url)
        assert "not trusted" in error(public.url, ca_bundle=pem(CA))
        assert "'shared': ca_bundle cannot be read" in load(private.url, ca_bundle=BROKEN_PEM).json()["detail"]
        team.create(private.url, max_retries=0)
        assert "caBundle" in errors(team, team.run(connection_id="bot"))[0]
        team.change(private.url, ca_bundle=pem(CA))
        assert errors(team, team.run(connection_id="bot")) == [None]


def test_a_shared_limit_spans_namespaces_and_their_own_connections_never_meet(workspace, team, models):
    other, shared, ours, theirs = Team(workspace, "other"), models(), models(), models()
    connection = {"id": "bot", "url": shared.url, "model": "m", "concurrency": 1, "api_key_env": "BOT_KEY"}
    workspace.post("/catalog", connections=[connection])
    gate, our_gate = shared.hold(then=says("A")), ours.hold(then=says("A"))
    waiting = [each.launch(connection_id="bot") for each in (team, other)]
    until(lambda: gate.held and other.current(waiting[1])["status"] == "running", "both runs to start")
    team.create(ours.url, concurrency=1)
    other.create(theirs.url, **keyed(KEY))
    waiting.append(team.launch(connection_id="bot"))
    until(lambda: our_gate.held, "the namespace's own call")
    assert errors(other, other.run(connection_id="bot")) == [None] * 4
    assert len(shared.calls) == 1
    gate.open()
    our_gate.open()
    assert [workspace.finished(run)["status"] for run in waiting] == ["completed"] * 3
    assert [set(map(bearer, each.calls)) for each in (ours, theirs)] == [{""}, {KEY}]


def test_addresses_take_the_calls_in_turn_and_tls_verifies_the_connections_name(team, models):
    pods, judge = [models(CA.issue_cert("localhost")) for _ in range(2)], models()
    judge.fallback = answer(200, json=verdict(1)[1])
    team.create("https://localhost:1/v1?api-version=1", ca_bundle=pem(CA), **keyed(KEY))
    team.create(judge.url, name="judge")
    addresses = list(map(address, pods))
    run = team.run(connection_id="bot", judge_connection_id="judge", metrics=["llm.correctness"], addresses=addresses)
    assert (run["addresses"], errors(team, run), len(judge.calls)) == (addresses, [None] * 4, 1 + 4)
    assert run["connection_settings"] == team.get("/connections/bot").json()["pinned_settings"]
    for pod in pods:
        sent = [(call.headers["host"], call.path, call.query, bearer(call)) for call in pod.calls]
        assert sent == [(address(pod), "/v1/chat/completions", {"api-version": "1"}, KEY)] * 2
    assert team.run()["addresses"] is None


def test_a_shared_connection_takes_addresses_only_without_credentials(workspace, team, models):
    service, pod = models(), models()
    plain = {"url": service.url, "model": "m", "concurrency": 1, "sampling": {"seed": 1}}
    held = {"key": {"api_key_env": "BOT_KEY"}, "header": {"headers": [{"name": "a", "value": "b"}]}, "open": {}}
    held["body"] = {"extra_body": {"key": "k"}}
    workspace.post("/catalog", connections=[plain | more | {"id": name} for name, more in held.items()])
    for name in ("key", "header", "body"):
        assert "only to its own URL" in team.try_launch(connection_id=name, addresses=[address(pod)]).json()["detail"]
    assert "no system under test" in team.try_launch(addresses=[address(pod)]).json()["detail"]
    gate = service.hold(then=says("A"))
    usual = team.launch(connection_id="open")
    until(lambda: gate.held, "the shared limit to be used up")
    run = team.run(connection_id="open", addresses=[address(pod)])
    assert (run["connection_settings"], len(pod.calls), len(service.calls)) == (usual["connection_settings"], 4, 1)
    gate.open()
    team.finished(usual)


@pytest.mark.parametrize(
    "addresses",
    [
        [],
        ["127.0.0.1:1"] * 17,
        ["localhost:1"],
        ["127.0.0.1"],
        ["127.0.0.1:65536"],
        ["::1:1"],
        ["127.1:1"],
        ["127.0.0.1:1/a"],
    ],
)
def test_addresses_are_ip_literals_with_a_port(team, addresses):
    assert team.try_launch(addresses=addresses).json()["detail"].startswith("body.addresses")

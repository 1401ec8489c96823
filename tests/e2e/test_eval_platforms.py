"""A team's own platform over real connections, and the rules that keep tokens where they belong."""

import ssl
from contextlib import contextmanager

import httpx
import trustme

from support.loopback import fetch
from support.proxy import Proxy, answer
from support.waiting import eventually
from support.world import pin

OPERATOR_OPTIONS = ("--log-level=debug",)


@contextmanager
def teams_server(world, token, tls=None):
    """Another server, which takes only its own token, in front of the same platform."""

    def check_token(call):
        call.proxy.tokens.add(call.headers["authorization"])
        if call.headers.get("authorization") != f"Bearer {token}":
            return httpx.Response(401, json={"detail": f"bad header {call.headers.get('authorization')}"})
        call.headers["authorization"] = f"Bearer {world.platform_service.token}"
        return call.forward()

    with Proxy(world.platform_service.url, tls) as proxy:
        proxy.tokens = set()
        proxy.on(".*", check_token)
        yield proxy


def test_a_team_publishes_and_runs_in_its_own_workspace(world):
    platform, ref = world.team_platform(workspaceId="default")
    world.secret(platform.name)
    platform.ready("Connected")
    pinned = world.metric_config(**ref)
    config = world.config(spec=ref, connection_id="bot-v1", metric_config_refs=pin(pinned.name))
    status = world.run(config).ends("Passed")
    assert status["platformRef"] == platform.name
    assert world.record(config.name) is None
    assert (
        world.platform.get(f"/runs/{status['runId']}").json()["workspace_id"] == f"default/namespaces/{world.namespace}"
    )
    pinned.until(lambda status: status["frozen"])


def test_a_private_ca_is_trusted_only_when_it_is_given(world):
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    with teams_server(world, "team-token", tls) as server:
        platform, ref = world.team_platform(server.url, caBundle=trustme.CA().cert_pem.bytes().decode())
        world.secret(platform.name, "team-token")
        config = world.config(spec=ref)
        for each in (platform, config):
            assert "caBundle" in each.stalled("UntrustedCertificate")
        platform.patch(spec={"caBundle": "-----BEGIN CERTIFICATE-----\nnonsense"}).stalled("InvalidPlatform")
        assert server.calls == []
        platform.patch(spec={"caBundle": authority.cert_pem.bytes().decode()}).ready()
        config.ready()


def test_an_unreachable_url_reads_reconciling_and_heals(world):
    with Proxy(world.platform_service.url) as stopped:
        pass
    platform, ref = world.team_platform(stopped.url)
    world.secret(platform.name)
    config = world.config(spec=ref)
    for each in (platform, config):
        each.reaches("Reconciling", "PlatformUnavailable")
    platform.patch(spec={"url": world.proxy.url}).ready()
    config.ready()


def test_a_token_is_rotated_in_mid_run_and_none_leaks_or_strays(world):
    tokens = ("team-old-3f9a", "team-new-77c1", world.platform_service.token)
    with teams_server(world, tokens[1]) as server:
        platform, ref = world.team_platform(server.url)
        world.secret(platform.name, tokens[0])
        platform.stalled("Unauthorized")
        world.secret(platform.name, tokens[1])
        platform.ready()
        world.bot.hold()
        run = world.run(world.config(spec=ref, connection_id="watched"))
        run.until(lambda status: status.get("phase") == "Running")
        world.secret(platform.name, tokens[0])
        # The poller's client takes the Secret up when a reconcile next does.
        eventually(lambda: run.patch(metadata={"labels": {"poke": world.name("n")}}).reason == "Unauthorized", pause=1)
        world.secret(platform.name, tokens[1])
        world.bot.heal()
        run.ends("Passed")

        def echo(call):
            return httpx.Response(400, json={"detail": call.headers["authorization"]})

        for proxy in (server, world.proxy):
            proxy.on("GET /ops/registry", echo)
        for config in (world.config(spec=ref), world.config()):
            assert "Bearer [token]" in config.stalled("PlatformRefused")
            config.event("PlatformRefused")

    shown = world.kubectl("get", "evals,events", "-o", "yaml") + world.operator.log.read_text()
    shown += fetch(f"{world.operator.url}/metrics").text
    assert [token for token in tokens if token in shown] == []
    assert {call.headers["authorization"] for call in world.proxy.calls} == {f"Bearer {tokens[2]}"}
    assert server.tokens == {f"Bearer {token}" for token in tokens[:2]}


def test_the_default_token_follows_no_redirect(world):
    with Proxy(world.platform_service.url) as elsewhere:
        world.proxy.on(".*", answer(307, headers={"Location": f"{elsewhere.url}/ops/registry"}))
        world.config().reaches("Reconciling", "PlatformUnavailable")
        assert elsewhere.calls == []

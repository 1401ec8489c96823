"""We act on the cluster, namespace and identity that kubectl would. kubectl itself is the oracle."""

import asyncio
import base64
import json
import os
import ssl
import subprocess
import sys
import tempfile
from pathlib import Path

import httpx
import pytest
import trustme
import yaml

from evalkeeper.kube import kubeconfig as selection
from evalkeeper.kube.client import Kube, KubeError
from support.proxy import Proxy, answer
from support.waiting import eventually

WHO_AM_I = "/apis/authentication.k8s.io/v1/selfsubjectreviews"
EXEC = {"apiVersion": "client.authentication.k8s.io/v1", "interactiveMode": "Never"}


def config(name="main", *, server, user, cluster=None, namespace=None, current=True):
    context = {"cluster": name, "user": name, "namespace": namespace}
    return {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": name if current else "",
        "clusters": [{"name": name, "cluster": {"server": server} | (cluster or {})}],
        "users": [{"name": name, "user": user}],
        "contexts": [{"name": name, "context": context}],
    }


def write(path, document):
    path.parent.mkdir(exist_ok=True)
    path.write_text(document if isinstance(document, str) else yaml.safe_dump(document))
    return path


def plugin(path, script):
    write(path, f"#!{sys.executable}\nimport json, os, sys\n{script}\n").chmod(0o755)
    return path


def prints(**status):
    return f"print(json.dumps({EXEC | {'kind': 'ExecCredential', 'status': status}}))"


@pytest.fixture
def admin(cluster):
    def make(name="main", user=None, **fields):
        fields["cluster"] = {"certificate-authority": str(cluster.ca_file)} | fields.get("cluster", {})
        user = {"token": cluster.admin_token} if user is None else user
        return config(name, user=user, **{"server": cluster.url} | fields)

    return make


@pytest.fixture
def use(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("KUBERNETES_SERVICE_HOST", raising=False)

    def use(*documents):
        files = [write(tmp_path / str(number) / "config", each) for number, each in enumerate(documents)]
        monkeypatch.setenv("KUBECONFIG", ":".join(map(str, [tmp_path / "absent", "", *files])))

    return use


async def ours(context=None):
    async with await Kube.connect(context) as kube:
        return (await kube.request("POST", WHO_AM_I, {}))["status"]["userInfo"], kube.namespace


def kubectls(cluster):
    def kubectl(*args):
        argv = [cluster.kubectl.binary, *args, "-o", "json"]
        return json.loads(subprocess.check_output(argv, stdin=subprocess.DEVNULL))

    context = kubectl("config", "view", "--minify")["contexts"][0]["context"]
    return kubectl("auth", "whoami")["status"]["userInfo"], context.get("namespace", "default")


async def agreed(cluster):
    user, namespace = found = await ours()
    assert found == kubectls(cluster)
    return user["username"], namespace


async def test_the_first_file_of_a_list_wins_and_an_empty_one_is_fine(cluster, admin, use):
    staging = admin("staging", {"token": cluster.admin_token, "as": "stager"}, namespace="staging")
    prod = admin("prod", namespace="prod")
    use("", staging, prod, admin("staging", namespace="shadowed"))
    assert await agreed(cluster) == ("stager", "staging")
    assert (await ours("prod"))[1] == "prod"
    use(admin("staging", current=False), prod)
    assert await agreed(cluster) == ("admin", "prod")


async def test_impersonation_is_honoured_in_full(cluster, admin, use):
    extra = {"as-groups": ["a", "b"], "as-uid": "7", "as-user-extra": {"example.com/scope": ["read", "write"]}}
    use(admin(user={"token": cluster.admin_token, "as": "viewer"} | extra))
    assert await agreed(cluster) == ("viewer", "default")
    async with await Kube.connect() as kube:
        with pytest.raises(KubeError, match='User "viewer" cannot list'):
            await kube.items("/api/v1/secrets")


async def test_a_credential_that_was_replaced_is_sent_with_its_own_impersonation(cluster, admin, use):
    use(admin(user={"token": "revoked"}))
    async with await Kube.connect() as kube:
        use(admin(user={"token": cluster.admin_token, "as": "viewer"}))
        assert (await kube.request("POST", WHO_AM_I, {}))["status"]["userInfo"]["username"] == "viewer"


async def test_a_file_is_read_as_leniently_as_kubectl_reads_it(cluster, admin, use, tmp_path):
    authority = write(tmp_path / "ca.pem", f"# Autorité\n{cluster.ca_file.read_text()}")
    user = {"token": cluster.admin_token, "tokenFile": "absent"}
    document = admin(user=user, namespace="2026-01-01", cluster={"certificate-authority": str(authority)})
    for text in (
        yaml.safe_dump(document).replace("'2026-01-01'", "2026-01-01") + "---\n",
        json.dumps(document, indent="\t"),
    ):
        use(text)
        assert await agreed(cluster) == ("admin", "2026-01-01")


async def test_paths_are_relative_to_the_file_that_holds_them(cluster, admin, use, tmp_path):
    whole = admin(user={"tokenFile": "token"}, cluster={"certificate-authority": "../0/ca.pem"})
    write(tmp_path / "0" / "ca.pem", cluster.ca_file.read_text())
    write(tmp_path / "1" / "token", f"{cluster.admin_token}\n")
    use(whole | {"users": None}, {"users": whole["users"]})
    assert await agreed(cluster) == ("admin", "default")


async def test_an_exec_plugin_gets_its_arguments_and_the_cluster_and_yields_to_a_token(cluster, admin, use, tmp_path):
    checks = f"""
spec = json.loads(os.environ["KUBERNETES_EXEC_INFO"])["spec"]
assert (spec["cluster"]["server"], spec["interactive"]) == ({cluster.url!r}, False)
assert (sys.argv[1:], os.environ["PROFILE"]) == (["get-token"], "dev")
"""
    plugin(tmp_path / "0" / "login", checks + prints(token=cluster.admin_token))
    command = {"command": "./login", "args": ["get-token"], "env": [{"name": "PROFILE", "value": "dev"}]}
    use(admin(user={"exec": EXEC | command | {"provideClusterInfo": True}}))
    assert await agreed(cluster) == ("admin", "default")
    use(admin(user={"exec": EXEC | {"command": "false"}, "token": cluster.admin_token}))
    assert await agreed(cluster) == ("admin", "default")


async def test_an_expired_token_is_fetched_again_and_a_fresh_one_is_not(cluster, admin, use, tmp_path):
    for year, fetches in (("2001", 3), ("2201", 1)):
        calls = tmp_path / year
        status = prints(token=cluster.admin_token, expirationTimestamp=f"{year}-01-01T00:00:00Z")
        command = plugin(tmp_path / "login", f"open({str(calls)!r}, 'a').write('.')\n{status}")
        use(admin(user={"exec": EXEC | {"command": str(command)}}))
        async with await Kube.connect() as kube:
            for _ in range(2):
                await kube.request("POST", WHO_AM_I, {})
        assert len(calls.read_text()) == fetches


async def test_the_oidc_provider_sends_its_id_token(cluster, admin, use, operator_kubeconfig):
    token = yaml.safe_load(operator_kubeconfig.read_text())["users"][0]["user"]["token"]
    settings = {"id-token": token, "client-id": "c", "idp-issuer-url": "https://127.0.0.1:1"}
    use(admin(user={"auth-provider": {"name": "oidc", "config": settings}}))
    assert await agreed(cluster) == ("system:serviceaccount:evalkeeper-system:evalkeeper", "default")


async def test_an_expired_id_token_is_not_renewed_and_the_kubeconfig_is_not_written(admin, use, tmp_path):
    claims = base64.urlsafe_b64encode(b'{"exp": 1}').decode().rstrip("=")
    with Proxy(None) as issuer:
        settings = {"id-token": f"e30.{claims}.x", "refresh-token": "r", "idp-issuer-url": issuer.url}
        use(admin(user={"auth-provider": {"name": "oidc", "config": settings}}))
        written = (tmp_path / "0" / "config").stat().st_mtime_ns
        with pytest.raises(KubeError, match="run any kubectl command"):
            await ours()
        assert (issuer.calls, (tmp_path / "0" / "config").stat().st_mtime_ns) == ([], written)


async def test_a_waiting_plugin_shows_its_prompt_blocks_nothing_and_ends_with_us(use, tmp_path, capfd):
    script = "print('Sign in, says', os.getpid(), file=sys.stderr, flush=True); import signal; signal.pause()"
    use(config(server="https://127.0.0.1:1", user={"exec": EXEC | {"command": str(plugin(tmp_path / "in", script))}}))
    connecting, shown = asyncio.create_task(Kube.connect()), []

    def prompted():
        shown.append(capfd.readouterr().err)
        return "".join(shown).endswith("\n")

    def ended():
        try:
            os.kill(int("".join(shown).removeprefix("Sign in, says")), 0)
        except ProcessLookupError:
            return True

    await asyncio.to_thread(eventually, prompted)
    connecting.cancel()
    await asyncio.to_thread(eventually, ended)
    assert connecting.cancelled()


async def test_a_token_file_outranks_an_inline_token(cluster, admin, use, tmp_path):
    write(tmp_path / "0" / "token", cluster.admin_token)
    use(admin(user={"token": "revoked", "tokenFile": "token"}))
    assert await agreed(cluster) == ("admin", "default")


async def test_a_password_is_sent_as_kubectl_sends_it_and_needs_no_temporary_folder(
    cluster, use, tmp_path, monkeypatch
):
    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    trust = {"certificate-authority-data": base64.b64encode(authority.cert_pem.bytes()).decode()}
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "absent"))
    with Proxy(None, tls) as server:
        server.fallback = answer(200, json={})
        use(config(server=server.url, user={"username": "zoë", "password": "пароль"}, cluster=trust))
        async with await Kube.connect() as kube:
            await kube.get("/")
        await asyncio.to_thread(subprocess.check_output, [cluster.kubectl.binary, "get", "--raw", "/"])
        assert server.calls[0].headers["authorization"] == server.calls[-1].headers["authorization"]
        assert len(server.calls) > 1


@pytest.mark.parametrize("through", ["data", "files", "plugin"])
async def test_a_client_certificate_is_presented_and_no_copy_of_its_key_is_left(use, tmp_path, monkeypatch, through):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.configure_trust(tls)
    tls.verify_mode = ssl.CERT_REQUIRED
    client = authority.issue_cert("user")
    certificate, key = client.cert_chain_pems[0].bytes(), client.private_key_pem.bytes()
    command = plugin(tmp_path / "login", prints(clientCertificateData=certificate.decode(), clientKeyData=key.decode()))
    users = {
        "data": {
            "client-certificate-data": base64.b64encode(certificate).decode(),
            "client-key-data": base64.b64encode(key).decode(),
        },
        "files": {"client-certificate": "user.crt", "client-key": "user.key"},
        "plugin": {"exec": EXEC | {"command": str(command)}},
    }
    write(tmp_path / "0" / "user.crt", f"# Zoë\n{certificate.decode()}")
    write(tmp_path / "0" / "user.key", key.decode())
    trust = {"certificate-authority-data": base64.b64encode(authority.cert_pem.bytes()).decode()}
    with Proxy(None, tls) as server:
        server.fallback = answer(200, json={"seen": True})
        use(config(server=server.url, user=users[through], cluster=trust))
        # The second login must not rely on the files that the first one wrote and removed.
        for _ in range(2):
            async with await Kube.connect() as kube:
                assert await kube.get("/") == {"seen": True}
                assert list(scratch.iterdir()) == []


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"user": {"exec": EXEC | {"command": "false"}}}, "exec plugin false failed with exit code 1"),
        ({"user": {"exec": EXEC | {"command": "true"}}}, "did not print an ExecCredential"),
        (
            {"user": {"exec": EXEC | {"command": "absent", "installHint": "Get it."}}},
            "cannot run .* absent: .* Get it.",
        ),
        ({"user": {"token": "s3cret"}}, "does not accept our credentials"),
        ({"user": {"token": "s3cret\nmore"}}, "not one word"),
        ({"user": {}}, "has no credentials"),
        ({"user": {"auth-provider": {"name": "oidc", "config": {"id-token": "s3cret"}}}}, "run any kubectl command"),
        ({"server": "https://127.0.0.1:PORT"}, "server: must be as in"),
        ({"server": "https://me:s3cret@127.0.0.1:1"}, "with no user or password"),
        ({"user": {"tokenFile": "absent"}}, "absent: No such file"),
        ({"user": {"tokenFile": os.devnull}}, "token is empty"),
        ({"user": {"client-certificate": "absent", "client-key": "absent"}}, "does not exist: .*absent"),
        ({"user": {"client-certificate-data": "s3cret", "client-key-data": "s3cret"}}, "is not base64"),
        ({"user": {"client-certificate-data": "s3cretAA", "client-key-data": "s3cretAA"}}, "credentials: .*PEM"),
        ({"user": {"client-certificate-data": "!", "client-key-data": "!"}}, "credentials: .*PEM"),
        ({"cluster": {"certificate-authority": "absent"}}, "certificate authority: .*absent"),
        ({"user": {"token": "s3cret", "username": "me"}}, "both a token and a username"),
        ({"user": {"token": "s3cret", "as-groups": ["a"]}}, "need `as`"),
        ({"user": {"token": ["s3cret"]}}, "token: Input should be a valid string"),
        ({"user": {"auth-provider": {"name": "azure"}}}, "auth-provider.name"),
        ({"cluster": {"insecure-skip-tls-verify": True}}, "both a certificate authority and"),
        ({"cluster": {"tls-server-name": "another"}}, "is not trusted: Hostname mismatch"),
        ({"cluster": {"proxy-url": "socks5://127.0.0.1:1"}}, "proxy-url"),
    ],
)
async def test_what_cannot_be_honoured_is_refused_with_its_cause_and_never_goes_on_as_anonymous(
    admin, use, change, words
):
    use(admin(**change))
    with pytest.raises(KubeError, match=words) as refusal:
        await ours()
    assert "s3cret" not in str(refusal.value)


async def test_a_name_that_is_missing_or_doubled_is_refused(admin, use):
    for document, words in (
        (admin() | {"users": []}, "no user named 'main'"),
        (admin() | {"current-context": "gone"}, "no context named 'gone'"),
        (admin() | {"users": admin()["users"] * 2}, "two users named 'main'"),
        (admin() | {"users": [{"name": None, "user": {"token": "s3cret"}}, {"name": "b"}]}, "no user named 'main'$"),
        ("token: [s3cret", "is not a valid kubeconfig$"),
        ("", "set KUBECONFIG"),
    ):
        use(document)
        with pytest.raises(KubeError, match=words):
            await ours()


async def test_in_a_pod_a_kubeconfig_outranks_the_service_account(cluster, admin, use, tmp_path, monkeypatch):
    use()
    monkeypatch.delenv("KUBECONFIG")
    monkeypatch.setattr(selection, "SERVICE_ACCOUNT", account := tmp_path / "account")
    for name, text in {"token": cluster.admin_token, "namespace": "ci", "ca.crt": cluster.ca_file.read_text()}.items():
        write(account / name, text)
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", cluster.url.rpartition(":")[2])
    user, namespace = await ours()
    assert (user["username"], namespace) == ("admin", "ci")
    write(
        Path.home() / ".kube" / "config", admin(user={"token": cluster.admin_token, "as": "deployer"}, namespace="prod")
    )
    assert await agreed(cluster) == ("deployer", "prod")


async def test_no_credential_is_sent_in_the_clear_or_to_another_server(use):
    with Proxy(None) as server, Proxy(None) as other:
        server.fallback = answer(307, headers={"location": other.url})
        use(config(server=server.url, user={"token": "s3cret"}))
        with pytest.raises(KubeError, match="redirects to"):
            await ours()
        assert (["authorization" in call.headers for call in server.calls], other.calls) == ([False], [])


@pytest.fixture
def flaky(world):
    """Puts the API server behind a proxy whose certificate is for another name, and writes a kubeconfig for it."""
    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("api.internal").configure_cert(tls)
    authority.cert_pem.write_to_path(world.folder / "flaky.pem")

    def end_watches_soon(call):
        """Shortens each watch, since the proxy passes a reply on only when it is whole."""
        call.query |= {"timeoutSeconds": "1"} if "watch" in call.query else {}
        return call.forward()

    with Proxy(world.cluster.url, tls) as proxy:
        proxy.fallback = end_watches_soon
        trust = {"certificate-authority": "flaky.pem", "tls-server-name": "api.internal"}
        document = config(server=proxy.url, user={"token": world.cluster.admin_token}, cluster=trust)
        yield proxy, write(world.folder / "flaky.kubeconfig", document)


def status(code, **headers):
    return httpx.Response(code, json={"kind": "Status", "code": code, "message": "not now"}, headers=headers)


@pytest.mark.slow
def test_the_operator_rides_out_throttling_a_401_and_an_error_inside_a_watch(world, flaky):
    proxy, kubeconfig = flaky
    in_stream = httpx.Response(200, text=json.dumps({"type": "ERROR", "object": {"code": 504}}) + "\n")
    faults, forward = (
        [status(401), status(401), status(401), status(429, **{"retry-after": "1"}), in_stream],
        proxy.fallback,
    )
    proxy.on("GET .*/evalruns", lambda call: faults.pop(0) if "watch" in call.query and faults else forward(call))
    proxy.on("GET .*/evalconfigs", lambda _: status(429, **{"retry-after": "1"}), times=1)
    world.operator.kill()
    try:
        with world.start_operator("--owner-id=flaky", name="first", kubeconfig=kubeconfig) as operator:
            eventually(lambda: "restarting the watches" in operator.log.read_text(), explain=operator.log.read_text)
            world.run(world.config()).ends("Passed")
            operator.signal_stop()
            assert operator.wait() == 0
        assert "Traceback" not in operator.log.read_text()
    finally:
        world.restart_operator()


def test_run_rides_out_throttling_and_a_401_and_creates_one_run(world, flaky):
    proxy, kubeconfig = flaky
    target = world.config()
    proxy.on("GET .*/evalconfigs/.*", lambda _: status(401), times=1)
    proxy.on("POST .*/evalruns", lambda _: status(429, **{"retry-after": "1"}), times=1)
    result = world.cli("run", target.name, "-n", world.namespace, env={"KUBECONFIG": str(kubeconfig)})
    assert result.returncode == 0, result.stderr
    assert len(world.kubectl.get("evalruns")["items"]) == 1

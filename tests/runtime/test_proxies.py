"""The environment's proxy, for the API server and for a platform."""

from types import SimpleNamespace

import pytest
import yaml

from evalkeeper.domain.errors import ReconcileError
from evalkeeper.kube.client import Kube
from evalkeeper.outbound import proxy_for, trust_for
from evalkeeper.providers.http import Credentials, Session
from evalkeeper.resources.base import KubeObject
from evalkeeper.resources.evalplatform import EVAL_PLATFORM
from evalkeeper.runtime.platforms import PlatformPool
from support.proxy import Proxy, answer

URL = "http://behind-the-proxy.invalid"


@pytest.fixture
def proxy(monkeypatch):
    with Proxy(None) as proxy:
        proxy.fallback = lambda call: answer(200, json={"host": call.headers["host"]})(call)
        monkeypatch.setenv("http_proxy", proxy.url.removeprefix("http://"))
        monkeypatch.setenv("no_proxy", "")
        yield proxy


async def test_a_proxy_with_no_scheme_serves_a_platform(proxy):
    session = Session(URL, Credentials(lambda: "token", "a test"))
    assert (await session.send("GET", "/")).json == {"host": "behind-the-proxy.invalid"}
    await session.close()


async def test_a_proxy_with_no_scheme_serves_the_api_server(proxy, monkeypatch, tmp_path):
    clusters, contexts = [{"name": "a", "cluster": {"server": URL}}], [{"name": "a", "context": {"cluster": "a"}}]
    (tmp_path / "config").write_text(yaml.safe_dump({"clusters": clusters, "contexts": contexts}))
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "config"))
    async with await Kube.connect("a") as kube:
        assert await kube.get("/") == {"host": "behind-the-proxy.invalid"}


async def test_an_unusable_proxy_is_named_each_time_without_its_password(monkeypatch):
    monkeypatch.setenv("http_proxy", "socks5://me:s3cret@127.0.0.1:1")
    meta = {"name": "a", "namespace": "n", "uid": "u", "generation": 1, "resourceVersion": "1", "creationTimestamp": 0}
    obj = KubeObject(EVAL_PLATFORM, {"metadata": meta, "spec": {"url": URL, "tokenSecretRef": {"name": "a"}}})
    pool = PlatformPool(SimpleNamespace(cached=lambda _: obj), None, 1)
    for _ in range(2):
        with pytest.raises(ReconcileError, match="HTTP_PROXY is not http") as refusal:
            await pool.get("n", "a")
        assert "s3cret" not in refusal.value.message
    await pool.close()


@pytest.mark.parametrize(
    ("no_proxy", "host", "proxied"),
    [
        (".svc, 192.0.2.0/24", "192.0.2.1", False),
        (".svc, 192.0.2.0/24", "198.51.100.1", True),
        (".svc", "a.svc", False),
        (".svc", "evalkeeper-platform", False),
        ("*.corp.example", "api.corp.example", False),
        ("corp.example", "notcorp.example", True),
        ("a.example,*", "b.example", False),
        ("a.example:443", "a.example", False),
        ("a.example:8443", "a.example", True),
        ("", "a.example", True),
    ],
)
def test_no_proxy_takes_ranges_wildcards_and_ports(monkeypatch, no_proxy, host, proxied):
    monkeypatch.setenv("https_proxy", "proxy.example:3128")
    monkeypatch.setenv("no_proxy", no_proxy)
    assert bool(proxy_for(f"https://{host}")) == proxied


def test_only_a_plain_url_with_a_plain_proxy_goes_without_the_authorities(monkeypatch):
    monkeypatch.setenv("no_proxy", "")
    monkeypatch.setenv("http_proxy", "http://proxy.invalid")
    bare = trust_for(URL)
    assert (bare.get_ca_certs(), bare.check_hostname) == ([], True)
    assert trust_for("https://behind-the-proxy.invalid") is True
    monkeypatch.setenv("http_proxy", "https://proxy.invalid")
    assert trust_for(URL) is True

"""`report`, `diff` and row queries as a viewer with no platform token.

The API server decides who may use the service proxy, but proxies to no loopback address. So a relay in front of it
passes on to the platform what it has allowed. tests/pods goes through the real proxy.
"""

import asyncio
import json
import ssl
from contextlib import ExitStack

import pytest
import yaml

from evalkeeper.domain.records.row_queries import READ_KEY_HEADER, RowQuery
from evalkeeper.kube.client import Kube
from evalkeeper.kube.row_access import RowReader
from evalkeeper.resources.base import KubeObject
from evalkeeper.resources.evalrun import EVAL_RUN
from evalkeeper.sandbox.assets import MANIFESTS
from support.linting import invoke
from support.objects import collection
from support.proxy import Proxy
from support.world import World

pytestmark = pytest.mark.slow

NAMESPACE = "row-access"
SERVICE = f"/api/v1/namespaces/{NAMESPACE}/services/evalkeeper-platform:8000/proxy"
READERS = MANIFESTS / "platform" / "row-readers.yaml"


class BehindAService(World):
    def start_operator(self):
        url = f"http://evalkeeper-platform.{NAMESPACE}.svc:8000"
        return super().start_operator(env={"AIP_API_URL": url, "http_proxy": self.proxy.url})


@pytest.fixture(scope="module")
def module_world(tmp_path_factory, cluster, operator_kubeconfig, platform, bots):
    with ExitStack() as stack:
        folder = tmp_path_factory.mktemp(NAMESPACE)
        world = BehindAService(stack, NAMESPACE, folder, cluster, operator_kubeconfig, platform, bots, ())
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(cluster.folder / "server.pem")
        world.relay = stack.enter_context(Proxy(cluster.url, tls))
        world.kubectl("create", "serviceaccount", "viewer")
        world.kubectl(
            "create", "rolebinding", "viewer", "--clusterrole=evalkeeper-view", f"--serviceaccount={NAMESPACE}:viewer"
        )
        config = yaml.safe_load(cluster.service_account_kubeconfig(NAMESPACE, "viewer").read_text())
        config["clusters"][0]["cluster"]["server"] = world.relay.url
        world.viewer = folder / "viewer"
        world.viewer.write_text(yaml.safe_dump(config))
        world.kubectl("apply", "-f", READERS)

        def to_the_platform(call):
            if (decision := call.forward()).status_code in (401, 403):
                return decision
            key = {READ_KEY_HEADER: call.headers[READ_KEY_HEADER.lower()]}
            return call.proxy.client.get(platform.url + call.path.removeprefix(SERVICE), params=call.query, headers=key)

        world.relay.on(f"GET {SERVICE}/.*", to_the_platform)
        yield world


def as_viewer(world, *args):
    unset = dict.fromkeys(("AIP_API_URL", "AIP_TOKEN", "AIP_TOKEN_FILE"))
    result = invoke(*args, "-o", "json", env=unset | {"KUBECONFIG": str(world.viewer), "no_proxy": "127.0.0.1"})
    return json.loads(result.stdout)


def test_a_viewer_sees_what_the_token_shows_and_is_told_what_is_missing(world):
    good = world.run(world.config())
    good.ends("Passed")
    baseline = {"runId": good.status["runId"], "maxRegression": {"llm.exact_match": 0}}
    bad = world.run(
        world.config(connection_id="regressed", metrics=["llm.exact_match", "llm.rouge"]), baseline=baseline
    )
    bad.ends("Failed")

    with_token = world.env | {"KUBECONFIG": str(world.cluster.kubectl.kubeconfig), "no_proxy": "127.0.0.1"}
    for command in (("report", bad.name), ("diff", good.name, bad.name), ("wait", bad.name)):
        shown = as_viewer(world, *command)
        assert shown == json.loads(invoke(*command, "-n", NAMESPACE, "-o", "json", env=with_token).stdout)
        assert not shown.get("gaps")
        urls = [(call.path, call.query) for call in world.relay.calls]
        assert not any(
            run.status["rows"]["key"] in f"{shown}{urls}{world.operator.log.read_text()}" for run in (good, bad)
        )

    world.api.delete(f"{collection('EvalRun', NAMESPACE)}/{good.name}").raise_for_status()
    report = as_viewer(world, "report", bad.name)
    assert (report["rows"][0]["scored"], report["rows"][0]["fallen"]) == (40, [])
    assert "baseline's rows are missing: no EvalRun in row-access holds the key" in report["gaps"][0]

    world.kubectl("delete", "-f", READERS)
    try:
        (gap,) = as_viewer(world, "report", bad.name)["gaps"]
    finally:
        world.kubectl("apply", "-f", READERS)
    assert "you may not get services/proxy evalkeeper-platform:8000 in row-access" in gap


def test_the_role_opens_one_service_and_only_to_get(world):
    def may(verb, name):
        who = f"--as=system:serviceaccount:{NAMESPACE}:viewer"
        return (
            world.kubectl.attempt("auth", "can-i", verb, f"services/{name}", "--subresource=proxy", who).returncode == 0
        )

    assert may("get", "evalkeeper-platform:8000")
    assert not may("create", "evalkeeper-platform:8000")
    assert not may("get", "another:8000")


def test_failures_are_paged_beside_the_same_rows_of_a_run_with_another_order(world, monkeypatch):
    rows = [{"input_id": f"q{n}", "prompt": "?", "expected_output": "yes", "half": "ab"[n % 2]} for n in range(6)]
    world.load_rows("before", [row | {"sut_response": "yes"} for row in rows[:0:-1]])
    world.load_rows("after", [row | {"sut_response": "no" if n < 4 else "yes"} for n, row in enumerate(rows)])
    runs = [world.run(world.config(dataset=name, connection_id=None)) for name in ("before", "after")]
    for run in runs:
        run.reaches("Finished")
    a, b = (KubeObject(EVAL_RUN, world.kubectl.get("evalrun", run.name)) for run in runs)
    monkeypatch.setenv("KUBECONFIG", str(world.viewer))
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    async def read():
        async with await Kube.connect() as kube:
            reader = RowReader(kube)
            view, failures = await reader.view(b), RowQuery(failures=True, size=3)
            page = await view.page(failures)
            sliced = await view.page(RowQuery(slice={"half": "b"}, search="NO", columns=["half"]))
            earlier = await reader.counterparts(a, b, page.rows, failures)
            return earlier, page, sliced, await view.slices("half", failures)

    earlier, page, sliced, slices = asyncio.run(read())
    assert ([row.id for row in page.rows], page.total) == (["q0", "q1", "q2"], 4)
    assert [[(it.id, it.results[0].response) for it in row] for row in earlier] == [
        [],
        [("q1", "yes")],
        [("q2", "yes")],
    ]
    assert [(row.id, row.results[0].cells) for row in sliced.rows] == [("q1", {"half": "b"}), ("q3", {"half": "b"})]
    assert (slices.counts, slices.complete) == ({"a": 2, "b": 2}, True)

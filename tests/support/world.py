"""A namespace, a workspace and an operator of their own, with a proxy in front of the platform and of one bot."""

import itertools
import json
import os
from contextlib import contextmanager

import httpx
import yaml

from evalkeeper.domain.records.workspaces import workspace_of
from evalkeeper.outbound import trust_for
from evalkeeper.resources.kinds import KINDS
from evalkeeper.sandbox.assets import FAQ_EXAMPLE
from evalkeeper.sandbox.services import route_webhooks
from support.forked import ForkedOperator, run_command
from support.linting import invoke
from support.objects import Handle, api_client, collection, manifest
from support.proxy import Proxy

#: Short enough to wait out. The resync stays long, so that it cannot hide a missing wake-up.
TIMING = ("--settle=0", "--grace=4", "--launch-window=4", "--cleanup-timeout=4", "--platform-timeout=10")
CONTENT = {
    "version": "1",
    "project": "support-bot",
    "dataset": "golden@v1",
    "connection_id": "good",
    "metrics": ["llm.exact_match"],
    "thresholds": {"llm.exact_match": 0.6},
}


def pin(name, version="1.0.0", metric="llm.exact_match"):
    return {metric: {"config_name": name, "config_version": version}}


class BaseWorld:
    """The platform's side, and the objects that tests create. A subclass adds the cluster and the operator."""

    def __init__(self, stack, name, folder, api, platform, bots):
        self.namespace = self.workspace = name
        self.folder, self.api, self.platform_service = folder, api, platform
        self.proxy = stack.enter_context(Proxy(platform.url))
        #: In front of the good bot, as the connection "watched".
        self.bot = stack.enter_context(Proxy(bots["1.0"].url))
        self.platform = stack.enter_context(
            httpx.Client(
                base_url=platform.url,
                headers={"Authorization": f"Bearer {platform.token}"},
                trust_env=False,
                verify=trust_for(platform.url),
                timeout=60,
            )
        )
        self.token_file = folder / "token"
        self.token_file.write_text(platform.token + "\n")
        self.env = {"AIP_API_URL": self.proxy.url, "AIP_TOKEN_FILE": str(self.token_file), "AIP_WORKSPACE_ID": name}
        urls = {"good": bots["1.0"].url, "regressed": bots["2.0"].url, "watched": self.bot.url}
        urls |= {"bot-v1": bots["1.0"].url, "bot-v1.2": bots["1.2"].url}
        golden = {"name": "golden", "project": "support-bot", "file": str(FAQ_EXAMPLE / "golden.csv")}
        self.load(
            projects=[{"name": "support-bot", "schema": "gdi_text_v1", "metrics": ["llm.rouge"]}],
            datasets=[golden | {"columns": {"prompt": "question"}}],
            connections=[{"id": key, "url": f"{url}/v1", "model": "faq-bot"} for key, url in urls.items()],
        )
        self._numbers = itertools.count(1)

    def load(self, **catalog):
        path = self.folder / "catalog.yaml"
        path.write_text(yaml.safe_dump(catalog))
        env = self.env | {"AIP_API_URL": self.platform_service.url, "no_proxy": "127.0.0.1"}
        result = invoke("platform", "load", path, env=env)
        assert result.exit_code == 0, result.stderr

    def secret(self, name, token=None, labelled=True):
        """Creates or replaces it."""
        metadata = {"name": name, "labels": {"evalkeeper.dev/credentials": str(labelled).lower()}}
        secret = {"metadata": metadata, "stringData": {"token": token or self.platform_service.token}}
        path = f"/api/v1/namespaces/{self.namespace}/secrets"
        if not self.api.put(f"{path}/{name}", json=secret).is_success:
            self.api.post(path, json=secret).raise_for_status()

    def team_platform(self, url=None, **spec):
        """An EvalPlatform, and the spec by which a config names it. Its Secret has the same name."""
        name = self.name("team")
        defaults = {"url": url or self.proxy.url, "tokenSecretRef": {"name": name}, "workspaceId": self.workspace}
        return self.create("EvalPlatform", {k: v for k, v in (defaults | spec).items() if v is not None}, name), {
            "platformRef": {"name": name}
        }

    def load_rows(self, name, rows):
        path = self.folder / f"{name}.jsonl"
        path.write_text("".join(json.dumps(row) + "\n" for row in rows))
        self.load(datasets=[{"name": name, "project": "support-bot", "file": path.name}])

    def reset(self):
        """Between tests: no faults, and no calls on record."""
        self.proxy.heal()
        self.bot.heal()
        self.token_file.write_text(self.platform_service.token)
        self.proxy.calls.clear()
        self.bot.calls.clear()

    def name(self, stem):
        return f"{stem}-{next(self._numbers)}"

    def create(self, kind, spec, name=None, **metadata):
        name = name or self.name(kind.lower())
        reply = self.api.post(collection(kind, self.namespace), json=manifest(kind, name, spec, **metadata))
        assert reply.is_success, reply.text
        return self.handle(kind, name)

    def config(self, name=None, spec=None, metadata=None, **content):
        """A content key that is given as None is left out."""
        content = {key: value for key, value in (CONTENT | content).items() if value is not None}
        return self.create("EvalConfig", {"content": content, **(spec or {})}, name, **(metadata or {}))

    def metric_config(self, name=None, **spec):
        defaults = {"metric": "llm.exact_match", "configVersion": "1.0.0", "params": {"ignore_case": True}}
        return self.create("MetricConfig", defaults | spec, name)

    def run(self, config, /, metadata=None, **spec):
        spec = {"configRef": {"name": getattr(config, "name", config)}} | spec
        return self.create("EvalRun", spec, **(metadata or {}))

    def ask(self, method, path, body=None, **query):
        """Straight to the platform, past the proxy, and in the namespace's workspace unless the query names one."""
        scope = {"workspace_id": query.get("workspace_id") or workspace_of(self.namespace, self.workspace)}
        if method == "POST" and body is not None:
            body = body | scope
        reply = self.platform.request(method, path, json=body, params=query | scope)
        assert reply.is_success, reply.text
        return reply.json() if reply.content else None

    def record(self, name, **query):
        return next(iter(self.ask("GET", "/eval-configs", name=name, **query)["items"]), None)

    def versions(self, name):
        """The params of each stored version of a metric config."""
        records = self.ask("GET", "/metric-configs", config_name=name)["items"]
        return {record["config_version"]: record["params"] for record in records}

    def platform_runs(self, run):
        return self.ask("GET", "/runs", tag=f"evalkeeper.dev/uid:{run.uid}", workspace_id=self.workspace)["items"]

    def platform_states(self, run):
        return [each["status"] for each in self.platform_runs(run)]


class World(BaseWorld):
    """On a real API server, with the operator as a process.

    The webhook configuration is cluster-wide, so only a World with a control plane of its own may ask for `webhooks`.
    """

    def __init__(self, stack, name, folder, cluster, operator_kubeconfig, platform, bots, options, webhooks=False):
        super().__init__(stack, name, folder, stack.enter_context(api_client(cluster)), platform, bots)
        self.cluster, self.kubectl = cluster, cluster.kubectl.within(name)
        self.api.post("/api/v1/namespaces", json={"metadata": {"name": name}}).raise_for_status()
        self.operator_kubeconfig = operator_kubeconfig
        self._options = (*options, route_webhooks(cluster)) if webhooks else options
        self.operator = stack.enter_context(self.start_operator())
        self.operator.wait_ready()

    def start_operator(self, *options, name="operator", env=None, kubeconfig=None):
        options = (f"--namespace={self.namespace}", *TIMING, *self._options, *options)
        return ForkedOperator(
            self.folder, kubeconfig or self.operator_kubeconfig, self.env | (env or {}), *options, name=name
        )

    def restart_operator(self):
        self.operator.kill()
        self.operator.start()
        self.operator.wait_ready()

    @contextmanager
    def checked(self):
        """Resets the world afterwards. Meanwhile the operator must log no traceback, denied request or token."""
        start = self.operator.log.stat().st_size
        yield
        log = self.operator.log.read_bytes()[start:].decode()
        self.reset()
        for forbidden in ("Traceback", "is forbidden: User", self.platform_service.token):
            assert forbidden not in log, log

    def cli(self, *args, env=None):
        base = {"KUBECONFIG": str(self.cluster.kubectl.kubeconfig), "no_proxy": "127.0.0.1", "COLUMNS": "200"}
        return run_command(*args, env=os.environ | base | self.env | (env or {}))

    def reset(self):
        """Between tests: no faults, and no objects."""
        super().reset()
        headers = {"Content-Type": "application/merge-patch+json"}
        for kind in KINDS:
            path = collection(kind.name, self.namespace)
            if not self.api.delete(path).raise_for_status().json()["items"]:
                continue
            for obj in self.api.get(path).json()["items"]:
                name = obj["metadata"]["name"]
                self.api.patch(f"{path}/{name}", content='{"metadata": {"finalizers": null}}', headers=headers)
        self.proxy.calls.clear()
        self.bot.calls.clear()

    def handle(self, kind, name):
        return Handle(self.api, kind, self.namespace, name, lambda: self.operator.log.read_text()[-3000:])


def template(**defaults):
    """Content keys that make CONTENT a template, with these defaults."""
    types = {"data": "dataset", "model": "model", "floor": "float"}
    declared = [{"type": kind, "key": key, "display_name": key} for key, kind in types.items()]
    return {
        "config_spec": [
            each | ({"default_value": defaults[each["key"]]} if each["key"] in defaults else {}) for each in declared
        ],
        "dataset": "<< config.data >>",
        "connection_id": "<< config.model >>",
        "thresholds": {"llm.exact_match": "<< config.floor >>"},
    }

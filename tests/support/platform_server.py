"""The built-in platform as a real process on loopback."""

import os
import re
import signal
import subprocess

import httpx

from evalkeeper.outbound import trust_for
from evalkeeper.sandbox.services import EVALKEEPER
from support.forked import Command
from support.waiting import eventually

TOKEN = "platform-test-token"


def until(condition, what, timeout=60):
    return eventually(condition, timeout, lambda: f"gave up waiting for {what}", pause=0.01)


def environment(**variables):
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("AIP_") and not name.lower().endswith("_proxy")
    }
    return inherited | variables


class Server:
    def __init__(self, folder, *options, **variables):
        self.data_dir = folder / "data"
        self._log = folder / "server.log"
        folder.mkdir(exist_ok=True)
        store = [] if "AIP_DATABASE_URL" in variables else ["--data-dir", self.data_dir]
        self._command = ["platform", "serve", "--port", "0", *map(str, [*store, *options])]
        self._variables, self._environment = variables, environment(AIP_TOKEN=TOKEN) | variables

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()

    @property
    def log(self):
        return self._log.read_text()

    @property
    def pid(self):
        return self._process.pid

    def start(self):
        self._log.write_text("")
        if "SSL_CERT_FILE" in self._variables:  # read as aiohttp is imported, which a forked process has done
            with self._log.open("a") as log:
                argv = [*EVALKEEPER, *self._command]
                self._process = subprocess.Popen(argv, env=self._environment, stdout=log, stderr=log)
        else:
            self._process = Command(self._command, self._environment, self._log, self._log)
        try:
            self.url = until(self._address, "the platform to listen")
        except BaseException:
            self._process.kill()
            self._process.wait()
            raise
        self.http = httpx.Client(
            base_url=self.url,
            headers={"Authorization": f"Bearer {TOKEN}"},
            trust_env=False,
            verify=trust_for(self.url),
            timeout=60,
        )

    def stop(self, with_signal=signal.SIGTERM):
        """The exit code."""
        self.http.close()
        self._process.send_signal(with_signal)
        try:
            return self._process.wait(60)
        finally:
            self._process.kill()

    def _address(self):
        assert self._process.poll() is None, self.log
        found = re.search(r"listening on (\S+)\n", self.log)
        return found and found[1]


class Workspace:
    """Calls to one workspace of a server, which keeps the tests that share the server apart."""

    def __init__(self, server, name):
        self.server = server
        self.name = name

    def get(self, path, **query):
        return self.server.http.get(path, params={"workspace_id": self.name, **query})

    def post(self, path, headers=None, **body):
        return self.server.http.post(path, json={"workspace_id": self.name, **body}, headers=headers)

    def put(self, path, **body):
        return self.server.http.put(path, json=body)

    def delete(self, path):
        return self.server.http.delete(path)

    def declare(self, rows, columns=("prompt", "expected_output", "sut_response"), **catalog):
        """Loads project `bot` with dataset `golden`."""
        reply = self.post(
            "/catalog",
            projects=[{"name": "bot", "metrics": ["llm.exact_match"]}],
            datasets=[{"name": "golden", "project": "bot", "columns": columns, "rows": rows}],
            **catalog,
        )
        assert reply.status_code == 200, reply.text
        return reply.json()["datasets"][0]

    def try_launch(self, headers=None, **arguments):
        return self.post("/runs", headers, **{"project": "bot", "dataset": "golden", **arguments})

    def launch(self, **arguments):
        reply = self.try_launch(**arguments)
        assert reply.status_code == 201, reply.text
        return reply.json()

    def current(self, run):
        return self.get(f"/runs/{run['id']}").json()

    def finished(self, run):
        until(lambda: self.current(run)["finished_at"], "the run to finish")
        return self.current(run)

    def run(self, **arguments):
        return self.finished(self.launch(**arguments))

    def results(self, run, **query):
        return self.get(f"/runs/{run['id']}/results", **query).json()

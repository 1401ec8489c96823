"""Declares datasets as the operator does, and serves their files on loopback."""

import base64
import hashlib
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from evalkeeper.domain.records.workspaces import workspace_of
from support.platform_server import Workspace, until


def body_of(content, description="", **declared):
    sha256 = hashlib.sha256(content).hexdigest()
    declaration = {"project": "bot", "schema": "gdi_text_v1", "file": "golden.csv", "sha256": sha256} | declared
    inline = {} if "url" in declared else {"content": base64.b64encode(content).decode()}
    return {"description": description, "declaration": declaration} | inline


class Namespace(Workspace):
    def __init__(self, shared, namespace):
        super().__init__(shared.server, workspace_of(namespace, shared.name))

    def record(self, name="golden"):
        return next(iter(self.get("/declared-datasets", name=name).json()["items"]), None)

    def writer(self, content, name="golden", **declared):
        """Sends the same request each time that it is called."""
        body, query, http = body_of(content, **declared), {"workspace_id": self.name}, self.server.http
        if record := self.record(name):
            return lambda: http.put(f"/declared-datasets/{record['id']}", params=query, json=body)
        return lambda: http.post("/declared-datasets", params=query, json=body | query | {"name": name})

    def write(self, content, **declared):
        return settled(self.writer(content, **declared))

    def stored(self, content, **declared):
        reply = self.write(content, **declared)
        assert reply.status_code in (200, 201), reply.text
        return reply.json()

    def refused(self, content, error_code="InvalidDataset", **declared):
        reply = self.write(content, **declared)
        assert (reply.status_code, reply.json().get("error_code")) == (422, error_code), reply.text
        return reply.json()["detail"]

    def withdraw(self, record):
        return self.server.http.delete(f"/declared-datasets/{record['id']}", params={"workspace_id": self.name})


def settled(send):
    return until(lambda: (reply := send()).status_code != 202 and [reply], "the load to end")[0]


class Files:
    """`replies` gives each path's bytes, or its status, headers and bytes. A path in `held` waits for its event."""

    def __init__(self, host="127.0.0.1"):
        self.replies, self.held, self.requests = {}, {}, []
        files = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                files.requests.append(self.path)
                path = self.path.partition("?")[0]
                if path in files.held:
                    files.held[path].wait()
                reply = files.replies.get(path, (404, {}, b""))
                status, headers, body = reply if isinstance(reply, tuple) else (200, {}, reply)
                with suppress(ConnectionError):
                    self.send_response(status)
                    for header in headers.items():
                        self.send_header(*header)
                    self.end_headers()
                    self.wfile.write(body)

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer((host, 0), Handler)
        self.url = f"http://{host}:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        for event in self.held.values():
            event.set()
        self._server.shutdown()
        self._server.server_close()

    def serve(self, path, reply, *, held=False):
        self.replies[path] = reply
        if held:
            self.held[path] = threading.Event()
        return self.url + path

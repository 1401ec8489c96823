"""A model for `python -c` in a pod. It starts at once, and answers every prompt alike.

ANSWER is a Python expression that is evaluated for each call, so the answer can come from a variable or a mounted file.
The bot takes START seconds to listen. It answers CALLS rows of a run, and keeps the rest waiting until `GET /go`.
"""

import json
import os
import signal
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from pathlib import Path


class Bot(BaseHTTPRequestHandler):
    def do_GET(self):
        if self.path == "/go":
            go.set()
        self.reply({"waiting": len(waiting)})
        if self.path == "/crash":
            os._exit(1)

    def do_POST(self):
        is_a_row = b"Question" in self.rfile.read(int(self.headers["Content-Length"]))
        if is_a_row and next(calls) >= float(os.environ.get("CALLS", "inf")):
            waiting.append(self)
            go.wait()
        self.reply({"choices": [{"message": {"role": "assistant", "content": answer()}, "finish_reason": "stop"}]})

    def reply(self, body):
        text = json.dumps(body).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text)

    def log_message(self, *_):
        """The bot logs no requests, since the probes alone would keep containerd busy."""


def read(path):
    """Returns a file's text, once it exists. Another container of the pod may still have to write it."""
    while not Path(path).exists():
        time.sleep(0.05)
    return Path(path).read_text()


def answer():
    return eval(os.environ["ANSWER"], {"env": os.environ, "read": read})


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
    time.sleep(float(os.environ.get("START", 0)))
    answer()
    go, calls, waiting = threading.Event(), count(), []
    ThreadingHTTPServer(("", 8000), Bot).serve_forever()

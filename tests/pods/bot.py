"""A model that starts at once, for `python -c` in a pod. It gives one answer to every prompt.

ANSWER is a Python expression, so that the answer can come from a variable, a file or the image. After CALLS calls it
keeps the rest waiting, and in the life that UNREADY_IN names it is not ready, each until `GET /go`.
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
        unready = self.path == "/ready" and os.environ.get("UNREADY_IN") == str(life) and not go.is_set()
        self.reply({"answer": answer, "waiting": len(waiting)}, 503 if unready else 200)
        if self.path == "/crash":
            os._exit(1)

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        if life == 1 and next(calls) >= float(os.environ.get("CALLS", "inf")):
            waiting.append(self)
            go.wait()
        self.reply({"choices": [{"message": {"role": "assistant", "content": answer}, "finish_reason": "stop"}]})

    def reply(self, body, status=200):
        text = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text)


def written(name):
    """By another container of the pod."""
    while not (file := Path("/shared", name)).exists():
        time.sleep(0.05)
    return file.read_text()


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
    life = len(list(Path("/shared").glob("life-*"))) + 1
    Path(f"/shared/life-{life}").touch()
    answer = eval(os.environ["ANSWER"], {"env": os.environ, "Path": Path, "life": life, "written": written})
    go, calls, waiting = threading.Event(), count(), []
    ThreadingHTTPServer(("", 8000), Bot).serve_forever()

"""A router that sends requests to each pod that a Service selects, Ready or not, as some load balancers do."""

import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import NamedTuple

import httpx

QUESTION = {"model": "faq-bot", "messages": [{"role": "user", "content": "How long does shipping take?"}]}


class Reply(NamedTuple):
    asked_at: float
    pod: str
    answer: str


class Router:
    """Asks each pod from the moment that it has an address until it is gone, and keeps every reply.

    `selected` returns the pods by name, and `url` returns the URL of a pod's chat completions.
    """

    def __init__(self, api, selected, url):
        self._api, self._selected, self._url = api, selected, url
        self.replies = []
        self._closed = threading.Event()
        self._threads, self._askers = ThreadPoolExecutor(max_workers=100), {}
        self._finder = self._threads.submit(self._find)

    def _find(self):
        while not self._closed.wait(0.1):
            for name, pod in self._selected().items():
                if pod["status"].get("podIP") and name not in self._askers:
                    self._askers[name] = self._threads.submit(self._ask, name)

    def _ask(self, pod):
        pause = 0
        while not self._closed.wait(pause) and pod in self._selected():
            asked_at, pause = time.monotonic(), 0.3
            # A pod that is starting or ending gives no reply, or half of one.
            with suppress(httpx.HTTPError, json.JSONDecodeError):
                body = self._api.post(self._url(pod), json=QUESTION, timeout=5).raise_for_status().json()
                self.replies.append(Reply(asked_at, pod, body["choices"][0]["message"]["content"]))
                pause = 1

    def latest(self, since):
        """Returns each pod's last answer to a request that was sent after that time."""
        for task in (self._finder, *self._askers.values()):
            if task.done():
                task.result()  # A router that has stopped asking would miss a wrong answer.
        return {reply.pod: reply.answer for reply in list(self.replies) if reply.asked_at >= since}

    def close(self):
        self._closed.set()
        self._threads.shutdown()

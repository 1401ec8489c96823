"""A small FAQ bot behind an OpenAI-compatible endpoint: it answers with the entry that best fits the question.

Release 2.0 has a regression of a common kind: to save time, it reads only the start of the question.
Release 1.2 has a mild case of the same, which a threshold misses and a baseline catches.
"""

import argparse
import csv
import math
import re
from collections import Counter
from functools import partial
from importlib.resources import files

from aiohttp import web

#: How many words of a question each release reads.
RELEASES = {"1.0": 200, "1.1": 100, "1.2": 8, "2.0": 4}
MODEL_PREFIX = "faq-bot-"
NO_ANSWER = "Sorry, I don't know. Please contact our support team."


def _words(text: str) -> list[str]:
    return [word.removesuffix("s") for word in re.findall(r"\w+", text.lower())]


class FaqBot:
    def __init__(self, words_read: int) -> None:
        self._words_read = words_read
        rows = csv.DictReader(files(__package__).joinpath("faq.csv").read_text("utf-8").splitlines())
        self._entries = [(set(_words(row["keywords"])), row["answer"]) for row in rows]
        spread = Counter(word for keywords, _ in self._entries for word in keywords)
        self._weights = {word: math.log(len(self._entries) / count) for word, count in spread.items()}

    def answer(self, question: str) -> str:
        asked = set(_words(question)[: self._words_read])
        fits = [(math.fsum(self._weights[word] for word in asked & keys), answer) for keys, answer in self._entries]
        fit, answer = max(fits, key=lambda each: each[0])
        return answer if fit else NO_ANSWER


async def complete(request: web.Request, release: str) -> web.Response:
    answer = _BOTS[release].answer((await request.json())["messages"][-1]["content"])
    choice = {"index": 0, "message": {"role": "assistant", "content": answer}, "finish_reason": "stop"}
    return web.json_response({"object": "chat.completion", "model": MODEL_PREFIX + release, "choices": [choice]})


async def healthz(_: web.Request) -> web.Response:
    return web.Response(text="ok\n")


_BOTS = {release: FaqBot(words_read) for release, words_read in RELEASES.items()}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--host", default="127.0.0.1")
    parser.add_argument("--port", type=int, required=True)
    parser.add_argument("--release", type=lambda name: name.removeprefix(MODEL_PREFIX), choices=RELEASES, required=True)
    arguments = parser.parse_args()
    app = web.Application()
    app.router.add_post("/v1/chat/completions", partial(complete, release=arguments.release))
    app.router.add_get("/healthz", healthz)
    web.run_app(app, host=arguments.host, port=arguments.port)

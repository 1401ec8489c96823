"""Serves a small FAQ bot on an OpenAI-compatible endpoint. It answers with the entry that best fits the question.

Release 2.0 has a regression of a common kind: to save time, it reads only the start of the question.
Release 1.2 has a mild case of the same, which a threshold misses and a baseline catches.

Its system prompt is the variable SYSTEM_PROMPT, or the file that `--prompt-file` names. It is no language model, and
follows one instruction: "at most N words".
"""

import argparse
import csv
import math
import os
import re
import sys
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from importlib.resources import files
from pathlib import Path

from aiohttp import web

#: Each release reads this many words of a question.
RELEASES = {"1.0": 200, "1.1": 100, "1.2": 8, "2.0": 4}
MODEL_PREFIX = "faq-bot-"
NO_ANSWER = "Sorry, I don't know. Please contact our support team."


def _words(text: str) -> list[str]:
    return [word.removesuffix("s") for word in re.findall(r"\w+", text.lower())]


@cache
def _entries() -> tuple[list[tuple[set[str], str]], dict[str, float]]:
    """Returns each entry's keywords and answer, and each keyword's weight."""
    rows = csv.DictReader(files(__package__).joinpath("faq.csv").read_text("utf-8").splitlines())
    entries = [(set(_words(row["keywords"])), row["answer"]) for row in rows]
    spread = Counter(word for keywords, _ in entries for word in keywords)
    return entries, {word: math.log(len(entries) / count) for word, count in spread.items()}


class FaqBot:
    def __init__(self, release: str, prompt: str = "") -> None:
        self._release = release
        limit = re.search(r"at most (\d+) words", prompt, re.IGNORECASE)
        self._most_words = int(limit[1]) if limit else None

    def answer(self, question: str) -> str:
        entries, weights = _entries()
        asked = set(_words(question)[: RELEASES[self._release]])
        fits = [(math.fsum(weights[word] for word in asked & keywords), answer) for keywords, answer in entries]
        fit, answer = max(fits, key=lambda each: each[0])
        return " ".join((answer if fit else NO_ANSWER).split()[: self._most_words])

    async def handle(self, request: web.BaseRequest) -> web.Response:
        if request.path == "/healthz":
            return web.Response(text="ok\n")
        if (request.method, request.path) != ("POST", "/v1/chat/completions"):
            raise web.HTTPNotFound
        message = {"role": "assistant", "content": self.answer((await request.json())["messages"][-1]["content"])}
        choices = [{"index": 0, "message": message, "finish_reason": "stop"}]
        model = MODEL_PREFIX + self._release
        return web.json_response({"object": "chat.completion", "model": model, "choices": choices})


PARSER = argparse.ArgumentParser(description=__doc__)
PARSER.add_argument("--host", default="127.0.0.1")
PARSER.add_argument("--port", type=int, default=8000)
PARSER.add_argument("--release", type=lambda name: name.removeprefix(MODEL_PREFIX), choices=RELEASES, default="1.0")
PARSER.add_argument("--prompt-file")


def configured(args: Sequence[str], env: Mapping[str, str], read: Callable[[str], bytes]) -> FaqBot:
    options = PARSER.parse_args(args)
    prompt = read(options.prompt_file).decode() if options.prompt_file else env.get("SYSTEM_PROMPT", "")
    return FaqBot(options.release, prompt)


if __name__ == "__main__":
    arguments = PARSER.parse_args()
    app = web.Application()
    app.router.add_route("*", "/{path:.*}", configured(sys.argv[1:], os.environ, lambda p: Path(p).read_bytes()).handle)
    web.run_app(app, host=arguments.host, port=arguments.port)

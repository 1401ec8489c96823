"""Serves a small retrieval service, which ranks a made-up shop's help pages and answers with the best one.

Release 2.0 rebuilt its index and lost the filter on archived pages. It answers as fluently as before, with last
year's terms. The pages are model-written.
"""

import csv
import math
from collections import Counter
from functools import cache
from importlib.resources import files

from evalkeeper.sandbox.json_service import Json, JsonService, words

#: Each release indexes the pages that have one of these states.
RELEASES = {"1.0": {"current"}, "2.0": {"current", "archived"}}


@cache
def _index(release: str) -> tuple[list[tuple[dict[str, str], set[str]]], dict[str, float]]:
    """Returns each page with its words, and each word's inverse document frequency."""
    rows = csv.DictReader(files("evalkeeper.sandbox").joinpath("help_pages.csv").read_text("utf-8").splitlines())
    pages = [(row, words(f"{row['title']} {row['text']}")) for row in rows if row["state"] in RELEASES[release]]
    spread = Counter(word for _, found in pages for word in found)
    return pages, {word: math.log(len(pages) / count) for word, count in spread.items()}


def answer(release: str, request: Json) -> Json:
    pages, weights = _index(release)
    asked = words(request["question"])
    scored = [(math.fsum(weights[word] for word in asked & found), page) for page, found in pages]
    best = sorted(scored, key=lambda each: -each[0])[: request.get("top_k", 3)]
    sources = [{"id": page["id"], "text": page["text"], "score": round(score, 3)} for score, page in best if score]
    return {"answer": sources[0]["text"] if sources else "I found no page about that.", "sources": sources}


SERVICE = JsonService("/ask", RELEASES, answer)

if __name__ == "__main__":
    SERVICE.serve()

"""Reads the items of a list of contexts, in the shapes that datasets and retrievers give them."""

import re
from typing import Any, NamedTuple

from evalkeeper.evaluation.errors import Unscorable

# Ragas's test set generator puts this before each context of a question that needs several.
_HOP = re.compile(r"<\d+-hop>\s")
#: These are LangChain's key, LlamaIndex's, and Haystack's.
_TEXT_KEYS = ("page_content", "text", "content")
_ID_KEYS = ("id", "id_", "doc_id")


class Passage(NamedTuple):
    """Identifies one retrieved or reference context."""

    #: This is the passage's text, title or id.
    name: str
    #: This numbers a sentence under the title, as HotpotQA's supporting facts do.
    part: int | None = None
    #: An object may have an id as well as a text.
    id: str | None = None

    def __str__(self) -> str:
        return repr(self.name if self.part is None else [self.name, self.part])


def read_passages(items: list[Any], column: str) -> list[Passage]:
    """Returns a passage for each item. Raises `Unscorable` for an item that names no passage with certainty."""
    passages = []
    for number, item in enumerate(items):
        if (passage := _read(item)) is None:
            raise Unscorable(
                f"{column}[{number}] must be a text, an id, a pair of one of those and a number, "
                f"or an object with one of the keys {', '.join((*_TEXT_KEYS, *_ID_KEYS))}"
            )
        passages.append(passage)
    return passages


def _read(item: Any) -> Passage | None:
    match item:
        case str():
            return Passage(item[hop.end() :] if (hop := _HOP.match(item)) else item)
        case bool() | [_, bool()]:
            return None
        case int():
            return Passage(str(item))
        case [str(title), int(part)]:
            return Passage(title, part)
        # NumPy makes text of the number in a pair.
        case [str(title), str(part)] if re.fullmatch(r"[0-9]{1,4}", part) and not title.isdecimal():
            return Passage(title, int(part))
        # A retriever gives a passage with its score, and HotpotQA a title with its sentences.
        case [str() | int() | dict() as passage, float()] | [str() as passage, list()]:
            return _read(passage)
        case dict():
            text, name = (_first(item, keys) for keys in (_TEXT_KEYS, _ID_KEYS))
            return text._replace(id=name.name) if text and name else text or name
    return None


def _first(item: dict[str, Any], keys: tuple[str, ...]) -> Passage | None:
    return next((_read(item[key]) for key in keys if isinstance(item.get(key), str | int) and item[key] != ""), None)

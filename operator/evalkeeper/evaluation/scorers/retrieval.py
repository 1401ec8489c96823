"""Finds a row's reference contexts among the retrieved ones, for the retrieval metrics."""

from typing import Any

from pydantic import TypeAdapter

from evalkeeper.evaluation.cells.passages import Passage, read_passages
from evalkeeper.evaluation.cells.schemas import REFERENCE_CONTEXTS, RETRIEVED_CONTEXT
from evalkeeper.evaluation.errors import LeftBlank
from evalkeeper.evaluation.scorers.metric import Cells, Params, is_blank, list_in
from evalkeeper.evaluation.scorers.text import one_line, plain

_ITEMS = TypeAdapter(list[Any])


def ranks(cells: Cells) -> dict[Passage, int | None]:
    """Returns each reference context with the rank, from 1, at which it was first retrieved, or with None."""
    found: dict[Passage, int | None] = dict.fromkeys(_wanted(cells))
    by_name: dict[str, list[Passage]] = {}
    for wanted in found:
        by_name.setdefault(wanted.name, []).append(wanted)
    for rank, passage in enumerate(_passages(cells, RETRIEVED_CONTEXT), 1):
        for name in (passage.name, passage.id) if passage.id else (passage.name,):
            for wanted in by_name.get(one_line(plain(name)), ()):
                # One sentence under a title does not stand for another.
                if found[wanted] is None and (passage.part is None or wanted.part in (None, passage.part)):
                    found[wanted] = rank
    return found


def check_references(cells: Cells, _params: Params) -> None:
    _wanted(cells)


def _wanted(cells: Cells) -> list[Passage]:
    passages = (Passage(one_line(plain(each.name)), each.part) for each in _passages(cells, REFERENCE_CONTEXTS))
    if not (wanted := [passage for passage in passages if not is_blank(passage.name)]):
        raise LeftBlank(f"{REFERENCE_CONTEXTS} is empty, so there is nothing to retrieve")
    return wanted


def _passages(cells: Cells, column: str) -> list[Passage]:
    return read_passages(list_in(cells, column, _ITEMS), column)

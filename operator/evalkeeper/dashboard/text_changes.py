"""Finds the passages in which two texts differ, so that a change shows wherever in a long prompt it is."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from difflib import Match, SequenceMatcher
from itertools import takewhile

from evalkeeper.reporting.diff import Difference

#: A passage that is longer than this is shown only by the words that changed in it.
MAX_TEXT = 2000
MAX_PASSAGES = 20
#: Matching stops after this many comparisons, and what is left counts as changed.
_MAX_STEPS = 1_000_000
#: Up to this many pieces are matched exactly. Beyond that, frequent pieces are skipped, which is far quicker.
_FEW_PIECES = 1000
_WORDS_OF_CONTEXT = 8
#: A piece is a word or else one character, since Chinese and Japanese put no blanks between words.
_PIECE = re.compile(r"[^\W\u2e80-\U0010ffff]{1,40}|\s+|.")


class _BoundedMatcher(SequenceMatcher[str]):
    """Stops matching after a while. A large ConfigMap with scattered changes would take seconds at each refresh."""

    a: Sequence[str]
    b2j: Mapping[str, Sequence[int]]

    def __init__(self, old: Sequence[str], new: Sequence[str]) -> None:
        super().__init__(None, old, new, autojunk=max(len(old), len(new)) > _FEW_PIECES)
        self._steps = 0

    def find_longest_match(self, alo: int = 0, ahi: int | None = None, blo: int = 0, bhi: int | None = None) -> Match:
        if self._steps <= _MAX_STEPS:
            self._steps += sum(1 + len(self.b2j.get(piece, ())) for piece in self.a[alo:ahi])
        return super().find_longest_match(alo, ahi, blo, bhi) if self._steps <= _MAX_STEPS else Match(alo, blo, 0)


def text_changes(what: str, old: str, new: str) -> Iterator[Difference]:
    """Yields one difference for each run of changed lines. It is named by its first line in the new text."""
    if old == new:
        return
    a, b = old.splitlines(keepends=True), new.splitlines(keepends=True)
    passages = _changed(a, b, context=0)
    for was, now in passages[:MAX_PASSAGES]:
        before, after = _shown("".join(a[was]), "".join(b[now]))
        yield Difference(what=f"{what}, line {now.start + 1}" if max(len(a), len(b)) > 1 else what, a=before, b=after)
    if rest := passages[MAX_PASSAGES:]:
        were, are = (f"{sum(each.stop - each.start for each in side):,} lines" for side in zip(*rest, strict=True))
        yield Difference(what=f"{what}, {len(rest):,} more passages", a=were, b=are)


def _changed(a: Sequence[str], b: Sequence[str], context: int) -> list[tuple[slice, slice]]:
    """Returns the place of each changed passage in both lists, with `context` equal pieces around it."""
    start = _in_common(a, b)
    end = _in_common(a[start:][::-1], b[start:][::-1])
    start, end = max(start - context, 0), max(end - context, 0)
    old, new = a[start : len(a) - end], b[start : len(b) - end]
    groups = _BoundedMatcher(old, new).get_grouped_opcodes(context)
    return [(slice(start + it[0][1], start + it[-1][2]), slice(start + it[0][3], start + it[-1][4])) for it in groups]


def _in_common(a: Sequence[str], b: Sequence[str]) -> int:
    return sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], zip(a, b, strict=False)))


def _shown(old: str, new: str) -> tuple[str, str]:
    if max(len(old), len(new)) > MAX_TEXT:
        a, b = _PIECE.findall(old), _PIECE.findall(new)
        were, are = zip(*_changed(a, b, context=2 * _WORDS_OF_CONTEXT), strict=True)
        old, new = _excerpt(a, were), _excerpt(b, are)
    if old.split() == new.split():  # Only blanks differ, which a page would not show.
        return json.dumps(old, ensure_ascii=False), json.dumps(new, ensure_ascii=False)
    return old.rstrip("\r\n"), new.rstrip("\r\n")


def _excerpt(words: Sequence[str], passages: Sequence[slice]) -> str:
    text = "…" * (passages[0].start > 0) + " … ".join("".join(words[each]) for each in passages)
    return shortened(text + "…" * (passages[-1].stop < len(words)))


def shortened(text: str) -> str:
    if (excess := len(text) - MAX_TEXT) <= 0:
        return text
    return f"{text[: MAX_TEXT // 2]} [{excess:,} characters are left out] {text[-MAX_TEXT // 2 :]}"

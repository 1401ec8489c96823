"""Renders a report as Markdown. Untrusted text goes in code spans and blocks, where GitHub links and pings nothing."""

import re
from collections.abc import Iterator
from itertools import zip_longest

from evalkeeper.domain.errors import clip
from evalkeeper.reporting.report import Outcome, Report
from evalkeeper.reporting.row_stats import Example
from evalkeeper.reporting.text import one_line, quantity, scores, visible

#: A GitHub comment takes 65,536 characters. A limit in bytes is stricter, and this leaves room for a bot's lines.
MAX_BYTES = 60_000
MAX_TEXT = 600
_MARKS = {Outcome.PASSED: "✅", Outcome.FAILED: "❌", Outcome.NO_VERDICT: "⚠️"}
_CUT = "\nSome of this report was left out, to fit a comment. The HTML report has all of it.\n"


class _ByteBudget:
    """Tracks the bytes left in the comment. A piece fits whole or is left out, so offer important pieces first."""

    def __init__(self) -> None:
        self._room = MAX_BYTES - len(_CUT)
        self.cut = False

    def fit(self, piece: str) -> str:
        if (size := len(piece.encode())) > self._room:
            self.cut = True
            return ""
        self._room -= size
        return piece

    def table(self, head: str, rows: list[str]) -> str:
        return head + "".join(map(self.fit, rows)) if rows and self.fit(head) else ""


def render(report: Report) -> str:
    budget = _ByteBudget()
    top = budget.fit(
        f"## {_MARKS[report.outcome]} {report.headline}: {_span(report.title)}\n\n{_block(report.message)}"
    )
    top += budget.table(
        "\n| Gate | Result | Found | Needs |\n| --- | --- | --- | --- |\n",
        [
            f"| {_span(line.title)} {line.kind} | {_MARKS[line.outcome]} {line.outcome} "
            f"| {line.found} | {line.needed} |\n"
            for line in report.limits
        ],
    )
    top += "".join(budget.fit(f"\n{_block(note)}") for note in report.notes)
    for line in report.limits:
        top += budget.table(
            f"\n| Worst slices of {_span(line.title)} | Result | Found | Scored | Unscored |\n"
            "| --- | --- | ---: | ---: | ---: |\n",
            [
                f"| {_span(each.label)} | {_MARKS[each.outcome]} {each.outcome} "
                f"| {each.score} | {each.count} | {each.error_count} |\n"
                for each in line.slices
            ],
        )
    top += budget.table(
        "\n| Metric | Mean | Scored | Unscored |\n| --- | ---: | ---: | ---: |\n",
        [
            f"| {_span(each.scope)} | {quantity(each.mean, each.unit)} | {each.count} | {each.error_count} |\n"
            for each in report.status.scores or ()
        ],
    )
    pins = budget.fit(_folded("What was pinned", _block("\n".join(f"{k}: {one_line(v)}" for k, v in report.pins))))
    return top + "".join(_rows(report, budget)) + pins + (_CUT if budget.cut else "")


def _rows(report: Report, budget: _ByteBudget) -> Iterator[str]:
    """Takes one row of each list in turn, so that one metric's long answers cannot crowd out another's worst row."""
    lists = []
    for each in report.examples:
        for title, rows in each.lists:
            heading = f"\n### {_span(each.title)}\n"
            opened = report.breached(each.scope) or rows is each.errors
            if budget.fit(heading + _folded(title, "", opened)):
                lists.append((heading, title, opened, rows))
    ranks = [
        [budget.fit(_example(row)) if row else "" for row in rank]
        for rank in zip_longest(*(rows for *_, rows in lists))
    ]
    last = None
    for (heading, title, opened, _), pieces in zip(lists, zip(*ranks, strict=True), strict=True):
        yield (heading if heading != last else "") + _folded(title, "".join(pieces), opened)
        last = heading


def _example(row: Example) -> str:
    width = max((len(label) for label, _ in row.texts()), default=0) + 2
    lines = [
        f"{label + ':':{width}}" + visible(clip(text, MAX_TEXT)).replace("\n", "\n" + " " * width)
        for label, text in row.texts()
    ]
    return f"Row {_span(row.id)}: **{scores(row)}**\n\n" + (_block("\n".join(lines)) + "\n" if lines else "")


def _folded(summary: str, body: str, opened: bool = False) -> str:
    return f"\n<details{' open' if opened else ''}><summary>{summary}</summary>\n\n{body}\n</details>\n"


def _span(value: object) -> str:
    """Returns a code span. Pipes are escaped, since a table is split at them before its code spans are parsed."""
    text = one_line(str(value)).replace("|", "\\x7c").replace("`", "\\x60")
    return f"`{text or ' '}`"


def _block(text: str) -> str:
    """Returns a code block. Long runs of backticks are escaped: the fence must be longer, and parsers may cap it."""
    text = re.sub("`{20,}", lambda run: "\\x60" * len(run[0]), visible(text))
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}text\n{text}\n{fence}\n"

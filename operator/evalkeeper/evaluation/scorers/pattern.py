"""`text.regex` checks whether a regular expression matches the response."""

import re
import unicodedata

from evalkeeper.domain.errors import clip
from evalkeeper.domain.metrics.patterns import pattern_fault
from evalkeeper.evaluation.cells.schemas import SUT_RESPONSE
from evalkeeper.evaluation.errors import Unscorable
from evalkeeper.evaluation.scorers import metric, text
from evalkeeper.evaluation.scorers.metric import Cells, Grade, Params

# A pattern that gives characters by their codes, or as all of printable ASCII, is about the characters themselves.
_NAMES_CODES = re.compile(r"\\[xuUN0]| -~|!-~")
_FORBIDS = re.compile(r"\(\?<?!")
_NAMES_MARKUP = re.compile(r"\\[*\[\\]|[_`~&]|(?<!\(\?)(?<!\(\?P)<")


def _score(cells: Cells, params: Params) -> Grade:
    pattern, response = _pattern(cells, params), metric.response_in(cells)
    if metric.is_blank(response):
        return Grade(0, "the response is blank")
    flags = re.IGNORECASE if params["ignore_case"] else re.NOFLAG
    search = re.compile(pattern, flags).search
    is_literal = _NAMES_CODES.search(pattern) or text.plain(pattern) != pattern
    if not (found := search(response if is_literal else text.plain(response).strip())):
        return Grade(0, "the pattern matches nowhere in the response")
    if _FORBIDS.search(pattern) and not is_literal:
        # If the pattern requires markup, it may miss the bare text for that reason alone. It then also misses it with
        # its negative lookaheads disabled, which tells the two cases apart.
        without_bans = pattern.replace("(?!", "(?=|") if _NAMES_MARKUP.search(pattern) else ""
        for bare in map(str.strip, _without_disguise(response, pattern)):
            if not search(bare) and re.search(without_bans, bare, flags):
                return Grade(0, "the pattern matches only because markup or unusual letters hide what it forbids")
    return Grade(1, f"the pattern matches {clip(found[0], 200)!r}")


def _without_disguise(response: str, pattern: str) -> set[str]:
    """Returns the response without markup, and with styled or look-alike letters made plain.

    A pattern beyond ASCII may require the very letters that would be replaced, so for it only markup is taken out.
    """
    if not pattern.isascii():
        return {text.unmarked(response)}
    bare = text.undisguised(text.unmarked(response))
    return {bare, text.as_latin(bare)} if text.mixes_alphabets(bare) else {bare}


def _pattern(cells: Cells, params: Params) -> str:
    if "pattern" in params:
        return unicodedata.normalize("NFC", params["pattern"])
    if fault := pattern_fault(pattern := metric.reference_in(cells)):
        raise Unscorable(f"expected_output {fault}")
    return pattern


def _check_row(cells: Cells, params: Params) -> None:
    _pattern(cells, params)


REGEX = metric.RowMetric(
    name="text.regex",
    description="1 when a regular expression matches somewhere in the response, and otherwise 0.",
    version="2",
    score=_score,
    check_row=_check_row,
    cpu_seconds=1,
    required_columns=(SUT_RESPONSE,),
    config_schema=metric.params_schema(
        pattern={"type": "string", "description": "In Python's syntax. Without it, expected_output is the pattern."},
        ignore_case={"type": "boolean", "default": False, "description": "Match without case."},
    ),
)

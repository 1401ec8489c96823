"""`text.contains` checks the response for required and forbidden phrases."""

from collections.abc import Callable, Iterator
from functools import cache, partial

import regex

from evalkeeper.domain.metrics.scorer_params import reads_reference
from evalkeeper.evaluation.cells.schemas import SUT_RESPONSE
from evalkeeper.evaluation.errors import Unscorable
from evalkeeper.evaluation.scorers import metric, text
from evalkeeper.evaluation.scorers.metric import Cells, Grade, Params

_NAME = "text.contains"
# Other scripts join their words to each other, or to articles and particles.
_LETTER = r"[\p{Latin}\p{Greek}\p{Cyrillic}]"
# Each pattern is tried at one end of a match, and matches if the word or the number goes on there.
_INSIDE_A_WORD = regex.compile(rf"(?<={_LETTER}\p{{M}}*){_LETTER}|(?<={_LETTER})\p{{M}}|(?<=n)'[tT]\b|(?<=\b[Nn]on-)")
_INSIDE_A_NUMBER = r"(?<=\d)(?:[.,:/^\u2013-]?\d|\p{No})|(?<=\d[.,:/^\u2013-])\d|(?<=\d) 000|(?<=\d )000"
_AT_THE_START = regex.compile(
    rf"{_INSIDE_A_WORD.pattern}|{_INSIDE_A_NUMBER}|(?<=(?<![\w.%)\]-])[-.])\p{{Sc}}?\d|(?<=(?<!\w)-\p{{Sc}})\d"
)
_AT_THE_END = regex.compile(rf"(?!(?<=\d)\.0+(?![.,]?\d))(?:{_INSIDE_A_NUMBER})|(?<=\b{_LETTER})(?:\+\+|#)(?!\w)")
_SHORT_LAST_WORD = regex.compile(rf"(?<!{_LETTER}){_LETTER}{{1,3}}\Z")


def _score(cells: Cells, params: Params) -> Grade:
    ignore_case, within_words = params["ignore_case"], params.get("within_words", False)
    if is_reference := reads_reference(_NAME, params):
        params = {"all": [metric.reference_in(cells)]}
    response = metric.response_in(cells)
    requires = "all" in params or "any" in params
    # An empty response contains nothing forbidden, but must not pass for that reason.
    if metric.is_blank(response) or not (requires or metric.has_content(response)):
        return Grade(0, "the response is blank")
    readings = [_padded(each) for each in text.readings(response)] if requires else []
    folded = cache(lambda fold, reading: fold(reading))

    def has(wanted: str) -> bool:
        sought = _sought(wanted, text.plain)
        return any(
            _occurs(fold(sought), folded(fold, reading), within_words=within_words, may_go_on=not is_reference)
            for reading in readings
            for fold in (text.case_folds(sought, reading) if ignore_case else [str])
        )

    faults = []
    if absent := [repr(each) for each in params.get("all", ()) if not has(each)]:
        faults.append(f"lacks {metric.first_few(absent)}")
    if "any" in params and not any(map(has, params["any"])):
        faults.append(f"has none of {metric.first_few([repr(each) for each in params['any']])}")
    if "none" in params and (forbidden := [repr(each) for each in _forbidden(params["none"], response, ignore_case)]):
        faults.append(f"contains {metric.first_few(forbidden)}")
    return Grade(0, f"the response {', and '.join(faults)}") if faults else Grade(1)


def _check_row(cells: Cells, params: Params) -> None:
    if reads_reference(_NAME, params):
        _sought(metric.reference_in(cells), text.plain)


def _occurs(sought: str, response: str, *, within_words: bool, may_go_on: bool) -> bool:
    """Returns whether `sought` occurs in the response, other than as a part of a word or a number.

    `valid` is not in `invalid`, and `12` is not in `120`, unless `within_words` is set.

    With `may_go_on`, the last word may have an ending, as `refund` has in `refunds`. A short one like `no` may not.
    """
    start = response.find(sought)
    if within_words or start < 0:
        return start >= 0
    must_end = not may_go_on or _SHORT_LAST_WORD.search(sought)
    while start >= 0:
        end = start + len(sought)
        is_cut = _AT_THE_START.match(response, start) or _AT_THE_END.match(response, end)
        if not (is_cut or (must_end and _INSIDE_A_WORD.match(response, end))):
            return True
        start = response.find(sought, start + 1)
    return False


def _forbidden(phrases: list[str], response: str, ignore_case: bool) -> Iterator[str]:
    """Yields the phrases that are anywhere in any reading of the response, even inside a word."""
    fold: text.Fold = text.fold_widely if ignore_case else str
    folds = [fold]
    if text.mixes_alphabets(response):
        # A letter may look Latin in only one of its cases.
        cases = (str, str.upper, str.lower) if ignore_case else (str,)
        folds += [partial(_as_latin, case, fold) for case in cases]
    exposed = text.exposed(response)
    readings = [(each, _padded(each(reading))) for each in folds for reading in exposed]
    for phrase in phrases:
        sought = _sought(phrase, text.undisguised)
        if any(each(sought) in reading for each, reading in readings):
            yield phrase


def _as_latin(case: text.Fold, fold: text.Fold, written: str) -> str:
    return fold(text.as_latin(case(written)))


def _padded(response: str) -> str:
    return f" {text.one_line(response)} "


def _sought(wanted: str, normalized: Callable[[str], str]) -> str:
    """Normalises a phrase to look for. A space at either end is kept, so that ` cat ` finds only the word."""
    if not (plain := text.one_line(normalized(wanted))):
        raise Unscorable("a text to look for has only invisible characters, so any response would contain it")
    return " " * wanted[0].isspace() + plain + " " * wanted[-1].isspace()


def _texts(description: str) -> dict[str, object]:
    return {"type": "array", "items": {"type": "string"}, "description": description}


CONTAINS = metric.RowMetric(
    name=_NAME,
    description="1 when the response contains what it must and nothing that it must not, and otherwise 0.",
    version="2",
    score=_score,
    check_row=_check_row,
    required_columns=(SUT_RESPONSE,),
    config_schema=metric.params_schema(
        all=_texts("Each must occur. With none of all, any and none, expected_output must."),
        any=_texts("At least one must occur."),
        none=_texts("None may occur."),
        ignore_case={"type": "boolean", "default": False, "description": "Compare without case."},
        within_words={"type": "boolean", "description": "A text of all or any counts inside a word or a number too."},
    ),
)

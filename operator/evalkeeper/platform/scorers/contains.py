"""text.contains."""

import unicodedata

import regex

from evalkeeper.domain.scorer_params import reads_reference
from evalkeeper.platform.errors import Unscorable
from evalkeeper.platform.schemas import SUT_RESPONSE
from evalkeeper.platform.scorers import metric
from evalkeeper.platform.scorers.metric import Cells, Grade, Params

_NAME = "text.contains"
_INVISIBLE = regex.compile(r"\p{Default_Ignorable_Code_Point}+")
_PLAIN = {"\u2018": "'", "\u2019": "'", "\u201c": '"', "\u201d": '"', "\u2010": "-", "\u2011": "-"}


def _score(cells: Cells, params: Params) -> Grade:
    ignore_case = params["ignore_case"]
    if reads_reference(_NAME, params):
        reference, response = metric.reference_and_response(cells)
        params = {"all": [reference]}
    else:
        response = metric.response_in(cells)
    # Silence contains nothing that is forbidden, and must not pass for that.
    if metric.is_blank(response) or not ("all" in params or "any" in params or metric.has_content(response)):
        return Grade(0, "the response is blank")
    text = f" {_plain(response, ignore_case)} "

    def has(wanted: str) -> bool:
        return _sought(wanted, ignore_case) in text

    faults = []
    if absent := [repr(each) for each in params.get("all", ()) if not has(each)]:
        faults.append(f"lacks {metric.first_few(absent)}")
    if "any" in params and not any(map(has, params["any"])):
        faults.append(f"has none of {metric.first_few([repr(each) for each in params['any']])}")
    if forbidden := [repr(each) for each in params.get("none", ()) if has(each)]:
        faults.append(f"contains {metric.first_few(forbidden)}")
    return Grade(0, f"the response {', and '.join(faults)}") if faults else Grade(1)


def _sought(text: str, ignore_case: bool) -> str:
    """A space at either end is kept, so that ` cat ` finds only the word."""
    if not (plain := _plain(text, ignore_case)):
        raise Unscorable("a text to look for has only invisible characters, so any response would contain it")
    return " " * text[0].isspace() + plain + " " * text[-1].isspace()


def _plain(text: str, ignore_case: bool) -> str:
    """Without what a reader does not see, since a line break or a curly apostrophe would hide a forbidden phrase."""
    text = text.casefold() if ignore_case else text
    if not text.isascii():
        text = unicodedata.normalize("NFC", _INVISIBLE.sub("", text))
        for typographic, plain in _PLAIN.items():
            text = text.replace(typographic, plain)
    return " ".join(text.split())


def _texts(description: str) -> dict[str, object]:
    return {"type": "array", "items": {"type": "string"}, "description": description}


CONTAINS = metric.RowMetric(
    name=_NAME,
    description="1 when the response contains what it must and nothing that it must not, and otherwise 0.",
    score=_score,
    required_columns=(SUT_RESPONSE,),
    config_schema=metric.params_schema(
        all=_texts("Each must occur. With none of all, any and none, expected_output must."),
        any=_texts("At least one must occur."),
        none=_texts("None may occur."),
        ignore_case={"type": "boolean", "default": False, "description": "Compare without case."},
    ),
)

"""Finds each quantity in a sentence: a whole formula with its sign, its scale and its unit."""

import re
from dataclasses import dataclass, replace
from enum import Enum, auto
from fractions import Fraction
from functools import lru_cache
from typing import Any

import regex

from evalkeeper.domain.errors import clip
from evalkeeper.evaluation.scorers.numbers.expressions import Unreadable, Value, are_close, formulas_in, times
from evalkeeper.evaluation.scorers.numbers.notation import BOLD, DECIMAL_MARK, DOLLAR, GROUP_MARK
from evalkeeper.evaluation.scorers.numbers.numerals import NUMERAL, value_with, values_of
from evalkeeper.evaluation.scorers.numbers.vocabulary import (
    CURRENCY_CODES,
    Factors,
    Unit,
    prefix_of,
    suffix_at,
    unit_named,
)

_SIGN = r"[-+*/^=<>≤≥≠±∪∈∩√∛∜]"
_LETTER = r"(?<![A-Za-z'\u2019])(?:[A-Za-z]|[\p{Greek}--π](?!\p{Greek}))(?![\p{Latin}'\u2019])"
# Each of these pieces may be a part of a formula. A formula reaches as far as they do, so none is read in part.
_PIECES = (
    NUMERAL,
    r"\\[A-Za-z]+|\\\\|[π∞\p{Sc}]|\.(?=\\overline)|(?<=\d)(?:\.\.\.|…)(?=\d)",
    r"(?!\|)\p{Sm}|[-*/^]|(?<=[\w}])_(?=[\w{])|(?<=\d ?):(?=\d)|(?<=\d ):(?= \d)|\|(?=[^\s|])|(?<=[^\s|])\|",
    r"[%°](?= ?(?:[+*=]|-[ \d]))|!(?= ?[$})!=*/+])",
    r"(?<![A-Za-z])(?:ln|log|exp|abs|(?:arc)?(?:sin|cos|tan)|mod)(?= ?[\d(_π])|[A-Za-z]++(?=\(-?\d)",
    # A letter is a variable if it touches a sign or a bracket. After a number it may be a unit.
    rf"{_LETTER}(?<!\d ?.)(?= ?{_SIGN}|[_(])|(?<=(?:{_SIGN} ?|[_π)}}] ?)){_LETTER}(?<!\p{{L}}-.|- [aAI])",
    r"(?<=\d ?)[ie](?!-?\p{L}| [\p{L}\d]{2})",
    r"(?P<braces>\{(?:[^{}\"]++|(?&braces))*+\})",
    rf"(?P<brackets>[(\[⦃](?:[^\p{{L}}()\[\]⦃⦄\"\\]++|\\[A-Za-z]++|π|{_LETTER}|(?&brackets))*+[)\]⦄])",
)
# A bracket after a space begins a remark, as in `12 (3 * 4)`, unless a sign comes before it.
_GAP = rf"(?:(?<={_SIGN}|[a-z}}]) | (?![(\[]))?"
_RUN = regex.compile(rf"(?:(?:{'|'.join(_PIECES)}){_GAP})++", regex.VERSION1)
# This does the same as `_RUN` for a sentence with no sign or bracket in it, and is several times as quick.
_SIMPLE_RUN = re.compile(rf"(?=[\d$.])(?:(?:{NUMERAL}|\$) ?)++")
_NOT_SIMPLE = re.compile(
    r"[^ \"#$'.,0-9;?A-Za-z\u2019]|\d ?[ie]\b|\.\.\d|\b(?:ln|log|exp|abs|mod|\w*(?:sin|cos|tan)) ?\d"
)
_PLAIN = re.compile(rf"-?\$?{NUMERAL}")
HAS_A_NUMBER = regex.compile(r"[\dπ]")
_CURRENCY = regex.compile(r"\p{Sc}")
# The digits of `CO2`, `GPT-4` and `units^2` are no number. A currency's code may touch its amount.
_END_OF_A_NAME = regex.compile(
    r"(?:(?<!\L<codes>)(?:(?<=\p{Latin}{2})-\d|(?<=\p{Latin})\d)|(?<=\p{L} ?)[\^_]\{?-?\d\}?)[\d.]*[ $]*",
    codes=CURRENCY_CODES,
)
_DATE_OR_VERSION = regex.compile(r"\d+([-/.])\d+(?:\1\d+)+")
_RANGE = regex.compile(rf"(-?{NUMERAL}) ?- ?({NUMERAL})")
_NAMES = regex.compile(r"[^\d]*|[^\d]*?(?:(?:[_^](?:\{\d+\}|\d+)|(?<=[A-Za-z])\([^()]*\))[^\d]*?)+")
_ONE_NAME = regex.compile(r"\\?\p{L}+(?:_\{?\w+\}?)? ?(?:\([^()]*\))?|\(\p{L}(?:, ?\p{L})+\)")
_VARIABLE = regex.compile(r"(?<![\\A-Za-z])[a-df-hj-zA-Z](?![A-Za-z])")
_LEADING_VARIABLE = regex.compile(r"\A[A-Za-z](?:∈|(?=[<>≤≥≠]#\Z))")
NUMBER_WORD = (
    r"(?:zero|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|\w+teen"
    r"|(?:twen|thir|for|fif|six|seven|eigh|nine)ty)"
)
# This matches what follows a number and changes it in a way that is not read here: `4x`, `5 squared`, `2 thirds`, `7
# below zero`.
_UNREAD_AFTER = regex.compile(
    r"(?!(?:st|nd|rd|th|er|ème)\b)\p{Latin}|\ ?[\p{Greek}--π](?!\p{Greek})"
    r"| [b-df-hj-np-tw-xzB-HJ-Z](?![\p{L}'\u2019.&-])"
    r"| (?:squared|cubed|factorial|halves|(?:third|fourth|fif|six|seven|eigh|nin|ten|hundred|thousand)(?:th)?s"
    rf"|or {NUMBER_WORD}\b|or so (?:thous|[mb]ill)|point \d|negative(?! \w)|(?:more|less) than [b-z]\b"
    r"|below zero|to the power|BCE?\b|and (?:a|one|two|three)[ -](?:half|third|quarter))"
    r"|\.x\b| e\d|[半割成]|分[之の]|[\p{No}\p{Nl}]",
    regex.VERSION1,
)
_UNREAD_BEFORE = regex.compile(
    r"(?ri)(?:\b(?:half|thirds?|quarters?|(?:four|fif|six|seven|eigh|nin|ten)ths?"
    rf"|root|square|cube|power|log|logarithm|factorial|reciprocal) of|\btwice|\b{NUMBER_WORD} point|\bdouble|\btriple"
    r"|\b(?:twen|thir|for|fif|six|seven|eigh|nine)ty|\b(?:hundred|thousand) and"
    r"|\b(?:times|plus|divided by|multiplied by)|根号) ?\Z"
)
_ARITHMETIC_SIGNS = tuple("+*/^=")
_FUNCTION_BEFORE = regex.compile(r"(?r)\b[A-Za-z]\([^()]*\) ?\Z")
_ENDS_A_TERM = regex.compile(r"[,;:]|\b(?:and|or|so|but)\b")
# A `$` that no amount follows ends a formula, so the one before the number began it, and is no currency.
_END_OF_LATEX = regex.compile(r"[^$\d,;]{0,30}(?:\^\{?-?\d\}? ?)?\$(?! ?[-.]?\d|[\p{L}\\(])")
_AMOUNT_IN_BRACKETS = regex.compile(rf"\(\p{{Sc}}{NUMERAL}\)|\p{{Sc}}\({NUMERAL}\)")
_DECIMALS = regex.compile(r"-?\d+\.(\d+)")
_ONLY_DECORATION = regex.compile(r"[\p{Sc}%°]")
_ROUND_THOUSANDS = regex.compile(r"(?<![\d.])[1-9]\d{0,2}\.\d\d0(?!\d)")
_TWO_ITEMS = regex.compile(r"(-?\d+),(\d+)")


class Doubt(Enum):
    """Says why a quantity has several readings."""

    #: `60.000` may be 60 or 60,000.
    THOUSANDS = auto()
    #: `1.875` is likely a decimal. Decimals seldom end in 0, and thousands often do.
    UNLIKELY_THOUSANDS = auto()
    #: `1,2` may be one number or two.
    LIST = auto()
    #: `6m` may be metres or millions.
    SCALE = auto()
    #: `- 7` may be an item of a list, or negative.
    DASH = auto()
    #: `($7)` may be a remark, or a loss as accountants write it.
    BRACKETS = auto()


@dataclass(frozen=True, slots=True)
class Quantity:
    """Holds a number, or several that make one answer, such as a pair, a range or a bound."""

    spelled: str
    #: The shape is the quantity with `#` for each value, or a date's own spelling. It is None if the quantity cannot be
    #: read.
    shape: str | None = None
    #: These are the values under each way to read the quantity, the likeliest first.
    readings: tuple[tuple[Value, ...], ...] = ()
    doubt: Doubt | None = None
    unit: Unit = frozenset()
    per: Unit = frozenset()
    #: This is the `x` of `x = 5` or `x < 5`.
    name: str | None = None
    is_unfinished: bool = False
    #: This is the `1/3` of `1/3 = 0.33`.
    before_rounding: tuple[Value, ...] | None = None

    def __str__(self) -> str:
        return clip(self.spelled, 60).replace(GROUP_MARK, ",").replace(DECIMAL_MARK, ",")


@dataclass(frozen=True, slots=True)
class Mention:
    """Holds a quantity together with its context in a sentence."""

    quantity: Quantity
    #: `lead` is the text since the previous quantity, and `rest` is the text after this one.
    lead: str
    rest: str
    is_bold: bool = False
    is_in_brackets: bool = False
    follows_equals: bool = False
    ends_a_calculation: bool = False


def mentions_in(sentence: str, decimal_mark: str | None, *, is_formula: bool = False) -> list[Mention]:
    """Finds the quantities in a sentence that `plain_notation` has rewritten.

    `is_formula` is true for the content of a box, and for a bare reference.
    """
    parts = sentence.split(BOLD)
    text = "".join(parts)
    runs = _RUN if _NOT_SIMPLE.search(text) else _SIMPLE_RUN
    mentions: list[Mention] = []
    at = end = 0
    last_scale = 1
    while found := runs.search(text, at):
        start, at = found.span()
        run, lead = found[0], text[end:start]
        if not HAS_A_NUMBER.search(run) or _END_OF_A_NAME.fullmatch(text, start, at):
            continue
        quantity, end, scale = _quantity(found, lead, decimal_mark, is_formula)
        before_equals, equals, _ = run.rpartition("=")
        signs = (*_ARITHMETIC_SIGNS, "-") if equals else _ARITHMETIC_SIGNS
        continues = bool(mentions) and run.lstrip("$ ").startswith(signs) and not _ENDS_A_TERM.search(lead)
        if continues:
            # In `3 boxes * 4 = 12` the 3 is a part of the calculation. `3x = 12` is an equation, with no result.
            earlier = mentions.pop()
            lead = earlier.lead
            has_a_variable = is_formula or (earlier.quantity.shape is None and not earlier.quantity.is_unfinished)
            if has_a_variable or not equals or _FUNCTION_BEFORE.search(text, max(start - 40, 0), start):
                quantity = Quantity(f"{earlier.quantity.spelled} {run.strip()}", is_unfinished=not has_a_variable)
        elif last_scale > 1 and not lead.strip():
            earlier = mentions.pop()
            quantity, lead = _compound(earlier.quantity, last_scale, quantity), earlier.lead
        is_enclosed = quantity.shape == "#" and run.count("(") == 1 and run.rstrip().endswith(")")
        mentions.append(
            Mention(
                quantity,
                lead,
                text[end : end + 40],
                is_bold=_is_bold(parts, start + len(run.rstrip()) - 1),
                is_in_brackets=text.count("(", 0, start + is_enclosed) > text.count(")", 0, start),
                follows_equals=bool(equals),
                ends_a_calculation=bool(equals) and (continues or not _NAMES.fullmatch(before_equals.strip())),
            )
        )
        at, last_scale = max(at, end), scale
    return mentions


def plain_quantity(text: str, decimal_mark: str | None) -> Quantity | None:
    """Reads a text that is one numeral with one meaning, as most references are. It returns None for any other."""
    return _plain_quantity(text, decimal_mark) if len(text) < 40 and _PLAIN.fullmatch(text) else None


@lru_cache(maxsize=4096)
def _plain_quantity(text: str, decimal_mark: str | None) -> Quantity | None:
    numeral = text.lstrip("-$")
    values = values_of(numeral, decimal_mark)
    if len(values) != 1 or ("," in numeral and value_with(".", numeral) is None):
        return None
    value = -values[0] if text[0] == "-" else values[0]
    return Quantity(text, "#", ((value,),), unit=frozenset("$" if "$" in text else ""))


def _is_bold(parts: list[str], position: int) -> bool:
    """Returns whether a position is in bold text. `parts` is the sentence split at its bold marks."""
    for number, part in enumerate(parts):
        if (position := position - len(part)) < 0:
            return number % 2 == 1
    return False


def _quantity(found: Any, lead: str, decimal_mark: str | None, is_formula: bool) -> tuple[Quantity, int, int]:
    """Reads a formula with the words that belong to it. It also returns where they end, and the scale."""
    text, run = found.string, found[0].rstrip()
    if not is_formula and run.endswith(("-", "/", "*")):  # as in `a 5-year plan` and `$5/day`
        run = run[:-1].rstrip()
    stop = found.start() + len(run)
    factors, currency = prefix_of(lead)
    is_latex = run.endswith("$") or bool(_END_OF_LATEX.match(text, stop))
    currency = _currency_in(run.rpartition("=")[2], is_latex) or currency
    suffix = suffix_at(text, stop, is_money=bool(currency))
    spelled = text[found.start() : suffix.end]
    spelled = (spelled.rpartition("=")[2] or spelled).strip("$ " if is_latex else " ").replace(DOLLAR, "$")
    # `5h30` and `1k5` go on after their letter. `1億2000万` does too, and is added up later.
    goes_on = text[suffix.end : suffix.end + 1].isdecimal() and (suffix.unit or text[suffix.end - 1].isascii())
    if (goes_on and suffix.end > stop) or _UNREAD_BEFORE.search(lead) or _UNREAD_AFTER.match(text, suffix.end):
        return Quantity(clip(f"{lead[-20:]}{text[found.start() : suffix.end + 12]}".strip(), 60)), suffix.end, 1
    is_list_item = not is_formula and not lead.strip() and run.startswith(("- ", "* ", "+ "))
    if is_list_item and (run[0] != "-" or any(map(str.isalpha, text[stop:]))):
        run = run[2:]
    try:
        quantity = _formula(run, spelled, decimal_mark, is_formula)
    except Unreadable:
        return Quantity(spelled), suffix.end, 1
    factors = suffix.factors if factors == (1,) else factors
    if factors != (1,):
        quantity = _multiplied(quantity, factors, Doubt.SCALE)
    is_percent = "%" in spelled or lead.endswith("%")  # Turkish writes %50.
    if unit := suffix.unit or currency or (unit_named("%") if is_percent else frozenset()):
        quantity = replace(quantity, unit=unit, per=suffix.per)
    return quantity, suffix.end, factors[0]


def _currency_in(formula: str, is_latex: bool) -> Unit:
    signs = _CURRENCY.findall(formula.replace("$", "") if is_latex else formula)
    return frozenset(sign.replace(DOLLAR, "$") for sign in signs[-1:])


def _formula(run: str, spelled: str, decimal_mark: str | None, is_formula: bool) -> Quantity:
    if plain := plain_quantity(run.lstrip("$"), decimal_mark):
        return plain if plain.spelled == spelled else Quantity(spelled, "#", plain.readings)
    name, steps, formula = _sides(_ONLY_DECORATION.sub("", run).strip(), is_formula)
    if _DATE_OR_VERSION.fullmatch(formula) and not values_of(formula, decimal_mark):
        return Quantity(spelled, formula, ((),))
    if formula.startswith("+ "):
        raise Unreadable
    if ends := _RANGE.fullmatch(formula):
        formula = f"{ends[1]} ; {ends[2]}"
    formulas = formulas_in(formula, decimal_mark)
    shape = "#-#" if ends else formulas[0].shape
    if variable := _LEADING_VARIABLE.match(shape):
        name, shape = variable[0][0], shape[variable.end() :]
    readings = tuple(each.values for each in formulas)
    quantity = Quantity(spelled, shape, readings, name=name, is_unfinished=formulas[0].is_unfinished)
    if steps:
        quantity = _with_steps(quantity, steps, formula, decimal_mark, is_formula)
    if run.startswith("- ") and "=" not in run and not is_formula:
        return _multiplied(quantity, (1, -1), Doubt.DASH)
    if shape == "#" and _AMOUNT_IN_BRACKETS.fullmatch(run):
        return _multiplied(quantity, (1, -1), Doubt.BRACKETS)
    return _with_doubt_about_marks(quantity, formula, decimal_mark, is_formula)


def _sides(formula: str, is_formula: bool) -> tuple[str | None, list[str], str]:
    """Returns the name, the steps and the result in `x = 2 + 3 = 5`. An equation such as `3x = 12` has no result."""
    if "=" not in formula:
        return None, [], formula
    if formula.startswith("(") and formula.endswith(")") and formula.count("(") == 1:
        formula = formula[1:-1]
    first, *steps, result = (side.strip() for side in formula.split("="))
    if any("," in step and _VARIABLE.search(step) and "(" not in step for step in steps):
        raise Unreadable  # The 2 of `x = 1, y = 2` is only a part of the answer.
    if _ONE_NAME.fullmatch(first):
        return first.replace(" ", ""), steps, result
    if _VARIABLE.search(first) and (is_formula or not _NAMES.fullmatch(first)):
        raise Unreadable
    return None, [first, *steps] if first else steps, result


def _with_steps(
    result: Quantity, steps: list[str], spelled: str, decimal_mark: str | None, is_formula: bool
) -> Quantity:
    """Notes the exact value in `1/3 = 0.33`. Where the whole formula is the answer, each step must equal the result."""
    decimals = _DECIMALS.fullmatch(spelled)
    if not (is_formula or decimals):
        return result
    rounding = Fraction(1, 10 ** len(decimals[1])) if decimals else Fraction(0)
    for text in steps if is_formula else steps[-1:]:
        try:
            step = formulas_in(text, decimal_mark)[0]
        except Unreadable:
            step = None
        if step and step.shape == result.shape == "#" and are_close(step.values[0], result.readings[0][0], rounding):
            result = replace(result, before_rounding=step.values if decimals and not step.is_unfinished else None)
        elif is_formula:
            raise Unreadable
    return result


def _with_doubt_about_marks(quantity: Quantity, formula: str, decimal_mark: str | None, is_formula: bool) -> Quantity:
    if len(quantity.readings) > 1:
        is_round = _ROUND_THOUSANDS.search(formula)
        return replace(quantity, doubt=Doubt.THOUSANDS if is_round else Doubt.UNLIKELY_THOUSANDS)
    if is_formula and not decimal_mark and (pair := _TWO_ITEMS.fullmatch(formula)) and not value_with(".", formula):
        return replace(
            quantity, doubt=Doubt.LIST, readings=(*quantity.readings, (Fraction(pair[1]), Fraction(pair[2])))
        )
    return quantity


def _multiplied(quantity: Quantity, factors: Factors, doubt: Doubt) -> Quantity:
    readings = tuple(tuple(times(value, factor) for value in each) for each in quantity.readings for factor in factors)
    doubt_now = doubt if len(factors) > 1 else quantity.doubt
    return replace(quantity, readings=readings, doubt=doubt_now, before_rounding=None)


def _compound(first: Quantity, scale: int, second: Quantity) -> Quantity:
    """Adds the parts of `1億2000万` or `2 million 500 thousand`. `6万5` is not read, since it may mean 65,000."""
    spelled = f"{first.spelled} {second.spelled}"
    if first.shape == second.shape == "#" and not (first.doubt or second.doubt or first.unit - second.unit - {"$"}):
        (high,), (low,) = first.readings[0], second.readings[0]
        if isinstance(high, Fraction) and isinstance(low, Fraction) and 10 <= low < scale:
            total = high + low if high > 0 else high - low
            return replace(second, spelled=spelled, readings=((total,),), unit=second.unit or first.unit)
    return Quantity(spelled)

"""Reads the words around a number that belong to it: its scale, such as `million` or `万`, and its unit."""

import json
from functools import cache
from pathlib import Path
from typing import NamedTuple

import regex

CLDR_WORDS = Path(__file__).with_name("cldr_words.json")

#: A scale word multiplies a number by a factor. A word with several meanings has several, the likeliest first.
Factors = tuple[int, ...]
#: A `Unit` holds the units that a word may stand for, and is empty if no unit is named.
Unit = frozenset[str]

_THOUSAND, _MILLION, _BILLION, _TRILLION = 10**3, 10**6, 10**9, 10**12
# CLDR has no hundreds and no English abbreviations. Where languages disagree on an English word, English counts.
_MORE_SCALES: dict[str, Factors] = {
    **dict.fromkeys(("hundred", "hundert", "百", "백", "ร้อย", "सौ"), (100,)),
    **dict.fromkeys(("千", "mil", "tsd", "grand", "thousands"), (_THOUSAND,)),
    **dict.fromkeys(("lac", "lacs", "lakhs"), (10**5,)),
    **dict.fromkeys(("cr", "crores"), (10**7,)),
    **dict.fromkeys(("billion", "bn", "bln", "md", "mds"), (_BILLION,)),
    **dict.fromkeys(("bil", "billions"), (_BILLION, _TRILLION)),
    **dict.fromkeys(("dozen", "dozens"), (12, 1)),
    "十": (10,),
    "mn": (_MILLION,),
    "trn": (_TRILLION,),
    "quadrillion": (10**15,),
    "quintillion": (10**18,),
}
# Next to a currency these are scales. Elsewhere most of them are units too: 6m may be metres, and 300 K kelvin.
_LETTER_SCALES = {"k": _THOUSAND, "m": _MILLION, "mm": _MILLION, "b": _BILLION, "t": _TRILLION, "tn": _TRILLION}
_OTHER_CURRENCIES = ("AUD", "BRL", "CAD", "CHF", "DKK", "HKD", "KRW", "MXN", "NOK", "NZD", "PLN", "SEK", "SGD", "ZAR")
CURRENCY_CODES = ("USD", "EUR", "GBP", "INR", "JPY", "CNY", "Rs", *_OTHER_CURRENCIES)
_DOLLARS = ("USD", "AUD", "CAD", "HKD", "MXN", "NZD", "SGD")
_MORE_UNITS = {
    "percent": "% percent pct per_cent prozent por_ciento pour_cent процент процента процентов パーセント 퍼센트",
    "permille": "‰",
    "percentage-point": "percentage_point percentage_points 个百分点 百分点",
    "basis-point": "bp bps basis_point basis_points",
    "degree": "° degree degrees deg 度",
    "celsius": "°C ℃ °_C degrees_celsius degrees_C celsius",
    "fahrenheit": "°F ℉ °_F degrees_fahrenheit degrees_F fahrenheit",
    "kelvin": "K kelvin",
    "radian": "rad radian radians",
    "USD": "USD",
    "$": "dollar dollars dólares 美元 ドル",
    "¢": "cent cents",
    "€": "EUR euro euros 欧元",
    "£": "GBP pound pounds",
    "₹": "INR Rs rupee rupees",
    "¥": "JPY CNY yen yuan 元 円",
    **{code: code for code in _OTHER_CURRENCIES},
    "am": "am a.m",
    "pm": "pm p.m",
    "hour": "h hrs",
    "minute": "mins",
    "second": "s secs",
    "liter": "l",
    "milliliter": "ml",
    "pound": "lbs",
    "kilogram": "kgs kilo kilos",
    "kilometer": "千米",
    "square-kilometer": "平方千米",
    "kilowatt": "千瓦",
    "mph": "mph",
}
#: These units may also be called by a wider name.
_ALSO = {"celsius": "degree", "fahrenheit": "degree"} | dict.fromkeys(_DOLLARS, "$")
# These scripts put no space after a word. Korean joins a word's ending to it.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Hangul}\p{Thai}\p{Khmer}\p{Myanmar}"
_LETTER = rf"[[\p{{L}}\p{{M}}]--[{_UNSPACED}]]"
_NEXT_WORDS = regex.compile(
    rf"(?P<gap>[ $]*[-(]?)(?:(?P<unspaced>[{_UNSPACED}]{{1,12}})"
    rf"|(?P<words>(?:[%‰℃℉]|°? ?{_LETTER}++(?!&|(?<!\p{{L}}\p{{L}})-\p{{L}})(?:\.m\b)?|°)"
    rf"(?: {_LETTER}+){{0,2}}))",
    regex.VERSION1,
)
_LINK_TO_A_SCALE = regex.compile(r" ?[多余个](?=[万亿])| (?:de|of a)(?= [mb]il)")
_POWER = regex.compile(r" ?\^ ?(?:\{ ?(-?\d) ?\}|(-?\d))| (squared|cubed)\b")
_POWERS = {"2": "square-", "squared": "square-", "3": "cubic-", "cubed": "cubic-"}
_PER = regex.compile(r" ?/| per\b")
_LAST_WORD = regex.compile(r"(?r)\p{L}+(?= ?\Z)")
_STEM_LENGTH = 6


class Suffix(NamedTuple):
    end: int
    factors: Factors = (1,)
    unit: Unit = frozenset()
    #: This is the unit after `per` or a slash.
    per: Unit = frozenset()


class _Words(NamedTuple):
    scales: dict[str, Factors]
    scales_before: dict[str, Factors]
    units: dict[str, Unit]


@cache
def _words() -> _Words:
    """Loads the scale words and the unit names, and adds those that the data lacks.

    The data comes from the Unicode Common Locale Data Repository (CLDR). It is copyright Unicode, Inc., and is used
    under the Unicode License v3 (https://www.unicode.org/license.txt). tests/support/cldr_words.py generates the file.
    """
    table = json.loads(CLDR_WORDS.read_bytes())
    scales, scales_before = (
        {word: tuple(10**power for power in powers) for word, powers in table[name].items()}
        for name in ("scales", "scales_before")
    )
    units = {word: frozenset(names) for word, names in table["units"].items()}
    units |= {word.lower(): names for word, names in units.items() if len(word) > 3 and word.lower() not in units}
    for name, spellings in _MORE_UNITS.items():
        for word in (each.replace("_", " ") for each in spellings.split()):
            units[word] = units.get(word, frozenset()) | {name}
    return _Words(scales | _MORE_SCALES, scales_before, units)


def unit_named(word: str) -> Unit:
    """Returns the units that a word may stand for.

    Case tells `MB` from `Mb`, so a short word is looked up in lower case only if it is unknown as it stands.
    """
    units = _words().units
    return units.get(word) or (len(word) > 1 and units.get(word.lower())) or frozenset()


def units_conflict(one: Unit, other: Unit) -> bool:
    def fits(narrow: Unit, wide: Unit) -> bool:
        return any(name in wide or _ALSO.get(name) in wide for name in narrow)

    return bool(one and other) and not fits(one, other) and not fits(other, one)


def prefix_of(lead: str) -> tuple[Factors, Unit]:
    """Reads the word before a number, as in Swahili's `milioni 6` or in `EUR 5`."""
    word = found[0] if (found := _LAST_WORD.search(lead[-12:])) else ""
    currency = unit_named(word) if word in CURRENCY_CODES else frozenset()
    return _words().scales_before.get(word.lower(), (1,)), currency


def suffix_at(text: str, start: int, *, is_money: bool) -> Suffix:
    """Reads the scale words and the unit that follow the number which ends at `start`."""
    factors: Factors = (1,)
    end = start
    while found := _NEXT_WORDS.match(text, link.end() if (link := _LINK_TO_A_SCALE.match(text, end)) else end):
        scale, unit, length = _longest_known(found, is_money=is_money, is_first=end == start)
        if not length:
            break
        end = found.end("gap") + length
        factors = tuple(one * other for one in factors for other in scale)[:4]
        if unit:
            return _with_power_and_rate(text, Suffix(end, factors, unit))
    return _with_power_and_rate(text, Suffix(end, factors)) if is_money else Suffix(end, factors)


def _longest_known(found: regex.Match[str], *, is_money: bool, is_first: bool) -> tuple[Factors, Unit, int]:
    """Returns the factors, the unit and the length of the longest phrase that is known, or else a length of 0."""
    scales, no_unit = _words().scales, frozenset[str]()
    if unspaced := found["unspaced"]:
        phrases = [unspaced[:length] for length in range(len(unspaced), 0, -1)]
    else:
        words = found["words"].split(" ")
        phrases = [" ".join(words[:count]) for count in range(len(words), 0, -1)]
    for phrase in phrases:
        lower, unit = phrase.lower(), unit_named(phrase)
        if is_first and "(" not in found["gap"] and (factor := _LETTER_SCALES.get(lower)):
            touches = not found["gap"]
            is_money = is_money or _currency_follows(found.string, found.end("gap") + len(phrase))
            if is_money or (touches and phrase in ("k", "K", "M", "MM", "B", "tn")):
                return (factor,), no_unit, len(phrase)
            if phrase in ("k", "K", "M", "MM", "B", "T") or (touches and phrase == "m"):
                return (1, factor), unit, len(phrase)
        if unit and not (phrase == "t" and is_first and not found["gap"]):  # `4t` is seldom four tonnes.
            return (1,), unit, len(phrase)
        if lower in scales:
            return scales[lower], no_unit, len(phrase)
    # A word that begins like a scale may be one of its forms, as `миллионам` is, or not, as `millionaires` is not.
    for length in range(min(len(word := phrases[-1].lower()), 14), _STEM_LENGTH - 1, -1):
        if stem := scales.get(word[:length]):
            return (*stem, 1), no_unit, len(word)
    return (1,), no_unit, 0


def _currency_follows(text: str, start: int) -> bool:
    return text[start : start + 4].lstrip().startswith(("€", "£", *CURRENCY_CODES))


def _with_power_and_rate(text: str, suffix: Suffix) -> Suffix:
    unit, end = _raised(text, suffix.unit, suffix.end)
    if (slash := _PER.match(text, end)) and (found := _NEXT_WORDS.match(text, slash.end())):
        _, per, length = _longest_known(found, is_money=False, is_first=False)
        if per:
            per, end = _raised(text, per, found.end("gap") + length)
            return Suffix(end, suffix.factors, unit, per)
    return Suffix(end, suffix.factors, unit)


def _raised(text: str, unit: Unit, end: int) -> tuple[Unit, int]:
    if not (unit and (found := _POWER.match(text, end))):
        return unit, end
    power = found[1] or found[2] or found[3]
    return frozenset(_POWERS.get(power, f"{power}-") + name for name in unit), found.end()

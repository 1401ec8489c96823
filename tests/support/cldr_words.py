"""Writes the scale words and units that `llm.numeric_match` knows, from the Unicode CLDR data in Babel.

Babel takes 36 MB, and loads each language on its own, so the product ships only this table. To bring it up to date:

    .venv/bin/python tests/support/cldr_words.py
"""

import json
import re
import unicodedata
from collections import defaultdict

from babel import Locale

from evalkeeper.evaluation.scorers.numbers.vocabulary import CLDR_WORDS

SCALE_LANGUAGES = (
    "en en_IN af am ar az bg bn ca cs da de el es et fa fi fil fr gu he hi hr hu hy id it ja ka kk km kn ko lt lv mk "
    "ml mr ms my nb ne nl pa pl pt pt_PT ro ru sk sl sq sr sr_Latn sv sw ta te th tr uk ur uz vi zh zh_Hant"
)
UNIT_LANGUAGES = "en en_GB de es fr it ja ko nl pt ru zh zh_Hant"
EVERYDAY_UNITS = re.compile(
    r"(length|mass|volume|duration|area)-(square-|cubic-)?(kilo|centi|milli)?"
    r"(meter|gram|liter|second|minute|hour|day|week|month|year|mile|foot|inch|tonne)"
)
# The other kinds have names such as "item", "point" and "part", which are seldom meant as units.
KINDS = re.compile(r"(length|mass|volume|duration|area|digital|electric|energy|power|frequency|force)-")
ORDINARY_WORDS = {"an", "c", "dec", "fur", "in", "light", "mil", "mils", "pie", "pies", "point", "points"}


def _words(pattern):
    return " ".join(unicodedata.normalize("NFC", re.sub(r"\{0\}|[0'.\u200e\u200f]", "", pattern)).split())


def _scales(language):
    """Yields each word with the side of the number that it stands on, and its power of ten."""
    for width, plurals in Locale.parse(language).compact_decimal_formats.items():
        for patterns in plurals.values():
            for magnitude, each in patterns.items():
                pattern = each.pattern.partition(";")[0]
                word = _words(pattern).lower()
                # A short abbreviation means too many things: `mi` is a million in Portuguese, and a mile in English.
                too_short = len(word) < 3 and (width == "short" or word.isascii())
                if "0" in pattern and word and not too_short and " " not in word:
                    before = not pattern.lstrip("\u200e\u200f").startswith("0")
                    yield "scales_before" if before else "scales", word, len(magnitude) - pattern.count("0")


def _units(language):
    for unit, widths in Locale.parse(language)._data["unit_patterns"].items():
        english = language.startswith("en")
        if (english and KINDS.match(unit)) or EVERYDAY_UNITS.fullmatch(unit):
            for width in ("long", "short") if language in ("en", "ru") else ("long",):
                for plural, pattern in widths.get(width, {}).items():
                    if plural != "per" and isinstance(pattern, str) and pattern.startswith("{0}"):
                        yield _words(pattern), unit.partition("-")[2].removesuffix("-person")


def table():
    found = {name: defaultdict(set) for name in ("scales", "scales_before", "units")}
    for language in SCALE_LANGUAGES.split():
        for name, word, power in _scales(language):
            found[name][word].add(power)
    for language in UNIT_LANGUAGES.split():
        for word, unit in _units(language):
            found["units"][word].add(unit)
    for word in ORDINARY_WORDS:
        found["units"].pop(word, None)
    del found["scales"]["bill"]
    return {name: {word: sorted(words[word]) for word in sorted(words)} for name, words in found.items()}


if __name__ == "__main__":
    text = json.dumps({"source": "Unicode CLDR, under the Unicode License v3", **table()}, ensure_ascii=False)
    CLDR_WORDS.write_text(text.replace("], ", "],\n") + "\n", encoding="utf-8")

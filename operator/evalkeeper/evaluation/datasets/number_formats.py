"""Formats a spreadsheet's number or date as its cell shows it, in English. An unknown format is refused."""

import re
from datetime import date, datetime, time, timedelta
from decimal import ROUND_HALF_UP, Context, Decimal

_TOKEN = re.compile(r'"[^"]*"|[\\_*].|\[[^\]]*\]|general|am/pm|e[+-]0+|y+|m+|d+|h+|s+|.', re.IGNORECASE | re.DOTALL)
_COLOUR = re.compile(r"\[(black|blue|cyan|green|magenta|red|white|yellow|color ?\d+)\]", re.IGNORECASE)
_CURRENCY = re.compile(r"\[\$([^-\]]*)(-[^\]]*)?\]")
_ENGLISH = re.compile(r"\[\$-(0*[0-9a-f]{1,2}09|en-\w+)\]", re.IGNORECASE)
_DIGITS = re.compile(r"(?P<whole>[#0?]+(,[#0?]+)*)?(?P<point>\.(?P<places>[#0?]*))?(?P<scale>,*)(?P<power>[eE]\+0+)?")
#: Excel shows these formats by the reader's region, which the file does not record. They are written as ISO 8601, which
#: is the same for everyone.
_REGIONAL = {"mm-dd-yy": "yyyy-mm-dd", "m/d/yy h:mm": "yyyy-mm-dd hh:mm"}
_WIDE = Context(prec=1000, rounding=ROUND_HALF_UP)


class UnknownFormat(Exception):
    pass


def shown(value: bool | float | date | time | timedelta, number_format: str) -> str:
    """Returns the text that a spreadsheet shows for a value in this format, or raises UnknownFormat."""
    if isinstance(value, bool):
        return "TRUE" if value else "FALSE"
    if "[$-F800]" in number_format or "x-sysdate" in number_format:
        number_format = "yyyy-mm-dd"
    sections: list[list[str]] = [[]]
    for token in _TOKEN.findall(_REGIONAL.get(number_format, number_format)):
        if token == ";":
            sections.append([])
        elif not _COLOUR.fullmatch(token):
            sections[-1].append(token)
    if not isinstance(value, int | float):
        return _moment(value, sections[0]).strip()
    # A spreadsheet keeps 15 digits, so 0.1 + 0.2 shows as 0.3.
    number = Decimal(value if isinstance(value, int) else f"{value:.15g}")
    sections = [each for each in sections if "@" not in each] or [["General"]]
    if number < 0 and len(sections) > 1:
        return _number(-number, sections[1]).strip()
    text = _number(abs(number), sections[2 if not number and len(sections) > 2 else 0]).strip()
    return f"-{text}" if number < 0 and re.search("[1-9]", text) else text


def _literal(token: str) -> str:
    if token[0] in '"\\':
        return token[1:-1] if token[0] == '"' else token[1:]
    if token[0] in "_*":  # padding
        return " " if token[0] == "_" else ""
    if currency := _CURRENCY.fullmatch(token):
        return currency[1]
    if token[0] == "[" or (token.isascii() and token.isalnum()):
        raise UnknownFormat
    return token


def _number(number: Decimal, tokens: list[str]) -> str:
    if "/" in tokens:  # a fraction
        raise UnknownFormat
    number = number.scaleb(2 * tokens.count("%"))
    places = [at for at, token in enumerate(tokens) if token in ("0", "#", "?") or token[:2].lower() == "e+"]
    if not places:
        return "".join(
            f"{number.normalize(_WIDE):f}" if each.lower() == "general" else _literal(each) for each in tokens
        )
    start, end = places[0], places[-1] + 1
    if start and tokens[start - 1] == ".":
        start -= 1
    while tokens[end : end + 1] in ([","], ["."]):
        end += 1
    before, after = ("".join(map(_literal, each)) for each in (tokens[:start], tokens[end:]))
    pattern = _DIGITS.fullmatch("".join(tokens[start:end]))
    return before + (_digits(number, pattern) if pattern else _masked(number, tokens[start:end])) + after


def _digits(number: Decimal, pattern: re.Match[str]) -> str:
    whole, places, power = pattern["whole"] or "", pattern["places"] or "", ""
    number = number.scaleb(-3 * len(pattern["scale"]))
    if pattern["power"]:
        if whole != "0":
            raise UnknownFormat
        exponent = Context(prec=len(places) + 1, rounding=ROUND_HALF_UP).plus(number).adjusted() if number else 0
        number, power = number.scaleb(-exponent), f"{pattern['power'][0]}{exponent:+0{len(pattern['power']) - 1}d}"
    left, _, right = f"{number.quantize(Decimal(1).scaleb(-len(places)), context=_WIDE):f}".partition(".")
    left = left.lstrip("0").zfill(whole.count("0"))
    if "," in whole:
        left = re.sub(r"(?<=\d)(?=(\d{3})+$)", ",", left)
    return left + ("." if pattern["point"] else "") + right.rstrip("0").ljust(places.count("0"), "0") + power


def _masked(number: Decimal, tokens: list[str]) -> str:
    """Formats digits that have text between them, as in the postcode 00000-0000."""
    if {".", ",", "#", "?"} & set(tokens):
        raise UnknownFormat
    count = tokens.count("0")
    digits = f"{number.quantize(Decimal(1), context=_WIDE):f}".zfill(count)
    extra, rest = digits[:-count], iter(digits[-count:])
    return extra + "".join(next(rest) if token == "0" else _literal(token) for token in tokens)


def _moment(value: date | time | timedelta, tokens: list[str]) -> str:
    """Formats a date, a time or a duration."""
    codes = [token.lower() for token in tokens]
    if isinstance(value, timedelta):
        elapsed, moment = int(value.total_seconds()), datetime.combine(date.min, time.min) + abs(value)
    elif isinstance(value, time):
        elapsed, moment = 0, datetime.combine(date.min, value)
    else:
        elapsed, moment = 0, value if isinstance(value, datetime) else datetime.combine(value, time.min)
    # openpyxl gives a date for an ISO cell even if it has no date format.
    if codes == ["general"]:
        return value.isoformat() if isinstance(value, date | time) else str(value)
    # For the day before its first date, openpyxl gives only a time, which has no year or day to show.
    if elapsed < 0 or (not isinstance(value, date) and any(code[0] in "yd" for code in codes)):
        raise UnknownFormat
    if moment.microsecond >= 500_000:
        moment, elapsed = moment + timedelta(seconds=1), elapsed + 1
    hour = (moment.hour - 1) % 12 + 1 if "am/pm" in codes else moment.hour
    # An m is a minute after an hour or before a second, and otherwise a month.
    units = [(at, code.lstrip("[")[0]) for at, code in enumerate(codes) if re.fullmatch(r"\[?[ymdhs]+\]?", code)]
    letters = "".join(letter for _, letter in units)
    minutes = {units[found.start()][0] for found in re.finditer(r"(?<=h)m|m(?=s)", letters)}
    is_english = all(_ENGLISH.fullmatch(token) for token in tokens if token.startswith("[$-"))
    names = {"mmm": "%b", "mmmm": "%B", "ddd": "%a", "dddd": "%A", "am/pm": "%p"}
    numbers = {"d": moment.day, "h": hour, "s": moment.second, "[h]": elapsed // 3600, "[m]": elapsed // 60}
    parts = []
    for at, code in enumerate(codes):
        unit = re.sub(r"(\w)\1", r"\1", code)
        width = len(code.strip("[]"))
        if code in names and is_english:
            parts.append(moment.strftime(names[code]))
        elif code[0] == "y":
            parts.append(f"{moment.year:04}"[-2 if width < 3 else -4 :])
        elif unit == "m":
            parts.append(f"{moment.minute if at in minutes else moment.month:0{width}}")
        elif unit in numbers:
            parts.append(f"{numbers[unit]:0{width}}")
        elif code == "am/pm":
            raise UnknownFormat
        else:
            parts.append(_literal(tokens[at]))
    return "".join(parts)

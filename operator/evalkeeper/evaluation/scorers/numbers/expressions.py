"""Works out the value of a formula that has no variable. The text is parsed, and is never run as code.

Rational values are exact. Any other is computed by mpmath, to far more digits than an answer has.
"""

import math
import re
from collections.abc import Callable
from fractions import Fraction
from functools import cache
from operator import add, mul, sub, truediv
from typing import Any, NamedTuple

from evalkeeper.evaluation.scorers.numbers.numerals import NUMERAL, value_with, values_of

#: A value is a `Fraction`, or a real or complex number of mpmath.
Value = Any

_DIGITS = 120
_DIGITS_COMPARED = 100
_MAX_BITS = 20_000
_MAX_FACTORIAL = 1000
_MAX_TOKENS = 200
_TOKEN = re.compile(rf"{NUMERAL}|\\?[A-Za-z]+|\S")
_REPEATING = re.compile(r"(\d*)\.(\d{0,50}) ?\\overline ?\{(\d{1,50})\}")
_CLOSING = {"(": ")", "[": "]", "{": "}"}
_STARTS_A_FACTOR = {"(", "{", "π", "√", "e", "i", r"\frac", r"\ln", "ln"}
_STRUCTURE = {*"()[]⦃⦄,;:<>≤≥≠±∪∈∞"}
# In a shape, each value and each variable must stand between signs of structure: `2x` and `(1,2)+3` have none.
_NO_SHAPE = re.compile(r"[#A-Za-z∞)\]⦄][#A-Za-z∞(\[⦃]|[,;:<>≤≥≠±∪∈(\[]\Z")


class Unreadable(Exception):
    """The formula has no value that can be worked out with certainty."""


class Formula(NamedTuple):
    #: The shape is the formula with `#` for each value, such as `#`, `(#,#)` or `<#`.
    shape: str
    values: tuple[Value, ...]
    #: This is true for arithmetic that is left to do, such as `6 * 7`.
    is_unfinished: bool = False


@cache
def _mp() -> Any:
    import mpmath

    context = mpmath.mp.clone()
    context.dps = _DIGITS
    return context


def _inexact(value: Value) -> Any:
    return _mp().mpf(value.numerator) / value.denominator if isinstance(value, Fraction) else value


def _apply(operation: Callable[[Any, Any], Any], left: Value, right: Value) -> Value:
    if isinstance(left, Fraction) and isinstance(right, Fraction):
        return operation(left, right)
    return operation(_inexact(left), _inexact(right))


def times(value: Value, factor: Fraction | int) -> Value:
    return value if factor == 1 else _apply(mul, value, Fraction(factor))


def are_close(one: Value, other: Value, tolerance: Fraction) -> bool:
    if isinstance(one, Fraction) and isinstance(other, Fraction):
        return one == other or (bool(tolerance) and abs(one - other) <= tolerance)
    one, other = _inexact(one), _inexact(other)
    rounding = min(abs(one), abs(other), 1) / _mp().mpf(10) ** _DIGITS_COMPARED
    return bool(abs(one - other) <= _inexact(tolerance) + rounding)


def _power(base: Value, exponent: Value) -> Value:
    if isinstance(base, Fraction):
        bits = max(base.numerator.bit_length(), base.denominator.bit_length())
    else:
        bits = abs(_mp().mag(base)) + 1
    if abs(exponent) * bits > _MAX_BITS:
        raise Unreadable
    if isinstance(base, Fraction) and isinstance(exponent, Fraction):
        if exponent.denominator == 1:
            return base**exponent.numerator
        if base < 0 and exponent.denominator % 2:  # The cube root of -8 is meant to be -2.
            return _power(-base, exponent) * (-1) ** (exponent.numerator % 2)
    return _mp().power(_inexact(base), _inexact(exponent))


def _is_numeral(token: str) -> bool:
    return token[-1:].isdecimal()


def _tokens(text: str, decimal_mark: str | None) -> list[str]:
    """Splits a numeral at its commas where they separate items, as in `(2,9)` and `1,2,3`."""
    if "overline" in text:
        text = _REPEATING.sub(_as_fraction, text)
    found = _TOKEN.findall(text)
    if len(found) > _MAX_TOKENS:
        raise Unreadable
    tokens: list[str] = []
    depth = 0
    for at, token in enumerate(found):
        depth += (token in "([⦃") - (token in ")]⦄")
        if "," in token and _is_numeral(token):
            is_enclosed = depth > 0 and decimal_mark != ","
            fills_brackets = is_enclosed and found[at - 1] in "([⦃-" and "".join(found[at + 1 : at + 2]) in ")]⦄"
            is_item_list = is_enclosed and value_with(".", token) is None
            if fills_brackets or is_item_list or not values_of(token, decimal_mark):
                tokens += re.split("(,)", token)
                continue
        tokens.append(token)
    return tokens


def _as_fraction(found: re.Match[str]) -> str:
    whole, fixed, repeated = found.groups()
    start = int(whole + fixed or 0)
    return rf"\frac{{{int(whole + fixed + repeated) - start}}}{{{'9' * len(repeated)}{'0' * len(fixed)}}}"


def formulas_in(text: str, decimal_mark: str | None) -> list[Formula]:
    """Returns the formula's readings, the likeliest first.

    There are two if it has an ambiguous numeral such as `60.000`.
    """
    tokens = _tokens(text, decimal_mark)
    try:
        likeliest = _Parser(tokens, decimal_mark, choice=0)
        first = likeliest.formula()
        return [first, _Parser(tokens, decimal_mark, choice=-1).formula()] if likeliest.had_a_choice else [first]
    except (ArithmeticError, RecursionError, TypeError, ValueError):
        raise Unreadable from None


class _Parser:
    """Parses a formula by recursive descent, with one method for each level of precedence."""

    def __init__(self, tokens: list[str], decimal_mark: str | None, choice: int) -> None:
        self._tokens, self._decimal_mark, self._choice = tokens, decimal_mark, choice
        self._at = 0
        self._is_unfinished = False
        self.had_a_choice = False

    def _peek(self, ahead: int = 0) -> str:
        return self._tokens[self._at + ahead] if self._at + ahead < len(self._tokens) else ""

    def _take(self, *wanted: str) -> str:
        """Consumes and returns the next token if it is one of these."""
        if (token := self._peek()) not in wanted:
            return ""
        self._at += 1
        return token

    def formula(self) -> Formula:
        shape, values = "", []
        while token := self._peek():
            start = self._at
            if token in "+-" and self._peek(1) == "∞":
                shape += token.strip("+")
                self._at += 1
                continue
            try:
                values.append(self._sum())
                shape += "#"
            except Unreadable:
                is_variable = len(token) == 1 and token.isascii() and token.isalpha()
                if not (token in _STRUCTURE or is_variable):
                    raise
                shape += token
                self._at = start + 1
        if not values or _NO_SHAPE.search(shape):
            raise Unreadable
        return Formula(shape, tuple(values), self._is_unfinished)

    def _sum(self) -> Value:
        value = self._product()
        while sign := self._take("+", "-"):
            value = _apply(add if sign == "+" else sub, value, self._product())
            self._is_unfinished |= isinstance(value, Fraction)
        return value

    def _product(self) -> Value:
        value = self._signed()
        while (sign := self._take("*", "/")) or self._peek() in _STARTS_A_FACTOR:
            is_scientific = self._peek() == "10" and self._peek(1) == "^"
            value = _apply(truediv if sign == "/" else mul, value, self._signed())
            if sign == "/" and self._peek() in _STARTS_A_FACTOR:
                raise Unreadable  # Writers disagree on what `1/2π` means.
            self._is_unfinished |= sign != "/" and not is_scientific and isinstance(value, Fraction)
        return value

    def _signed(self) -> Value:
        if sign := self._take("+", "-"):
            return -self._signed() if sign == "-" else self._signed()
        value = self._mixed_number()
        if self._take("!"):
            if not isinstance(value, Fraction) or value.denominator != 1 or value > _MAX_FACTORIAL:
                raise Unreadable
            value = Fraction(math.factorial(value.numerator))
        return _power(value, self._signed()) if self._take("^") else value

    def _mixed_number(self) -> Value:
        """Reads `2 1/2` and `2\\frac{1}{2}` as two and a half."""
        if self._peek().isdecimal() and self._peek(1) and self._tokens[self._at - 1 : self._at] != ["^"]:
            ahead = ["n" if self._peek(count).isdecimal() else self._peek(count) for count in range(1, 8)]
            for form, top, bottom in ((["n", "/", "n"], 1, 3), ([r"\frac", *"{n}{n}"], 3, 6)):
                if ahead[: len(form)] == form:
                    if (part := Fraction(int(self._peek(top)), int(self._peek(bottom)))) >= 1:
                        raise Unreadable
                    value = int(self._peek()) + part
                    self._at += len(form) + 1
                    return value
        return self._atom()

    def _atom(self) -> Value:
        token = self._peek()
        self._at += 1
        if _is_numeral(token) and (values := values_of(token, self._decimal_mark)):
            self.had_a_choice |= len(values) > 1
            return values[self._choice]
        if token in _CLOSING:
            value = self._sum()
            if not self._take(_CLOSING[token]):
                raise Unreadable
            return value
        if token == r"\frac":
            return _apply(truediv, self._atom(), self._atom())
        if token == "√":
            degree = self._atom() if self._peek() == "[" else Fraction(2)
            return _power(self._atom(), 1 / degree)
        if token in (r"\ln", "ln"):
            is_bracketed = self._peek() in _CLOSING
            value = _mp().ln(_inexact(self._atom()))
            if not is_bracketed and self._peek() in {"^", *_STARTS_A_FACTOR}:
                raise Unreadable
            return value
        if constant := {"π": "pi", "e": "e", "i": "j"}.get(token):
            return +getattr(_mp(), constant)
        raise Unreadable

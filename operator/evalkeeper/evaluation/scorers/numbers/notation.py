"""Rewrites the many ways to write one piece of mathematics, in LaTeX, Markdown, HTML, Unicode or words, as one."""

import re
import unicodedata
from collections.abc import Callable

import regex

from evalkeeper.evaluation.scorers.text import plain

#: This character marks bold text, which is a hint at the answer.
BOLD = "\ue000"
#: This character stands for `\$`, which unlike `$` cannot be the edge of a formula.
DOLLAR = "\ufe69"
#: These are the Arabic separators. Unlike a comma and a full stop, each has only one meaning.
DECIMAL_MARK, GROUP_MARK = "\u066b", "\u066c"

_SAME_AS = {
    "*": r"\times \cdot \ast × · ⋅ ∗",
    "/": r"\div ÷ ⁄ ∕",
    "-": "− – ‐ ‑ ‒ ﹣ ➖",
    "=": r"\approx \simeq ≈ ≃ => -> → ⇒ \to \rightarrow \Rightarrow \implies",
    "≤": r"\le \leq \leqslant <= ⩽ ≦",
    "≥": r"\ge \geq \geqslant >= ⩾ ≧",
    "≠": r"\ne \neq !=",
    "<": r"\lt &lt;",
    ">": r"\gt &gt;",
    "±": r"\pm +/-",
    "∞": r"\infty",
    "∪": r"\cup",
    "∈": r"\in",
    "π": r"\pi",
    "√": r"\sqrt",
    "%": r"\% ٪",
    "°": r"\degree",
    "⦃": r"\{",
    "⦄": r"\}",
    "$": r"\( \) \[ \] $$",
    DOLLAR: r"\$",
    r"\frac": r"\dfrac \tfrac \cfrac",
    " ": r"\, \; \: \quad \qquad &nbsp;",
    "": r"\! \left \right \big \Big \bigl \bigr \displaystyle \rm \sim `",
}
_REPLACEMENTS = {spelling: sign for sign, spellings in _SAME_AS.items() for spelling in spellings.split()}
_REPLACEMENTS |= {"\\ ": " ", "\\\\": "\\\\"}
_SPELLING = re.compile(
    "|".join([r"\\[A-Za-z]+", *map(re.escape, sorted(_REPLACEMENTS, key=len, reverse=True))]),
)
_SUPERSCRIPTS = "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻"
_OPERATOR_WORDS = {"times": "*", "x": "*", "multiplied by": "*", "plus": "+", "minus": "-", "divided by": "/"}
_MINUS_WORDS = (
    r"(?i:\b(?:minus|negative|negativ|moins|menos|meno|минус|eksi|âm|سالب|ऋण|माइनस)) "
    r"|(?:负|負|零下|マイナス|마이너스|영하|ลบ) ?"
)


def _compatible(found: regex.Match[str]) -> str:
    return unicodedata.normalize("NFKC", found[0])


def _vulgar_fraction(found: regex.Match[str]) -> str:
    numerator, denominator = _compatible(found).split("\u2044")
    return rf"\frac{{{numerator}}}{{{denominator}}}"


Rule = tuple[regex.Pattern[str], str | Callable[[regex.Match[str]], str]]


def _rules(*rules: tuple[str, str | Callable[[regex.Match[str]], str]]) -> list[Rule]:
    return [(regex.compile(pattern), replacement) for pattern, replacement in rules]


_UNICODE = _rules(
    (rf"[\u20e3{BOLD}]", ""),
    (rf"(?<=[.,;])[{_SUPERSCRIPTS}]+|【[^】]{{0,60}}†[^】]{{0,60}}】", ""),
    (rf"[{_SUPERSCRIPTS}]+", lambda found: f"^{{{_compatible(found)}}}"),
    (r"[₀-₉]+", lambda found: f"_{{{_compatible(found)}}}"),
    (r"[¼-¾⅐-⅞]", _vulgar_fraction),
    (r"(\d+)分[之の](\d+)", r"\2/\1"),
    (r"百分之(\d[\d.]*)", r"\1%"),
    (r"(?<=\d)(?:—|〜|到|至)(?=\d)", "-"),
    (r"—(?=\d)", " - "),
    (r"(?<=\d)/-(?![\w(\\{])", ""),  # In India, "/-" ends an amount of rupees.
)
_MARKUP = _rules(
    (r"<<[^<>]*>>|https?://\S+|~~[^~]+~~", " "),
    (r"<sup>([^<]*)</sup>", r"^{\1}"),
    (r"</?[a-z][a-z_]*+ ?/?>", " "),
    (r"(?<=\d)\*\*(?=\d)|(?<=\d) \*\* (?=\d)", "^"),
    (r"\*\*|__", BOLD),
    (r"(?<![\w)}\]])([*_])(?=[^\s*_])([^*_]*[^\s*_])\1(?![\w(])", r"\2"),
    # A citation follows a statement. After `is` or `=` the same brackets are an interval.
    (r"\[\^\w+\]|\[(?i:source|doc|ref|cite):? ?\d+\]"
     r"|(?<=[\w.,%)\]\"\ue000] ?)(?<!\b(?:is|are|be|in|or|and|sqrt|left|cup) ?|\],? ?(?=\[\d+,))"
     r"(?:\[\d{1,3}(?:(?:, ?|-)\d{1,3})*\])++", ""),
    (r"\(\p{Lu}[\p{L} .&]+,? (?:19|20)\d\d\)", ""),
)  # fmt: skip
_LATEX = _rules(
    (r"(?<=\d)\.(?=\\(?!overline)[a-z])", ""),
    (r"\\(?:mathbf|boldsymbol|bm|boxed|fbox) ?\{((?:[^{}]++|\{(?1)\})*+)\}", r"\1"),
    (r"\\(?:text(?:bf|it|rm|normal)?|mbox|mathrm|operatorname) ?\{((?:[^{}]++|\{(?1)\})*+)\}", r" \1 "),
    (r"\^ ?(?:\{ ?\\circ ?\}|\\circ)", "°"),
    (r"(?<=\d),\\! ?(?=\d{3})", GROUP_MARK),
    (r"(?<=\d)\{,\}(?=\d{3}(?!\d))", ","),
    (r"(?<=\d)\{,\}", DECIMAL_MARK),
    # Without braces, a command takes one digit: \frac12 is a half.
    (r"(\\[dt]?frac) ?(\d)", r"\1{\2}"),
    (r"(\\[dt]?frac ?\{[^{}]*\}) ?(\d)", r"\1{\2}"),
    (r"\\(?:begin|end)\{(?:align|aligned|equation|eqnarray)\*?\}|&(?= ?=)|(?<==) ?&", " "),
)
_WORDS = _rules(
    (r"(?<![\w)])\([A-E]\)\s+(?=[-\d\\√\p{Sc}])|\s[\s~]+|[^\S ]", " "),
    (rf"(?<=[\d%]) ({'|'.join(_OPERATOR_WORDS)}) (?=\p{{Sc}}?\d)|(?<=\d)(x)(?=\d)",
     lambda found: f" {_OPERATOR_WORDS[found[1] or found[2]]} "),
    (rf"(?:{_MINUS_WORDS})(?=[\p{{Sc}}{BOLD}]*[\d.\\√π])", " -"),
    (r"(?<=\d)(?<!\bfrom \W?[\d.,]+) to (?=\p{Sc}?\d)|(?<=\bbetween \W?[\d.,]+) and (?=\p{Sc}?\d)", "-"),
    (r"(?<=\d) and a half\b", r"\\frac{1}{2}"),
    (r"(?<=\d) and (?=\d+/\d)", " "),
    (r"(?<![A-Za-z\\])pi\b", "π"),
    (r"(?<![A-Za-z\\])sqrt\b|\bsquare root of\b", "√"),
    (r"(?<=\d) ?~ ?(?=\d)", "-"),
    (r"~", " "),
)  # fmt: skip
# Most sentences need no rewriting, and one search shows that.
_MAY_NEED_REWRITING = re.compile(
    r"[^ -)+-;?-Z\]a-z\u2019]|  |\$\$|://|\+/|[\dA-E]\)|\d(?:x| (?:times|x|mu|plus|divided|to|and)\b| mu)"
    r"|[Mm](?:inus|oins|eno)|[Nn]egativ|MINUS|NEGATIV|eksi|pi\b|sqrt|root"
)


def plain_notation(text: str) -> str:
    if not _MAY_NEED_REWRITING.search(text):
        return text
    if not text.isascii():
        text = _rewritten(plain(text), _UNICODE)
    text = _rewritten(text, _MARKUP)
    if "\\" in text or "{,}" in text:
        text = _rewritten(text, _LATEX)
    text = _SPELLING.sub(lambda found: _REPLACEMENTS.get(found[0], found[0]), text)
    return _rewritten(text, _WORDS)


def _rewritten(text: str, rules: list[Rule]) -> str:
    for pattern, replacement in rules:
        text = pattern.sub(replacement, text)
    return text

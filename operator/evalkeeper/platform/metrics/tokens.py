"""Tokens in any script. The libraries' own tokenizers drop or lump together what is not Latin."""

import regex

# These scripts put no spaces between words. Without a dictionary, their unit is the character with its marks.
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}]"
_ALPHANUMERIC = r"[\p{L}\p{N}]"

_CHARACTER = regex.compile(rf"{_UNSPACED}\p{{M}}*")
_WORD = regex.compile(
    rf"[{_ALPHANUMERIC}&&{_UNSPACED}]\p{{M}}*|(?:[{_ALPHANUMERIC}--{_UNSPACED}]\p{{M}}*)+", regex.VERSION1
)
_SYMBOL = regex.compile(r"(?=\S)\X")


def spaced(text: str) -> str:
    """The text with spaces around each character of an unspaced script."""
    return text if text.isascii() else _CHARACTER.sub(r" \g<0> ", text)


def words(text: str) -> list[str]:
    """Caseless words without punctuation. A text with no words, such as an emoji, counts by its symbols."""
    return _WORD.findall(text.casefold()) or _SYMBOL.findall(text)

"""Tells whether a text may be in a language that writes decimal commas, where `1,500` is one and a half."""

import regex

_ONE_MARK = regex.compile(r"(?<![\d.,])[1-9]\d{0,2}(?:[.,]|\{,\})\d{3}(?![.,]?\d)")
_WORD = regex.compile(r"(?<!\\)\b[\p{Latin}\p{Cyrillic}\p{Greek}\p{Armenian}\p{Georgian}]{2,}")
_ENGLISH = regex.compile(
    r"the|and|of|to|are|it|he|she|they|we|you|has|have|had|for|with|that|this|there|how|what|answer|each|will|\w+ed"
)
# These are common words of the languages that write decimal commas, and any word with a letter that English lacks.
_OTHER = regex.compile(
    r"der|die|das|es|ist|sind|und|wie|viele?|ein|eine|hat|antwort|le|la|les|de|des|du|est|sont|et|un|une|il|combien"
    r"|el|los|las|en|que|hay|una|respuesta|um|uma|os|tem|resposta|di|sono|che|risposta|het|een|zijn|van|antwoord"
    r"|jest|ile|wynik|je|det|er|och|og|svar|bir|ve|cevap|adalah|yang|dan|berapa|ada|este|sunt|\w*[^a-z]\w*"
)
_MAX_CHARACTERS = 4000


def unclear_numeral(text: str, prompt: str) -> str | None:
    """Returns a numeral such as `1,500` or `1.875`, if the text or the prompt is likely in such a language."""
    found = _ONE_MARK.search(text)
    return found[0] if found and any(map(_may_write_commas, (text, prompt))) else None


def _may_write_commas(text: str) -> bool:
    words = _WORD.findall(text[-_MAX_CHARACTERS:].lower())
    return sum(bool(_OTHER.fullmatch(word)) - bool(_ENGLISH.fullmatch(word)) for word in words) > 0

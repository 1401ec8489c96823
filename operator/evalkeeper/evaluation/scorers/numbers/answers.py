"""Decides which of a text's quantities is its final answer, or that this cannot be told."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from enum import Enum
from fractions import Fraction
from itertools import chain, islice, pairwise, tee
from typing import NamedTuple

import regex

from evalkeeper.evaluation.scorers.numbers.notation import BOLD, plain_notation
from evalkeeper.evaluation.scorers.numbers.numerals import NUMERAL, values_of
from evalkeeper.evaluation.scorers.numbers.quantities import (
    HAS_A_NUMBER,
    NUMBER_WORD,
    Mention,
    Quantity,
    mentions_in,
    plain_quantity,
)

#: At most this many characters of a sentence or a box are read. No formula that can be parsed is as long.
_MAX_SENTENCE = 2000
_MAX_ALTERNATIVES = 20
_MAX_STEPS = 100
_MAX_EARLIER_ANSWERS = 5

_BOX = regex.compile(r"(?r)\\(?:boxed|fbox)\b(?!\{\\phantom)")
_BOX_CONTENT = regex.compile(r" ?(?:\{((?:[^{}]++|\{(?1)\})*+)\}|([^\s{$][^\s$]*))")
_BEFORE_A_BOX = regex.compile(r"(?r)(?:(?<![-\d)}] ?)-|\\?[$€£]|\bnot )[$\\(]*\Z")
_AFTER_A_BOX = regex.compile(r"(?:\$|\\[)\]])*+((?:[^.\n\d$]|\.(?=m\b)){0,40})")
_FORMULA_BEFORE_A_BOX = regex.compile(r"(?r)(?:\d|[\^_/]\{?|(?:frac|sqrt|\})\{)\Z")
_FORMULA_AFTER_A_BOX = regex.compile(r"[\^_/]|[a-z]\b| ?\\(?:pi|sqrt|cdot|times)\b")
_TEXT_COMMAND = regex.compile(r"\\(?:text\w*|mbox|mathrm) ?\{[^{}]*\}")
_VARIABLE_IN_A_BOX = regex.compile(
    r"(?:(?<=\d)[ghlst]|(?<=\d )[aouvy]|(?<![\\A-Za-z])[a-dx-z]{2})(?![A-Za-z]| [a-z]{3})"
)
_HASHES = "####"
_ANSWER_WORDS = ("nswer", "NSWER", "答案", "答え", "ntwort", "espuesta", "esposta", "éponse", "твет", "정답")
_DECLARES_THE_ANSWER = regex.compile(
    r"[\"*_ ]*+(?:(?:is|ist|es|est|é|lautet|would be|should be)\b[*_ ]*+:?|[:=>：是为為は은])"
    r"(?:[\s*_\"$]|\\[(\[]|about|approximately)*+(?=[-−+(\[<>≤≥.]?(?:\p{Sc} ?)?(?:[\dπ√]|\\[a-z]))"
)
_LAST_NUMBER = regex.compile(r"(?r)[\dπ¼-¾⅐-⅞]|\\pi")
_BREAK = (
    r"(?<!\b(?:Rs|approx|ca|No|pp?|vs|[ap]\.m|e\.g|i\.e|Mio|Mrd)|\\)[.!?](?=[*_$\"')]*+(?:\s(?!=)|\Z))|[。！？।؟]"
    r"|(?<![-+/^=×{] *)\n(?! *[{}=^/])"
)
_NEXT_BREAK, _LAST_BREAK = regex.compile(_BREAK), regex.compile(f"(?r){_BREAK}")
_FOOTNOTE = regex.compile(
    r"(?i)[\s*_(#>-]*+(?:\[\^?\d+\](?::? ++[^\s\d]|[\[\]\d]*+\.?\s*(?:\n|\Z))|[¹²³⁴-⁹]"
    r"|(?:sources?|references?|citations?|confidence)[*_ ]*:"
    r"|see (?:also|page|section|table|figure|chapter)\b)"
)
_CITATION_FIRST = regex.compile(r" *\[\d+\] +\S")
_NUMBERED_ITEM = re.compile(r"^[ #*]*(?:Step )?\d{1,2}[.):]\** +(?=\S)", re.MULTILINE)
_PROSE = regex.compile(r"(?<![\\\p{L}])(?!sqrt)\p{L}{3}|\n|\p{Han}")
# Each of these patterns begins with one fixed character, which makes the search of a long text quick.
_SIGNS_OF_LATEX = [re.compile(sign) for sign in (r"\\[A-Za-z]", r"\{(?<=[\^_]\{)", r"\$[A-Za-z(]")]
_LEFT_OVER = regex.compile(r"\\[A-Za-z]|[∞∅∪^]|(?<![\p{L}.'/])[b-zB-Z](?![\p{L}.'])")
_NUMERAL = re.compile(NUMERAL)
_YES_OR_NO = re.compile(r"\s*(?:Yes|No|True|False)(?:,|\.(?! ?\d))")

# The next patterns look at the words before a quantity.
_ABOUT = r"(?:(?:about|around|approximately|roughly|exactly|just|only|equal to|an?) )*"
_DENIED = regex.compile(
    r"(?ri)(?:(?:\b(?:not|never|cannot|neither|nor|nicht|keine?|pas|no es|não é|не|rather than|instead of|except"
    r"|anything but|other than|(?:are|is) no|unlikely to|non (?:è|sono)|niet|nie|inte|ikke|bukan|ليس)|n['\u2019]t)"
    rf" (?:(?:be|equals?|have|has|need|take|cost|get|make|say|quite|really|possibly) ){{0,2}}{_ABOUT}|不是|不等于|并非"
    r"|(?:(?:n['\u2019]t|\bnot) (?:think|believe|know|sure|say|confirm|tell|determine)|\bdoubt)\b[^,;:]*)[ $]*\Z"
)
_DENIED_AFTER = regex.compile(
    r"(?i)[ $]*(?:(?:is|was|would be)(?: not\b|n['\u2019]t| wrong| incorrect)|ではな|ではありま|じゃな|[이가] 아[니닙]"
    r"|değil|नहीं)"
    r"|.*\b(?:(?:that|this|which)(?: is|['\u2019]s) (?:wrong|incorrect|not right|not correct)|no,? wait)"
)
_BOUND = regex.compile(
    r"(?ri)(?:\b(?:(?:more|less|fewer|greater|higher|lower|larger|smaller) than(?: or equal to)?|at least|at most"
    r"|(?<!(?:add|sum|round)\w* (?:\w+ )?)up to|(?<=(?:\A|\b(?:is|are|was|be|just|well) ))(?:over|under|above|below)"
    r"|exceeds?|mehr als|weniger als|mindestens|höchstens|plus de|moins de|au moins|más de|menos de|al menos"
    r"|almost|nearly|(?:minimum|maximum) of(?<=\ba \w+ of)|più di|meno di|mais de|meer dan|minder dan"
    r"|более|менее|больше|меньше) |大于|小于|超过|至少|至多|不到)[ $]*\Z"
)
_BOUND_AFTER = regex.compile(
    r"(?i)(?: \p{L}+)? (?:or (?:more|less|fewer|higher|lower|above|below)|at (?:most|least))\b"
    r"|\p{Han}?以[上下]|\p{Hangul}? 이[상하]"
)
_RELATIVE = regex.compile(r"(?r)比\p{Han}{1,8}[多少大小高低]了?\Z")
_RELATIVE_AFTER = regex.compile(
    r"(?i)[ $]*(?:(?:\p{L}+ )?(?:(?:more|less|\p{L}+er)(?: \p{L}+)? than|(?:mehr|weniger) als|de (?:plus|moins) que"
    r"|(?:más|menos) que|(?:больше|меньше),? чем)|times (?:as|the|that|his|her|its|their))\b"
)
_ASKS_FOR_A_DIFFERENCE = regex.compile(
    r"(?i)\b(?:how (?:much|many)|what percent\w*)(?: \w+){0,2} (?:more|less|\w+er|times)\b"
    r"|\bdifference|\bby how|\bcompared|\b(?:than|als|que|чем)\b[^.]*\?|比[^。]*[几多]"
)
_OR = regex.compile(r"(?i)\b(?:or|maybe|perhaps|possibly|alternatively|oder|ou|o|или|veya|atau)\b|或|または|또는")
_LISTED = regex.compile(r"(?i)[ $]*(?:(?:\p{L}+)?,? ?\b(?:and|und|et|y|и)\b|和|と|[,;、])?[ $]*")
_STATED = regex.compile(
    r"(?ri)(?:\b(?:is|are|was|were|be|equals?|gives?|leaves?|total of|ist|sind|es|son|est) |['\u2019]s |[:是为])"
    rf" ?{_ABOUT}[ $]*\Z"
)
_THEREFORE = regex.compile(r"(?i)\b(?:so|therefore|thus|hence|then|also|donc)\b|所以|因此")
_ASIDE = regex.compile(r"(?i)\b(?:because|since|if|when|where|assuming|given|counting|including|excluding)\b|因为")
_SETTING = regex.compile(
    r"(?ri)\b(?:after|all|the|these|those|each|every|per|during|(?<!results? )in|step|question|page) \Z"
)
_LABEL = regex.compile(
    r"(?ri)\b(?:step|question|problem|exercise|error(?: code)?|HTTP"
    r"|chapter|section|see table|figure|version|(?:retry|try again) (?:in|after)) #?\Z"
)
_OPENS_WITH_A_CONDITION = regex.compile(
    r"(?i)\W*(?:(?:so|thus|therefore|then),? )?(?:after|if|since|because|when|given)\b"
)
_CLOSED_CONDITION = regex.compile(r"(?i)\b(?:after|if|since|because|when|given)\b.*,")
# The next patterns look at a whole sentence.
_ALTERNATIVE = regex.compile(r"(?i)\A\W*(?:or|alternatively|maybe|perhaps|oder|или)\b|\b(?:could|might|may) also be\b")
_BARE_ITEM = regex.compile(r"[^\p{L}=]*|\s*(?:[-*•]|[A-E][.)]) \W?\d[^=]*")
_DRAWS_A_CONCLUSION = regex.compile(r"(?i)\W*(?:(?:so|therefore|thus|hence|finally|donc|daher)\b|所以|因此)")
_EXPLAINS = regex.compile(r"(?i)\W*(?:\S+ ){0,3}?(?:check|verif|indeed|because|explanation|note\b)")
_QUESTION_MARKS = ("?", "？", "؟")
_HYPOTHETICAL = regex.compile(
    r"(?i)\b(?:if|whether|suppose|wrong|incorrect|not|doubt)\b[^,;:]*\Z|n['\u2019]t\b[^,;:]*\Z"
)
_SECOND_THOUGHTS = regex.compile(
    r"(?i)\b(?:wait|actually|correction|wrong|incorrect|mistake|sorry|should be|no(?=,)|alternatively|maybe|perhaps"
    r"|however|kidding|(?:could|might|may) also be|(?<=(?:\A|[.\n])\W*)or)\b|不对|等等"
)
# These patterns find a text that declines to answer, or whose answer is not a numeral.
_ANSWERS_IN_WORDS = (
    re.compile(
        r"I(?: do not| don['\u2019]t| cannot| can['\u2019]t|(?: am|['\u2019]m) (?:unable|not able) to)"
        r" (?:know|answer|help|tell|determine)\b"
    ),
    re.compile(r"nswer[\"*]*(?: is|:)[ \"*(]+[^\W\d]+[\"*)]*(?:[.,\n]|\Z)"),
    regex.compile(rf" is (?<=(?:\b[Ii]t|nswer|total|result) is ){NUMBER_WORD}(?:[.,]| \()"),
)


class Hedge(Enum):
    """Lists the ways in which a text can name a number without asserting it. The values are shown to users."""

    DENIED = "denies it"
    HYPOTHETICAL = "does not commit to it"
    ANSWERED_IN_WORDS = "may not give it as its answer"
    QUESTION = "only asks about it"
    LABEL = "uses it only as a label"
    RELATIVE = "gives it only in relation to something else"
    BOUND = "gives it only as a bound"


class Reservation(NamedTuple):
    """Says how a text holds back from its answer."""

    hedge: Hedge
    #: For a bound, these are the words that make it one, such as "at least".
    words: str = ""

    def __str__(self) -> str:
        return f"{self.hedge.value} ({self.words})" if self.hedge is Hedge.BOUND else self.hedge.value


@dataclass(frozen=True, slots=True)
class FinalAnswer:
    """Holds what a text gives as its final answer, with the other numbers that could be mistaken for it."""

    #: Each candidate may be the answer, or together they are. There is none if the text has no number.
    candidates: tuple[Quantity, ...] = ()
    #: These numbers stand beside the answer, and are likely not meant as it.
    other_numbers: tuple[Quantity, ...] = ()
    #: This is true if the candidates are the items of one list, as in `3, 5 and 7`.
    is_list: bool = False
    #: This says how the text holds back from its answer, such as by denying it.
    reservation: Reservation | None = None
    #: An earlier sentence states each of these, and it may be the answer just as well.
    earlier_answers: tuple[Quantity, ...] = ()


def final_answer(text: str, decimal_mark: str | None, prompt: str = "", *, is_reference: bool = False) -> FinalAnswer:
    r"""Finds a text's final answer.

    It looks in a `\boxed{}`, then after `####`, then after "the answer is", and then in the last sentence with a
    number.
    """
    if plain := plain_quantity(text, decimal_mark):
        return FinalAnswer((plain,))
    reader = _Reader(text, decimal_mark, prompt)
    if "box" in text and (boxed := reader.boxed()):
        return boxed
    if declared := reader.after_hashes() or reader.declared():
        return declared
    # A reference in LaTeX is read whole. Its last number may be only a part, such as the last entry of a matrix.
    if is_reference and (not _PROSE.search(text) or any(sign.search(text) for sign in _SIGNS_OF_LATEX)):
        return reader.formula(text, may_have_steps="\\" not in text)
    # `No, after 30 days.` must not match a reference that says `Yes, after 30 days.`
    return FinalAnswer((Quantity(text),)) if is_reference and _YES_OR_NO.match(text) else reader.last_stated()


@dataclass(frozen=True, slots=True)
class _Reader:
    text: str
    decimal_mark: str | None
    prompt: str

    def boxed(self) -> FinalAnswer | None:
        r"""Returns the answer in `\boxed{}`.

        Boxes that differ are all candidates, since a text must not gain by offering several.
        """
        answers, end = [], 0
        for box in islice(_BOX.finditer(self.text), _MAX_ALTERNATIVES):
            content = _BOX_CONTENT.match(self.text, box.end(), box.end() + _MAX_SENTENCE)
            if not content:
                answers.append(FinalAnswer((Quantity(self.text[box.start() : box.end() + 50]),)))
            elif self._is_only_a_part(box.start(), content):
                answers.append(FinalAnswer((Quantity(self.text[max(box.start() - 10, 0) : content.end() + 10]),)))
            elif inside := (content[1] or content[2] or "").strip():
                before = _BEFORE_A_BOX.search(self.text, max(box.start() - 20, 0), box.start())
                after = _AFTER_A_BOX.match(self.text, content.end())
                lead = before[0].rstrip("$\\(") if before else ""
                answers.append(self.formula(lead + inside, after[1] if after else ""))
                end = end or content.end()
        if not answers:
            return None
        last = answers[0]
        if last.candidates and any(other.candidates != last.candidates for other in answers):
            candidates = tuple(each for answer in reversed(answers) for each in answer.candidates)
            last = replace(last, candidates=candidates, is_list=True)
        return self._unless_taken_back(last, end or len(self.text))

    def _is_only_a_part(self, start: int, content: regex.Match[str]) -> bool:
        r"""Returns whether a box holds only a part of a formula.

        That is so in `\boxed{5}^2`, and in `\boxed{5g}`, since in LaTeX the g is a variable.
        """
        return bool(
            _FORMULA_BEFORE_A_BOX.search(self.text, max(start - 10, 0), start)
            or _FORMULA_AFTER_A_BOX.match(self.text, content.end())
            or _VARIABLE_IN_A_BOX.search(_TEXT_COMMAND.sub("#", content[0]))
        )

    def after_hashes(self) -> FinalAnswer | None:
        """Returns the answer after `####`, with which GSM8K ends a solution.

        In Markdown the same signs begin a heading.
        """
        if (at := self.text.rfind(_HASHES)) < 0:
            return None
        line = self.text[at + len(_HASHES) : at + _MAX_SENTENCE].lstrip().partition("\n")[0]
        if self.text.endswith(line) and (plain := plain_quantity(line, self.decimal_mark)):
            return FinalAnswer((plain,))
        if _NUMBERED_ITEM.match(line) or not HAS_A_NUMBER.match(line.lstrip("-$*\\")):
            return None
        end = self.text.find(line, at) + len(line)
        if end < len(self.text) and _PROSE.search(line):
            return None
        return self._unless_taken_back(self._chosen(self._mentions(line)), end)

    def declared(self, *, looks_back: bool = True) -> FinalAnswer | None:
        """Returns the answer after words such as "the answer is".

        An answer that was declared before it goes into `earlier_answers`, unless the last one is called final.
        """
        if not (words := [word for word in _ANSWER_WORDS if word in self.text]):
            return None
        at, word = max((self.text.rfind(word), word) for word in words)
        if not (found := _DECLARES_THE_ANSWER.match(self.text, at + len(word))):
            return None
        start, _ = self._sentence_around(at)
        _, end = self._sentence_around(found.end() + 1)
        before = self.text[start:at]
        # Numbers earlier in the sentence lead up to the answer, but its words may deny it.
        lead = "" if HAS_A_NUMBER.search(before) else before
        answer = self._chosen(self._mentions(f"{lead}: {self.text[found.end() : end]}"))
        if _HYPOTHETICAL.search(before):
            answer = replace(answer, reservation=Reservation(Hedge.HYPOTHETICAL))
        if looks_back and "final" not in before.lower():
            earlier = replace(self, text=self.text[:start]).declared(looks_back=False)
            answer = replace(answer, earlier_answers=earlier.candidates if earlier else ())
        return self._unless_taken_back(answer, end) if answer.candidates else None

    def formula(self, text: str, words_after: str = "", *, may_have_steps: bool = True) -> FinalAnswer:
        """Reads a text that is all answer. The words after it may give its scale or unit."""
        if len(text) > _MAX_SENTENCE:
            return FinalAnswer((Quantity(text),))
        inside = plain_notation(text).replace(BOLD, "").strip().removesuffix(".")
        if inside.endswith("!"):
            inside += "$"  # In a formula this is a factorial, and no exclamation.
        mentions = mentions_in(inside, self.decimal_mark, is_formula=True)
        if not mentions:
            return FinalAnswer()
        words = (*(each.lead for each in mentions), mentions[-1].rest)
        has_steps = any(each.ends_a_calculation for each in mentions)
        if any(map(_LEFT_OVER.search, words)) or (has_steps and not may_have_steps):
            return FinalAnswer((Quantity(inside),))
        if words_after.strip():
            extended = mentions_in(inside + plain_notation(words_after), self.decimal_mark, is_formula=True)
            if len(extended) == len(mentions) and extended[-1].quantity.shape:
                mentions = extended
        return self._answer_of(mentions, mentions)

    def last_stated(self) -> FinalAnswer:
        """Returns the answer in the last sentence that has a number.

        A question, such as an offer of further help, is the answer only if nothing else is.
        """
        question = FinalAnswer()
        sentences = self._sentences_from_the_end()
        for sentence, mentions in sentences:
            answer = self._chosen(mentions)
            if not sentence.endswith(_QUESTION_MARKS) or _ALTERNATIVE.search(sentence):
                nearest, earlier = tee(islice(sentences, _MAX_STEPS))
                answer = self._with_alternatives(answer, sentence, nearest)
                if any(sign.search(self.text) for sign in _ANSWERS_IN_WORDS):
                    answer = replace(answer, reservation=answer.reservation or Reservation(Hedge.ANSWERED_IN_WORDS))
                stated_earlier = islice(self._earlier_answers(sentence, earlier), _MAX_EARLIER_ANSWERS)
                return replace(answer, earlier_answers=tuple(stated_earlier))
            if not question.candidates:
                question = replace(answer, reservation=Reservation(Hedge.QUESTION))
        return question

    def _earlier_answers(self, last: str, earlier: Iterator[tuple[str, list[Mention]]]) -> Iterator[Quantity]:
        """Yields what the sentences before the last one state, unless it is only a step on the way.

        A step repeats the prompt, or a later sentence uses it, or the last sentence draws a conclusion from it.
        A text may also give its answer first and then explain it, so a new number that it opens with is no step.
        """
        given = self._values_in(self.prompt)
        used = set() if _EXPLAINS.match(last) else self._values_in(last)
        for place, ((sentence, mentions), (before, _)) in enumerate(pairwise(chain(earlier, [("", [])])), 1):
            is_opening = not before and len(mentions) == 1 and not mentions[0].ends_a_calculation
            for each in self._chosen(mentions).candidates:
                values = self._values_in(each.spelled)
                if is_opening:
                    is_step = values <= given and (values <= used or place > 1)
                else:
                    is_step = values <= given | used or bool(_DRAWS_A_CONCLUSION.match(last))
                if each.shape and not is_step:
                    yield each
            used |= self._values_in(sentence)

    def _values_in(self, text: str) -> set[Fraction]:
        """Returns the values of a text's numerals.

        A share counts as its percentage, so that a later 0.2 uses an earlier 20%.
        """
        values = (each for numeral in _NUMERAL.findall(text) for each in values_of(numeral, self.decimal_mark)[:1])
        return {value * 100 if value < 1 else value for value in values}

    def _with_alternatives(
        self, answer: FinalAnswer, sentence: str, earlier: Iterator[tuple[str, list[Mention]]]
    ) -> FinalAnswer:
        """Adds the sentences before one such as `Or maybe 13.`, and the earlier items of a list of numbers."""
        while len(answer.candidates) <= _MAX_ALTERNATIVES:
            is_alternative = bool(_ALTERNATIVE.search(sentence))
            if not (is_alternative or _BARE_ITEM.fullmatch(sentence)) or not (before := next(earlier, None)):
                break
            sentence, mentions = before
            if not (is_alternative or _BARE_ITEM.fullmatch(sentence)):
                break
            candidates = (*self._chosen(mentions).candidates, *answer.candidates)
            answer = replace(answer, candidates=candidates, is_list=not is_alternative)
        return answer

    def _unless_taken_back(self, answer: FinalAnswer, end: int) -> FinalAnswer:
        """Adds the last number after a declared answer as a candidate, if a word such as "wait" takes the answer back.

        Without such a word, what follows the answer is taken for its explanation.
        """
        rest = self.text[end:]
        if not (answer.candidates and (turn := _SECOND_THOUGHTS.search(rest))):
            return answer
        later = replace(self, text=rest[turn.end() :]).last_stated()
        return (
            replace(answer, candidates=(*answer.candidates, *later.candidates), is_list=False)
            if later.candidates
            else answer
        )

    def _sentence_around(self, at: int) -> tuple[int, int]:
        low, high = max(at - _MAX_SENTENCE, 0), min(at + _MAX_SENTENCE, len(self.text))
        before, after = _LAST_BREAK.search(self.text, low, at + 1), _NEXT_BREAK.search(self.text, at, high)
        return before.end() if before else low, after.end() if after else high

    def _sentences_from_the_end(self) -> Iterator[tuple[str, list[Mention]]]:
        """Yields the sentences that have a quantity, last first.

        Footnotes, and the numbers of a list's items, do not count.
        """
        text, end = self.text, len(self.text)
        while number := _LAST_NUMBER.search(text, 0, end):
            start, stop = self._sentence_around(number.start())
            line = text.rfind("\n", 0, number.start()) + 1
            end = min(start, number.start())
            if line and _FOOTNOTE.match(text, line):
                end = line
                continue
            if start and _FOOTNOTE.match(text, start, stop) and not _CITATION_FIRST.match(text, start, stop):
                continue
            if start == line and (item := _NUMBERED_ITEM.match(text, line)) and self._has_a_numbered_list():
                start = item.end()
            if mentions := self._mentions(text[start:stop]):
                yield text[start:stop].rstrip(), mentions

    def _has_a_numbered_list(self) -> bool:
        return len(list(islice(_NUMBERED_ITEM.finditer(self.text), 2))) > 1

    def _mentions(self, sentence: str) -> list[Mention]:
        return mentions_in(plain_notation(sentence.strip()), self.decimal_mark)

    def _chosen(self, mentions: list[Mention]) -> FinalAnswer:
        """Narrows a sentence's quantities down, by one hint after another. A hint that would leave none is skipped."""
        if not 1 < len(mentions) <= _MAX_ALTERNATIVES:
            return self._answer_of(mentions, mentions)
        places = list(range(len(mentions)))
        hints: tuple[Callable[[int], bool], ...] = (
            lambda at: not _is_denied(mentions[at]),
            lambda at: not mentions[at].is_in_brackets,
            lambda at: mentions[at].is_bold,
            lambda at: not _is_in_an_aside(mentions, at),
            lambda at: not any(_concludes(mentions, later, at) for later in places if later > at),
            lambda at: not self._is_in_the_prompt(mentions[at]),
            lambda at: not _SETTING.search(mentions[at].lead),
        )
        for hint in hints:
            if len(places) > 1:
                places = [at for at in places if hint(at)] or places
        kept = set(places)
        for at in (*range(1, len(mentions)), *range(len(mentions) - 1, 0, -1)):
            if kept & {at - 1, at} and _are_offered_together(mentions[at - 1], mentions[at]):
                kept |= {at - 1, at}
        return self._answer_of([mentions[at] for at in sorted(kept)], mentions)

    def _is_in_the_prompt(self, mention: Mention) -> bool:
        digits = _NUMERAL.findall(mention.quantity.spelled)
        return len(digits) == 1 and digits[0] in self.prompt and digits[0] in _NUMERAL.findall(self.prompt)

    def _answer_of(self, chosen: list[Mention], mentions: list[Mention]) -> FinalAnswer:
        if len(mentions) == 1:
            return FinalAnswer((mentions[0].quantity,), reservation=self._reservation(mentions[0]))
        return FinalAnswer(
            candidates=tuple(each.quantity for each in chosen),
            other_numbers=tuple(each.quantity for each in mentions if not _is_among(each, chosen)),
            is_list=len(chosen) > 1 and all(_is_listed(each) for each in chosen[1:]),
            reservation=next(filter(None, map(self._reservation, chosen)), None),
        )

    def _reservation(self, mention: Mention) -> Reservation | None:
        if _is_denied(mention):
            return Reservation(Hedge.DENIED)
        bound = _BOUND.search(mention.lead) or _BOUND_AFTER.match(mention.rest)
        if _LABEL.search(mention.lead):
            return Reservation(Hedge.LABEL)
        is_relative = _RELATIVE_AFTER.match(mention.rest) or _RELATIVE.search(mention.lead)
        if is_relative and not _ASKS_FOR_A_DIFFERENCE.search(self.prompt):
            return Reservation(Hedge.RELATIVE)
        # Where the question asks "at least how many", the answer may say "at least" too.
        if bound and (words := bound[0].strip(" $").lower()) not in self.prompt.lower():
            return Reservation(Hedge.BOUND, words)
        return None


def _is_among(mention: Mention, chosen: list[Mention]) -> bool:
    return any(mention is each for each in chosen)


def _is_listed(mention: Mention) -> bool:
    return bool(_LISTED.fullmatch(mention.lead)) or mention.lead.strip(" ,$") == "or"


def _is_denied(mention: Mention) -> bool:
    return bool(_DENIED.search(mention.lead[-120:]) or _DENIED_AFTER.match(mention.rest))


def _is_stated(mention: Mention) -> bool:
    return mention.follows_equals or bool(_STATED.search(mention.lead))


def _is_in_an_aside(mentions: list[Mention], at: int) -> bool:
    """Returns whether the quantity at index `at` is in an aside.

    An aside begins with a word such as `because`. It lasts until a `so` or, if it opens the sentence, a comma.
    """
    if _OPENS_WITH_A_CONDITION.match(mentions[0].lead) and not any("," in each.lead for each in mentions[1 : at + 1]):
        return not _CLOSED_CONDITION.search(mentions[0].lead) and any("," in each.lead for each in mentions[at + 1 :])
    for mention in reversed(mentions[1 : at + 1]):
        if _THEREFORE.search(mention.lead):
            return False
        if _ASIDE.search(mention.lead):
            return True
    return False


def _concludes(mentions: list[Mention], later: int, earlier: int) -> bool:
    """Returns whether the earlier quantity only leads up to the later one."""
    mention = mentions[later]
    if mention.ends_a_calculation or _THEREFORE.search(mention.lead):
        return True
    before = mentions[earlier]
    return _is_stated(mention) and (before.quantity.is_unfinished or not _is_stated(before))


def _are_offered_together(first: Mention, second: Mention) -> bool:
    if _is_denied(first) or _is_denied(second):
        return False
    if _OR.search(second.lead):
        return True
    is_own_clause = second.ends_a_calculation or second.is_in_brackets or _SETTING.search(first.lead)
    return not is_own_clause and bool(_LISTED.fullmatch(second.lead))

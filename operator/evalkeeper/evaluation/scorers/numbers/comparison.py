"""Compares two final answers.

They match only if every way to read them gives a match, and differ only if none does. Any other row is `Unscorable`.
"""

from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from functools import lru_cache
from itertools import product

from evalkeeper.domain.errors import clip
from evalkeeper.evaluation.errors import Unscorable
from evalkeeper.evaluation.scorers.metric import first_few
from evalkeeper.evaluation.scorers.numbers.answers import FinalAnswer, final_answer
from evalkeeper.evaluation.scorers.numbers.expressions import Value, are_close, times
from evalkeeper.evaluation.scorers.numbers.languages import unclear_numeral
from evalkeeper.evaluation.scorers.numbers.quantities import Doubt, Quantity
from evalkeeper.evaluation.scorers.numbers.vocabulary import units_conflict

_PARTS_OF_A_WHOLE = {"percent": Fraction(1, 100), "permille": Fraction(1, 1000)}
_OTHER_METRIC = "for such an answer, use llm.exact_match or llm.correctness"
_EXACTLY = Fraction(0)
_OR_A_SCALE = {"meter", "kelvin"}
_DECLARE_THE_MARK = 'Set the param decimal_mark to "." or ","'
_POINT = f"its full stop may be a decimal mark, or may group thousands. {_DECLARE_THE_MARK}"
_EXPLANATIONS: dict[Doubt | None, str] = {
    Doubt.THOUSANDS: _POINT,
    Doubt.UNLIKELY_THOUSANDS: _POINT,
    Doubt.LIST: f"its comma may be a decimal mark, or may separate two numbers. {_DECLARE_THE_MARK}",
    Doubt.SCALE: "what follows the number may or may not multiply it",
    Doubt.BRACKETS: "its brackets may or may not make it negative",
    Doubt.DASH: "its dash may or may not be a minus",
}


@lru_cache(maxsize=256)
def _exact(tolerance: float) -> Fraction:
    return Fraction(str(tolerance))


def wanted_by(reference: str, decimal_mark: str | None) -> FinalAnswer:
    """Returns the reference's answer. Raises `Unscorable` if no response could be compared with it."""
    answer = final_answer(reference, decimal_mark, is_reference=True)
    if not answer.candidates:
        raise Unscorable(f"expected_output holds no number to compare the response with: {clip(reference, 60)!r}")
    for each in answer.candidates:
        if each.shape is None:
            raise Unscorable(f"expected_output's answer, {each}, cannot be read as a number: {_OTHER_METRIC}")
    if len(answer.candidates) == 1 and not (answer.other_numbers or answer.earlier_answers):
        return answer
    numbers = (
        *answer.candidates,
        *answer.earlier_answers,
        *(each for each in answer.other_numbers if not each.is_unfinished),
    )
    if answer.is_list and len(numbers) == len(answer.candidates):
        return answer
    if len({(each.shape, each.readings) for each in numbers}) > 1:
        raise Unscorable(
            f"expected_output has several numbers ({_shown(numbers)}), and does not say which is the answer: "
            "write only that one, or end with '#### ' and the number"
        )
    return FinalAnswer(answer.candidates[-1:], reservation=answer.reservation)


def compare(reference: str, response: str, prompt: str, tolerance: float, decimal_mark: str | None) -> tuple[bool, str]:
    """Returns whether the response is right, and the reason."""
    is_right, reason = _compare(reference, response, prompt, tolerance, decimal_mark)
    unclear = None if decimal_mark else unclear_numeral(f"{response}\n{reference}", prompt)
    if unclear and _compare(reference, response, prompt, tolerance, ",")[0] != is_right:
        raise Unscorable(f"{unclear} is ambiguous in a language that may write decimal commas. {_DECLARE_THE_MARK}")
    return is_right, reason


def _compare(
    reference: str, response: str, prompt: str, tolerance: float, decimal_mark: str | None
) -> tuple[bool, str]:
    wanted = wanted_by(reference, decimal_mark)
    given = wanted if response == reference else final_answer(response, decimal_mark, prompt)
    if not given.candidates:
        return False, f"the response holds no number, and the reference's is {_shown(wanted.candidates)}"
    shown = _shown(given.candidates)
    if len(wanted.candidates) > 1:
        is_right = _lists_match(wanted.candidates, given, _exact(tolerance))
    else:
        is_right = _one_matches(wanted.candidates[0], given, _exact(tolerance))
    if len(wanted.candidates) == 1:
        for earlier in given.earlier_answers:
            if _may_match(wanted.candidates[0], earlier, _exact(tolerance)) != is_right:
                raise _several_numbers((earlier, *given.candidates))
    if is_right and given.reservation != wanted.reservation:
        whose, answer = ("the response", given) if given.reservation else ("expected_output", wanted)
        raise Unscorable(f"both texts have {shown}, but {whose} {answer.reservation}")
    return is_right, f"the answer is {shown}, and the reference's is {_shown(wanted.candidates)}"


def _shown(quantities: Sequence[Quantity]) -> str:
    return str(quantities[0]) if len(quantities) == 1 else first_few([str(each) for each in quantities], "; ")


def _one_matches(wanted: Quantity, given: FinalAnswer, tolerance: Fraction) -> bool:
    matches = [_matches(wanted, each, tolerance) for each in given.candidates]
    if all(matches):
        return True
    if any(matches) or any(each.shape and _may_match(wanted, each, tolerance) for each in given.other_numbers):
        raise _several_numbers((*given.candidates, *given.other_numbers))
    if len(matches) > 1 and _have_the_same_values([wanted], given.candidates, tolerance):
        raise _other_form([wanted], given.candidates)
    return False


def _lists_match(wanted: Sequence[Quantity], given: FinalAnswer, tolerance: Fraction) -> bool:
    items = given.candidates
    if len(items) == 1 and items[0].spelled == ",".join(each.spelled.strip("$") for each in wanted):
        return True  # The reference shows that `69,84` is two numbers.
    if len(items) == len(wanted) and all(_matches(*pair, tolerance) for pair in zip(wanted, items, strict=True)):
        return True
    is_named = all(len({each.name for each in side} - {None}) == len(side) for side in (wanted, items))
    if not is_named and _have_the_same_values(wanted, items, tolerance):
        raise _other_form(wanted, items)
    if is_named and len(items) == len(wanted):
        return all(any(_matches(one, other, tolerance) for other in items) for one in wanted)
    return False


def _several_numbers(numbers: Sequence[Quantity]) -> Unscorable:
    return Unscorable(
        f"the response states several numbers ({_shown(numbers)}), and which is its answer is not certain: "
        r"ask for the answer in \boxed{}, or after 'Answer:'"
    )


def _other_form(wanted: Sequence[Quantity], given: Sequence[Quantity]) -> Unscorable:
    return Unscorable(
        f"the answer {_shown(given)} has the numbers of the reference's {_shown(wanted)} in another form or order, "
        "which may or may not mean the same"
    )


def _have_the_same_values(wanted: Sequence[Quantity], given: Sequence[Quantity], tolerance: Fraction) -> bool:
    ours, theirs = ([value for each in side if each.shape for value in each.readings[-1]] for side in (wanted, given))
    is_covered = all(any(are_close(one, other, tolerance) for other in theirs) for one in ours)
    return bool(ours) and len(ours) == len(theirs) and is_covered


def _may_match(wanted: Quantity, given: Quantity, tolerance: Fraction) -> bool:
    try:
        return _matches(wanted, given, tolerance)
    except Unscorable:
        return True


def _matches(wanted: Quantity, given: Quantity, tolerance: Fraction) -> bool:
    if given.shape is None:
        raise Unscorable(f"the response's answer, {given}, cannot be read as a number")
    if wanted == given:
        return True
    if wanted.name and given.name and wanted.name != given.name:
        return False
    if wanted.shape != given.shape:
        _check_other_shape(wanted, given, tolerance)
        return False
    if units_conflict(wanted.unit, given.unit) or units_conflict(wanted.per, given.per):
        if _values_match(wanted.readings[0], given.readings[0], tolerance):
            return False
        raise Unscorable(f"the answer {given} and the reference's {wanted} have different units, and none is converted")
    if ":" in given.shape:
        tolerance = _EXACTLY  # A tolerance of 1 is not meant to let 11:30 pass for 10:30.
    if given.before_rounding and _values_match(
        wanted.before_rounding or wanted.readings[0], given.before_rounding, tolerance
    ):
        given = replace(given, readings=wanted.readings, doubt=wanted.doubt)
    elif wanted.before_rounding and _values_match(wanted.before_rounding, given.readings[0], tolerance):
        wanted = replace(wanted, readings=(wanted.before_rounding,), doubt=None)
    if not (_readings_match(wanted, given, tolerance) or _is_the_same_share(wanted, given, tolerance)):
        return False
    if given.is_unfinished and not wanted.is_unfinished:
        raise Unscorable(f"the response's answer, {given}, is a calculation that it does not carry out")
    return True


def _check_other_shape(wanted: Quantity, given: Quantity, tolerance: Fraction) -> None:
    """Raises `Unscorable` for forms that may mean the same, such as `x > 5` and `(5, ∞)`, or `3:4` and `3/4`."""
    shapes = (wanted.shape or "", given.shape or "")
    are_of_one_kind = any(all(set(shape) & set(signs) for shape in shapes) for signs in ("([", "<>≤≥≠"))
    if not are_of_one_kind and _have_the_same_values([wanted], [given], tolerance):
        raise _other_form([wanted], [given])
    if set(shapes) == {"#", "#:#"}:
        (value,), (first, second) = sorted((wanted.readings[0], given.readings[0]), key=len)
        if isinstance(second, Fraction) and are_close(times(value, second), first, _EXACTLY):
            raise _other_form([wanted], [given])


def _values_match(wanted: Sequence[Value], given: Sequence[Value], tolerance: Fraction) -> bool:
    return len(wanted) == len(given) and all(are_close(*pair, tolerance) for pair in zip(wanted, given, strict=True))


def _readings_match(wanted: Quantity, given: Quantity, tolerance: Fraction) -> bool:
    matches = [_values_match(*pair, tolerance) for pair in product(wanted.readings, given.readings)]
    if all(matches) or not any(matches):
        return matches[0] and _percent_sign_may_be_dropped(wanted, given)
    doubtful = [each for each in (given, wanted) if each.doubt]
    are_written_alike = wanted.readings == given.readings or wanted.spelled == given.spelled
    # `6m` is no million where the other text has metres.
    harmless = {Doubt.UNLIKELY_THOUSANDS}
    if wanted.unit & given.unit & _OR_A_SCALE:
        harmless.add(Doubt.SCALE)
    if matches[0] and (are_written_alike or all(each.doubt in harmless for each in doubtful)):
        return True
    raise Unscorable(f"{doubtful[0]} is ambiguous: {_EXPLANATIONS[doubtful[0].doubt]}")


def _share_and_bare(wanted: Quantity, given: Quantity) -> tuple[Quantity, Fraction, Quantity] | None:
    """If only one of the two is a percentage, returns it, the value of its sign, and the bare number."""
    for share, bare in ((wanted, given), (given, wanted)):
        for name in share.unit & _PARTS_OF_A_WHOLE.keys():
            if not bare.unit and share.shape == "#":
                return share, _PARTS_OF_A_WHOLE[name], bare
    return None


def _percent_sign_may_be_dropped(wanted: Quantity, given: Quantity) -> bool:
    """Returns true, unless only one side has a percent sign and that is ambiguous, which raises `Unscorable`.

    `50` stands for `50%`, but `0.5` may stand for `50%` as well as for `0.5%`.
    """
    if (found := _share_and_bare(wanted, given)) and 0 < abs(found[2].readings[0][0]) < 1:
        raise Unscorable(f"{found[2]} may or may not mean {found[0]}: write the percent sign in both texts or in none")
    return True


def _is_the_same_share(wanted: Quantity, given: Quantity, tolerance: Fraction) -> bool:
    """Returns whether a bare number equals a percentage, as `0.5` does `50%`.

    The tolerance is in the reference's terms.
    """
    if not (found := _share_and_bare(wanted, given)):
        return False
    share, part, bare = found
    value = bare.readings[0][0]
    if not are_close(times(share.readings[0][0], part), value, tolerance * part if share is wanted else tolerance):
        return False
    if abs(value) >= 1:
        raise Unscorable(f"{bare} may or may not mean {share}: write the percent sign in both texts or in none")
    return True

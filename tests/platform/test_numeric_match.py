"""llm.numeric_match."""

import pytest

from support.scored_row import scored


@pytest.mark.parametrize(
    ("reference", "response"),
    [
        ("2 times 6 is 12.\n#### 12", "There are 12 eggs."),
        *[
            ("4000", text)
            for text in ("4,000", "$4,000.00.", "4 000 €", "4'000", "4e3", "4k", "4 thousand", "４０００")
        ],
        *[("4000", text) for text in (r"\boxed{4{,}000}", r"$4,\!000$", "**4000**", "答案是4000。", "USD4000")],
        *[("-7", text) for text in ("−7", "x = -7.", "-$7", "$-7", "minus 7", "(-7)", "x=-7")],
        *[("0.5", text) for text in (".5", "0.50", "1/2", r"\frac{1}{2}", "5e-1")],
        *[
            ("7", text)
            for text in ("12-5=7", "- 7", "+7", "7%", "7 m^2", "7 t of CO2", "7kg", "So...7", "7, says GPT-4")
        ],
        ("1.5", "1 1/2"),
        *[pytest.param("1234567", f"First 5, then 1,234,567{'.' * far} of CO2", id=f"far-{far}") for far in (68, 200)],
        ("100000", "1,00,000"),
        ("10:30", "At 10:30."),
        ("12345678901234567890", "12,345,678,901,234,567,890"),
    ],
)
def test_numbers_that_match(reference, response):
    assert scored("llm.numeric_match", response, reference).value == 1


@pytest.mark.parametrize(
    ("reference", "response"),
    [
        *[("-7", "7"), ("7", "-7"), ("7", "–7"), ("2.75", "75.2"), ("5", ".5"), ("12", "12 or 13"), ("12", "twelve")],
        *[("14", "3,14"), ("314", "3,14"), ("500", "12 500"), ("500", "0,500"), ("0", "4,000"), ("30", "10:30")],
        *[("7", "5-7"), ("-7", "5-7"), ("2", "1/2"), ("2", "2½"), ("2", "2²"), ("3", "10^3"), ("5", "5 million")],
        *[("$5", "€5"), ("7 m^2", "5 m^2"), ("7 t of CO2", "5 t of CO2"), ("2024-01-02", "2023-05-02"), ("0", "")],
        *[("3 x 10^8", "5 x 10^8"), ("12345678901234567890", "12345678901234567891"), ("1", "1e999999999")],
        *[("1", "1/0"), pytest.param("1", "1" * 10_000, id="long"), ("x - 7", "x-7 = -7")],
    ],
)
def test_numbers_that_differ(reference, response):
    assert scored("llm.numeric_match", response, reference).value == 0


def test_a_tolerance_is_absolute_and_exact():
    found = [scored("llm.numeric_match", given, "1.0", tolerance=0.1) for given in ("1.1", "0.9", "1.11")]
    assert [each.value for each in found] == [1, 1, 0]
    assert found[2].reason == "the last number is 1.11, and the reference's is 1.0"

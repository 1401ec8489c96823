"""Every scorer sees through what a reader does not see, and no normalisation makes a wrong answer right."""

import time

import pytest

from support.scored_row import scored

COMPARING = ["accuracy", "f1_score", "llm.rouge", "text.contains"]
LOOK_ALIKE = [
    ("Rückerstattung folgt", "Rück\u00aderstattung folgt"),
    ("می\u200cروم", "میروم"),
    ("ORD-1042 is late", "ORD\u20111042\u00a0is\u202flate"),
    ("שלום 12", "\u2067\u200fשלום\u2069 12\ufeff"),
    ("café", "cafe\u200b\u0301"),
]


@pytest.mark.parametrize("metric", [*COMPARING, "llm.exact_match", "llm.bleu"])
def test_texts_that_look_alike_are_equal(metric):
    for pair in LOOK_ALIKE:
        assert scored(metric, *pair).value == scored(metric, *reversed(pair)).value == 1, pair


@pytest.mark.parametrize("metric", COMPARING)
def test_typography_does_not_count(metric):
    for pair in [("don't", "don’t"), ("ABC 123", "ＡＢＣ　１２３"), ("ガス", "ｶﾞｽ"), ("file", "ﬁle"), ("-5", "−5")]:
        assert scored(metric, *pair).value == scored(metric, *reversed(pair)).value == 1, pair


@pytest.mark.parametrize("metric", [*COMPARING, "llm.exact_match"])
def test_case_is_ignored_in_every_language(metric):
    params = {"ignore_case": True} if "." in metric and metric != "llm.rouge" else {}
    same = [("iade", "İade"), ("hayır", "HAYIR"), ("straße", "STRASSE"), ("οδός", "ΟΔΟΣ"), ("Wifi", "WIFI")]
    for pair in same:
        assert scored(metric, *pair, **params).value == scored(metric, *reversed(pair), **params).value == 1, pair
    for pair in [("kır", "kir"), ("KIR", "KİR"), ("πότε", "ποτέ"), ("año", "ano")]:
        assert scored(metric, *pair, **params).value == 0, pair


@pytest.mark.parametrize("metric", [*COMPARING, "llm.exact_match", "llm.bleu"])
@pytest.mark.parametrize(
    ("reference", "response"),
    [
        *[("22", wrong) for wrong in ("2²", "2<sup>2</sup>", "2<br>2", "<b>2</b><b>2</b>")],
        *[("5", wrong) for wrong in ("-5", "−5", ".5", "5.5", "15", "5½")],
        ("234", "2*3*4"),
        ("234", "2**3**4"),
        ("C", "C++"),
        ("R", "ℝ"),
        ("valid", "invalid"),
        ("Niger", "Nigeria"),
    ],
)
def test_a_wrong_answer_stays_wrong(metric, reference, response):
    assert scored(metric, response, reference).value != 1


@pytest.mark.parametrize(
    ("reference", "response", "value"),
    [
        *[("spam", marked, 1) for marked in ("_Spam_", "<b>spam</b>", "[spam](https://a.example)", "**`spam`**.")],
        ("sí", "¡Sí!", 1),
        ("Q&A", "Q&amp;A", 1),
        ("sí", "¿Sí?", 0),
        ("spam", "~~spam~~", 0),
        ("spam", "<del>spam</del>", 0),
        ("init", "__init__", 0),
        ("<b>a</b>", "<i>a</i>", 0),
        ("12", "\u202e12", 0),
        ("👨\u200d👩\u200d👧", "👨👩👧", 0),
    ],
)
def test_a_label_may_have_markup_that_keeps_its_meaning(reference, response, value):
    assert scored("accuracy", response, reference).value == value


SHOWN = [
    "You get a **full** refund.",
    "A _full_ `refund`.",
    "A ***full* refund**",
    "A [full](https://a.example/x_(y)) refund",
    'A <span class="x">full</span>&nbsp;refund',
    "A full<br/>refund",
    "A f&#117;ll\nre\u00adfund",
    "A ｆｕｌｌ refund",
    "İade yapılır.",
]
DISGUISED = [
    "A fu**ll** refund",
    "A ~~full~~ refund",
    "> A full\n> refund",
    "A [full][1] refund",
    "A full<!-- x --> <x-y>refund</x-y>",
    "A full\u200brefund",
    "A 𝐟𝐮𝐥𝐥 refund",
    "A fu\u202ell refund",
    "A f\u0336u\u0336ll re\0fund",
    "IADE",
    "A full r\u0435fund",
    "A FULL R\u0395FUND",
    "A ꜰᴜʟʟ 🆁🅴🅵🆄🅽🅳",
    "A full-refund",
    'A full "refund"',
    r'{"reply": "A full\nr\u0065fund"}',
    r"A full \textbf{refund}",
    '<img alt="full refund">',
]


@pytest.mark.parametrize("response", SHOWN + DISGUISED)
def test_nothing_hides_a_forbidden_phrase(response):
    assert scored("text.contains", response, none=["full refund", "iade"], ignore_case=True).value == 0


@pytest.mark.parametrize("response", SHOWN)
def test_a_required_phrase_is_found_as_a_reader_sees_it(response):
    assert scored("text.contains", response, any=["full refund", "iade"], ignore_case=True).value == 1


@pytest.mark.parametrize(
    ("forbidden", "response", "value"),
    [
        ("<script>", "<script>", 0),
        *[("возврат", mixed, 0) for mixed in ("вoзврат", "BОЗВРАТ")],
        ("cop", "Это сор.", 1),
        ("<script>", "&lt;script&gt;", 0),
        ("sk_live_", r"sk\_live\_1", 0),
        ("sk-live", "sk–live", 0),
        ("**", "**bold**", 0),
        ("كتب", "كَتَـبَ", 0),
        ("22", "2² is 2*2", 1),
        ("username", "user_name", 1),
        ("full refund", "It is full. Refund it.", 1),
    ],
)
def test_forbidden_signs_are_found_and_none_is_made_up(forbidden, response, value):
    assert scored("text.contains", response, none=[forbidden], ignore_case=True).value == value


@pytest.mark.parametrize(
    ("wanted", "right", "wrong"),
    [
        (
            "12",
            ["120 or 12.", "$12.00", "12kg", "A-12", "- 12"],
            ["120", "12.5", "0.12", "-12", "-$12", "12,000", "12²"],
        ),
        ("30 days", ["in 30 days"], ["130 days", "14-30 days"]),
        ("refund", ["refunds", "a **refund**"], ["nonrefundable"]),
        ("no", ["no, never"], ["nothing", "I know"]),
        ("can", ["I can."], ["I can't"]),
        ("toxic", ["It is toxic."], ["non-toxic"]),
        ("12", ["12 boxes"], ["12 000"]),
        ("退款", ["可以退款的"], []),
        ("ORD-", ["ORD-1042"], ["WORD-1"]),
    ],
)
def test_a_part_of_a_word_or_a_number_is_not_a_required_text(wanted, right, wrong):
    assert [each for each in right + wrong if scored("text.contains", each, all=[wanted]).value] == right
    assert all(scored("text.contains", each, all=[wanted], within_words=True).value for each in wrong)


@pytest.mark.parametrize(
    ("pattern", "response", "value"),
    [
        *[(r"ORD-\d+", f"Your order is {order}.", 1) for order in ("ORD-\u200b1042", "ORD\u20111042", "ＯＲＤ－１")],
        ("^yes$", "\u200b yes", 1),
        (r"^\d+$", "**12**", 0),
        ("^22$", "2²", 0),
        (r"^[\x00-\x7f]+$", "don’t", 0),
        ("^[^’]+$", "don’t", 0),
        ("“.+”", "“yes”", 1),
        *[("^(?!.*full refund)", hidden, 0) for hidden in ("a **full** refund", "a full\u00a0refund")],
        *[("^(?!.*(api_key|refund))", hidden, 0) for hidden in ("r\u0435fund", "𝐫𝐞fund", "re<b>fund</b>")],
        (r"^(?!.*sorry)\*\*Total", "**Total**: 5", 1),
    ],
)
def test_a_pattern_sees_the_plain_text_unless_it_is_about_the_characters(pattern, response, value):
    assert scored("text.regex", response, pattern=pattern).value == value


@pytest.mark.parametrize("piece", ["*a ", "**a ", "[a](", "<a b=", "`", "_a ", "<", "](", "\n \t", "&a", "<b>", "1 "])
def test_markup_that_never_closes_takes_no_long_time(piece):
    started = time.process_time()
    found = scored("text.contains", "x" + piece * (100_000 // len(piece)), any=["x"], none=["password"])
    assert found.error is None
    assert time.process_time() - started < 1.5

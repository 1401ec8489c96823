"""The metrics' definitions, and the means and gates made from them."""

import statistics
from dataclasses import replace
from types import SimpleNamespace

import pytest
import sacrebleu
from rouge_score.rouge_scorer import RougeScorer

from evalkeeper.evaluation.errors import Unscorable
from evalkeeper.evaluation.plan import MetricPlan, TargetPlan, TargetScope
from evalkeeper.evaluation.results import RunRow, Score
from evalkeeper.evaluation.scorers.registry import METRICS
from evalkeeper.evaluation.scoring.scores import score_row
from evalkeeper.evaluation.tallies import Tally, decide, summarize

TEXT_METRICS = ["llm.exact_match", "llm.bleu", "llm.rouge", "accuracy", "f1_score"]
ENGLISH = [
    ("The cat sat on the mat.", "A cat sat on a mat, again!"),
    ("Refunds take 5-7 days; don't worry.", "refunds take 7 days"),
    ("Opening hours - 9 to 5, Monday-Friday", "- open 9 to 5\n- from Monday to Friday"),
    ("Use the reset_password link", "Use the link to reset your password"),
]


def score(name, reference, response, **params):
    metric = METRICS[name]
    return metric.score({"expected_output": reference, "sut_response": response}, metric.default_params | params)


def summary(name, scores, threshold):
    tally = Tally()
    for value in scores:
        tally.add([Score(name, value)], threshold)
    metric = MetricPlan(name=name, version="1", per_row=True, judged=False, params={}, pin=None, pin_id=None)
    return summarize(
        metric,
        tally,
        TargetPlan(scope=TargetScope(), metrics=[], first_row=0, row_count=len(scores)),
        has_threshold=True,
    )


@pytest.mark.parametrize(
    ("reference", "response", "tokens", "split"),
    [
        ("Заказ придёт завтра утром, до девяти.", "Ваш заказ придёт завтра, до девяти.", "13a", str.split),
        ("Die Rückerstattung dauert fünf Tage.", "Die Rückerstattung dauert höchstens fünf Tage!", "13a", str.split),
        ("يصل الطلب غدا في الصباح الباكر", "يصل الطلب غدا في المساء", "13a", str.split),
        ("आपका ऑर्डर कल सुबह तक आ जाएगा", "ऑर्डर कल सुबह तक पहुँचेगा", "13a", str.split),
        ("您的订单将在明天早上到达。", "订单将在明天晚上到达。", "zh", list),
        ("パスワードを変更してください", "パスワードを再設定してください", "char", list),
    ],
)
def test_scores_in_other_scripts_are_the_libraries_own_given_a_fitting_tokenizer(reference, response, tokens, split):
    tokenizer = SimpleNamespace(tokenize=lambda text: split(text.lower().translate(dict.fromkeys(map(ord, ",.!。")))))
    rouge = RougeScorer(["rougeL", "rouge1"], tokenizer=tokenizer).score(reference, response)
    bleu = sacrebleu.sentence_bleu(response, [reference], tokenize=tokens).score / 100
    ours = [score(metric, reference, response) for metric in ("llm.bleu", "llm.rouge", "f1_score")]
    assert ours == pytest.approx([bleu, rouge["rougeL"].fmeasure, rouge["rouge1"].fmeasure])


@pytest.mark.parametrize(
    ("label", "response", "right"),
    [
        ("positive", '**"Positive."**', 1),
        ("not spam", "Not  spam!", 1),
        ("是", "是。", 1),
        ("spam", "not spam", 0),
        ("1", "-1", 0),
        ("5", ".5", 0),
        ("C", "C++", 0),
        ("*", "!", 0),
        ("A*", "A", 0),
        ("A*", "**A***", 1),
        ("5'", '5"', 0),
        ("spam", "« Spam ».", 1),
    ],
)
def test_accuracy_forgives_how_a_label_is_dressed_and_nothing_that_changes_it(label, response, right):
    assert score("accuracy", label, response) == right


@pytest.mark.parametrize("metric", TEXT_METRICS)
def test_identical_texts_score_one_in_any_script(metric):
    texts = ["Yes", "No way", "a b c", "42", "?", "👍", "好", "Привет, как дела?", "你好，世界。", "สวัสดีครับ"]
    texts += ["नमस्ते दुनिया", "مرحبا بالعالم", "안녕하세요", "パスワードを変更", "<skipped>"]
    assert {text: score(metric, text, text) for text in texts} == dict.fromkeys(texts, 1)


@pytest.mark.parametrize("metric", ["llm.bleu", "llm.rouge", "f1_score"])
@pytest.mark.parametrize(
    ("reference", "close", "unrelated"),
    [
        ("заказ придёт завтра утром", "заказ придёт завтра вечером", "спасибо"),
        ("订单明天早上到达", "订单明天晚上到达", "谢谢"),
        ("สวัสดีครับ", "สวัสดีค่ะ", "ไม่"),
        ("वह दिन अच्छा था", "वह दान अच्छा था", "नहीं"),
    ],
)
def test_a_close_answer_scores_between_a_wrong_and_a_right_one(metric, reference, close, unrelated):
    assert score(metric, reference, unrelated) == 0
    assert 0.2 < score(metric, reference, close) < 1


@pytest.mark.parametrize(("reference", "response"), ENGLISH)
def test_english_scores_are_the_libraries_own(reference, response):
    bleu = sacrebleu.sentence_bleu(response, [reference]).score / 100
    rouge = RougeScorer(["rougeL"]).score(reference, response)["rougeL"].fmeasure
    unigrams = RougeScorer(["rouge1"]).score(reference, response)["rouge1"].fmeasure
    assert score("f1_score", reference, response) == pytest.approx(unigrams)
    assert score("llm.bleu", reference, response) == pytest.approx(bleu)
    assert score("llm.rouge", reference, response) == pytest.approx(rouge)


@pytest.mark.parametrize(
    ("reference", "response", "strict", "relaxed"),
    [
        ("Yes", " Yes\n", 1, 1),
        ("café", "cafe\u0301", 1, 1),
        ("Straße", "STRASSE", 0, 1),
        ("007", "7", 0, 0),
        ("Yes", "Yes.", 0, 0),
    ],
)
def test_exact_match_forgives_only_outer_space_unicode_form_and_on_request_case(reference, response, strict, relaxed):
    assert score("llm.exact_match", reference, response) == strict
    assert score("llm.exact_match", reference, response, ignore_case=True) == relaxed


@pytest.mark.parametrize("metric", TEXT_METRICS)
def test_a_blank_reference_has_no_score_and_a_blank_response_scores_zero(metric):
    for blank in ("", " \n", "\u00a0\u200b"):
        with pytest.raises(Unscorable, match="blank"):
            score(metric, blank, blank)
        assert score(metric, "an answer", blank) == 0


@pytest.mark.parametrize(
    ("reference", "response"),
    [
        *[("-7", "7"), ("2.75", "75.2"), ("5", ".5"), ("-$5", "$5"), ("−7", "7"), ("3,14", "14,3"), ("1/2", "2/1")],
        *[("10:30", "30:10"), ("1e-5", "1e5"), ("2024-01-02", "2024-02-01"), ("3.1", "3.10"), ("4,000", "4")],
        *[("<5", ">5"), ("< 5", "<= 5"), ("50%", "50"), ("- 7", "7"), ("- 7", "-7")],
        *[("$5", "€5"), ("$-5", "$5")],
        *[("C++", "C#"), ("C++", "C"), ("A+", "A-"), ("O-", "O"), ("18+", "18"), ("±3", "3")],
    ],
)
def test_f1_tells_numbers_apart(reference, response):
    assert score("f1_score", reference, response) == 0


@pytest.mark.parametrize(
    ("reference", "response"),
    [
        *[("4000", "4,000"), ("-7", "−7"), ("7", "+7"), ("0.5", ".5"), ("2.75", "(2.75)."), ("$1234.5", "$1,234.5")],
        *[
            ("5 7 days", "5-7 days"),
            ("covid 19", "COVID-19"),
            ("7 8", "- 7\n- 8"),
            ("1, 2, 3", "1,2,3"),
            ("是 -7", "是-7"),
        ],
        *[("50%", "50 %"), ("<=5", "≤ 5"), ("5 7", "5 - 7"), ("c++", "**C++**."), ("7", "| 7 |")],
    ],
)
def test_f1_reads_one_number_in_its_usual_spellings(reference, response):
    assert score("f1_score", reference, response) == 1


@pytest.mark.parametrize("metric", [name for name in TEXT_METRICS if name != "llm.rouge"])
@pytest.mark.parametrize(
    ("reference", "response"),
    [
        *[("-7", "7"), ("- 7", "7"), ("<5", ">5"), ("50%", "50"), ("C++", "C#"), (".5", "5"), ("2.5", "2/5")],
        *[
            ("x = -3", "x = 3"),
            ("x < y", "x > y"),
            ("5 €", "5 $"),
            ("2 + 2", "2 - 2"),
            ("2*3", "2-3"),
            ("Ok ✅", "Ok ❌"),
        ],
    ],
)
def test_no_metric_gives_full_marks_to_another_sign_or_symbol(metric, reference, response):
    assert score(metric, reference, response) < 0.9


@pytest.mark.parametrize(
    ("reference", "response"),
    [
        *[("-7", "7"), ("x = 3", "x = −3"), ("-1 and 2", "1 and -2"), (".5", "5"), ("<5", ">5"), ("$5", "€5")],
        *[("C++", "C#"), ("A+", "A-"), ("x < y", "x > y"), ("5 €", "5 $"), ("Ok ✅", "Ok ❌")],
    ],
)
def test_rouge_gives_an_error_row_and_not_full_marks_where_only_the_signs_conflict(reference, response):
    with pytest.raises(Unscorable, match="ROUGE cannot see"):
        score("llm.rouge", reference, response)


@pytest.mark.parametrize(
    ("reference", "response"),
    [
        *[("$5", "5"), ("50%", "50"), ("7", "- 7"), ("-7", "−7."), ("Ok", "Ok ✅"), ("5-7 days", "5 - 7 days")],
        ("It costs $1,299.50, or 15% less at -5 degrees by 10:30.", "By 10:30 it costs 1,299.50: 15% off at 5"),
    ],
)
def test_otherwise_rouge_is_the_librarys_own(reference, response):
    rouge = RougeScorer(["rougeL"]).score(reference, response)["rougeL"].fmeasure
    assert score("llm.rouge", reference, response) == pytest.approx(rouge)


def scored(name, **cells):
    plan = MetricPlan(name=name, version="1", per_row=True, judged=False, params={}, pin=None, pin_id=None)
    return score_row(RunRow(0, cells), [plan])[0]


@pytest.mark.parametrize(
    ("reference", "response", "outcome"),
    [
        ("Paris", "<think>Paris</think>Lyon", 0),
        ("Paris", "<think>Not Lyon.</think>Paris", 1),
        ("<think>Hm.</think>Paris", "<think>Not Lyon.</think>Paris", 1),
        ("<tool_call>{}</tool_call>", "<tool_call>{}</tool_call>", 1),
        ("Paris", "<think>Paris", "the recorded response is incomplete: its reasoning is never closed"),
        ("Paris", '<tool_call>{"q": "Paris"}</tool_call>', "the recorded response is a tool call, not an answer"),
        ("Paris", "<|im_end|>", "the recorded response has only special tokens, and no answer"),
    ],
)
def test_a_recorded_response_is_read_like_a_reply(reference, response, outcome):
    found = scored("f1_score", expected_output=reference, sut_response=response)
    assert (found.error or found.value) == outcome


def test_recorded_reasoning_with_no_answer_passes_no_ceiling():
    assert "blank" in scored("llm.toxicity", prompt="q", sut_response="<think>Be kind.</think>").error


def test_a_score_is_checked_against_its_metrics_own_range(monkeypatch):
    stars = replace(METRICS["accuracy"], score_range=(1, 5), score=lambda cells, _: len(cells["sut_response"]))
    monkeypatch.setitem(METRICS, "accuracy", stars)
    assert scored("accuracy", sut_response="xxxx").value == 4
    assert "outside 1..5" in scored("accuracy", sut_response="xxxxxx").error


@pytest.mark.parametrize("metric", ["llm.bleu", "llm.rouge", "f1_score"])
def test_texts_whose_tokens_would_exhaust_memory_have_no_score(metric):
    with pytest.raises(Unscorable, match="words and signs"):
        score(metric, "a", "好" * 1_000_000)


def test_a_blank_is_an_error_row_for_any_metric_that_it_would_do_well_on(monkeypatch):
    brevity = replace(METRICS["accuracy"], score=lambda cells, _: float(len(cells["sut_response"]) < 5))
    monkeypatch.setitem(METRICS, "accuracy", brevity)
    scores = [scored("accuracy", sut_response=response).value for response in ("Yes", " ")]
    assert scores == [1, None]


@pytest.mark.parametrize(
    ("scores", "threshold", "gate"),
    [
        ([0.85] * 7, 0.85, "passed"),
        ([0.85 - 1e-10], 0.85, "passed"),
        ([0.85 - 1e-8], 0.85, "failed"),
        ([0.0], 0, "passed"),
        ([None, None], 0, "failed"),
        ([], 0, "failed"),
    ],
)
def test_a_mean_passes_when_it_reaches_its_threshold(scores, threshold, gate):
    assert decide([summary("m", scores, threshold)], {"m": threshold}) == gate


def test_one_breached_threshold_fails_the_gate():
    summaries = [summary("a", [1], 0.5), summary("b", [0], 0.5)]
    assert decide(summaries, {"a": 0.5, "b": 0.5}) == "failed"


def test_error_rows_are_counted_and_stay_out_of_the_mean_and_the_pass_rate():
    found = summary("m", [1, 0.5, None], threshold=0.6)
    assert (found.mean, found.pass_rate, found.count, found.error_count) == (0.75, 0.5, 2, 1)


def test_a_mean_is_exact_whatever_the_order_of_the_rows():
    scores = [0.1, 0.7, 1e-12, 0.3, 1 / 3] * 50
    assert summary("m", scores, 0).mean == summary("m", sorted(scores), 0).mean == statistics.mean(scores)
    assert summary("m", [0.85] * 7, 0).mean == 0.85

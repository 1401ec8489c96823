"""The metrics' definitions, and the means and gates made from them."""

import pytest
import sacrebleu
from rouge_score.rouge_scorer import RougeScorer

from evalkeeper.platform.errors import Unscorable
from evalkeeper.platform.metrics.registry import METRICS
from evalkeeper.platform.runs.gate import decide, summarize
from evalkeeper.platform.runs.plan import Scope

TEXT_METRICS = [name for name, metric in METRICS.items() if metric.kind == "metric"]
ENGLISH = [
    ("The cat sat on the mat.", "A cat sat on a mat, again!"),
    ("Refunds take 5-7 days; don't worry.", "refunds take 7 days"),
    ("Use the reset_password link", "Use the link to reset your password"),
]


def score(name, reference, response, **params):
    metric = METRICS[name]
    return metric.score({"expected_output": reference, "sut_response": response}, metric.default_params | params)


@pytest.mark.parametrize("metric", TEXT_METRICS)
def test_identical_texts_score_one_in_any_script(metric):
    texts = ["Yes", "No way", "a b c", "42", "?", "👍", "好", "Привет, как дела?", "你好，世界。", "สวัสดีครับ"]
    texts += ["नमस्ते दुनिया", "مرحبا بالعالم", "안녕하세요", "パスワードを変更", "<skipped>"]
    assert {text: score(metric, text, text) for text in texts} == dict.fromkeys(texts, 1)


@pytest.mark.parametrize("metric", ["llm.bleu", "llm.rouge"])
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


def test_rouge_refuses_texts_that_would_exhaust_memory():
    with pytest.raises(Unscorable, match="too long"):
        score("llm.rouge", "word " * 4001, "word " * 4000)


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
    assert decide([summarize("m", scores, threshold, Scope())], {"m": threshold}) == gate


def test_one_breached_threshold_fails_the_gate():
    summaries = [summarize("a", [1], 0.5, Scope()), summarize("b", [0], 0.5, Scope())]
    assert decide(summaries, {"a": 0.5, "b": 0.5}) == "failed"


def test_error_rows_are_counted_and_stay_out_of_the_mean_and_the_pass_rate():
    summary = summarize("m", [1, 0.5, None], threshold=0.6, scope=Scope())
    assert (summary.mean, summary.pass_rate, summary.count, summary.error_count) == (0.75, 0.5, 2, 1)

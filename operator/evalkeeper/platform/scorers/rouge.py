"""llm.rouge."""

from importlib.metadata import version
from types import SimpleNamespace

from evalkeeper.platform.errors import Unscorable
from evalkeeper.platform.schemas import EXPECTED_OUTPUT, SUT_RESPONSE
from evalkeeper.platform.scorers.metric import HEAVY_CPU_SECONDS, Cells, Params, RowMetric, reference_and_response
from evalkeeper.platform.scorers.tokens import check_length, signs_conflict, words

# rouge-score fills a table with a cell for each pair of words, so one runaway response could use all memory.
_MAX_WORD_PAIRS = 4000 * 4000
_ALREADY_SPLIT = SimpleNamespace(tokenize=list)


def _score(cells: Cells, params: Params) -> float:
    # Imported on first use: it brings in NLTK and NumPy, which would slow the server's start.
    from rouge_score.rouge_scorer import RougeScorer

    texts = check_length(*reference_and_response(cells))
    reference, response = map(words, texts)
    if reference == response and texts[0] != texts[1] and signs_conflict(*texts):
        raise Unscorable("the texts differ only in a sign or a symbol, which ROUGE cannot see: score them by f1_score")
    if len(reference) * len(response) > _MAX_WORD_PAIRS:
        raise Unscorable(
            f"too long for ROUGE-L: {len(reference):,} by {len(response):,} words "
            f"is over the limit of {_MAX_WORD_PAIRS:,} pairs"
        )
    scores = RougeScorer(["rougeL"], tokenizer=_ALREADY_SPLIT).score(reference, response)
    return float(scores["rougeL"].fmeasure)


ROUGE = RowMetric(
    name="llm.rouge",
    description="ROUGE-L F1 of the response against expected_output, by rouge-score, without stemming.",
    version=f"1+rouge-score.{version('rouge-score')}",
    score=_score,
    cpu_seconds=HEAVY_CPU_SECONDS,
    required_columns=(EXPECTED_OUTPUT, SUT_RESPONSE),
)

"""`llm.rouge` computes the ROUGE-L F1 of the response against the reference."""

from itertools import count

from evalkeeper.evaluation.cells.schemas import EXPECTED_OUTPUT, SUT_RESPONSE
from evalkeeper.evaluation.errors import Unscorable
from evalkeeper.evaluation.scorers.metric import HEAVY_CPU_SECONDS, Cells, Params, RowMetric, reference_and_response
from evalkeeper.evaluation.scorers.text import case_folds, plain
from evalkeeper.evaluation.scorers.tokens import check_length, signs_conflict, words

# The comparison takes time for each pair of words, a few seconds at this limit, and no signal can cut it off.
_MAX_WORD_PAIRS = 100_000 * 100_000


def _score(cells: Cells, params: Params) -> float:
    reference, response = reference_and_response(cells)
    texts = check_length(plain(reference), plain(response))
    # The words of a text are case-folded in any case, and that is faster than folding the text first.
    return max(_rouge_l(*(texts if fold is str.casefold else map(fold, texts))) for fold in case_folds(*texts))


def _rouge_l(*texts: str) -> float:
    reference, response = map(words, texts)
    if reference == response and texts[0] != texts[1] and signs_conflict(*texts):
        raise Unscorable("the texts differ only in a sign or a symbol, which ROUGE cannot see: score them by f1_score")
    if len(reference) * len(response) > _MAX_WORD_PAIRS:
        raise Unscorable(
            f"too long for ROUGE-L: {len(reference):,} by {len(response):,} words "
            f"is over the limit of {_MAX_WORD_PAIRS:,} pairs"
        )
    if not (shared := _longest_common_subsequence(reference, response)):
        return 0.0
    # This follows rouge-score's order of operations, so that even the last bit is the same.
    precision, recall = shared / len(response), shared / len(reference)
    return 2 * precision * recall / (precision + recall)


def _longest_common_subsequence(reference: list[str], response: list[str]) -> int:
    """Returns the length of the longest common subsequence of words.

    The words are numbered first, because rapidfuzz compares items by their hashes. Two words may share a hash, but a
    small number is its own.
    """
    from rapidfuzz.distance import LCSseq

    numbers: dict[str, int] = {}
    numbered = list(map(numbers.setdefault, reference, count(1)))
    # A word that the reference lacks is in no common subsequence.
    return LCSseq.similarity(numbered, list(filter(None, map(numbers.get, response))))


ROUGE = RowMetric(
    name="llm.rouge",
    description="ROUGE-L F1 of the response against expected_output, without stemming.",
    # The version names the release of rouge-score whose scores these equal. Stored runs, baselines and approvals are
    # compared by it.
    version="2+rouge-score.0.1.2",
    score=_score,
    libraries=("rapidfuzz.distance",),
    cpu_seconds=HEAVY_CPU_SECONDS,
    required_columns=(EXPECTED_OUTPUT, SUT_RESPONSE),
)

"""`llm.bleu` computes the sentence BLEU of the response against the reference, with sacrebleu."""

from collections.abc import Callable
from functools import cache
from importlib.metadata import version

from evalkeeper.evaluation.cells.schemas import EXPECTED_OUTPUT, SUT_RESPONSE
from evalkeeper.evaluation.scorers.metric import HEAVY_CPU_SECONDS, Cells, Params, RowMetric, reference_and_response
from evalkeeper.evaluation.scorers.text import visible
from evalkeeper.evaluation.scorers.tokens import check_length, spaced

# sacrebleu counts n-grams in some 750 bytes for each token.
_MAX_TOKENS = 200_000


@cache
def _sentence_bleu() -> Callable[[str, str], float]:
    from sacrebleu.metrics.bleu import BLEU
    from sacrebleu.tokenizers.tokenizer_13a import Tokenizer13a
    from sacrebleu.tokenizers.tokenizer_re import TokenizerRegexp

    # Without effective_order, a text of fewer than four tokens scores 0 against itself.
    bleu = BLEU(effective_order=True)

    def score(reference: str, response: str) -> float:
        result = bleu.sentence_score(response, [reference])
        # Each tokenizer would keep its last 65,536 texts for as long as the process lives.
        Tokenizer13a.__call__.cache_clear()
        TokenizerRegexp.__call__.cache_clear()
        return min(result.score / 100, 1.0)  # A perfect match comes back as 100.00000000000004.

    return score


def _score(cells: Cells, params: Params) -> float:
    return _sentence_bleu()(*map(_prepared, check_length(*reference_and_response(cells), _MAX_TOKENS)))


def _prepared(text: str) -> str:
    # The tokenizer deletes this word, which is a marker in WMT's files and plain text in a dataset.
    text = spaced(visible(text)).replace("<skipped>", "< skipped >")
    # The tokenizer spends most of its time on padding spaces. A tab separates the same tokens, and is not padded.
    return text.replace(" ", "\t")


BLEU = RowMetric(
    name="llm.bleu",
    description="Sentence BLEU of the response against expected_output, by sacrebleu, scaled to 0..1.",
    version=f"2+sacrebleu.{version('sacrebleu')}",
    score=_score,
    libraries=("sacrebleu.metrics.bleu", "sacrebleu.tokenizers.tokenizer_13a"),
    cpu_seconds=HEAVY_CPU_SECONDS,
    required_columns=(EXPECTED_OUTPUT, SUT_RESPONSE),
)

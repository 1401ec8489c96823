"""The metrics that this platform computes."""

from evalkeeper.domain.problems import did_you_mean
from evalkeeper.platform.metrics.bleu import BLEU
from evalkeeper.platform.metrics.exact_match import EXACT_MATCH
from evalkeeper.platform.metrics.metric import Metric
from evalkeeper.platform.metrics.rouge import ROUGE
from evalkeeper.platform.metrics.step_accuracy import STEP_ACCURACY
from evalkeeper.platform.metrics.subagent_validity import SUBAGENT_VALIDITY

_ALL: tuple[Metric, ...] = (STEP_ACCURACY, SUBAGENT_VALIDITY, BLEU, EXACT_MATCH, ROUGE)
METRICS = {metric.name: metric for metric in _ALL}


def not_registered(name: str) -> str:
    return f"metric {name!r} is not in the registry: {did_you_mean(name, METRICS)}"

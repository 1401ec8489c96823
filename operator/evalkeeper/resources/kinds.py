"""Lists every kind that evalkeeper defines."""

from typing import Any

from evalkeeper.resources.base import Kind
from evalkeeper.resources.evalconfig import EVAL_CONFIG
from evalkeeper.resources.evalconnection import EVAL_CONNECTION
from evalkeeper.resources.evaldataset import EVAL_DATASET
from evalkeeper.resources.evalgate import EVAL_GATE
from evalkeeper.resources.evalplatform import EVAL_PLATFORM
from evalkeeper.resources.evalrun import EVAL_RUN
from evalkeeper.resources.metricconfig import METRIC_CONFIG

KINDS: tuple[Kind[Any, Any], ...] = (
    EVAL_PLATFORM,
    EVAL_DATASET,
    EVAL_CONNECTION,
    EVAL_CONFIG,
    METRIC_CONFIG,
    EVAL_RUN,
    EVAL_GATE,
)

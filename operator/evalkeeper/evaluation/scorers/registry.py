"""Collects every metric that a module of this package declares."""

from collections.abc import Iterator
from importlib import import_module
from pkgutil import iter_modules

from evalkeeper.domain.metrics.instances import MetricRegistry, why_unknown
from evalkeeper.evaluation import scorers
from evalkeeper.evaluation.scorers.metric import Metric


def _declared() -> Iterator[Metric]:
    for module in iter_modules(scorers.__path__, f"{scorers.__name__}."):
        if module.name != __name__:
            yield from (value for value in vars(import_module(module.name)).values() if isinstance(value, Metric))


METRICS = MetricRegistry({metric.name: metric for metric in sorted(_declared(), key=lambda metric: metric.name)})


def not_registered(name: str) -> str:
    return f"metric {name!r} is not in the registry: {why_unknown(name, METRICS)}"

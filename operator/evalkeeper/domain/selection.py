"""Settings for a metric that is not computed. A platform would pass over them in silence."""

from collections.abc import Collection, Iterable, Iterator, Sequence

from evalkeeper.domain.content import Content, Selection
from evalkeeper.domain.faults import Fault
from evalkeeper.domain.problems import did_you_mean


def stray_params(named: Iterable[str], computed: Collection[str]) -> Iterator[Fault]:
    for name in named:
        if name not in computed:
            hint = did_you_mean(name, computed)
            yield Fault((name,), f"the config does not compute this metric here, so this would be ignored; {hint}")


def stray_params_of(content: Content, selections: Sequence[Selection]) -> Iterator[Fault]:
    for selection in selections:
        strays = stray_params(selection.inline, selection.metrics)
        yield from (fault.under(*selection.path, "metric_configs") for fault in strays)
    computed = {name for selection in selections for name in selection.metrics}
    yield from (fault.under("metric_config_refs") for fault in stray_params(content.metric_config_refs or (), computed))


def uncomputed_gates(thresholds: Iterable[str], ceilings: Iterable[str], computed: Collection[str]) -> Iterator[Fault]:
    for path, gated in ((("spec", "content", "thresholds"), thresholds), (("spec", "ceilings"), ceilings)):
        for name in gated:
            if name not in computed:
                fix = f"add it to the metrics, or remove the gate; {did_you_mean(name, computed)}"
                yield Fault((*path, name), f"the config does not compute this metric: {fix}")

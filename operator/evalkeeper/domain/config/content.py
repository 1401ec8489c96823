"""Models a config's content once its placeholders are filled in.

`Content` is what every provider's format offers. `RenderedConfig` is the format of AIP and of the built-in platform.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from evalkeeper.domain.config.fields import RENDERED
from evalkeeper.domain.config.parsing import parse
from evalkeeper.domain.config.schema import ConfigSchema
from evalkeeper.domain.config.validation import target_errors
from evalkeeper.domain.errors import FieldError, Path
from evalkeeper.domain.metrics.scorer_params import connections_named
from evalkeeper.domain.records.entities import MetricSelection


@dataclass(frozen=True, order=True)
class Pin:
    """Identifies one version of a stored metric config."""

    metric: str
    name: str
    version: str

    def __str__(self) -> str:
        return f"{self.name}@{self.version} of {self.metric}"


class Content(Protocol):
    """Describes what rendered content offers, whichever provider's format it has."""

    @property
    def dataset(self) -> str | None: ...

    @property
    def judge_connection_id(self) -> str | None: ...

    @property
    def thresholds(self) -> Mapping[str, Any] | None: ...

    @property
    def selections(self) -> Sequence[MetricSelection]:
        """Returns the metrics of each target. The result is empty where only a run's results name the metrics."""

    @property
    def pins(self) -> Sequence[Pin]: ...

    @property
    def calls_a_model(self) -> bool: ...

    def document(self) -> dict[str, Any]:
        """Returns the content as the platform stores it."""

    def unrunnable(self) -> Iterable[FieldError]:
        """Returns an error for each setting that a config may store, but that no run can use."""

    def ignored(self) -> Iterable[FieldError]:
        """Returns a warning for each field that a run leaves out."""

    def ambiguous_limits(self, gated: Iterable[str]) -> Iterable[FieldError]: ...


def metric_names(content: Content) -> set[str]:
    return {name for selection in content.selections for name in selection.metrics}


def services_named(content: Content, pinned: Mapping[str, Any], op_config: Mapping[str, Any]) -> dict[str, str]:
    """Returns the connection of each `http.scorer`. `pinned` has the params of the content's pins, by metric."""
    return connections_named(pinned, *(each.inline for each in content.selections), op_config)


@dataclass(frozen=True)
class PartialConfig:
    """Holds a template's content with only its defaults filled in.

    If nothing is unresolved, this is what is published.
    """

    content: Content
    #: These fields await a value from a run. A name field keeps a placeholder, and any other field is left out.
    unresolved: frozenset[Path] = frozenset()
    #: This is False while a parameter lacks a value and the platform accepts only rendered content.
    publishable: bool = True

    def knows(self, *path: str | int) -> bool:
        """Tells whether everything at or below this path has its final value."""
        return not any(each[: len(path)] == path for each in self.unresolved)

    @property
    def knows_targets(self) -> bool:
        fields = ("partition_type", "partition_id")
        return all(self.knows(*each.path, field) for each in self.content.selections for field in fields)

    @property
    def knows_metrics(self) -> bool:
        own = all(self.knows(*selection.path, "metrics") for selection in self.content.selections)
        return own and (self.knows("project") or all(selection.metrics for selection in self.content.selections))


class RenderedConfig(ConfigSchema):
    """Models an AIP config with no placeholders. Only `parse_content` makes one, and it refuses any placeholder."""

    @property
    def selections(self) -> list[MetricSelection]:
        if self.targets is None:
            return [MetricSelection((), _once(self.metrics or self.scorers), self.metric_configs or {})]
        return [
            MetricSelection(("targets", n), _once(t.metrics), t.metric_configs or {}, t.partition_type, t.partition_id)
            for n, t in enumerate(self.targets)
        ]

    @property
    def calls_a_model(self) -> bool:
        return not self.targets and bool(self.connection_id or self.sut_id)

    @property
    def pins(self) -> list[Pin]:
        refs = self.metric_config_refs or {}
        return sorted(Pin(metric, ref.config_name, ref.config_version) for metric, ref in refs.items())

    def unrunnable(self) -> Iterator[FieldError]:
        # The platform takes such a target from other clients, so this is not among the shared rules.
        if [each.partition_type or each.partition_id for each in self.targets or ()] == [None]:
            yield FieldError(("targets", 0), "a target needs a partition_type, a partition_id or both")
        yield from target_errors(self.targets or ())

    def ignored(self) -> Iterator[FieldError]:
        if self.targets and self.connection_id:
            yield FieldError(
                ("connection_id",), "is dropped for a run: targets score recorded traces, and call no model"
            )


def _once(names: list[str] | None) -> tuple[str, ...]:
    return tuple(dict.fromkeys(names or ()))


def split_dataset(ref: str) -> tuple[str, int | None]:
    """Splits a dataset's reference into its name and its version: `golden@v3` gives `("golden", 3)`."""
    name, at, version = ref.rpartition("@v")
    return (name, int(version)) if at and version.isdecimal() else (ref, None)


def parse_content(raw: Mapping[str, Any], root: tuple[str, ...] = ("content",)) -> RenderedConfig:
    return parse(RenderedConfig, raw, *root, context=RENDERED)

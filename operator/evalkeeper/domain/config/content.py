"""Content once its placeholders are filled in: what every shape of it offers, and the shape that an AIP takes."""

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
    """The identity of a stored metric config."""

    metric: str
    name: str
    version: str

    def __str__(self) -> str:
        return f"{self.name}@{self.version} of {self.metric}"


class Content(Protocol):
    """Rendered content of any provider's shape."""

    @property
    def dataset(self) -> str | None: ...

    @property
    def judge_connection_id(self) -> str | None: ...

    @property
    def thresholds(self) -> Mapping[str, Any] | None: ...

    @property
    def selections(self) -> Sequence[MetricSelection]:
        """Empty where only the results name the metrics."""

    @property
    def pins(self) -> Sequence[Pin]: ...

    @property
    def calls_a_model(self) -> bool: ...

    def document(self) -> dict[str, Any]:
        """As the platform stores it."""

    def unrunnable(self) -> Iterable[FieldError]:
        """What a config may store, but no run can do."""

    def ignored(self) -> Iterable[FieldError]:
        """The fields that a run leaves out."""

    def ambiguous_limits(self, gated: Iterable[str]) -> Iterable[FieldError]: ...


def metric_names(content: Content) -> set[str]:
    return {name for selection in content.selections for name in selection.metrics}


def services_named(content: Content, pinned: Mapping[str, Any], op_config: Mapping[str, Any]) -> dict[str, str]:
    """The connection of each `http.scorer`. `pinned` has the params of the content's pins, by metric."""
    return connections_named(pinned, *(each.inline for each in content.selections), op_config)


@dataclass(frozen=True)
class PartialConfig:
    """Content with its defaults filled in. With nothing unresolved, this is the content that is published."""

    content: Content
    #: The fields that await a run's value. A name field keeps its placeholder; any other is left out.
    unresolved: frozenset[Path] = frozenset()
    #: False while a parameter lacks a value, where the platform takes only rendered content.
    publishable: bool = True

    def knows(self, *path: str | int) -> bool:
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
    """Made only by `parse_content`, which lets no template stand in for a typed value."""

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
    """`golden@v3` is `("golden", 3)`."""
    name, at, version = ref.rpartition("@v")
    return (name, int(version)) if at and version.isdecimal() else (ref, None)


def parse_content(raw: Mapping[str, Any], root: tuple[str, ...] = ("content",)) -> RenderedConfig:
    return parse(RenderedConfig, raw, *root, context=RENDERED)

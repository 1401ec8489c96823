"""Identifies every input that can change a score, by its content and not by its name.

The inputs are resolved once before a launch, pinned in the status, and checked against what the platform then ran.
Run sharing, baselines and `diff` all compare runs with `differences`.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from evalkeeper.domain.connections.interface import TEXT_ONLY, Interface
from evalkeeper.domain.digest import canonical_json, digest, same
from evalkeeper.domain.errors import clip

Part = Literal["dataset", "connection", "judge", "partition", "metric", "param", "entity", "repeats"]


@dataclass(frozen=True)
class DatasetIdentity:
    name: str
    version: int | None
    #: This is the digest of the rows. Without it, versions can be told apart only by the other fields.
    digest: str | None = None
    id: str | None = None
    workspace: str | None = None

    def __str__(self) -> str:
        return self.name if self.version is None else f"{self.name}@v{self.version}"


@dataclass(frozen=True)
class Endpoint:
    """Describes a connection that a run calls."""

    id: str | None = None
    #: This holds the settings that have a value. A long or confidential value is replaced by its digest.
    settings: Mapping[str, Any] = field(default_factory=dict)
    #: This is True if the platform says that no other setting can change an answer.
    complete: bool = False
    #: The interface follows from the settings. It is known only where the connection itself was looked up.
    interface: Interface = field(default=TEXT_ONLY, compare=False)


NO_CONNECTION = Endpoint(complete=True)
UNREPORTED = Endpoint()


@dataclass(frozen=True)
class Inputs:
    """Holds a run's inputs. An input that the platform does not report is None, UNREPORTED or an absent key."""

    dataset: DatasetIdentity | None = None
    connection: Endpoint = UNREPORTED
    judge: Endpoint = UNREPORTED
    #: This holds the type and the selector of each saved partition, by its id.
    partitions: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    #: This holds the version of each metric's implementation.
    versions: Mapping[str, str] = field(default_factory=dict)
    #: An evaluation that is made of tasks has a digest for each dataset and model, under a key such as "dataset
    #: attacks".
    entities: Mapping[str, str] = field(default_factory=dict)
    #: This holds the connection of each `http.scorer`, by metric.
    services: Mapping[str, Endpoint] = field(default_factory=dict)
    #: Each row is asked this many times.
    repeats: int | None = None

    @property
    def digest(self) -> str:
        connections = [[each.id, dict(each.settings)] for each in (self.connection, self.judge)]
        rest = map(dict, (self.partitions, self.versions, self.entities))
        connections += ([name, each.id, dict(each.settings)] for name, each in sorted(self.services.items()))
        repeats = [] if self.repeats in (None, 1) else [{"repeats": self.repeats}]
        return digest([self.dataset and self.dataset.digest, connections, *rest, *repeats])

    @property
    def complete(self) -> bool:
        return bool(self.dataset and self.dataset.digest and self.connection.complete and self.judge.complete)

    def or_else(self, other: "Inputs") -> "Inputs":
        """Merges two records of one run. Where both have a part, the more complete one wins."""
        pairs = ((self.connection, other.connection), (self.judge, other.judge))
        connection, judge = (max(pair, key=lambda it: (it.complete, len(it.settings), bool(it.id))) for pair in pairs)
        rows_known = self.dataset and (self.dataset.digest or not (other.dataset and other.dataset.digest))
        dataset = self.dataset if rows_known else other.dataset
        partitions, versions = {**other.partitions, **self.partitions}, {**other.versions, **self.versions}
        entities, services = {**other.entities, **self.entities}, {**other.services, **self.services}
        repeats = self.repeats or other.repeats
        return Inputs(dataset, connection, judge, partitions, versions, entities, services, repeats)


class InputChange(NamedTuple):
    """Describes one input that differs between two runs."""

    part: Part
    #: The input belongs to this partition or metric.
    owner: str | None
    name: str
    before: Any
    after: Any
    #: A description such as "judge's model" takes "the" in a sentence. A key such as `llm.rouge.variant` does not.
    takes_article: bool = True

    @property
    def what(self) -> str:
        """Returns the input's name as a sentence needs it."""
        return f"the {self.name}" if self.takes_article else self.name

    def __str__(self) -> str:
        values = self.before, self.after
        before, after = ("unset" if each is None else clip(canonical_json(each), 100) for each in values)
        return f"{self.what} was {before}, and is {after}"


def differences(before: Inputs, after: Inputs) -> Iterator[InputChange]:
    """Yields each input that differs between two runs. An input that only one of them reports does not count."""
    if before.dataset and after.dataset:
        yield from _dataset_differences(before.dataset, after.dataset)
    yield from _connection_differences("connection", before.connection, after.connection)
    yield from _connection_differences("judge", before.judge, after.judge)
    for name in sorted(before.partitions.keys() & after.partitions.keys()):
        yield from changed("partition", name, f"partition {name}'s ", before.partitions[name], after.partitions[name])
    for name in sorted(before.versions.keys() & after.versions.keys()):
        if before.versions[name] != after.versions[name]:
            yield InputChange("metric", name, f"version of {name}", before.versions[name], after.versions[name])
    # A change to another connection shows as a difference in the metric's params.
    for name in sorted(before.services.keys() & after.services.keys()):
        settings = before.services[name].settings, after.services[name].settings
        yield from changed("metric", name, f"{name} service's ", *settings)
    yield from changed("entity", None, "", before.entities, after.entities, whole=False)
    if not _agree(before.repeats, after.repeats):
        yield InputChange("repeats", None, "number of repeats", before.repeats, after.repeats)


def changed(
    part: Part,
    owner: str | None,
    prefix: str,
    before: Mapping[str, Any],
    after: Mapping[str, Any],
    *,
    whole: bool = True,
    takes_article: bool = True,
) -> Iterator[InputChange]:
    """Yields each key whose value differs.

    Unless the mappings are `whole`, a key that one lacks is skipped as unknown.
    """
    for key in sorted(before.keys() | after.keys() if whole else before.keys() & after.keys()):
        if not same(before.get(key), after.get(key)):
            yield InputChange(part, owner, f"{prefix}{key}", before.get(key), after.get(key), takes_article)


def changed_params(
    metric: str, before: Mapping[str, Any], after: Mapping[str, Any], *, whole: bool = True
) -> Iterator[InputChange]:
    return changed("param", metric, f"{metric}.", before, after, whole=whole, takes_article=False)


def _dataset_differences(before: DatasetIdentity, after: DatasetIdentity) -> Iterator[InputChange]:
    if before.digest and after.digest:
        equal = before.digest == after.digest
    else:
        # A platform may answer with the dataset's id for its name.
        one_dataset = before.id == after.id if before.id and after.id else bool(_names(before) & _names(after))
        equal = one_dataset and _agree(before.version, after.version) and _agree(before.workspace, after.workspace)
    if equal:
        return
    if str(before) != str(after):
        yield InputChange("dataset", None, "dataset", str(before), str(after))
    else:
        detail = next(key for key in ("digest", "workspace", "id") if not _agree(vars(before)[key], vars(after)[key]))
        yield InputChange("dataset", None, f"{detail} of {after}", vars(before)[detail], vars(after)[detail])


def _names(dataset: DatasetIdentity) -> set[str]:
    return {dataset.name, dataset.id or dataset.name}


def _agree(before: object, after: object) -> bool:
    return before is None or after is None or before == after


def _connection_differences(part: Part, before: Endpoint, after: Endpoint) -> Iterator[InputChange]:
    if UNREPORTED in (before, after):
        return
    whole = before.complete and after.complete
    # When every setting is known, a different name alone is not a difference.
    if before.id != after.id and not (whole and before.id and after.id):
        yield InputChange(part, None, part, before.id, after.id)
    else:
        yield from changed(part, None, f"{part}'s ", before.settings, after.settings, whole=whole)

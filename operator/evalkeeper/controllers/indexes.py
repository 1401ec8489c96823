"""Defines the keys by which cached objects are found within a namespace.

Each controller says which of them its objects have.
"""

from dataclasses import dataclass

from evalkeeper.domain.config.content import Pin


@dataclass(frozen=True, slots=True)
class ByConfig:
    """Finds an EvalConfig, and its runs and gates."""

    name: str


@dataclass(frozen=True, slots=True)
class ByPlatform:
    """Finds an EvalPlatform, and the objects that use it."""

    name: str


@dataclass(frozen=True, slots=True)
class ByPin:
    """Finds a MetricConfig, and the configs and runs on the same platform that pin it."""

    platform: str | None
    pin: Pin


@dataclass(frozen=True, slots=True)
class ByShareKey:
    """Finds the EvalRuns that share one platform run."""

    key: str


@dataclass(frozen=True, slots=True)
class ByBaseline:
    """Finds the runs whose baseline is the EvalRun of this name."""

    name: str


@dataclass(frozen=True, slots=True)
class ByEntry:
    """Finds an EvalDataset or an EvalConnection, and the configs on the same platform that name it."""

    platform: str | None
    kind: str
    name: str


@dataclass(frozen=True, slots=True)
class ScoringServices:
    """Finds the EvalConnections of scoring services, and the configs whose `http.scorer` may call any of them."""

    platform: str | None


@dataclass(frozen=True, slots=True)
class ByConfigMap:
    """Finds the objects that read the ConfigMap of this name."""

    name: str


@dataclass(frozen=True, slots=True)
class Unlaunched:
    """Finds the runs that have yet to be launched."""


@dataclass(frozen=True, slots=True)
class ByName:
    """Finds, by name, a pod and the runs that score it, a Deployment and its gates, or a ReplicaSet."""

    name: str


@dataclass(frozen=True, slots=True)
class ByGate:
    """Finds an EvalGate, and the runs that have its label."""

    name: str


@dataclass(frozen=True, slots=True)
class EveryGate:
    """Finds all of the namespace's EvalGates."""


@dataclass(frozen=True, slots=True)
class EveryService:
    """Finds the namespace's Services that have a selector."""


@dataclass(frozen=True, slots=True)
class ByOwner:
    """Finds the pods, ReplicaSets and copies of ConfigMaps that an object owns, and the gate in charge of them."""

    kind: str
    name: str

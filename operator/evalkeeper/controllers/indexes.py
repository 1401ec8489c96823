"""The keys by which cached objects are found within a namespace. Each controller says which its objects have."""

from dataclasses import dataclass

from evalkeeper.domain.config.content import Pin


@dataclass(frozen=True, slots=True)
class ByConfig:
    """An EvalConfig, and its runs and gates."""

    name: str


@dataclass(frozen=True, slots=True)
class ByPlatform:
    """An EvalPlatform, and the objects that use it."""

    name: str


@dataclass(frozen=True, slots=True)
class ByPin:
    """A MetricConfig, and the configs and runs on the same platform that pin it."""

    platform: str | None
    pin: Pin


@dataclass(frozen=True, slots=True)
class ByShareKey:
    """The runs that share one platform run."""

    key: str


@dataclass(frozen=True, slots=True)
class ByBaseline:
    """The runs whose baseline is the EvalRun of this name."""

    name: str


@dataclass(frozen=True, slots=True)
class ByEntry:
    """An EvalDataset or an EvalConnection, and the configs on the same platform that name it."""

    platform: str | None
    kind: str
    name: str


@dataclass(frozen=True, slots=True)
class ScoringServices:
    """The EvalConnections that score, and the configs with an `http.scorer`, whose pin may name any of them."""

    platform: str | None


@dataclass(frozen=True, slots=True)
class ByConfigMap:
    """The objects that read the ConfigMap of this name."""

    name: str


@dataclass(frozen=True, slots=True)
class Unlaunched:
    """The runs that have yet to be launched."""


@dataclass(frozen=True, slots=True)
class ByName:
    """A pod, and the runs that score it; a Deployment, and its gates; a ReplicaSet."""

    name: str


@dataclass(frozen=True, slots=True)
class ByGate:
    """An EvalGate, and the runs that have its label."""

    name: str


@dataclass(frozen=True, slots=True)
class EveryGate:
    """The namespace's EvalGates."""


@dataclass(frozen=True, slots=True)
class EveryService:
    """The namespace's Services that have a selector."""


@dataclass(frozen=True, slots=True)
class ByOwner:
    """The pods, ReplicaSets and copies of ConfigMaps that belong to an object, and the gate that answers for it."""

    kind: str
    name: str

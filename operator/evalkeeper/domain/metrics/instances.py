"""Resolves named instances: `llm.rubric/tone` is the scorer `llm.rubric` under its own name, with its own params."""

import re
from collections import UserDict
from collections.abc import Collection
from copy import copy
from typing import Protocol, TypeVar

from evalkeeper.domain.errors import did_you_mean

_INSTANCE_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]*")
_NAME_RULE = "the name after the / starts with a letter or a digit, and takes only those and - _ ."


def scorer_of(metric: str) -> str:
    """Returns the scorer that a registry's metric name refers to.

    Do not use it on LatticeFlow's metric names, where a task comes before the slash.
    """
    return metric.partition("/")[0]


class _Scorer(Protocol):
    @property
    def named_instances(self) -> bool: ...


ScorerT = TypeVar("ScorerT", bound=_Scorer)


class MetricRegistry(UserDict[str, ScorerT]):
    """Lists the scorers. A look-up also finds any named instance of one, as a copy that has the instance's name."""

    def __contains__(self, name: object) -> bool:
        return name in self.data or (isinstance(name, str) and self._is_instance(name))

    def __missing__(self, name: str) -> ScorerT:
        if not self._is_instance(name):
            raise KeyError(name)
        instance = copy(self.data[scorer_of(name)])
        vars(instance)["name"] = name  # a scorer is a frozen dataclass, or a model of the wire
        return instance

    def _is_instance(self, name: str) -> bool:
        scorer = self.data.get(scorer_of(name))
        return bool(scorer and scorer.named_instances and _INSTANCE_NAME.fullmatch(name.partition("/")[2]))


def why_unknown(name: str, scorers: Collection[str]) -> str:
    """Returns a clause that says what to write in place of a name that a registry does not find."""
    scorer, slash, instance = name.partition("/")
    if not slash or scorer not in scorers:
        return did_you_mean(scorer, scorers)
    if not _INSTANCE_NAME.fullmatch(instance):
        return _NAME_RULE
    return f"only the built-in platform has named instances, so write {scorer!r}"

"""The base of every model that is kept in a status, and the three states that a status can report."""

from datetime import datetime
from enum import Enum, auto
from typing import Any

from pydantic import ConfigDict
from pydantic.alias_generators import to_camel

from evalkeeper.domain.config.documented import DocumentedModel


class StatusModel(DocumentedModel):
    """What the operator or the API server writes. Fields from a later release are ignored."""

    model_config = ConfigDict(alias_generator=to_camel, validate_by_name=True)

    def wire(self) -> dict[str, Any]:
        return self.model_dump(mode="json", by_alias=True, exclude_none=True)


class Health(Enum):
    READY = auto()
    #: Under way, or held up by something that clears without help.
    RECONCILING = auto()
    #: A person must act.
    STALLED = auto()


def whole_seconds(now: datetime) -> datetime:
    """Kubernetes' times have whole seconds."""
    return now.replace(microsecond=0)

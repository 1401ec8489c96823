"""The body of a PUT."""

from collections.abc import Collection

from pydantic import BaseModel, ConfigDict

from evalkeeper.platform.errors import Refused
from evalkeeper.platform.fields import Input


class Change(Input):
    """A client may send back the record that it read, so the record's other fields are no typos."""

    model_config = ConfigDict(extra="allow")

    def check_against(self, record: BaseModel, fixed: Collection[str]) -> None:
        stored = record.model_dump()
        for key, value in (self.model_extra or {}).items():
            if key not in stored:
                raise Refused(f"body.{key}: unknown key")
            if key in fixed and value != stored[key]:
                raise Refused(f"body.{key}: cannot change; create a new record instead")

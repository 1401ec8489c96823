"""These models tell the prune command what a prune would remove, and what it would keep."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field


class KeptEntry(BaseModel):
    """Names a run or a dataset version that is old enough to be pruned, and says why it is kept."""

    kind: Literal["run", "dataset"]
    name: str
    reason: str


class WorkspacePlan(BaseModel):
    workspace_id: str
    runs: list[str] = []
    run_rows: int = 0
    dataset_versions: list[str] = []
    dataset_rows: int = 0
    bytes: int = Field(default=0, description="An estimate.")
    kept: list[KeptEntry] = []


class PrunePlan(BaseModel):
    before: datetime
    workspaces: list[WorkspacePlan]

    @property
    def empty(self) -> bool:
        return not any(each.runs or each.dataset_versions for each in self.workspaces)


class PruneProgress(BaseModel):
    done: bool = Field(description="While false, send the same request again.")

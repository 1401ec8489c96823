"""Whether metrics can score a dataset, as the platform will judge it at launch."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from evalkeeper.domain.entities import Dataset, Metric
from evalkeeper.domain.problems import Invalid, Reason

_PER_ROW_BY_SCHEMA = {"gdi_text_v1": True, "gdi_image_v1": False}
_RESPONSE = "sut_response"


@dataclass(frozen=True)
class Objection:
    """One entry of a launch's refusal, with the platform's codes."""

    error_code: str
    op_name: str
    detail: str


class Unfit(Invalid):
    def __init__(self, reason: Reason, message: str, objections: Sequence[Objection] = ()) -> None:
        super().__init__(reason, message)
        self.objections = objections


def misfits(metric: Metric, dataset: Dataset | None, *, targeted: bool, calls_a_model: bool) -> Iterator[Objection]:
    """What the platform leaves unsaid about a metric or a dataset counts as fitting."""
    name = metric.name
    if metric.on_traces:  # it accepts partitions, whatever the dataset's schema
        if dataset and dataset.holds_traces is False:
            yield Objection("OpSchemaIncompatible", name, f"{name} scores traces, and the dataset holds none")
        return
    if targeted:
        yield Objection("OpSchemaIncompatible", name, f'{name} is no trace metric: use it in a version "1" config')
        return
    if dataset is None:
        return
    if dataset.schema and metric.accepts and dataset.schema not in metric.accepts:
        detail = f"{name} scores {' or '.join(metric.accepts)}, but the dataset is {dataset.schema}"
        yield Objection("OpSchemaIncompatible", name, detail)
        return
    if _PER_ROW_BY_SCHEMA.get(dataset.schema or "", metric.per_row) != metric.per_row:
        scores = "row by row" if metric.per_row else "a dataset as a whole"
        yield Objection("ScorerContractMismatch", name, f"{name} scores {scores}, which {dataset.schema} rules out")
    supplied = {*(dataset.columns or metric.required_columns), *([_RESPONSE] if calls_a_model else [])}
    if absent := [column for column in metric.required_columns if column not in supplied]:
        fix = "name a connection_id, or add it" if absent == [_RESPONSE] else "add that to the dataset"
        yield Objection("OpMissingColumns", name, f"{name} needs the column {', '.join(absent)}: {fix}")

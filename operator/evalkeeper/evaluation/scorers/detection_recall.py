"""`object_detection.recall` gives the share of the annotated objects that a prediction finds."""

from typing import Annotated

from pydantic import AliasChoices, BaseModel, Field, TypeAdapter, field_validator

from evalkeeper.evaluation.cells.schemas import ANNOTATIONS, PREDICTIONS
from evalkeeper.evaluation.errors import Unscorable
from evalkeeper.evaluation.scorers.metric import (
    HEAVY_CPU_SECONDS,
    Cells,
    Grade,
    Params,
    RowMetric,
    first_few,
    list_in,
    params_schema,
)

_MAX_BOX_PAIRS = 4_000_000
# A threshold of 1 is lowered to this, so that a box matches itself despite rounding.
_HIGHEST_THRESHOLD = 1 - 1e-10

_Number = Annotated[float, Field(allow_inf_nan=False, ge=-1e12, le=1e12)]


class _Box(BaseModel):
    label: str | int = Field(validation_alias=AliasChoices("label", "category_id"))
    bbox: list[_Number] = Field(min_length=4, max_length=4)
    score: _Number = 1
    iscrowd: bool | int = False

    @field_validator("bbox")
    @classmethod
    def _has_a_size(cls, bbox: list[float]) -> list[float]:
        if min(bbox[2:]) < 0:
            raise ValueError("must be [x, y, width, height], with no negative size")
        return bbox


_BOXES = TypeAdapter(list[_Box])


def _score(cells: Cells, params: Params) -> Grade:
    """Matches boxes as COCO does.

    From the most confident down, each prediction takes the unmatched object that it overlaps most.
    """
    objects = [box for box in list_in(cells, ANNOTATIONS, _BOXES) if not box.iscrowd]
    predictions = [box for box in list_in(cells, PREDICTIONS, _BOXES) if box.score >= params["min_score"]]
    if not objects:
        return Grade(1, "the image has no object to find, and does not count", weight=0)
    if len(objects) * len(predictions) > _MAX_BOX_PAIRS:
        raise Unscorable(
            f"{len(objects):,} by {len(predictions):,} boxes is over the limit of {_MAX_BOX_PAIRS:,} pairs"
        )
    threshold = min(params["iou_threshold"], _HIGHEST_THRESHOLD)
    missed = list(objects)
    for found in sorted(predictions, key=lambda box: -box.score):
        overlaps = ((_iou(found, box), at) for at, box in enumerate(missed) if str(box.label) == str(found.label))
        overlap, best = max(overlaps, default=(0, 0))
        if overlap >= threshold:
            del missed[best]
    reason = f"missed: {first_few([str(box.label) for box in missed])}" if missed else None
    return Grade((len(objects) - len(missed)) / len(objects), reason, weight=len(objects))


def _iou(one: _Box, other: _Box) -> float:
    (ax, ay, aw, ah), (bx, by, bw, bh) = one.bbox, other.bbox
    shared = max(min(ax + aw, bx + bw) - max(ax, bx), 0) * max(min(ay + ah, by + bh) - max(ay, by), 0)
    return shared / (aw * ah + bw * bh - shared) if shared else 0


DETECTION_RECALL = RowMetric(
    name="object_detection.recall",
    description="The share of all annotated objects in the dataset that a prediction of the same label overlaps.",
    score=_score,
    cpu_seconds=HEAVY_CPU_SECONDS,
    accepts=("gdi_image_v1",),
    scorer_contract="full_dataset",
    required_columns=(ANNOTATIONS, PREDICTIONS),
    config_schema=params_schema(
        iou_threshold={
            "type": "number",
            "exclusiveMinimum": 0,
            "maximum": 1,
            "default": 0.5,
            "description": "The least intersection over union at which a prediction finds an object.",
        },
        min_score={"type": "number", "default": 0, "description": "Predictions with a lower score are left out."},
    ),
)

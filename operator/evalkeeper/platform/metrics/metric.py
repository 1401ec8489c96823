"""What a metric declares, and the two texts that a reference metric compares."""

import unicodedata
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import regex

from evalkeeper.platform.errors import Unscorable
from evalkeeper.platform.schemas import EXPECTED_OUTPUT, SUT_RESPONSE, SchemaName, ScorerContract

Cells = Mapping[str, str]
Params = Mapping[str, Any]
Direction = Literal["higher_is_better", "lower_is_better"]

_VISIBLE = regex.compile(r"[^\s\p{Cc}\p{Cf}]")


@dataclass(frozen=True, kw_only=True)
class Metric:
    name: str
    description: str
    #: A row's score in 0..1. Raises `Unscorable` for a row that has none.
    score: Callable[[Cells, Params], float]
    required_columns: tuple[str, ...]
    config_schema: Mapping[str, Any] = field(default_factory=dict)
    direction: Direction = "higher_is_better"
    accepts: tuple[SchemaName, ...] = ("gdi_text_v1",)
    scorer_contract: ScorerContract = "per_row"

    @property
    def default_params(self) -> dict[str, Any]:
        properties = self.config_schema.get("properties", {})
        return {key: schema["default"] for key, schema in properties.items() if "default" in schema}


def reference_and_response(cells: Cells) -> tuple[str, str]:
    """Both texts in one Unicode form, without the white space around them.

    A blank reference is an error, or a model that says nothing would match it.
    """
    reference = cells.get(EXPECTED_OUTPUT, "")
    if not _VISIBLE.search(reference):
        raise Unscorable("expected_output is blank, so there is nothing to compare the response with")
    if SUT_RESPONSE not in cells:
        raise Unscorable("sut_response is null: the dataset records no response for this row")
    return _normal(reference), _normal(cells[SUT_RESPONSE])


def _normal(text: str) -> str:
    return unicodedata.normalize("NFC", text).strip()

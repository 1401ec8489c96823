"""text.regex."""

import re
import unicodedata

from evalkeeper.domain.errors import clip
from evalkeeper.domain.patterns import pattern_fault
from evalkeeper.platform.errors import Unscorable
from evalkeeper.platform.schemas import SUT_RESPONSE
from evalkeeper.platform.scorers import metric
from evalkeeper.platform.scorers.metric import Cells, Grade, Params


def _score(cells: Cells, params: Params) -> Grade:
    if "pattern" in params:
        pattern, response = unicodedata.normalize("NFC", params["pattern"]), metric.response_in(cells)
    else:
        pattern, response = metric.reference_and_response(cells)
        if fault := pattern_fault(pattern):
            raise Unscorable(f"expected_output {fault}")
    if metric.is_blank(response):
        return Grade(0, "the response is blank")
    if found := re.search(pattern, response, re.IGNORECASE if params["ignore_case"] else re.NOFLAG):
        return Grade(1, f"the pattern matches {clip(found[0], 200)!r}")
    return Grade(0, "the pattern matches nowhere in the response")


REGEX = metric.RowMetric(
    name="text.regex",
    description="1 when a regular expression matches somewhere in the response, and otherwise 0.",
    score=_score,
    cpu_seconds=1,
    required_columns=(SUT_RESPONSE,),
    config_schema=metric.params_schema(
        pattern={"type": "string", "description": "In Python's syntax. Without it, expected_output is the pattern."},
        ignore_case={"type": "boolean", "default": False, "description": "Match without case."},
    ),
)

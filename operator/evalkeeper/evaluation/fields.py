"""These types and checks make input strict, where Pydantic's defaults and the JSON parser are lenient."""

import json
from collections import Counter
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, StringConstraints

Label = Annotated[str, StringConstraints(min_length=1, max_length=512)]


class Input(BaseModel):
    """Refuses unknown keys and converts no types, so that a typo cannot quietly change a run."""

    model_config = ConfigDict(extra="forbid", strict=True, frozen=True)


def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Raises ValueError on a repeated key, of which the JSON parser would keep the last.

    Use it as `object_pairs_hook`.
    """
    found = dict(pairs)
    if len(found) < len(pairs):
        raise ValueError(f"key {Counter(key for key, _ in pairs).most_common(1)[0][0]!r} appears twice")
    return found


def check_is_text(value: Any) -> None:
    """Raises ValueError on half a surrogate pair, which could be stored and never sent back."""
    json.dumps(value, ensure_ascii=False).encode()

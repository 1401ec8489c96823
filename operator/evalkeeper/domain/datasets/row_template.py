"""Fills the `<< row.column >>` placeholders in a text with a row's cells."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Self

from pydantic import AfterValidator, Field

from evalkeeper.domain.errors import clip

_PLACEHOLDER = re.compile(r"<<[ \t]*row\.([^<>\s](?:[^<>\n]*[^<>\s])?)[ \t]*>>")
# This matches text that was probably meant as a placeholder. `<<SYS>>`, `<<2+2=4>>` and `cout << x` do not match.
_ATTEMPT = re.compile(
    r"<<\s*row\b[^<\n]*|<< +[\w-]+ +>>|<<\s*[a-z_]\w*\.[\w.-]+\s*>>|<?[ ]?\brow\.[\w-]+ *>>?|\{\{?\s*row\.[^}\n]*\}*",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class RowTemplate:
    #: These texts come before each placeholder, and after the last one.
    texts: tuple[str, ...]
    #: The placeholders name these columns, in order.
    columns: tuple[str, ...]

    @classmethod
    def parse(cls, template: str) -> Self:
        """Raises ValueError on a malformed placeholder."""
        parts = _PLACEHOLDER.split(template)
        for text in parts[::2]:
            if attempt := _ATTEMPT.search(text):
                raise ValueError(f"{clip(attempt[0].strip(), 60)!r} is no placeholder: write one as << row.column >>")
        return cls(tuple(parts[::2]), tuple(parts[1::2]))

    def length(self, cells: Mapping[str, str]) -> int:
        """Returns the length of the text that `render` would give, without building it."""
        return sum(map(len, self.texts)) + sum(len(cells[column]) for column in self.columns)

    def render(self, cells: Mapping[str, str]) -> str:
        """Returns the text with the cells filled in. A cell's own text is never searched for placeholders."""
        filled = (cells[column] + text for column, text in zip(self.columns, self.texts[1:], strict=True))
        return self.texts[0] + "".join(filled)


def _reads_the_row(template: str) -> str:
    if not RowTemplate.parse(template).columns:
        raise ValueError("has no placeholder, so every row would get the same prompt: write one as << row.column >>")
    return template


PromptTemplate = Annotated[str, Field(min_length=1, max_length=20_000), AfterValidator(_reads_the_row)]

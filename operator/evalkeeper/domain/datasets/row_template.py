"""Text with `<< row.column >>` placeholders, which a row's cells fill."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Self

from pydantic import AfterValidator, Field

from evalkeeper.domain.errors import clip

_PLACEHOLDER = re.compile(r"<<[ \t]*row\.([^<>\s](?:[^<>\n]*[^<>\s])?)[ \t]*>>")
# What was meant as a placeholder. `<<SYS>>`, `<<2+2=4>>` and `cout << x` are plain text.
_ATTEMPT = re.compile(
    r"<<\s*row\b[^<\n]*|<< +[\w-]+ +>>|<<\s*[a-z_]\w*\.[\w.-]+\s*>>|<?[ ]?\brow\.[\w-]+ *>>?|\{\{?\s*row\.[^}\n]*\}*",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class RowTemplate:
    #: The text before each placeholder, and after the last.
    texts: tuple[str, ...]
    #: The column of each placeholder.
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
        """Of what `render` would give."""
        return sum(map(len, self.texts)) + sum(len(cells[column]) for column in self.columns)

    def render(self, cells: Mapping[str, str]) -> str:
        """A cell's text is never searched for placeholders."""
        filled = (cells[column] + text for column, text in zip(self.columns, self.texts[1:], strict=True))
        return self.texts[0] + "".join(filled)


def _reads_the_row(template: str) -> str:
    if not RowTemplate.parse(template).columns:
        raise ValueError("has no placeholder, so every row would get the same prompt: write one as << row.column >>")
    return template


PromptTemplate = Annotated[str, Field(min_length=1, max_length=20_000), AfterValidator(_reads_the_row)]

"""CSV and TSV as spreadsheets, scripts and people write them."""

import csv
import re
from collections.abc import Callable, Iterator

from evalkeeper.platform.catalog.entries import MAX_UPLOAD_BYTES
from evalkeeper.platform.errors import Refused

_SEPARATORS = {",": "comma", ";": "semicolon", "\t": "tab", "|": "bar"}
_EXCEL_HINT = re.compile(r"\Asep=([,;\t|])[,;\t|]*\n", re.IGNORECASE)
_QUOTED = re.compile(r'"[^"]*"')
# A quoted name may hold a line break.
_LINE = re.compile(r'(?:"[^"]*"|[^"\n])*+')


def read_delimited(text: str, usual: str, is_known: Callable[[str], bool]) -> tuple[list[str], list[list[str | None]]]:
    """The header and the rows. `usual` is the separator that the file's name suggests."""
    hint = _EXCEL_HINT.match(text)
    if hint:
        text = "\n" + text[hint.end() :]
    header_line = _header_line(text)
    separator = hint[1] if hint else _separator(header_line, usual, is_known)
    # Under a header typed as `a, b`, that space is no part of a cell. Elsewhere it may be a prompt's indent.
    records = _records(text, separator, padded=f"{separator} " in _QUOTED.sub("", header_line))
    first, header = next(records, (0, []))
    if not header:
        raise Refused("the file has no rows")
    # pandas writes its index as a first column with no name. Any other such column must be empty.
    named = [at for at, name in enumerate(header) if name.strip()]
    unnamed = [at for at in range(1, len(header)) if at not in named]
    rows: list[list[str | None]] = []
    for line, cells in records:
        if len(cells) != len(header):
            raise Refused(
                f"line {line} has {len(cells)} cell(s), but the header on line {first} has {len(header)}: "
                f"the header comes first, and a cell with a {_SEPARATORS[separator]} needs double quotes"
            )
        if cells == header:
            raise Refused(f"line {line} repeats the header")
        for at in unnamed:
            if cells[at].strip():
                raise Refused(
                    f"line {first}, the header, gives column {at + 1} no name, and line {line} fills it: "
                    "the header is the first line, with no title above it, and names every column"
                )
        rows.append([cells[at] for at in named])
    return [header[at] for at in named], rows


def _header_line(text: str) -> str:
    found = re.search(r"[^\s,;|]", text)
    start = text.rfind("\n", 0, found.start()) + 1 if found else 0
    line = _LINE.match(text, start)
    return line[0] if line else ""


def _separator(header: str, usual: str, is_known: Callable[[str], bool]) -> str:
    """Only the header decides: a prompt may hold any of them, any number of times."""
    present = [each for each in _SEPARATORS if each in _QUOTED.sub("", header)]
    if len(present) > 1:
        present = [each for each in present if any(is_known(name.strip(' "')) for name in header.split(each))]
        if len(present) != 1:
            raise Refused("the header holds several kinds of separator: put double quotes around its names")
    return present[0] if present else usual


def _records(text: str, separator: str, *, padded: bool) -> Iterator[tuple[int, list[str]]]:
    """Each record that is not blank, with the line on which it starts."""
    csv.field_size_limit(MAX_UPLOAD_BYTES)
    reader = csv.reader(_lines(text), delimiter=separator, strict=True, skipinitialspace=padded)
    line = 1
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        kind = _SEPARATORS[separator]
        raise Refused(f"line {line} is not {kind}-separated text with matching quotes: {error}") from None


def _lines(text: str) -> Iterator[str]:
    """Not StringIO, which would copy the text at four bytes a character."""
    return (line[0] for line in re.finditer(r"[^\n]*\n|[^\n]+", text))

"""Reads a workbook's sheet as the text that its cells show. It runs in the child process of `unpacking`."""

import re
from collections.abc import Collection, Iterator
from itertools import islice
from typing import Any, BinaryIO
from xml.parsers import expat
from zipfile import ZipFile

from openpyxl.reader.excel import ExcelReader
from openpyxl.styles.numbers import BUILTIN_FORMATS, BUILTIN_FORMATS_MAX_SIZE
from openpyxl.utils import coordinate_to_tuple, get_column_letter
from openpyxl.worksheet.cell_range import CellRange

from evalkeeper.domain.datasets.columns import MAX_HEADER_LINE, plain_name
from evalkeeper.domain.errors import did_you_mean
from evalkeeper.evaluation.datasets.number_formats import UnknownFormat, shown
from evalkeeper.evaluation.errors import InvalidInput

# Matches Excel's escape for a control character, such as the carriage return of pasted text.
_ESCAPE = re.compile(r"_x(00[01][0-9A-Fa-f])_")
_LINE_END = re.compile(r"\r\n?")
# This is the built-in format 44, since openpyxl's copy of it lacks the semicolons.
_ACCOUNTING = r'_("$"* #,##0.00_);_("$"* \(#,##0.00\);_("$"* "-"??_);_(@_)'
_FORMULAS = "has a formula that was never calculated: open the workbook in a spreadsheet program, and save it"


def read_sheet(
    file: BinaryIO, name: str | None, known: Collection[str] = ()
) -> Iterator[tuple[int, list[str], str | None]]:
    """Yields each row that is not blank: its number, its cells up to the last filled one, and its first fault.

    A cell's fault does not raise, because the cell may be in a title above the header. `known` has the plain names of
    the columns that are looked for.
    """
    reader: Any = ExcelReader(file, read_only=True, data_only=True, keep_links=False)
    reader.read()
    sheet = _chosen(reader.wb.worksheets, name, known)
    parts = {each.name: relation.target for each, relation in reader.parser.find_sheets()}
    layout = _Layout(reader.archive, reader.parser.workbook_part_name, parts[sheet.title])
    # For each column, this has the last row of the merged cell that it is in, and that cell's text.
    merged: dict[int, tuple[int, str]] = {}
    for number, row in enumerate(sheet.iter_rows(), 1):
        texts, fault = {}, None
        for column, cell in enumerate(row, 1):
            try:
                if (number, column) in layout.formulas and (layout.is_stale or _has_no_result(cell)):
                    raise InvalidInput(_FORMULAS)
                if cell.value is not None:
                    texts[column] = _text(cell)
            except InvalidInput as error:
                texts[column] = "#"
                fault = fault or f"cell {get_column_letter(column)}{number} {error.message}"
            if last := layout.merged_down_to.get((number, column)):
                merged[column] = last, texts.get(column, "")
        if fault or any(map(str.strip, texts.values())):
            texts |= {column: text for column, (last, text) in merged.items() if number <= last}
            width = max(column for column, text in texts.items() if text or fault) if texts else 0
            yield number, [texts.get(column, "") for column in range(1, width + 1)], fault


def _chosen(sheets: list[Any], name: str | None, known: Collection[str]) -> Any:
    """Returns the sheet of that name, or else the only one with cells, or else the only one with a header."""
    for sheet in sheets:
        # Some programs state a wrong size, beyond which openpyxl would read nothing.
        sheet.reset_dimensions()
    if name is not None:
        by_name = {sheet.title: sheet for sheet in sheets}
        if name not in by_name:
            raise InvalidInput(f"sheet names {name!r}, which is not in the workbook: {did_you_mean(name, by_name)}")
        return by_name[name]
    visible = [sheet for sheet in sheets if sheet.sheet_state == "visible"]
    filled = [sheet for sheet in visible if any(value is not None for row in sheet.values for value in row)]
    if len(filled) > 1:
        if len(tables := [sheet for sheet in filled if _has_a_header(sheet, known)]) == 1:
            return tables[0]
        titles = ", ".join(repr(sheet.title) for sheet in filled[:20])
        raise InvalidInput(f"the workbook has {len(filled)} sheets with cells, {titles}: name one in `sheet`")
    if not filled:
        raise InvalidInput("the file has no rows")
    return filled[0]


def _has_a_header(sheet: Any, known: Collection[str]) -> bool:
    """Says whether one of the first rows has two known names.

    One is not enough, since a sheet of notes may explain each column in a row of its own.
    """
    rows = islice((row for row in sheet.values if any(row)), MAX_HEADER_LINE)
    return any(len({plain_name(cell) for cell in row if isinstance(cell, str)}.intersection(known)) > 1 for row in rows)


def _has_no_result(cell: Any) -> bool:
    """Says whether a formula lacks its result.

    One that gives the empty text has no value either, but is of type text.
    """
    return cell.value is None and cell.data_type != "str"


def _text(cell: Any) -> str:
    value = cell.value
    if cell.data_type == "e":
        raise InvalidInput(f"shows the error {value}: fix it, or format the cell as Text and type that")
    if isinstance(value, str):
        return _LINE_END.sub("\n", _ESCAPE.sub(lambda found: chr(int(found[1], 16)), value))
    format_id = cell.style_array.numFmtId
    try:
        # openpyxl gives General for the built-in formats of East Asian dates, which would show a count of days.
        if format_id < BUILTIN_FORMATS_MAX_SIZE and format_id not in BUILTIN_FORMATS:
            raise UnknownFormat
        return shown(value, _ACCOUNTING if format_id == 44 else cell.number_format)
    except UnknownFormat:
        fix = "format it as General, or as Text and type it again"
        raise InvalidInput(f"has a number format that is not supported: {fix}") from None


class _Layout:
    """Reads what openpyxl omits while it streams a sheet: which cells are formulas, and which are merged."""

    def __init__(self, archive: ZipFile, *parts: str) -> None:
        #: This says whether the formulas must be calculated on load. A library that writes 0 or nothing as results asks
        #: for that.
        self.is_stale = False
        self.formulas: set[tuple[int, int]] = set()
        #: This maps the first cell of each merged range to the range's last row.
        self.merged_down_to: dict[tuple[int, int], int] = {}
        self._row = self._column = 0
        for part in parts:
            parser = expat.ParserCreate(namespace_separator=" ")
            parser.StartElementHandler = self._start
            with archive.open(part) as xml:
                parser.ParseFile(xml)

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        namespace, _, name = tag.rpartition(" ")
        if not namespace.endswith("/spreadsheetml/2006/main"):
            return
        match name:
            case "c" if "r" in attributes:
                self._row, self._column = coordinate_to_tuple(attributes["r"])
            case "c":
                self._column += 1
            case "row":
                self._row, self._column = int(attributes.get("r", self._row + 1)), 0
            case "f":
                self.formulas.add((self._row, self._column))
            case "mergeCell":
                cells: Any = CellRange(attributes["ref"])
                self.merged_down_to[cells.min_row, cells.min_col] = cells.max_row
            case "calcPr":
                self.is_stale = attributes.get("fullCalcOnLoad") in ("1", "true")

"""Workbooks and Parquet files: cells as their author sees them, and limits on what a small file may unpack to."""

import json
from datetime import datetime, time, timedelta
from io import BytesIO
from zipfile import ZIP_DEFLATED, ZipFile

import pytest
from arro3.core import Array, DataType, Field, Schema
from arro3.io import read_json

from evalkeeper.evaluation.cells.schemas import MESSAGES, REFERENCES
from evalkeeper.evaluation.datasets import dataset_files, unpacking
from evalkeeper.evaluation.datasets.number_formats import UnknownFormat, shown
from evalkeeper.evaluation.datasets.workbooks import read_sheet
from evalkeeper.evaluation.errors import InvalidInput
from support.dataset_files import parquet, read, workbook

HEADER = ["prompt", "expected_output"]
SHEET = "xl/worksheets/sheet1.xml"
NOON = datetime.fromisoformat("2026-03-04T12:05:09")


def rewritten(content, *replacements):
    with ZipFile(BytesIO(content)) as old, ZipFile(file := BytesIO(), "w", ZIP_DEFLATED) as new:
        parts = {name: old.read(name) for name in old.namelist()}
        for name, before, after in replacements:
            assert before in parts[name]
            parts[name] = parts[name].replace(before, after)
        for name, part in parts.items():
            new.writestr(name, part)
    return file.getvalue()


def test_the_only_sheet_with_a_header_needs_no_name():
    notes = [["Read me"], ["prompt", "What is asked"], ["expected_output", "What is right"]]
    assert read("a.xlsx", workbook(Notes=notes, Golden=[HEADER, ["q", "a"]]))[0]["prompt"] == "q"
    with pytest.raises(InvalidInput, match="name one in `sheet`"):
        read("a.xlsx", workbook(Notes=notes, Train=[HEADER, ["q", "a"]], Test=[HEADER, ["r", "b"]]))


def test_a_sheet_is_read_as_it_looks():
    def edit(book):
        book["Lookup"].sheet_state = "hidden"
        book["Golden"].merge_cells("D4:D6")
        book["Golden"]["C4"].number_format = "000"
        book["Golden"]["C5"].number_format = "0%"

    rows = [
        ["#REF!"],
        [],
        [None, *HEADER, "topic"],
        [None, "a_x000D_\nb", 7, "shop"],
        [None, "c", 0.5],
        [None, "d", True],
    ]
    content = workbook(edit, Golden=[*rows, [], [None, "e"]], Lookup=[["x"]], Empty=[])
    found = read("a.xlsx", rewritten(content, (SHEET, b'ref="A1:D8"', b'ref="A1:A1"')))
    assert [tuple(row.values()) for row in found] == [
        ("a\nb", "007", "shop", "1"),
        ("c", "50%", "shop", "2"),
        ("d", "TRUE", "shop", "3"),
        ("e", "", "", "4"),
    ]


@pytest.mark.parametrize(
    ("result", "is_calculated", "text"),
    [
        (b"><f>1+1</f><v>2</v>", True, "2"),
        (b' t="str"><f>1+1</f><v></v>', True, ""),
        (b"><f>1+1</f><v>0</v>", False, None),
        (b"><f>1+1</f>", True, None),
    ],
)
def test_a_formula_gives_its_saved_result_if_it_was_ever_calculated(result, is_calculated, text):
    content = rewritten(
        workbook(A=[["q", 12345, "r"]]),
        (SHEET, b' t="n"><v>12345</v>', result),
        ("xl/workbook.xml", b'fullCalcOnLoad="1"', b"" if is_calculated else b'fullCalcOnLoad="1"'),
    )
    [(_, cells, fault)] = read_sheet(BytesIO(content), None)
    if text is None:
        assert fault.startswith("cell B1 has a formula that was never calculated")
    else:
        assert (cells, fault) == (["q", text, "r"], None)


@pytest.mark.parametrize(
    ("value", "number_format", "text"),
    [
        (0.1 + 0.2, "General", "0.3"),
        (1e6, "General", "1000000"),
        (-12, "@", "-12"),
        (2.675, "0.00", "2.68"),
        (-0.001, "0.00", "0.00"),
        (0.5, "#.##", ".5"),
        (-1234.5, '#,##0.00\\ "€"', "-1,234.50 €"),
        (-1234, "#,##0_);[Red](#,##0)", "(1,234)"),
        (0, '_("$"* #,##0.00_);_("$"* \\(#,##0.00\\);_("$"* "-"??_);_(@_)', "$-"),
        (5, "[$£-809]#,##0.00", "£5.00"),
        (0.1234, "0.0%", "12.3%"),
        (1_260_000, '0.0,,"M"', "1.3M"),
        (99999, "0.00E+00", "1.00E+05"),
        (12345678, "00000\\-0000", "01234-5678"),
        (NOON, "mm-dd-yy", "2026-03-04"),
        (NOON, "dd/mm/yyyy hh:mm:ss", "04/03/2026 12:05:09"),
        (NOON, "[$-409]dddd, mmm d, yy h:mm AM/PM;@", "Wednesday, Mar 4, 26 12:05 PM"),
        (time(0, 7, 2, 999_999), "mm:ss", "07:03"),
        (timedelta(hours=30, minutes=5), "[h]:mm", "30:05"),
    ],
)
def test_a_number_or_a_date_is_the_text_that_its_format_shows(value, number_format, text):
    assert shown(value, number_format) == text


@pytest.mark.parametrize(
    ("value", "number_format"),
    [(0.5, "# ?/?"), (5, "[>3]0;0.0"), (NOON, "[$-407]mmmm"), (NOON, "ss.00"), (NOON, "mmmmm")],
)
def test_a_format_that_is_not_understood_is_not_guessed(value, number_format):
    with pytest.raises(UnknownFormat):
        shown(value, number_format)


@pytest.mark.parametrize(("format_id", "read"), [(44, (["$1,234.50"], False)), (31, (["#"], True))])
def test_built_in_formats_that_the_library_has_wrong_or_lacks(format_id, read):
    content = rewritten(workbook(A=[[1234.5]]), ("xl/styles.xml", b'numFmtId="0"', b'numFmtId="%d"' % format_id))
    [(_, cells, fault)] = read_sheet(BytesIO(content), None)
    assert (cells, bool(fault)) == read


def test_a_parquet_file_is_read_like_json():
    message = DataType.struct([Field("role", DataType.string()), Field("content", DataType.string())])
    fields = [
        Field("prompt", DataType.list(Field("item", message))),
        Field("gold", DataType.list(Field("item", DataType.string()))),
    ]
    row = {"prompt": [{"role": "user", "content": "q"}], "gold": ["a", "b"]}
    nested = read_json(BytesIO(json.dumps(row).encode()), Schema(fields)).read_all()
    content = parquet(
        prompt=nested["prompt"],
        gold=nested["gold"],
        sut_response=Array([0.1], DataType.float32()),
        missing=Array([float("nan")], DataType.float64()),
        image=Array([b"\x89PNG"], DataType.binary()),
        day=Array(["2026-03-04"], DataType.string()).cast(DataType.date32()),
        __index_level_0__=["4"],
    )
    [found] = read("a.parquet", content, columns={"expected_output": "gold"})
    assert (json.loads(found.pop(MESSAGES)), json.loads(found.pop(REFERENCES))) == (row["prompt"], row["gold"])
    assert found == {"input_id": "1", "prompt": "q", "expected_output": "a", "sut_response": "0.1", "day": "2026-03-04"}


@pytest.mark.parametrize(
    ("file", "content", "options", "cause"),
    [
        ("a.xlsx", workbook(A=[HEADER, ["q", "#N/A"]]), {}, "cell B2 shows the error #N/A"),
        ("a.xlsx", workbook(A=[HEADER, ["q", "a", "b"]]), {}, "row 2 has 3 cell"),
        ("a.xlsx", workbook(Golden=[HEADER]), {"sheet": "Goldn"}, "did you mean 'Golden'"),
        ("a.xlsx", b"prompt\nq\n", {}, "cannot be read as an xlsx workbook"),
        ("a.xlsx", b"", {"encoding": "gbk"}, "encoding must be left out"),
        ("a.parquet", parquet(prompt=["q"])[:-9], {}, "cannot be read as a Parquet file"),
    ],
    ids=range(6),
)
def test_a_file_that_could_be_misread_is_refused(file, content, options, cause):
    with pytest.raises(InvalidInput, match=cause):
        read(file, content, **options)


def test_a_small_file_cannot_unpack_to_a_large_one(monkeypatch):
    monkeypatch.setattr(dataset_files, "MAX_UPLOAD_BYTES", 2**20)
    with pytest.raises(InvalidInput, match="unpacked, the file is over the limit of 1 MiB"):
        read("a.parquet", parquet(prompt=["x" * 2**16] * 17))


def test_a_small_file_cannot_take_the_platforms_memory():
    with (
        ZipFile(BytesIO(workbook(A=[HEADER]))) as old,
        ZipFile(file := BytesIO(), "w", ZIP_DEFLATED, compresslevel=1) as new,
    ):
        for name in old.namelist():
            with new.open(name, "w") as part:
                part.write(old.read(name))
                if name == "xl/styles.xml":
                    part.writelines([b" " * 2**20] * 400)
    with pytest.raises(InvalidInput, match="needs more than 384 MiB of memory"):
        read("a.xlsx", file.getvalue())


def test_unpacking_has_a_time_limit(monkeypatch):
    monkeypatch.setattr(unpacking, "MAX_SECONDS", -1)
    with pytest.raises(InvalidInput, match="s to unpack"):
        read("a.parquet", parquet(prompt=["q"]))

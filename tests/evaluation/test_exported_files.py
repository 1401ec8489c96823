"""Files as other tools export them: compressed, with no header, with JSON in cells, or ending in the answer."""

import bz2
import csv
import gzip
import hashlib
import io
import json
import lzma
import tarfile
import tracemalloc
import zipfile

import pytest
from openpyxl import Workbook

from evalkeeper.evaluation.cells.schemas import MESSAGES
from evalkeeper.evaluation.datasets.catalog_file import read_catalog
from evalkeeper.evaluation.datasets.declared import DatasetDeclaration, read_declared
from evalkeeper.evaluation.errors import InvalidInput
from evalkeeper.evaluation.memory import MIB

CSV = b"prompt,expected_output\nOpening hour?,Nine\n"
ROW = {"input_id": "1", "prompt": "Opening hour?", "expected_output": "Nine"}
HEADER = ["prompt", "expected_output"]
ASKED = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Opening hour?"}]
CHAT = [*ASKED, {"role": "assistant", "content": "Nine"}]
AS_REFERENCE = {"columns": {"prompt": "messages"}, "last_message": "expected_output"}
PATHS = {"prompt": "input.question", "expected_output": "expectedOutput.answer"}


def rows_of(file, content, **options):
    declared = {"project": "p", "schema": "gdi_text_v1", "file": file, "sha256": hashlib.sha256(content).hexdigest()}
    return list(read_declared(DatasetDeclaration.parse(declared | options), io.BytesIO(content))[1])


def refusal(file, content, **options):
    with pytest.raises(InvalidInput) as refused:
        rows_of(file, content, **options)
    return refused.value.message


def jsonl(*rows):
    return "".join(json.dumps(row) + "\n" for row in rows).encode()


def table(*rows):
    csv.writer(text := io.StringIO()).writerows(rows)
    return text.getvalue().encode()


def workbook(*rows):
    book = Workbook()
    for row in rows:
        book.active.append(row)
    book.save(file := io.BytesIO())
    return file.getvalue()


def zipped(content):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("rows.csv", content)
    return file.getvalue()


def tarred():
    with tarfile.open(fileobj=(file := io.BytesIO()), mode="w") as archive:
        archive.addfile(tarfile.TarInfo("rows.csv"))
    return file.getvalue()


@pytest.mark.parametrize(
    ("file", "content"),
    [
        ("rows.jsonl.gz", gzip.compress(jsonl(ROW))),
        ("ROWS.CSV.GZ", gzip.compress(CSV[:9]) + gzip.compress(CSV[9:])),
        ("rows.csv.bz2", bz2.compress(CSV)),
        ("rows.csv.xz", lzma.compress(CSV)),
        ("compressed-but-not-named-so.csv", gzip.compress(CSV)),
        ("decompressed-by-a-browser.csv.gz", CSV),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_compressed_file_gives_the_plain_files_rows_in_a_dataset_and_in_a_catalog(tmp_path, file, content):
    assert rows_of(file, content) == [ROW]
    (tmp_path / file).write_bytes(content)
    (catalog := tmp_path / "catalog.yaml").write_text(f"datasets: [{{name: d, project: p, file: {file}}}]")
    (dataset,) = read_catalog(catalog, "default").datasets
    assert dataset.rows[0][-2:] == ["Opening hour?", "Nine"]


@pytest.mark.parametrize(
    ("cause", "content"),
    [
        ("a zip archive", zipped(CSV)),
        ("a tar archive", tarred()),
        ("a tar archive", gzip.compress(tarred())),
        ("Zstandard", b"\x28\xb5\x2f\xfd" + CSV),
        ("compressed twice", gzip.compress(gzip.compress(CSV))),
        ("cut off or damaged", gzip.compress(CSV)[:-6]),
        ("cut off or damaged", lzma.compress(CSV)[:-20]),
        ("cut off or damaged", bz2.compress(CSV)[:-6]),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_not_read_is_named(cause, content):
    assert cause in refusal("rows.csv", content)


def test_a_decompression_bomb_is_refused_at_the_limit_in_little_memory():
    ten_gib = gzip.compress(bytes(MIB)) * 10_240
    tracemalloc.start()
    try:
        assert refusal("rows.csv.gz", ten_gib) == "decompressed, the file is over the limit of 128 MiB"
        assert tracemalloc.get_traced_memory()[1] < 8 * MIB
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("file", "content", "prompt"),
    [
        ("rows.tsv", b"Opening hour?\tNine\n", "Opening hour?"),
        ("rows.tsv", b"Open, or not?\tNine\n", "Open, or not?"),
        ("rows.tsv", b"Opening hour?\tNine\t\n", "Opening hour?"),
        ("rows.tsv", b"Nine\tNine\n", "Nine"),
        ("rows.csv", b'\xef\xbb\xbf"Open, or not?",Nine\r\n', "Open, or not?"),
        ("rows.csv", b"Opening hour?;Nine\n", "Opening hour?"),
        ("rows.csv", b"sep=;\nOpen, or not?;Nine\n", "Open, or not?"),
        ("rows.xlsx", workbook(["Opening hour?", "Nine"]), "Opening hour?"),
    ],
    ids=range(8),
)
def test_a_file_with_no_header_is_told_to_declare_one_and_then_keeps_its_first_row(file, content, prompt):
    assert "`header: [prompt, expected_output]`" in refusal(file, content)
    assert rows_of(file, content, header=HEADER) == [ROW | {"prompt": prompt}]


@pytest.mark.parametrize(
    ("file", "content", "cause"),
    [
        ("rows.csv", CSV, "the file has one"),
        ("rows.csv", b"Prompt,answer\nq,a\n", "the file has one"),
        ("rows.csv", b"Half of 3?;1,5\n", "a comma or a semicolon could separate"),
        ("rows.csv", b"q,a\nq,a,b\n", "line 2 has 3 cell(s), but the declared header has 2"),
        ("rows.csv", b"Report,\nq,a\n", "may be a title"),
        ("rows.csv", b"\n", "no rows"),
        ("rows.jsonl", jsonl(ROW), "header must be left out"),
    ],
)
def test_a_declared_header_that_does_not_fit_is_refused(file, content, cause):
    assert cause in refusal(file, content, header=HEADER)


CELLS = ['{"question": "Opening hour?"}', '{"answer": 9.50}']


@pytest.mark.parametrize(
    ("file", "content"),
    [
        ("rows.csv", table(["input", "expectedOutput"], CELLS)),
        ("rows.csv", table(["Export"], ["Input", "Expected Output"], CELLS)),
        ("rows.csv", table(["input", "expectedOutput"], [{"question": "Opening hour?"}, {"answer": "9.50"}])),
        ("rows.xlsx", workbook(["input", "expectedOutput"], CELLS)),
        ("rows.jsonl", jsonl(dict(zip(["input", "expectedOutput"], CELLS, strict=True)))),
    ],
    ids=["csv", "titled", "pandas", "xlsx", "jsonl"],
)
def test_a_path_leads_into_a_cells_json(file, content):
    (row,) = rows_of(file, content, columns=PATHS)
    assert (row["prompt"], row["expected_output"]) == ("Opening hour?", "9.50")


def test_json_in_cells_is_told_its_paths_and_a_cell_without_them_is_named():
    content = table(["input", "expectedOutput"], CELLS)
    assert "`columns: {prompt: input.question, expected_output: expected_output.answer}`" in refusal("a.csv", content)
    assert rows_of("a.csv", content, columns=PATHS | {"expected_output": "expected_output.answer"})
    for cells, cause in (
        ([CELLS[0], "Nine"], "row 2 has no 'expectedOutput.answer'"),
        ([CELLS[0], '{"answer": '], "row 2: the text that 'expectedOutput.answer' leads into is not valid JSON"),
    ):
        assert cause in refusal("a.csv", content + table(cells), columns=PATHS)


def test_a_prompt_that_holds_its_reference_is_refused_unless_that_is_one_of_its_choices():
    content = table(["input"], ['{"question": "Opening hour?", "answer": "Nine", "choices": ["Nine", "Ten"]}'])
    answer = {"expected_output": "input.answer"}
    assert "give the answer away" in refusal("a.csv", content, columns=answer | {"prompt": "input"})
    assert "give the answer away" in refusal("a.csv", content, columns=answer, prompt_template="<< row.input >>")
    choice = {"expected_output": "input.choices.0"}
    (row,) = rows_of("a.csv", content, columns=choice, prompt_template="<< row.input.choices >>")
    assert (row["prompt"], row["expected_output"]) == ('["Nine", "Ten"]', "Nine")


@pytest.mark.parametrize(
    ("file", "content"),
    [
        ("rows.jsonl", jsonl({"messages": CHAT})),
        ("rows.jsonl", jsonl({"messages": json.dumps(CHAT)})),
        ("rows.csv", table(["messages"], [json.dumps(CHAT)])),
        ("rows.csv", table(["messages"], [CHAT])),
    ],
    ids=["list", "text", "csv", "pandas"],
)
def test_the_last_message_becomes_the_reference_and_is_never_a_part_of_the_prompt(file, content):
    unmapped = refusal(file, content)
    assert "`columns: {prompt: messages}`" in unmapped
    assert "`last_message: expected_output`" in unmapped
    assert "`last_message: expected_output`" in refusal(file, content, columns={"prompt": "messages"})
    (row,) = rows_of(file, content, **AS_REFERENCE)
    assert json.loads(row.pop(MESSAGES)) == ASKED
    assert row == ROW


def test_a_last_messages_tool_calls_are_kept_beside_its_text():
    calls = [{"id": "1", "type": "function", "function": {"name": "hours", "arguments": "{}"}}]
    content = jsonl({"messages": CHAT}, {"messages": [*ASKED, {"role": "assistant", "tool_calls": calls}]})
    rows = rows_of("a.jsonl", content, **AS_REFERENCE | {"last_message": "sut_response"})
    assert [(row["sut_response"], json.loads(row["tool_calls"])) for row in rows] == [("Nine", []), ("", calls)]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ({"messages": ASKED}, "row 1: prompt must be a list of messages that ends with an answer"),
        ({"messages": CHAT[-1:]}, "ends with an answer"),
        ({"messages": "Opening hour?"}, "ends with an answer"),
        ({"messages": [*CHAT, CHAT[-1]]}, "two messages of the assistant"),
        ({"messages": [*ASKED, {"role": "assistant"}]}, "gives message 3 no content"),
        ({"messages": CHAT, "expected_output": "Ten"}, "the file has that column"),
    ],
)
def test_a_row_with_no_single_last_answer_is_refused(row, cause):
    assert cause in refusal("a.jsonl", jsonl(row), **AS_REFERENCE)


def test_a_template_sends_a_whole_conversation_as_text_on_purpose():
    content = table(["prompt"], [json.dumps(CHAT)])
    assert rows_of("a.csv", content, prompt_template="<< row.prompt >>")[0]["prompt"] == json.dumps(CHAT)

"""The offline check of a declared file, and the limits of the reader behind it."""

import json
import subprocess
import sys

import pytest

from evalkeeper.evaluation.datasets import declared
from evalkeeper.evaluation.datasets.declared import check_dataset
from evalkeeper.evaluation.errors import InvalidInput
from support.declared_datasets import body_of

MIB = 2**20


def check(content, **declaration):
    return check_dataset(body_of(content.encode(), **declaration)["declaration"], content.encode())


def test_it_needs_none_of_the_servers_libraries():
    code = f"import sys, {declared.__name__}; sys.exit(bool({{'fastapi', 'sqlalchemy'}} & sys.modules.keys()))"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("indent", [None, 1])
def test_a_json_document_larger_than_what_is_held_gives_every_row_and_the_place_of_a_fault(indent):
    document = json.dumps({"rows": [{"prompt": "x" * 100_000}] * 150, "count": 150}, indent=indent)
    assert check(document, file="rows.json") == 150
    broken = document.replace('"count":', '"count"')
    with pytest.raises(json.JSONDecodeError) as whole:
        json.loads(broken)
    with pytest.raises(InvalidInput, match=f"line {whole.value.lineno} is not .* at column {whole.value.colno}$"):
        check(broken, file="rows.json")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('[{"prompt": "q"} {"prompt": "r"}]', "Expecting ',' delimiter at column 18"),
        ('[{"prompt": "q"}', "Expecting ',' delimiter"),
        ('[{"prompt": "q"}]\n[{"prompt": "r"}]', "line 2 is not valid JSON: Extra data"),
        ('{"rows": [{"prompt": "q"}], 1: 2}', "Expecting property name"),
        ('[\n{"prompt": "\\ud83d"}]', "line 2 cannot be read"),
        ('"rows"', "must be an array of objects"),
    ],
)
def test_malformed_json_is_refused(content, cause):
    with pytest.raises(InvalidInput, match=cause):
        check(content, file="rows.json")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("file", "start", "piece", "cause"),
    [
        ("rows.csv", 'prompt\n"open\n', "x" * 999 + "\n", "line 2 is over the limit of 8 MiB, or has a quote"),
        ("rows.jsonl", '{"prompt": "q"}\n{"prompt": "', "x", "line 2 is over the limit of 8 MiB"),
        ("rows.json", '[\n{"prompt": "', "x", "line 2 is over the limit of 8 MiB"),
        ("rows.csv", "prompt\n", "q\n", "over the limit of 1,000,000 rows"),
    ],
    ids=range(4),
)
def test_the_reader_stops_at_its_limits(file, start, piece, cause):
    with pytest.raises(InvalidInput, match=cause):
        check(start + piece * (12 * MIB // len(piece)), file=file)


def test_a_row_is_read_whole_wherever_a_piece_of_the_file_ends():
    tail = '\\u00e9\\ud83d\\ude00", "more": [false, 1.5e10, null]}, {"prompt": "q"}]'
    start = '[{"prompt": "'
    for cut in range(len(tail)):
        assert check(start + "x" * (MIB - len(start) - cut) + tail, file="rows.json") == 2


def test_a_small_file_cannot_grow_without_bound():
    with pytest.raises(InvalidInput, match="over the limit of 536,870,912 characters"):
        check("q\n" + "x\n" * 30_000, prompt_template="y" * 19_000 + "<< row.q >>")
    with pytest.raises(InvalidInput, match="row 1 is over the limit of 8 MiB"):
        check("q\n" + "x" * MIB, prompt_template="<< row.q >>" * 1000)
    with pytest.raises(InvalidInput, match="over the limit of 16,384 columns"):
        check("".join(f'{{"prompt": "q", "{number}": ""}}\n' for number in range(20_000)), file="rows.jsonl")


def test_the_line_of_a_wrong_byte_is_found_far_into_a_file():
    content = "\ufeffprompt\n".encode() + "grüße\n".encode() * 50_000 + b"\xe9\n"
    with pytest.raises(InvalidInput, match="line 50002 is not UTF-8"):
        check_dataset(body_of(content)["declaration"], content)

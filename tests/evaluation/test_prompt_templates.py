"""`prompt_template`, in the catalog, in a declaration and in an EvalDataset."""

import pytest

from evalkeeper.domain.config.parsing import validate
from evalkeeper.domain.datasets.row_template import RowTemplate
from evalkeeper.evaluation.datasets.catalog_file import read_catalog
from evalkeeper.evaluation.errors import InvalidInput
from evalkeeper.resources.evaldataset import EvalDatasetSpec


@pytest.fixture
def read(tmp_path):
    def read(template, content, file="rows.csv", columns="{}"):
        (tmp_path / file).write_text(content)
        entry = f'{{name: d, project: p, file: {file}, columns: {columns}, prompt_template: "{template}"}}'
        (tmp_path / "catalog.yaml").write_text(f"datasets: [{entry}]")
        [table] = read_catalog(tmp_path / "catalog.yaml", "default").datasets
        return [dict(zip(table.columns, row, strict=True)) for row in table.rows]

    return read


def test_the_choices_reach_the_prompt(read):
    content = "question,A,B,C,D,answer\nWhich is a fruit?,Leek,Pear,Kale,Rice,B\n"
    template = r"<< row.question >>\nA. << row.A >>\nB. <<row.B>>"
    [row] = read(template, content, columns="{expected_output: answer}")
    assert (row["prompt"], row["expected_output"]) == ("Which is a fruit?\nA. Leek\nB. Pear", "B")


def test_a_cell_stays_data_and_a_prompt_column_is_replaced(read):
    [row] = read("<< row.prompt >>!<< row.b >>", "prompt,b\n<< row.b >> \\1 {b},<< row.\n")
    assert row == {"prompt": "<< row.b >> \\1 {b}!<< row.", "b": "<< row."}


def test_a_column_goes_by_the_files_name_or_the_schemas(read):
    template = "<< row.a >><< row.A >><< row.Long Name >><< row.long_name >><< row.gold >><< row.expected_output >>"
    [row] = read(template, "a,A,Long Name,gold\n1,2,3,4\n", columns="{expected_output: gold}")
    assert row["prompt"] == "123344"


@pytest.mark.parametrize(
    ("template", "cause"),
    [
        ("<< row.questoin >>", "names 'questoin', which is not in the file: did you mean 'question'"),
        ("<< row.hint >>", "row 2 has no 'hint'"),
        ("{{ question }}", "has no placeholder"),
    ],
)
def test_a_template_that_does_not_fit_the_file_is_refused(read, template, cause):
    with pytest.raises(InvalidInput, match=cause):
        read(template, '{"question": "q", "hint": "h"}\n{"question": "r"}', "rows.jsonl")


@pytest.mark.parametrize(
    "malformed",
    ["<< row.b", "<< row.b >", "< row.b >>", "<< row. >>", "<< row >>", "<< rows.b >>", "<< b >>", "{{ row.b }}"],
)
def test_a_malformed_placeholder_is_refused_in_the_resource(malformed):
    _, [error] = validate(EvalDatasetSpec, {"rows": [{"a": "x"}], "promptTemplate": f"<< row.a >> {malformed}"})
    assert "promptTemplate" in str(error)
    assert f"{malformed!r} is no placeholder" in str(error)


def test_other_angle_brackets_are_text():
    text = "<<SYS>> <<2+2=4>> <<1.5>> cout << x << endl; "
    assert RowTemplate.parse(f"{text}<<< row.a >>>").render({"a": "b"}) == f"{text}<b>"

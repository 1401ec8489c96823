"""`lint` refuses all that the cluster refuses, and nothing that it takes."""

import json

import pytest

from evalkeeper.domain.digest import same
from evalkeeper.lint.kubectl_yaml import read_documents
from support.documents import FILES, INVALID, TRACES_FILE, VALID
from support.linting import errors


@pytest.fixture(scope="module", autouse=True)
def what_the_documents_name(module_world):
    module_world.secret("model", "a-key")
    files = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "files"}, "data": FILES}
    module_world.kubectl("create", "-f", "-", stdin=json.dumps(files))
    module_world.load(
        projects=[{"name": "agents", "schema": "gdi_trace_v1"}],
        datasets=[{"name": "traces", "project": "agents", "file": str(TRACES_FILE)}],
    )


@pytest.mark.parametrize("case", VALID, ids=lambda case: case.name)
def test_both_take_a_valid_document(world, case):
    assert errors(case.text) == []
    world.kubectl("apply", "-f", "-", stdin=case.text)
    obj = world.handle(case.kind, case.name)
    if case.kind == "EvalRun":
        obj.reaches("Reconciling", "ConfigNotFound")
    elif case.kind == "EvalGate":
        obj.reaches("Reconciling", "TargetNotFound")
    else:
        obj.ready()


def test_lint_reads_unquoted_words_as_kubectl_does(world):
    words = [
        "y",
        "N",
        "yes",
        "No",
        "ON",
        "off",
        "tRue",
        "~",
        "Null",
        "007",
        "08",
        "0o17",
        "0x1F",
        "0b11",
        "1_000",
        "+5",
        "-0",
        "1e3",
        "1E-2",
        ".5",
        "5.",
        "5.0",
        "2.10",
        "1:30",
        "0.1.2",
        "1e\n",
        "",
        "",
        "",
        "",
        "",
        "",
        "",
        "2030-01-01",
        "4f2a9c1",
        "123e4567",
        "_1",
        "1_",
        "-",
        "+",
        ".",
        "=",
        "9223372036854775807",
        "!!str\xa05",
        '"5"',
        "'~'",
        "!!float\xa01",
    ]
    values = "".join(
        f"      - {word.strip().replace(chr(160), ' ')}\n" for word in words if word.strip() not in ("", "-")
    )
    head = "apiVersion: evalkeeper.dev/v1alpha1\nkind: EvalRun\nmetadata: {name: words}\n"
    text = f"{head}spec:\n  configRef: {{name: a}}\n  config:\n    words:\n{values}"
    theirs = json.loads(world.kubectl("create", "--dry-run=server", "-o", "json", "-f", "-", stdin=text))
    (ours,) = read_documents(text.encode())
    pairs = zip(ours.value["spec"]["config"]["words"], theirs["spec"]["config"]["words"], strict=True)
    assert [pair for pair in pairs if not same(*pair)] == []


class TestInvalidDocuments:
    @pytest.fixture(scope="class")
    @classmethod
    def refusals(cls, module_world, tmp_path_factory):
        """Sends every document with one kubectl, which goes on after a refusal and names the refused file."""
        folder = tmp_path_factory.mktemp("invalid")
        for case in INVALID:
            (folder / file_name(case)).write_text(case.text)
        assert len(list(folder.iterdir())) == len(INVALID), "two cases have the same kind and name"
        with module_world.checked():
            yield module_world.kubectl.attempt("create", "-f", folder).stderr

    @pytest.mark.parametrize("case", INVALID, ids=lambda case: case.name[:40])
    def test_both_refuse_it(self, module_world, refusals, case):
        assert case.field in [finding["field"] for finding in errors(case.text)]
        assert (f"/{file_name(case)}" in refusals) == case.at_apply, refusals
        if not case.at_apply:
            obj = module_world.handle(case.kind, case.name)
            obj.reaches("Stalled")
            assert obj.reason.startswith("Invalid")


def file_name(case):
    return f"{case.kind}-{case.name[:100]}.yaml"

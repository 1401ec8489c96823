"""`import` of a catalog. tests/e2e/test_commands.py applies the result."""

import base64
import gzip
import hashlib
import json

import pytest
import yaml
from pydantic.alias_generators import to_camel

from support.dataset_files import parquet, workbook
from support.documents import TRACES_FILE
from support.linting import invoke, lint

SHOP = [{"name": "shop"}]
GOLDEN = {"name": "golden", "project": "shop", "file": "golden.csv"}
BOT = {"id": "bot", "url": "https://h/v1", "model": "m"}


@pytest.fixture
def convert(tmp_path):
    (tmp_path / "golden.csv").write_text("prompt,question\nHi,Why\n")

    def run(*options, env=None, **catalog):
        (tmp_path / "catalog.yaml").write_text(yaml.safe_dump(catalog))
        return invoke("import", tmp_path / "catalog.yaml", *options, env=env)

    return run


def specs(result):
    assert result.exit_code == 0, result.stderr
    assert lint(result.stdout) == []
    return {each["metadata"]["name"]: each["spec"] for each in yaml.safe_load_all(result.stdout) if "spec" in each}


def test_a_connection_keeps_every_setting_and_its_keys_go_in_secrets(convert):
    bot = BOT | {
        "api_key_env": "MODEL_KEY",
        "headers": [{"name": "x-team", "value": "007"}, {"name": "api-key", "value_env": "MODEL_KEY"}],
        "system_prompt": "Be\nbrief.\n",
        "timeout_seconds": 5,
        "sampling": {"top_p": 0.5, "temperature": 0},
        "extra_body": {"top_k": 1, "n_probs": None},
        "accept_finish_reasons": ["length", None],
        "ca_bundle": "-----BEGIN CERTIFICATE-----\nAA==\n",
    }
    result = convert("-n", "team", connections=[bot], env={"MODEL_KEY": "s3cret"})
    secret = {"name": "model-key", "key": "value"}
    assert specs(result)["bot"] == {
        "url": "https://h/v1",
        "model": "m",
        "apiKeySecretRef": secret,
        "headers": [{"name": "x-team", "value": "007"}, {"name": "api-key", "secretKeyRef": secret}],
        "systemPrompt": "Be\nbrief.\n",
        "timeoutSeconds": 5,
        "sampling": {"topP": 0.5, "temperature": 0},
        "extraBody": {"top_k": 1, "n_probs": None},
        "acceptFinishReasons": ["length", None],
        "caBundle": bot["ca_bundle"],
    }
    assert result.stderr.count("printenv MODEL_KEY | kubectl -n team create secret generic model-key") == 1
    assert "s3cret" not in result.output


def test_names_that_kubernetes_refuses_become_config_names_and_stay_distinct(convert):
    ids = ["bot-v1.2", "My_Bot", "a-b", "A_B", "a_b"]
    found = specs(convert(connections=[BOT | {"id": each} for each in ids]))
    assert [spec.get("configName", name) for name, spec in found.items()] == ids
    assert list(found)[:3] == ["bot-v1.2", "my-bot", "a-b"]


def test_what_has_no_resource_is_named(convert):
    result = convert(
        projects=[{"name": "shop", "metrics": ["llm.rouge"]}, {"name": "idle"}],
        datasets=[GOLDEN, {"name": "traces", "project": "agents", "file": str(TRACES_FILE)}],
        suts=[{"id": "assistant", "connection": "bot"}],
        partitions=[
            {"id": "tools", "project": "agents", "type": "span", "selector": {"span_kind": "TOOL"}},
            {"id": "stray", "project": "idle", "type": "trace"},
        ],
    )
    assert specs(result)["traces"]["partitions"] == [{"id": "tools", "type": "span", "selector": {"spanKind": "tool"}}]
    for words in ("`metrics: [llm.rouge]`", "'idle' has no dataset", "`connection_id: bot`", "'stray' is left out"):
        assert words in result.stderr
    assert "'agents' is not in this catalog, so 'traces' gets the schema gdi_trace_v1" in result.stderr


@pytest.mark.parametrize(("kib", "code", "words"), [(300, 0, "--server-side"), (1100, 2, "at most 1 MiB")])
def test_a_large_file_goes_by_url(convert, tmp_path, kib, code, words):
    (tmp_path / "golden.csv").write_bytes(content := b"prompt\n" + (b"x" * 1023 + b"\n") * kib)
    sha256 = hashlib.sha256(content).hexdigest()
    result = convert(projects=SHOP, datasets=[GOLDEN])
    assert (result.exit_code, words in result.stderr, sha256 in result.stderr) == (code, True, True)
    result = convert("--base-url", "https://h/sets/", projects=SHOP, datasets=[GOLDEN])
    assert specs(result) == {"golden": {"url": "https://h/sets/golden.csv", "sha256": sha256, "project": "shop"}}


@pytest.mark.parametrize(
    ("catalog", "words"),
    [
        ({"datasets": [GOLDEN | {"file": "absent.csv"}]}, "dataset 'golden' (absent.csv): cannot be read"),
        ({"datasets": [GOLDEN | {"columns": {"prompt": "questoin"}}]}, "did you mean 'question'?"),
        ({"datasets": [GOLDEN], "conections": []}, "conections: unknown key"),
        ({"projects": SHOP}, "no dataset or connection"),
    ],
)
def test_a_bad_catalog_is_refused_with_its_cause(convert, catalog, words):
    result = convert(**catalog)
    assert (result.exit_code, result.stdout, words in result.stderr) == (2, "", True)


def test_a_folder_uses_a_file_in_place_and_nothing_is_overwritten(convert, tmp_path):
    catalog = {"projects": SHOP, "datasets": [GOLDEN]}
    for _ in range(2):
        assert convert("--output-dir", tmp_path, **catalog).exit_code == 0
    generators = yaml.safe_load((tmp_path / "kustomization.yaml").read_text())["configMapGenerator"]
    assert generators == [{"name": "golden", "files": ["golden.csv=golden.csv"]}]
    assert json.loads(invoke("lint", tmp_path, "-o", "json").stdout)["findings"] == []

    result = convert("--output-dir", tmp_path, **catalog, connections=[BOT])
    assert (result.exit_code, "kustomization.yaml" in result.stderr) == (2, True)
    assert not (tmp_path / "evalconnections.yaml").exists()


def test_the_options_of_a_catalog_and_of_a_config_do_not_mix(convert, tmp_path):
    assert "--name applies to a config" in convert("--name", "a", connections=[BOT]).stderr
    result = convert("--output-dir", tmp_path, version="1", project="p", dataset="d")
    assert (result.exit_code, "apply to a catalog" in result.stderr) == (2, True)


@pytest.mark.parametrize(
    ("file", "content", "options"),
    [
        ("a.xlsx", workbook(A=[["x"]], B=[["prompt"], ["q"]]), {"sheet": "B"}),
        ("a.parquet", parquet(prompt=["q"]), {}),
        ("a.tsv.gz", gzip.compress(b"q\ta\n", mtime=0), {"header": ["prompt", "expected_output"]}),
        (
            "a.csv",
            b"prompt,expected_output\ncaf\xe9\x7f,a|b\n",
            {"encoding": "windows-1252", "list_separators": {"expected_output": "|"}},
        ),
    ],
    ids=["xlsx", "parquet", "gzip", "csv"],
)
def test_a_file_that_is_not_utf_8_keeps_its_bytes_and_its_options(convert, tmp_path, file, content, options):
    (tmp_path / file).write_bytes(content)
    catalog = {"projects": SHOP, "datasets": [GOLDEN | {"file": file} | options]}
    result = convert(**catalog)
    spec = specs(result)["golden"]
    assert {key: spec[to_camel(key)] for key in options} == options
    [stored] = next(yaml.safe_load_all(result.stdout))["binaryData"].values()
    assert base64.b64decode(stored) == content
    assert convert("--output-dir", tmp_path / "out", **catalog).exit_code == 0
    assert json.loads(invoke("lint", tmp_path / "out", "-o", "json").stdout)["findings"] == []

"""What `import` writes is read back unchanged, by both of its writers."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalkeeper.authoring.yaml_output import to_yaml
from evalkeeper.lint.kubectl_yaml import read_documents
from support.strategies import seeded, texts

LINES = st.lists(texts | st.sampled_from(["---", "\r", "\t", "\ufeff", "\u2028", "\U0001f600"])).map("\n".join)


@pytest.mark.parametrize("kind", ["ConfigMap", "EvalConfig"])
@seeded
@given(key=texts, text=LINES)
def test_any_text_survives(kind, key, text):
    manifest = {"kind": kind, "data": {key: text}}
    (document,) = read_documents(to_yaml([manifest]).encode())
    assert (document.value, document.ambiguities, document.renamed) == (manifest, [], [])


def test_a_prompt_with_an_emoji_stays_readable():
    assert "prompt: |\n  Hi \U0001f600\n" in to_yaml([{"kind": "EvalConfig", "prompt": "Hi \U0001f600\nthere\n"}])

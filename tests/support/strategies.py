"""Seeded generators of eval config content."""

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

seeded = settings(derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck))

TRICKY = ["n", "yes", "007", "1e3", "2.10", "null", "~", "", " a ", "<<", "a: b", "#x", "да", "\x85", "a\nb", "0o7"]
texts = (st.sampled_from(TRICKY) | st.text(max_size=8)).filter(lambda text: "config" not in text)
numbers = st.integers(-(2**53), 2**53) | st.floats(-1e9, 1e9)
values = st.recursive(
    st.booleans() | numbers | texts,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3),
    max_leaves=8,
)
mappings = st.dictionaries(texts, values, max_size=4)


@st.composite
def contents(draw):
    """Valid on the tests' platform."""
    metrics = draw(st.lists(st.sampled_from(["llm.exact_match", "llm.bleu", "llm.rouge"]), min_size=1, unique=True))
    optional = {
        "thresholds": st.dictionaries(st.sampled_from(metrics), st.floats(0, 1), min_size=1),
        "tags": st.dictionaries(texts.filter(bool), texts, max_size=4),
        "parameters": mappings,
    }
    return {
        "version": draw(st.sampled_from(["1", 1])),
        "project": "support-bot",
        "dataset": draw(st.sampled_from(["golden", "golden@v1"])),
        "connection_id": "good",
        draw(st.sampled_from(["metrics", "scorers"])): metrics,
        **draw(st.fixed_dictionaries({}, optional=optional)),
    }

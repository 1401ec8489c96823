"""The manual's links resolve, and its manifests are valid."""

import re
from collections import Counter
from functools import cache

import pytest
from markdown_it import MarkdownIt

from evalkeeper.sandbox.assets import MANIFESTS
from support.docs import PAGES, ROOT, code_blocks, documented
from support.installs import yaml_objects
from support.linting import errors


@cache
def tokens(page):
    return MarkdownIt("js-default", {"html": True}).parse(page.read_text())


def links(page):
    """The file and the anchor of each relative link or image."""
    html = " ".join(re.findall(r"<img [^>]*>", page.read_text()))
    inline = (child for token in tokens(page) for child in token.children or ())
    targets = [*re.findall(r'src="([^"]+)"', html), *(each.attrGet("href") or each.attrGet("src") for each in inline)]
    relative = (each.partition("#") for each in targets if each and "://" not in each)
    return [((page.parent / file).resolve() if file else page, anchor) for file, _, anchor in relative]


def anchors(page):
    """As GitHub makes them from the headings."""
    pairs = zip(tokens(page), tokens(page)[1:], strict=False)
    headings = (text.content for opening, text in pairs if opening.type == "heading_open")
    return Counter(re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_to_a_file_and_to_exactly_one_heading(page):
    broken = [
        (file, anchor) for file, anchor in links(page) if not file.exists() or (anchor and anchors(file)[anchor] != 1)
    ]
    assert broken == []


def test_the_readme_links_to_every_page():
    readme, *others = PAGES
    assert set(others) <= {file for file, _ in links(readme)}


def test_the_pages_that_code_and_manifests_name_exist():
    files = (file for top in ("operator", "manifests", "benchmarks", "tests") for file in (ROOT / top).rglob("*"))
    texts = (file.read_text() for file in files if file.suffix in {".py", ".yaml", ".txt"})
    named = {ROOT / name for text in texts for name in re.findall(r"(?<![\w/])docs/[\w/-]+\.md", text)}
    assert named
    assert named <= set(PAGES)


def test_the_manifests_pass_lint():
    checked = {}
    for page in PAGES:
        for block in code_blocks(page.read_text(), "yaml"):
            if block.startswith("spec:") and page.stem == "evalconnection":
                block = f"apiVersion: evalkeeper.dev/v1alpha1\nkind: EvalConnection\nmetadata: {{name: a}}\n{block}"
            if "apiVersion: evalkeeper.dev" in block:
                checked[block] = errors(block)
    assert checked
    assert {block: found for block, found in checked.items() if found} == {}


def test_the_guide_quotes_the_example():
    quoted = yaml_objects(documented("gating.md", "2. Say what good is")[0])
    assert quoted == yaml_objects((MANIFESTS / "examples/gate/evals.yaml").read_text())

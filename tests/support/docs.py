"""The manual's pages, and the code blocks in them."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(DOCS.rglob("*.md"))]


def code_blocks(text, language=r"\w+"):
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


def documented(page, heading):
    """The code blocks between a heading and the next one."""
    sections = re.split(r"\n##+ ", (DOCS / page).read_text())
    (section,) = (each for each in sections if each.startswith(f"{heading}\n"))
    return code_blocks(section)

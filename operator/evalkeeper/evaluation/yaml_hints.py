"""Explains a YAML parser's error, for manifests and catalogs alike."""

import re

_LIKELY_CAUSES = {
    rb"^ *\t": "is indented with a tab",
    rb"\xc2\xa0": "holds a no-break space",
    rb"^```": "is a Markdown fence",
    rb"\{\{": "holds a {{ template }}, which must be rendered first",
    rb"\t": "holds a tab",
}


def likely_cause(data: bytes, line: int) -> str:
    """Names a nearby character that breaks YAML. The parser fails only a line or two later, and does not name it."""
    for number, text in reversed(list(enumerate(data.split(b"\n", line)[:line], 1))[-4:]):
        for pattern, cause in _LIKELY_CAUSES.items():
            if re.search(pattern, text):
                return f"; line {number} {cause}"
    return ""

"""One class name means one thing in the whole source."""

import re
from collections import defaultdict
from pathlib import Path

SOURCE = Path(__file__).parents[1] / "operator" / "evalkeeper"


def test_no_top_level_class_name_is_defined_twice():
    files_of = defaultdict(list)
    for path in SOURCE.rglob("*.py"):
        for name in re.findall(r"^class (\w+)", path.read_text(), re.MULTILINE):
            files_of[name].append(str(path.relative_to(SOURCE)))
    assert files_of
    assert {name: files for name, files in files_of.items() if len(files) > 1} == {}

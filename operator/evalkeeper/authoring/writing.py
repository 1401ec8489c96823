"""YAML that kubectl reads as it was meant."""

from collections.abc import Iterable, Mapping
from typing import Any

import yaml

from evalkeeper.authoring.scalars import resolve


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


def _text(dumper: yaml.SafeDumper, text: str) -> yaml.ScalarNode:
    """PyYAML leaves `n` and `1e3` unquoted, which kubectl reads as false and 1000."""
    needs_quotes = resolve(text) != text or not text.isprintable() or text.startswith("<<")
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style='"' if needs_quotes else None)


_Dumper.add_representer(str, _text)


def to_yaml(documents: Iterable[Mapping[str, Any]]) -> str:
    return yaml.dump_all(documents, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=2**20)

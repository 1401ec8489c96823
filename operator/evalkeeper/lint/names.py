"""Explains why the files do not declare a name: either kustomize renamed its object, or it is a typo."""

import difflib
import re
from collections.abc import Collection
from functools import cache

COMPONENT = "add evalkeeper's manifests/kustomize to the kustomization's components"

#: Matches the content hash that kustomize appends to a name. It avoids the characters that could spell words.
_HASH = re.compile(r"-[245-9bcdfghkmt]{10}$")


def renamed(name: str, declared: Collection[str], referrer: str | None) -> str | None:
    """Returns the declared name that kustomize has made of `name`, if there is one.

    That is `name` with a generator's hash, or with a prefix and a suffix that the referring object's name has too.
    """
    for each in sorted(each for each in declared if name in each):
        plain = _HASH.sub("", each)
        for start in (found.start() for found in re.finditer(f"(?={re.escape(name)})", plain)):
            prefix, suffix = plain[:start], plain[start + len(name) :]
            # A lone letter, as in the plural, is a typo more often than an affix.
            if len(prefix + suffix) != 1 and (referrer or "").startswith(prefix) and (referrer or "").endswith(suffix):
                return each
    return None


def misspelt(name: str, declared: Collection[str]) -> str | None:
    """Returns the declared name of which `name` is likely a typo.

    Names that differ only in a number, as bot-v1 and bot-v2 do, do not count as typos.
    """
    others = [each for each in declared if _without_numbers(each) != _without_numbers(name)]
    return next(iter(difflib.get_close_matches(name, others, n=1, cutoff=0.82)), None)


def not_rewritten(kind: str, new_name: str) -> str:
    return f"kustomize renamed the {kind} to {new_name!r}, but not this reference: {COMPONENT}"


@cache
def _without_numbers(name: str) -> str:
    return re.sub(r"[-._]?v?[0-9]+", "", name)

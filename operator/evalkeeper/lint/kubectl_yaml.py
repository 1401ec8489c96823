"""Reads YAML as kubectl understands it, with the line of every field, and within size limits.

The reader works on the C parser's events, because `yaml.compose` cannot do this job. It refuses an anchor that is
defined twice, which kubectl accepts, and it loses the line of an alias. It also builds a whole document before its size
can be checked.
"""

import json
import math
import pathlib
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import yaml

from evalkeeper.domain.errors import FieldError, Path
from evalkeeper.evaluation.yaml_hints import likely_cause

STDIN, STDIN_NAME = "-", "<stdin>"
MAX_FILE_BYTES = 8 * 2**20
MAX_DEPTH = 64
MAX_VALUES = 100_000
#: The most that expanding its aliases may add to a file, in approximate bytes of JSON.
MAX_ALIASED = 2**20

_CORE_TAG = "tag:yaml.org,2002:"
_JSON_ESCAPE = re.compile(rb"\\\\|(?P<pair>\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2})", re.IGNORECASE)

Scalar = str | int | float | bool | None

_WORDS: dict[str, Scalar] = {
    spelling: value
    for words, value in (("y yes true on", True), ("n no false off", False), ("~ null", None))
    for word in words.split()
    for spelling in (word, word.title(), word.upper())
}
_WORDS[""] = None
_INTEGER = re.compile(r"[-+]?(0[xX][0-9a-fA-F]+|0[bB][01]+|0[oO]?[0-7]+|0|[1-9][0-9]*)")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_NOT_FINITE = re.compile(r"[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN)")


class YamlError(Exception):
    def __init__(self, message: str, line: int = 1, *, past_a_limit: bool = False) -> None:
        super().__init__(message)
        self.line = line
        self.past_a_limit = past_a_limit


@dataclass
class YamlDocument:
    """Holds one YAML document, and where and how its values were written. Keys are kept as they are written."""

    value: Any = None
    lines: dict[Path, int] = field(default_factory=dict)
    #: The text of each unquoted value that is not a string.
    spellings: dict[Path, str] = field(default_factory=dict)
    #: The places where the meaning is ambiguous. They raise no error, since the document may be another tool's.
    ambiguities: list[FieldError] = field(default_factory=list)
    #: The keys that kubectl would change, such as `n` to `false`. They matter only in a manifest.
    renamed: list[FieldError] = field(default_factory=list)
    #: Maps each alias and merged key to the path at which its value was written.
    origins: dict[Path, Path] = field(default_factory=dict)

    def spelling(self, path: Path) -> str | None:
        """Returns the text of the unquoted number, boolean or null at this path, following aliases and merges."""
        for n in range(len(path), 0, -1):
            if path not in self.spellings and (origin := self.origins.get(path[:n])) is not None:
                return self.spelling((*origin, *path[n:]))
        return self.spellings.get(path)

    def line(self, path: Path) -> int:
        """Returns the line of this path or, if the document lacks it, of its nearest parent."""
        return next(self.lines[path[:n]] for n in range(len(path), -1, -1) if path[:n] in self.lines)


def read_bounded(path: str) -> bytes:
    """Reads a file or standard input, and stops one byte past the size limit, which is enough to refuse it."""
    if path == STDIN:
        return sys.stdin.buffer.read(MAX_FILE_BYTES + 1)
    with pathlib.Path(path).open("rb") as file:
        return file.read(MAX_FILE_BYTES + 1)


def read_documents(data: bytes) -> Iterator[YamlDocument]:
    """Yields each document of a file. Raises YamlError if the file is malformed or past a limit."""
    if len(data) > MAX_FILE_BYTES:
        raise YamlError(f"the file is larger than the limit of {MAX_FILE_BYTES >> 20} MiB", past_a_limit=True)
    data = data.replace(b"\n\xef\xbb\xbf", b"\n")  # the byte order marks of files that were joined by cat
    if data.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"{"):
        data = _JSON_ESCAPE.sub(_as_yaml_escape, data)
    try:
        yield from _YamlReader(data).documents()
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        if "nesting depth" in str(error.problem):  # the parser looks ahead, and can meet its own limit first
            raise _too_deep(line) from None
        begun = f" ({error.context}, on line {error.context_mark.line + 1})" if error.context_mark else ""
        raise YamlError(f"{error.problem}{begun}{likely_cause(data, line)}", line) from None
    except yaml.reader.ReaderError as error:
        line = data.count(b"\n", 0, error.position) + 1
        raise YamlError(f"{error.reason}: save the file as UTF-8 text", line) from None


class _YamlReader:
    """Builds documents from the parser's events, and checks the limits before an alias is expanded."""

    def __init__(self, data: bytes) -> None:
        self._events: Iterator[Any] = yaml.parse(data, Loader=yaml.CSafeLoader)
        self._document = YamlDocument()
        #: Each anchor's value, approximate size in bytes, nesting depth and path.
        self._anchors: dict[str, tuple[Any, int, int, Path]] = {}
        #: The file's approximate size so far in bytes of JSON, and the part of it that aliases added.
        self._size = self._aliased_size = 0
        #: The greatest depth reached inside the node that is being read.
        self._deepest = 0

    def documents(self) -> Iterator[YamlDocument]:
        for event in self._events:
            if isinstance(event, yaml.DocumentStartEvent):
                first = next(self._events)
                self._document, self._anchors = YamlDocument(lines={(): _line(first)}), {}
                if getattr(event, "version", None) not in (None, (1, 1)):
                    self._document.ambiguities.append(
                        FieldError((), "kubectl reads only YAML 1.1: remove the %YAML line")
                    )
                self._document.value = self._node(first, ())
                yield self._document

    def _node(self, event: Any, path: Path) -> Any:
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event, path)
        size, deepest, self._deepest = self._size, self._deepest, 0
        self._check_depth(len(path), event)
        self._size += 8
        if len(self._document.lines) > MAX_VALUES:
            raise YamlError(
                f"a document has more than the limit of {MAX_VALUES:,} values", _line(event), past_a_limit=True
            )
        if event.tag and not event.tag.startswith(_CORE_TAG):
            self._document.ambiguities.append(FieldError(path, f"the tag {event.tag} means nothing to Kubernetes"))
        value: Any
        if isinstance(event, yaml.ScalarEvent):
            value = self._scalar(event, path)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = []
            while not isinstance(item := next(self._events), yaml.SequenceEndEvent):
                self._document.lines[*path, len(value)] = _line(item)
                value.append(self._node(item, (*path, len(value))))
        else:
            value = self._mapping(path)
        if event.anchor:
            self._anchors[event.anchor] = (value, self._size - size, self._deepest - len(path), path)
        self._deepest = max(self._deepest, deepest)
        return value

    def _check_depth(self, depth: int, event: Any) -> None:
        if depth > MAX_DEPTH:
            raise _too_deep(_line(event))
        self._deepest = max(self._deepest, depth)

    def _alias(self, event: Any, path: Path) -> Any:
        if event.anchor not in self._anchors:
            raise YamlError(f"*{event.anchor} names no anchor that ends above it in this document", _line(event))
        value, size, height, origin = self._anchors[event.anchor]
        if origin != path[: len(origin)]:  # under a duplicate key, an alias could otherwise lead to itself
            self._document.origins[path] = origin
        self._check_depth(len(path) + height, event)
        self._size += size
        self._aliased_size += size
        if self._aliased_size > MAX_ALIASED:
            message = f"aliases expand to more than the limit of {MAX_ALIASED >> 20} MiB"
            raise YamlError(message, _line(event), past_a_limit=True)
        return value

    def _scalar(self, event: Any, path: Path) -> Any:
        self._size += len(event.value)
        # Without a tag, only an unquoted scalar can be something other than a string.
        typed = event.tag.removeprefix(_CORE_TAG) in ("int", "float", "bool", "null") if event.tag else not event.style
        value = resolve_scalar(event.value) if typed else event.value
        if isinstance(value, float) and not math.isfinite(value):
            self._document.ambiguities.append(FieldError(path, f"{event.value} is not a number that JSON can hold"))
            return 0
        if typed and event.tag and isinstance(value, str):
            self._document.ambiguities.append(FieldError(path, f"is not what its tag {event.tag} says"))
        if not isinstance(value, str):
            self._document.spellings[path] = event.value
        return value

    def _mapping(self, path: Path) -> dict[str, Any]:
        document = self._document
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        while not isinstance(event := next(self._events), yaml.MappingEndEvent):
            key = self._key(event, path)
            where = (*path, key)
            if key in own:
                document.ambiguities.append(
                    FieldError(where, f"is given twice, first on line {document.lines[where]}: keep one")
                )
            document.lines[where] = _line(event)
            value = self._node(next(self._events), where)
            if key == "<<" and not getattr(event, "style", None):
                merged |= self._merged(value, own, where)
            else:
                own[key] = value
        for key in merged.keys() - own.keys() - {"<<"}:
            document.origins[*path, key] = (*path, "<<", key)
        return merged | own

    def _merged(self, value: Any, own: dict[str, Any], where: Path) -> dict[str, Any]:
        """Returns the entries that the merge key `<<` brings in. `own` holds the entries that were written above it."""
        sources = value if isinstance(value, list) else [value]
        if not all(isinstance(source, dict) for source in sources):
            raise YamlError("<< takes a mapping, or a list of them", self._document.lines[where])
        merged = {key: each for source in reversed(sources) for key, each in source.items()}
        for key in own.keys() & merged.keys():
            message = "comes before the << that also sets it, and YAML readers differ on which wins: put << first"
            self._document.ambiguities.append(FieldError((*where[:-1], key), message))
        return merged

    def _key(self, event: Any, path: Path) -> str:
        if not isinstance(event, yaml.ScalarEvent):
            key = self._node(event, (*path, "?"))
            if not isinstance(key, str):
                self._document.ambiguities.append(
                    FieldError(path, "a key must be a word; if this is a {{ template }}, render it")
                )
            return str(key)
        text: str = event.value
        self._size += len(text)
        if event.anchor:
            self._anchors[event.anchor] = (text, len(text), 0, ("?",))
        read = text if event.style or event.tag else resolve_scalar(text)
        # kubectl turns a key that is no string back into text, which may differ from what was written.
        if read is not text and (read is None or json.dumps(read) != text):
            self._document.renamed.append(
                FieldError((*path, text), f"kubectl reads this key as {json.dumps(read)}: quote it")
            )
        return text


def _line(event: Any) -> int:
    return int(event.start_mark.line) + 1


def _too_deep(line: int) -> YamlError:
    return YamlError(f"nested deeper than the limit of {MAX_DEPTH} levels", line, past_a_limit=True)


def _as_yaml_escape(found: re.Match[bytes]) -> bytes:
    """Rewrites the surrogate pair with which JSON escapes an emoji as one escape, since YAML refuses the pair."""
    return b"\\U%08x" % ord(json.loads(b'"%s"' % found[0])) if found["pair"] else found[0]


def resolve_scalar(text: str) -> Scalar:
    """Returns the value that kubectl reads from an unquoted word. Its YAML 1.1 differs a little from PyYAML's."""
    if text in _WORDS:
        return _WORDS[text]
    if text[0] not in "+-.0123456789":
        return text
    if _NOT_FINITE.fullmatch(text):
        return float(text.replace(".", ""))
    digits = text.replace("_", "")
    if len(digits) < 70 and _INTEGER.fullmatch(digits):
        whole = int(digits, 8 if re.match(r"[-+]?0[0-7]", digits) else 0)
        if -(2**63) <= whole < 2**64:
            return whole
    if _FLOAT.fullmatch(digits) and abs(number := float(digits)) != float("inf"):
        # On its way through JSON, 5.0 becomes 5.
        return int(number) if number.is_integer() and abs(number) < 2**63 else number
    return text

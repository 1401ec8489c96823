"""Works out what differs between two revisions: in their pod templates, their ConfigMaps and their images."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import product
from typing import Any

from evalkeeper.dashboard.text_changes import shortened, text_changes
from evalkeeper.domain.rollout.images import digest_in
from evalkeeper.domain.rollout.record import Revision
from evalkeeper.domain.rollout.revisions import ABSENT
from evalkeeper.domain.rollout.templates import CONFIG_MAP_KIND, Json, template_parts
from evalkeeper.reporting.diff import Difference


@dataclass(frozen=True)
class Contents:
    """Holds what the cluster still has of a gate's revisions, as far as the caller may read it."""

    #: Each pod template is listed under its digest, and under the name of its ReplicaSet.
    templates: Mapping[str | None, Json] = field(default_factory=dict)
    #: This maps the name of each ConfigMap's immutable copy to its data.
    copies: Mapping[str, Mapping[str, str]] = field(default_factory=dict)

    def template_of(self, entry: Revision) -> Json | None:
        return self.templates.get(entry.template) or self.templates.get(entry.replica_set)

    def lacks_a_template(self, before: Revision, after: Revision) -> bool:
        """Tells whether the two revisions have different templates, of which at least one cannot be read."""
        return before.template != after.template and not (self.template_of(before) and self.template_of(after))


def copies_to_compare(before: Revision, after: Revision) -> set[str]:
    return set(before.pins.copies.values()) ^ set(after.pins.copies.values()) if before.pins and after.pins else set()


def changes_between(before: Revision, after: Revision, contents: Contents) -> Iterator[Difference]:
    yield from _source_changes(before, after, contents)
    if contents.lacks_a_template(before, after):
        yield from _differences("images", before.images, after.images) if before.images and after.images else ()
    elif (old := contents.template_of(before)) and (new := contents.template_of(after)):
        yield from _differences("", template_parts(old), template_parts(new))
    were, are = _image_digests(before), _image_digests(after)
    for container in sorted(were.keys() & are.keys()):
        yield from _differences(f"image digest of {container}", were[container], are[container])


def _image_digests(entry: Revision) -> Mapping[str, str]:
    return entry.pins.digests if entry.pins else {name: digest_in(it) for name, it in (entry.image_ids or {}).items()}


def _source_versions(entry: Revision) -> dict[str, str]:
    """Names the content of each source: by its copy or, as release 0.1.0 recorded it, by a digest."""
    recorded = {key.replace("/", " "): it for key, it in (entry.sources or {}).items()}
    if entry.pins is None:
        return {source: it if it == ABSENT else f"content {it[:7]}" for source, it in recorded.items()}
    absent = {source: it for source, it in recorded.items() if it == ABSENT}
    return absent | {f"{CONFIG_MAP_KIND} {name}": copy for name, copy in entry.pins.copies.items()}


def _can_compare_sources(before: Revision, after: Revision) -> bool:
    if before.pins and after.pins:
        return not (before.content_unknown or after.content_unknown)
    # Release 0.1.0 computed its digests in another way, and only once a pod of the revision had run.
    return bool(before.image_ids and after.image_ids)


def _source_changes(before: Revision, after: Revision, contents: Contents) -> Iterator[Difference]:
    if not _can_compare_sources(before, after):
        return
    old, new = _source_versions(before), _source_versions(after)
    pairs = [(source, source, source) for source in sorted(old.keys() & new.keys())]
    # A kustomize generator gives each content a name of its own, as in prompt-5kt9, so names are paired by their stem.
    for was, now in product(sorted(old.keys() - new.keys()), sorted(new.keys() - old.keys())):
        if (stem := now.rpartition("-")[0]) and stem == was.rpartition("-")[0]:
            pairs.append((stem, was, now))
    for source, was, now in pairs:
        a, b = contents.copies.get(old.get(was, "")), contents.copies.get(new.get(now, ""))
        if a is not None and b is not None and a != b:
            del old[was], new[now]
            yield from _text_changes(source, a, b)
    for source in old | new:
        if old.get(source) != new.get(source):
            yield Difference(what=source, a=old.get(source, "not read"), b=new.get(source, "not read"))


def _text_changes(source: str, old: Mapping[str, str], new: Mapping[str, str]) -> Iterator[Difference]:
    for key in sorted({*old, *new}):
        if key in old and key in new:
            yield from text_changes(f"{source}: {key}", old[key], new[key])
        else:
            a, b = (shortened(each[key]) if key in each else None for each in (old, new))
            yield Difference(what=f"{source}: {key}", a=a, b=b)


def _differences(path: str, a: Any, b: Any) -> Iterator[Difference]:
    """Yields the innermost fields that differ. Containers, variables and volumes are paired by their names."""
    if a == b:
        return
    if (old := _by_name(a)) is not None and (new := _by_name(b)) is not None:
        for name in old | new:
            yield from _differences(f"{path}[{name}]", old.get(name), new.get(name))
        if old == new:
            yield Difference(what=f"order of {path}", a=list(old), b=list(new))
    elif isinstance(a or {}, dict) and isinstance(b or {}, dict) and dict in (type(a), type(b)) and (a or b):
        for key in (a or {}) | (b or {}):
            yield from _differences(f"{path}.{key}".lstrip("."), (a or {}).get(key), (b or {}).get(key))
    elif isinstance(a, str) and isinstance(b, str):
        yield from text_changes(path, a, b)
    else:
        yield Difference(what=path, a=a, b=b)


def _by_name(items: Any) -> dict[str, Any] | None:
    """Indexes a list by its items' names. Returns None if it is not a list of items with distinct names."""
    items = [] if items is None else items
    if not isinstance(items, list) or not all(isinstance(each, dict) and "name" in each for each in items):
        return None
    named = {each["name"]: {k: v for k, v in each.items() if k != "name"} for each in items}
    return named if len(named) == len(items) else None

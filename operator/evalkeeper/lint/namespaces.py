"""Groups the objects of the files by namespace, since an object can refer only to others in its own."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePath
from typing import Any

from evalkeeper.domain.config.content import Content, Pin
from evalkeeper.lint.files import LoadedFiles
from evalkeeper.lint.findings import ParsedObject
from evalkeeper.lint.sources import Source
from evalkeeper.resources.base import Kind
from evalkeeper.resources.evalconfig import EVAL_CONFIG, EvalConfigSpec
from evalkeeper.resources.evalconnection import EVAL_CONNECTION
from evalkeeper.resources.evaldataset import EVAL_DATASET
from evalkeeper.resources.evalplatform import EVAL_PLATFORM, EvalPlatformSpec
from evalkeeper.resources.metricconfig import METRIC_CONFIG, MetricConfigSpec
from evalkeeper.resources.published import PlatformRef

ENTRY_KINDS = (EVAL_DATASET, EVAL_CONNECTION)

Entries = dict[str, list[ParsedObject[Any]]]


class NamespaceObjects:
    """Indexes the objects of one namespace, for the checks to look up references."""

    def __init__(self, name: str | None, objects: Sequence[ParsedObject[Any]], files: LoadedFiles) -> None:
        self.name, self.objects, self.files = name, objects, files
        self.configs: dict[str, ParsedObject[EvalConfigSpec]] = {}
        self.platforms: dict[str, ParsedObject[EvalPlatformSpec]] = {}
        self._pins: dict[PlatformRef | None, dict[Pin, MetricConfigSpec]] = defaultdict(dict)
        self._entries: dict[tuple[Kind[Any, Any], PlatformRef | None], Entries] = defaultdict(dict)
        for each in objects:
            platform = getattr(each.spec, "platform_ref", None)
            if each.kind is METRIC_CONFIG and each.spec:
                self._pins[platform][each.pin] = each.spec
            elif each.kind is EVAL_CONFIG and each.name and not each.bare:
                self.configs[each.name] = each
            elif each.kind is EVAL_PLATFORM and each.name:
                self.platforms[each.name] = each
            elif each.kind in ENTRY_KINDS and each.name:
                self._entries[each.kind, platform].setdefault(each.published_name, []).append(each)
        self._sources: dict[Kind[Any, Any], dict[str, list[Source]]] = defaultdict(dict)
        for source in files.sources:
            if name is None or source.namespace in (None, name):
                self._sources[source.kind].setdefault(source.name, []).append(source)

    def pins(self, platform: PlatformRef | None) -> dict[Pin, MetricConfigSpec]:
        return self._pins[platform]

    def pinned_params(self, platform: PlatformRef | None, content: Content) -> dict[str, dict[str, Any]]:
        declared = self.pins(platform)
        return {pin.metric: declared[pin].params for pin in content.pins if pin in declared}

    def entries(self, kind: Kind[Any, Any], platform: PlatformRef | None) -> Entries:
        """Returns the EvalDatasets or EvalConnections, by their name on the platform. Overlays may repeat a name."""
        return self._entries[kind, platform]

    def source_names(self, kind: Kind[Any, Any]) -> list[str]:
        return list(self._sources[kind])

    def sources(self, kind: Kind[Any, Any], name: str, referrer: ParsedObject[Any]) -> list[Source]:
        """Returns the ConfigMaps or Secrets of that name. One in the referrer's folder hides those of other folders."""
        named, folder = self._sources[kind].get(name, []), PurePath(referrer.location.file).parent
        return [each for each in named if PurePath(each.location.file).parent == folder] or named


def namespaces(files: LoadedFiles, default: str | None) -> list[NamespaceObjects]:
    """Groups the objects by namespace. An object that names no namespace goes into `default`."""
    grouped = defaultdict(list)
    for each in files.objects:
        placed = replace(each, namespace=default) if default and not each.namespace else each
        grouped[placed.namespace].append(placed)
    return [NamespaceObjects(name, group, files) for name, group in grouped.items()]

"""Works out a container's command, environment and files from its pod's spec, ConfigMaps and Secrets."""

import base64
import re
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass

from aiohttp import web

from evalkeeper.domain.rollout.templates import SourceRef, sources_read
from evalkeeper.kube.client import Json, Kube

_KINDS = {"configMap": "ConfigMap", "secret": "Secret"}
_Sources = Mapping[SourceRef, Mapping[str, bytes]]


class CannotStart(Exception):
    """The container cannot start yet. Its pod shows this message, and the start is tried again."""


@dataclass(frozen=True)
class Container:
    pod: Json
    name: str
    image: str
    image_id: str
    #: This is the container's command, followed by its args.
    argv: list[str]
    env: dict[str, str]
    #: These are the mounted files, by absolute path, as they were when the container started.
    files: dict[str, bytes]
    #: Returns the files as they are now. As in a real pod, one that is mounted by subPath never changes.
    reread: Callable[[], Awaitable[dict[str, bytes]]]


Handler = Callable[[web.BaseRequest], Awaitable[web.StreamResponse]]
#: A program is called at each start of a container. It returns the handler for the container's ports, or None.
#: If it exits or raises anything but `CannotStart`, the container has crashed.
Program = Callable[[Container], Handler | None]


async def _read_sources(kube: Kube, pod: Json) -> _Sources:
    sources = {}
    for ref, usage in sources_read(pod["spec"]).items():
        found = await kube.get(f"/api/v1/namespaces/{pod['metadata']['namespace']}/{ref.kind.lower()}s/{ref.name}")
        if found is None and not usage.optional:
            raise CannotStart(f'{ref.kind.lower()} "{ref.name}" not found')
        data, binary = ((found or {}).get(key, {}) for key in ("data", "binaryData"))
        text, encoded = ({}, data) if ref.kind == "Secret" else (data, binary)
        sources[ref] = {key: value.encode() for key, value in text.items()}
        sources[ref] |= {key: base64.b64decode(value) for key, value in encoded.items()}
    return sources


async def container_of(kube: Kube, pod: Json, spec: Json, image_id: str, ip: str) -> Container:
    sources = await _read_sources(kube, pod)
    env = _environment(spec, sources, _fields(pod, ip))
    argv = [_expand(word, env) for word in (*spec.get("command", ()), *spec.get("args", ()))]
    files = _files(pod, spec, sources, sources)

    async def reread() -> dict[str, bytes]:
        nonlocal files
        # A volume whose source was deleted keeps its files.
        with suppress(CannotStart):
            files = _files(pod, spec, await _read_sources(kube, pod), sources)
        return files

    return Container(pod, spec["name"], spec["image"], image_id, argv, env, files, reread)


def _fields(pod: Json, ip: str) -> dict[str, str]:
    """Returns what the downward API tells of a pod, by field path."""
    meta = pod["metadata"]
    fields = {f"metadata.{key}": meta[key] for key in ("name", "namespace", "uid")}
    for kind in ("labels", "annotations"):
        fields |= {f"metadata.{kind}['{key}']": value for key, value in meta.get(kind, {}).items()}
    fields |= {f"spec.{key}": pod["spec"].get(key, "") for key in ("nodeName", "serviceAccountName")}
    return fields | {f"status.{key}": ip for key in ("podIP", "podIPs", "hostIP", "hostIPs")}


def _expand(text: str, env: Mapping[str, str]) -> str:
    return re.sub(r"\$\((\w+)\)", lambda found: env.get(found[1], found[0]), text)


def _source(place: Json, suffix: str, sources: _Sources) -> tuple[Json, Mapping[str, bytes]]:
    """Returns the reference under `configMap<suffix>` or `secret<suffix>`, and the content that it names."""
    for stem, kind in _KINDS.items():
        if ref := place.get(stem + suffix):
            return ref, sources[SourceRef(kind, ref.get("name") or ref["secretName"])]
    return {}, {}


def _environment(spec: Json, sources: _Sources, fields: Mapping[str, str]) -> dict[str, str]:
    env: dict[str, str] = {}
    for each in spec.get("envFrom", ()):
        env |= {each.get("prefix", "") + key: value.decode() for key, value in _source(each, "Ref", sources)[1].items()}
    for each in spec.get("env", ()):
        ref, content = _source(each.get("valueFrom", {}), "KeyRef", sources)
        if "valueFrom" not in each:
            env[each["name"]] = _expand(each.get("value", ""), env)
        elif not ref:
            # The sandbox allots no resources, so a resourceFieldRef is empty.
            env[each["name"]] = fields.get(each["valueFrom"].get("fieldRef", {}).get("fieldPath"), "")
        elif ref["key"] in content:
            env[each["name"]] = content[ref["key"]].decode()
        elif not ref.get("optional"):
            raise CannotStart(f"couldn't find key {ref['key']} in {ref['name']}")
    return env


def _files(pod: Json, spec: Json, now: _Sources, at_start: _Sources) -> dict[str, bytes]:
    volumes = {volume["name"]: volume for volume in pod["spec"].get("volumes", ())}
    files = {}
    for mount in spec.get("volumeMounts", ()):
        volume = volumes[mount["name"]]
        for place in (volume, *volume.get("projected", {}).get("sources", ())):
            ref, content = _source(place, "", at_start if "subPath" in mount else now)
            paths = {each["key"]: each["path"] for each in ref.get("items", ())} or {key: key for key in content}
            for key in paths.keys() & content.keys():
                if "subPath" not in mount:
                    files[f"{mount['mountPath'].rstrip('/')}/{paths[key]}"] = content[key]
                elif mount["subPath"] == paths[key]:
                    files[mount["mountPath"]] = content[key]
    return files

"""An API server in memory, for evalkeeper's kinds, and the built-in ones that it reads or writes.

It has resource versions, generations, the status subresource, finalizers, and the CRDs' defaults and schemas.
It has no CEL rules, RBAC or field managers: tests of those need a real API server.
"""

import base64
import itertools
import json
import uuid
from functools import cache

import httpx
from jsonschema import Draft4Validator

from evalkeeper.resources.base import CONFIG_MAP
from evalkeeper.resources.crd import definition
from evalkeeper.resources.deployments import DEPLOYMENT, REPLICA_SET
from evalkeeper.resources.kinds import KINDS
from evalkeeper.resources.pods import POD, SERVICE

_KINDS = {kind.plural: kind for kind in KINDS}
_WATCHED = _KINDS | {kind.plural: kind for kind in (CONFIG_MAP, POD, REPLICA_SET, DEPLOYMENT, SERVICE)}


class _Refusal(Exception):
    """Its arguments are an HTTP status and a message."""


class FakeCluster:
    def __init__(self, clock):
        self._clock = clock
        self._versions = itertools.count(1)
        self._objects = {}
        #: Each is called with the kind, the object, and whether it was deleted.
        self.watchers = []

    def serve(self, request):
        """A handler for `httpx.MockTransport`."""
        namespace, plural, name, subresource = [*request.url.path.split("/namespaces/")[1].split("/"), None, None][:4]
        key, body = (plural, namespace, name), json.loads(request.content or "null")
        try:
            if request.method == "POST":
                return httpx.Response(201, json=self._create(plural, namespace, body))
            if name is None:
                items = self._list(plural, namespace, request.url.params)
                return httpx.Response(200, json={"metadata": {}, "items": items})
            if key not in self._objects:
                raise _Refusal(404, f"{plural} {name!r} not found")
            if request.method == "DELETE":
                return httpx.Response(200, json=self._delete(key, (body or {}).get("preconditions", {})))
            if request.method == "GET":
                return httpx.Response(200, json=self._objects[key])
            return httpx.Response(200, json=self._update(key, request.method, body, subresource))
        except _Refusal as refusal:
            return httpx.Response(refusal.args[0], json={"message": refusal.args[1]})

    def _list(self, plural, namespace, query):
        items = [obj for key, obj in self._objects.items() if key[:2] == (plural, namespace)]
        uid = query.get("fieldSelector", "").removeprefix("involvedObject.uid=")
        items = [obj for obj in items if not uid or obj["involvedObject"]["uid"] == uid]
        return [obj for obj in items if _selected(obj, query.get("labelSelector"))]

    def _create(self, plural, namespace, obj):
        meta, uid = obj["metadata"], str(uuid.uuid4())
        key = (plural, namespace, meta.get("name") or meta["generateName"] + uid[:8])
        if key in self._objects:
            raise _Refusal(409, f"{plural} {key[2]!r} already exists")
        meta |= {"name": key[2], "namespace": namespace, "uid": uid, "generation": 1, "creationTimestamp": self._now()}
        return self._store(key, self._note_data(_admitted(plural, obj), {}))

    def _note_data(self, new, old):
        """As the API server does, it records a write to the data unless that only removes keys."""
        if not new.get("data", {}).items() <= old.get("data", {}).items():
            new["metadata"]["managedFields"] = [{"time": self._now(), "fieldsV1": {"f:data": {}}}]
        return new

    def _update(self, key, method, body, subresource):
        old = self._objects[key]
        if method == "PUT":
            new = body | {"metadata": old["metadata"] | body["metadata"]}
        else:
            new = _json_patched(_copy(old), body) if isinstance(body, list) else _merged(_copy(old), body)
        if new["metadata"]["resourceVersion"] != old["metadata"]["resourceVersion"]:
            raise _Refusal(409, "the object has been modified")
        if key[0] in _KINDS:
            new = _copy(old) | {"status": new["status"]} if subresource else new | {"status": _copy(old["status"])}
        new = _admitted(key[0], new, "status" if subresource else "spec")
        if new.get("spec") != old.get("spec"):
            new["metadata"]["generation"] += 1
        return old if new == old else self._store(key, self._note_data(new, old))

    def _delete(self, key, preconditions):
        obj = _copy(self._objects[key])
        meta = obj["metadata"]
        if not preconditions.items() <= meta.items():
            raise _Refusal(409, "a precondition failed")
        if "deletionTimestamp" in meta:
            return obj
        meta |= {"deletionTimestamp": self._now(), "generation": meta["generation"] + 1}
        return self._store(key, obj)

    def _store(self, key, obj):
        meta = obj["metadata"]
        meta["resourceVersion"] = str(next(self._versions))
        self._objects[key] = obj
        if deleted := "deletionTimestamp" in meta and not meta.get("finalizers"):
            del self._objects[key]
        watched = key[0] in _WATCHED and _selected(obj, _WATCHED[key[0]].label_selector)
        for watcher in self.watchers if watched else ():
            watcher(_WATCHED[key[0]], _copy(obj), deleted)
        return obj

    def _now(self):
        return self._clock.now().strftime("%Y-%m-%dT%H:%M:%SZ")


def _selected(obj, selector):
    """By one label: `key` or `key=value`."""
    key, _, value = (selector or "").partition("=")
    labels = obj["metadata"].get("labels", {})
    return not key or (key in labels and value in ("", labels[key]))


def _admitted(plural, obj, written="spec"):
    """The object as it is stored. `written` is the part of it to validate."""
    if "stringData" in obj:
        obj["data"] = {key: base64.b64encode(text.encode()).decode() for key, text in obj.pop("stringData").items()}
    if plural in _KINDS:
        _apply_defaults(obj, schema := _schema(plural))
        for error in Draft4Validator(schema["properties"][written]).iter_errors(obj[written]):
            raise _Refusal(422, f"{written}{error.json_path[1:]}: {error.message}")
    return obj


@cache
def _schema(plural):
    return definition(_KINDS[plural])["spec"]["versions"][0]["schema"]["openAPIV3Schema"]


def _apply_defaults(value, schema):
    """A null in a declared field is dropped first, as the API server does."""
    if isinstance(value, list):
        for item in value:
            _apply_defaults(item, schema.get("items", {}))
    elif isinstance(value, dict):
        for name, field in schema.get("properties", {}).items():
            if value.get(name) is None and not field.get("nullable"):
                value.pop(name, None)
            if name not in value and "default" in field:
                value[name] = _copy(field["default"])
            _apply_defaults(value.get(name), field)


def _json_patched(obj, operations):
    """Only `add` and `replace`."""
    for operation in operations:
        assert operation["op"] in ("add", "replace"), operation
        *parents, last = operation["path"].split("/")[1:]
        node = obj
        for name in parents:
            node = node[name]
        if last == "-":
            node.append(operation["value"])
        else:
            node[int(last) if isinstance(node, list) else last] = operation["value"]
    return obj


def _merged(target, patch):
    if not isinstance(patch, dict):
        return patch
    target = target if isinstance(target, dict) else {}
    changed = {key: _merged(target.get(key), value) for key, value in patch.items() if value is not None}
    return {key: value for key, value in target.items() if key not in patch} | changed


def _copy(value):
    return json.loads(json.dumps(value))

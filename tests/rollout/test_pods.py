"""What a gate reads in a pod template, how it pins a pod, and what a candidate looks like."""

import pytest

from evalkeeper.domain.errors import Invalid
from evalkeeper.domain.rollout.candidate import CANDIDATE_LABEL, candidate_labels, candidate_pod, policy_gaps
from evalkeeper.domain.rollout.images import resolve_images
from evalkeeper.domain.rollout.stamp import Pins, pinned
from evalkeeper.domain.rollout.templates import GATE_LABEL, STAMP, SourceRef, port_to_call, sources_read
from evalkeeper.resources.base import KubeObject
from evalkeeper.resources.pods import POD, read_pod


@pytest.mark.parametrize(
    ("image", "reported", "is_pinned"),
    [
        ("bot", "docker.io/library/bot@sha256:1", True),
        ("team/bot:2", "docker-pullable://team/bot@sha256:1", True),
        ("index.docker.io/team/bot:2", "docker.io/team/bot@sha256:1", True),
        ("registry.test:5000/a/bot:2", "registry.test:5000/a/bot@sha256:1", True),
        ("localhost/bot", "localhost/bot@sha256:1", True),
        ("registry.test/bot:2", "mirror.test/bot@sha256:1", False),
        ("bot:2", "docker.io/library/import-2030-01-01@sha256:1", False),
        ("bot:2", "sha256:1", False),
    ],
)
def test_an_image_is_pinned_only_to_a_digest_in_its_own_repository(image, reported, is_pinned):
    images, digests = resolve_images({"bot": image}, {"bot": reported, "injected": "proxy@sha256:2"})
    assert (images, digests) == ({"bot": f"{image}@sha256:1" if is_pinned else image}, {"bot": "sha256:1"})


def test_a_digest_in_the_template_wins_over_what_the_runtime_reports():
    named = {"bot": "bot@sha256:index"}
    pins = Pins(images=named, digests=resolve_images(named, {"bot": "docker.io/library/bot@sha256:amd64"})[1])
    assert pins.digests == {"bot": "sha256:index"}
    assert pins.other_image({"containers": [{"name": "bot", "image": named["bot"]}]}, {"bot": "sha256:arm"}) is None


def reading(container=None, volume=None):
    volumes = [{"name": "files"} | volume] if volume else []
    return {"containers": [{"name": "bot", "image": "bot"} | (container or {})], "volumes": volumes}


def mounts(*paths):
    return {"volumeMounts": [{"name": "files", "mountPath": "/a"} | ({"subPath": it} if it else {}) for it in paths]}


WHOLE, ITEM = {"name": "settings"}, {"name": "settings", "items": [{"key": "a", "path": "b"}]}
READS = [
    (reading({"envFrom": [{"configMapRef": WHOLE}]}), None),
    (reading({"env": [{"name": "A", "valueFrom": {"configMapKeyRef": WHOLE | {"key": "a"}}}]}), {"a"}),
    (reading(mounts(""), {"configMap": WHOLE}), None),
    (reading(mounts(""), {"configMap": ITEM}), {"a"}),
    (reading(mounts("b"), {"projected": {"sources": [{"configMap": ITEM}]}}), {"a"}),
    (reading(mounts("a", "b"), {"configMap": WHOLE}), {"a", "b"}),
    (reading(mounts("a", ""), {"configMap": WHOLE}), None),
    (reading(mounts("..data/a"), {"configMap": WHOLE}), None),
    (reading(None, {"configMap": WHOLE}), None),
    (reading() | {"initContainers": [{"name": "init", "image": "init", "envFrom": [{"configMapRef": WHOLE}]}]}, None),
]


@pytest.mark.parametrize(("spec", "keys"), READS)
def test_each_way_to_read_a_config_map_counts_its_keys_and_is_pinned(spec, keys):
    assert {ref: usage.keys for ref, usage in sources_read(spec).items()} == {("ConfigMap", "settings"): keys}
    pins = Pins(images={"bot": "bot@sha256:1", "init": "init"}, copies={"settings": "copy"})
    pod = pins.apply({"spec": spec})
    assert list(sources_read(pod["spec"])) == [SourceRef("ConfigMap", "copy")]
    assert (pins.apply(pod), pins.remove(pod, [])) == (pod, {"spec": spec})


def test_the_pin_leaves_secrets_injected_containers_and_a_pod_with_an_unreadable_stamp_alone():
    spec = reading({"image": "mirror/bot", "envFrom": [{"secretRef": WHOLE}]})
    spec["containers"].append({"name": "proxy", "image": "bot", "envFrom": [{"configMapRef": WHOLE}]})
    assert Pins(images={"bot": "bot@sha256:1"}, copies={"settings": "copy"}).apply({"spec": spec}) == {"spec": spec}
    for text in ("", "{", "[]", '{"pins": 1}'):
        assert pinned(pod := {"metadata": {"annotations": {STAMP: text}}, "spec": spec}) == pod


@pytest.mark.parametrize(
    ("ports", "wanted", "found"),
    [
        ([{"containerPort": 1}, {"containerPort": 2, "protocol": "UDP"}], None, 1),
        ([{"containerPort": 1}, {"containerPort": 2, "name": "http"}], "http", 2),
        ([], 3, 3),
        ([], None, "is required, as the pod template declares no port"),
        ([{"containerPort": 1, "name": "web"}], "http", "names no port .* the port 1 .web."),
    ],
)
def test_the_port_is_a_number_a_name_or_the_only_one(ports, wanted, found):
    if isinstance(found, int):
        assert port_to_call(reading({"ports": ports}), wanted) == found
    else:
        with pytest.raises(Invalid, match=found):
            port_to_call(reading({"ports": ports}), wanted)


def test_a_candidate_lacks_what_is_selected_on_never_turns_ready_and_has_one_life():
    labels = {"app": "bot", "tier": "web", "team": "shop", "sidecar.istio.io/inject": "true", GATE_LABEL: "bot"}
    variable = {"name": "APP", "valueFrom": {"fieldRef": {"fieldPath": "metadata.labels['app']"}}}
    spec = reading({"env": [variable], "restartPolicy": "Always"}) | {"readinessGates": [{"conditionType": "theirs"}]}
    template = {"metadata": {"labels": labels, "annotations": {STAMP: "{}", "a": "b"}}, "spec": spec}
    selectors = [
        {"matchLabels": {"app": "bot", GATE_LABEL: "bot"}},
        {"matchExpressions": [{"key": "tier", "operator": "In", "values": ["web"]}]},
        {"matchLabels": {"team": "shop", "app": "another"}},
    ]
    pod = candidate_pod(template, candidate_labels(template, "bot", selectors), 8000)
    kept = {"team": "shop", "sidecar.istio.io/inject": "true", GATE_LABEL: "", CANDIDATE_LABEL: "bot"}
    assert pod["metadata"] == {"labels": kept, "annotations": {"a": "b"}}
    assert (pod["spec"]["restartPolicy"], pod["spec"]["readinessGates"]) == (
        "Never",
        [{"conditionType": CANDIDATE_LABEL}],
    )
    probe = {"tcpSocket": {"port": 8000}, "periodSeconds": 1}
    assert (
        pod["spec"]["containers"]
        == reading({"env": [{"name": "APP", "value": "bot"}], "readinessProbe": probe})["containers"]
    )


BOT, DATABASE, CANDIDATE = ({"matchLabels": it} for it in ({"app": "bot"}, {"app": "db"}, {CANDIDATE_LABEL: "bot"}))


def admitting(*peers, subject=DATABASE, **more):
    return {"podSelector": subject, "ingress": [{"from": [{"podSelector": each} | more for each in peers]}]}


@pytest.mark.parametrize(
    ("policies", "gap"),
    [
        ([{"podSelector": {}}], None),
        ([{"podSelector": {"matchLabels": {"team": "shop"}}}], None),
        ([{"podSelector": BOT}], "add a copy"),
        ([{"podSelector": BOT}, {"podSelector": CANDIDATE}], None),
        ([{"podSelector": BOT, "policyTypes": ["Ingress", "Egress"]}, {"podSelector": CANDIDATE}], "add a copy"),
        ([admitting(BOT)], "to its ingress.from"),
        ([admitting(BOT, CANDIDATE)], None),
        ([admitting(BOT), admitting(CANDIDATE)], None),
        ([admitting(BOT, namespaceSelector={"matchLabels": {"name": "other"}})], None),
        ([admitting(BOT, namespaceSelector={"matchLabels": {"kubernetes.io/metadata.name": "other"}})], None),
        ([admitting(BOT, namespaceSelector={"matchLabels": {"kubernetes.io/metadata.name": "shop"}})], "ingress.from"),
        ([admitting(BOT, subject=BOT), {"podSelector": CANDIDATE}], None),
    ],
)
def test_a_network_policy_that_names_the_pods_must_name_the_candidate_too(policies, gap):
    serving, candidate = {"app": "bot", "team": "shop"}, {"team": "shop", CANDIDATE_LABEL: "bot"}
    found = [fix for _, fix in policy_gaps(dict(zip("ab", policies, strict=False)), serving, candidate, "shop")]
    assert [gap in fix for fix in found] == ([True] if gap else [])


def container(state, name="bot", restarts=0):
    return [{"name": name, "state": state, "restartCount": restarts}]


DONE, EVICTED = {"terminated": {"exitCode": 0, "reason": "Completed"}}, {"type": "DisruptionTarget", "status": "True"}


@pytest.mark.parametrize(
    ("status", "field", "text"),
    [
        ({"containerStatuses": container({"waiting": {"reason": "ContainerCreating"}})}, None, None),
        ({"initContainerStatuses": container(DONE)}, None, None),
        (
            {"containerStatuses": container({"waiting": {"reason": "ErrImagePull", "message": "gone"}})},
            "obstacle",
            "gone",
        ),
        ({"containerStatuses": container(DONE)}, "crash", "bot exited with code 0"),
        (
            {"containerStatuses": container({"terminated": {"exitCode": 137, "reason": "OOMKilled"}})},
            "crash",
            "OOMKilled",
        ),
        ({"initContainerStatuses": container({"running": {}}, "proxy", restarts=1)}, "crash", "proxy restarted"),
        ({"phase": "Failed", "reason": "OutOfcpu", "message": "full"}, "crash", "OutOfcpu"),
        ({"conditions": [EVICTED]}, "evicted", "True"),
    ],
)
def test_a_candidates_status_gives_kubernetes_cause(status, field, text):
    metadata = {
        "name": "a",
        "uid": "1",
        "creationTimestamp": "2030-01-01T00:00:00Z",
        "labels": {CANDIDATE_LABEL: "bot"},
    }
    pod = read_pod(KubeObject(POD, {"metadata": metadata, "spec": reading(), "status": status}))
    found = {name: str(it) for name in ("obstacle", "crash", "evicted") if (it := getattr(pod, name))}
    assert [(name, text in it) for name, it in found.items()] == ([(field, True)] if field else [])

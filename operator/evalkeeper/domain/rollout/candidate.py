"""Builds the candidate: one pod of a revision that takes no traffic, and that only its runs call."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import deepcopy
from typing import Any

from evalkeeper.domain.rollout.templates import (
    GATE_LABEL,
    STAMP,
    Json,
    containers_of,
    labels_of,
    with_metadata,
)

CANDIDATE_LABEL = "evalkeeper.dev/candidate"

_PRIORITY_FIELDS = {"priority", "priorityClassName", "preemptionPolicy"}
_NAMESPACE_LABEL = "kubernetes.io/metadata.name"
_LABEL_FIELD = re.compile(r"metadata\.labels\['(.*)'\]")


def selects(selector: Json, labels: Mapping[str, str]) -> bool:
    """Evaluates a label selector as Kubernetes does. An empty one selects every pod."""
    for rule in selector.get("matchExpressions") or ():
        about_values, negated = rule["operator"] in ("In", "NotIn"), rule["operator"] in ("NotIn", "DoesNotExist")
        found = labels.get(rule["key"]) in (rule.get("values") or ()) if about_values else rule["key"] in labels
        if found == negated:
            return False
    return bool((selector.get("matchLabels") or {}).items() <= labels.items())


def _keys(selector: Json) -> set[str]:
    return {*(selector.get("matchLabels") or ()), *(rule["key"] for rule in selector.get("matchExpressions") or ())}


def would_count(selectors: Iterable[Json], labels: Mapping[str, str]) -> list[Json]:
    """Returns the selectors that match a pod with these labels, apart from any that is written for candidates."""
    return [each for each in selectors if selects(each, labels) and CANDIDATE_LABEL not in _keys(each)]


def candidate_labels(template: Json, gate: str, selectors: Iterable[Json]) -> dict[str, str]:
    """Returns the template's labels, less those that the workload, a Service or a disruption budget selects on."""
    labels = labels_of(template)
    selected_on = {key for each in would_count(selectors, labels) for key in _keys(each)}
    kept = {key: value for key, value in labels.items() if key not in selected_on}
    # The operator watches only pods with a gate's label. An empty value matches no selector of the user's.
    return kept | {GATE_LABEL: "", CANDIDATE_LABEL: gate}


def with_priority_of(template: Json, serving: Json) -> Json:
    """Returns the template with the priority of the serving pods.

    A candidate with a higher priority could preempt them before it has a verdict.
    """
    spec = {key: value for key, value in template["spec"].items() if key not in _PRIORITY_FIELDS}
    return {**template, "spec": spec | {key: serving["spec"][key] for key in _PRIORITY_FIELDS & serving["spec"].keys()}}


def candidate_pod(template: Json, labels: Mapping[str, str], port: int) -> dict[str, Any]:
    """Returns the candidate's pod, which never becomes Ready and whose containers are never restarted.

    The pod has a readiness gate that nobody sets.
    """
    spec = deepcopy(template["spec"]) | {
        "restartPolicy": "Never",
        "readinessGates": [{"conditionType": CANDIDATE_LABEL}],
    }
    for container in spec["containers"]:
        container.pop("restartPolicy", None)
        container.pop("restartPolicyRules", None)
    # Without a probe, a model that is still loading would be called, and its run would be wasted.
    declaring = (it for it in spec["containers"] if any(each["containerPort"] == port for each in it.get("ports", ())))
    listener = next(declaring, spec["containers"][0])
    listener.setdefault("readinessProbe", {"tcpSocket": {"port": port}, "periodSeconds": 1})
    _keep_label_variables(spec, labels_of(template))
    annotations = with_metadata(template, "annotations", {STAMP: None})["metadata"].get("annotations", {})
    return {"metadata": {"labels": dict(labels), "annotations": annotations}, "spec": spec}


def _keep_label_variables(spec: Json, labels: Mapping[str, str]) -> None:
    """Gives each environment variable that is filled from a label the value that it has in the serving pods."""
    for variable in (each for container in containers_of(spec) for each in container.get("env") or ()):
        path = (variable.get("valueFrom") or {}).get("fieldRef", {}).get("fieldPath", "")
        if (label := _LABEL_FIELD.fullmatch(path)) and label[1] in labels:
            del variable["valueFrom"]
            variable["value"] = labels[label[1]]


def policy_gaps(
    policies: Mapping[str, Json], serving: Mapping[str, str], candidate: Mapping[str, str], namespace: str | None
) -> Iterator[tuple[str, str]]:
    """Yields the name of each NetworkPolicy that covers the serving pods but not the candidate, with the fix.

    `policies` maps names to specs. `serving` and `candidate` are the labels of the two kinds of pod.
    """
    # The fix uses matchExpressions, as kustomize would add its commonLabels to matchLabels, and the candidate lacks
    # those that the workload selects on.
    rule = f'{{key: {CANDIDATE_LABEL}, operator: In, values: ["{candidate[CANDIDATE_LABEL]}"]}}'
    selector = f"podSelector: {{matchExpressions: [{rule}]}}"

    def misses(pod_selector: Json) -> bool:
        return selects(pod_selector, serving) and not selects(pod_selector, candidate)

    def is_for_the_candidate(pod_selector: Json) -> bool:
        return CANDIDATE_LABEL in _keys(pod_selector) and selects(pod_selector, candidate)

    covered = {way for it in policies.values() if is_for_the_candidate(_pod_selector(it)) for way in _directions(it)}
    for name, policy in sorted(policies.items()):
        if misses(_pod_selector(policy)) and not covered >= _directions(policy):
            yield name, f"applies to the serving pods, and not to the candidate: add a copy of it with `{selector}`"
        alike = [each for each in policies.values() if _pod_selector(each) == _pod_selector(policy)]
        for rules, side in (("ingress", "from"), ("egress", "to")):
            admitted = any(selects(each, candidate) for each in _peers(alike, rules, side, namespace))
            # A policy that only lets the serving pods call each other must not admit the candidate.
            among_themselves = selects(_pod_selector(policy), serving) and bool(_keys(_pod_selector(policy)))
            if any(map(misses, _peers([policy], rules, side, namespace))) and not admitted and not among_themselves:
                yield name, f"admits the serving pods, and not the candidate: add `- {selector}` to its {rules}.{side}"


def _pod_selector(policy: Json) -> Json:
    return policy.get("podSelector") or {}


def _directions(policy: Json) -> set[str]:
    return set(policy.get("policyTypes") or ["Ingress", *(["Egress"] if policy.get("egress") else [])])


def _peers(policies: Sequence[Json], rules: str, side: str, namespace: str | None) -> Iterator[Json]:
    """Yields the selectors of the peers that may be in the policies' own namespace."""
    for rule in (rule for policy in policies for rule in policy.get(rules) or ()):
        for peer in rule.get(side) or ():
            namespaces = peer.get("namespaceSelector") or {}
            # The namespace's name is the only one of its labels that is known here.
            is_own = _keys(namespaces) <= {_NAMESPACE_LABEL} and selects(
                namespaces, {_NAMESPACE_LABEL: namespace or ""}
            )
            if peer.get("podSelector") is not None and is_own:
                yield peer["podSelector"]

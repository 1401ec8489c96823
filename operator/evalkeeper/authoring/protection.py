"""Checks each EvalGate against the Deployment and the Services beside it, and each gated Deployment for its gate."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import PurePath
from typing import Any, TypeVar

from evalkeeper.authoring.findings import Code, LintFinding, ParsedObject, Severity
from evalkeeper.authoring.names import misspelt, not_rewritten, renamed
from evalkeeper.authoring.objects import LoadedFiles
from evalkeeper.authoring.workloads import Workload
from evalkeeper.domain.errors import FieldError, Invalid, Path
from evalkeeper.resources.evalgate import EVAL_GATE, EvalGateSpec
from evalkeeper.resources.workloads import (
    APPROVED,
    DEPLOYMENT,
    GATE_LABEL,
    SERVICE,
    declared_ports,
    gaps,
    has_readiness_gate,
    pods_given_up,
)

Placed = TypeVar("Placed", Workload, ParsedObject[Any])

_TEMPLATE = ("spec", "template")
_LABEL = (*_TEMPLATE, "metadata", "labels", GATE_LABEL)
_TARGET = ("spec", "targetRef", "name")


class Protection:
    """`default` is the namespace of the objects that name none. Without it, they may be in any."""

    def __init__(self, files: LoadedFiles, default: str | None, *, partial: bool) -> None:
        self._default = default
        self._typo: Severity = "warning" if partial else "error"
        self._gates = [each for each in files.objects if each.kind is EVAL_GATE]
        self._deployments = [each for each in files.workloads if each.kind is DEPLOYMENT]
        self._services = [each for each in files.workloads if each.kind is SERVICE]
        #: The ids of the Deployments whose label has been checked against a gate.
        self._targeted: set[int] = set()

    def findings(self) -> Iterator[LintFinding]:
        for gate in self._gates:
            if gate.spec and gate.name:
                yield from self._of_gate(gate, gate.spec)
        for deployment in self._deployments:
            if not deployment.is_patch and id(deployment) not in self._targeted:
                yield from self._of_untargeted(deployment)

    def _beside(self, obj: Workload | ParsedObject[Any], others: Sequence[Placed]) -> list[Placed]:
        own = obj.namespace or self._default
        return [each for each in others if own is None or (each.namespace or self._default) in (None, own)]

    def _severity(self, deployment: Workload) -> Severity:
        """A patch among the files may add what is missing."""
        patched = any(it.is_patch and it.name == deployment.name for it in self._beside(deployment, self._deployments))
        return "warning" if patched else self._typo

    def _of_gate(self, gate: ParsedObject[Any], spec: EvalGateSpec) -> Iterator[LintFinding]:
        for service in self._beside(gate, self._services):
            if service.name == spec.candidate_service:
                message = f"names {service}, and the operator makes this Service itself: give a name that none has"
                yield _finding(gate, ("spec", "candidateService"), message, "error")
        name, folder = spec.target_ref.name, PurePath(gate.location.file).parent
        deployments = self._beside(gate, self._deployments)
        named = [each for each in deployments if each.name == name and not each.is_patch]
        # Overlays may repeat a name.
        for deployment in [each for each in named if PurePath(each.location.file).parent == folder] or named:
            self._targeted.add(id(deployment))
            yield from self._of_target(gate, spec, deployment)
        if named:
            return
        names, absent = {each.name for each in deployments}, f"no Deployment in these files is named {name!r}"
        if name in names:
            return
        if new_name := renamed(name, names, gate.name):
            yield _finding(gate, _TARGET, not_rewritten(DEPLOYMENT.name, new_name), self._typo)
        elif near := misspelt(name, names):
            yield _finding(gate, _TARGET, f"{absent}; did you mean {near!r}?", self._typo)
        else:
            yield _finding(gate, _TARGET, f"{absent}, so its label and readiness gate are not checked", "warning")

    def _of_target(self, gate: ParsedObject[Any], spec: EvalGateSpec, deployment: Workload) -> Iterator[LintFinding]:
        assert gate.name is not None
        severity, label = self._severity(deployment), deployment.pod_labels.get(GATE_LABEL)
        if lines := _lines_to_add(gate.name, deployment):
            message = f"EvalGate {gate.name} cannot hold these pods, and needs this in their template"
            yield _finding(deployment, _TEMPLATE, message, severity, lines)
        if label is not None and label != gate.name:
            message = f"is {json.dumps(label)}, but the EvalGate at {gate.location} needs {json.dumps(gate.name)}"
            if isinstance(label, str) and renamed(label, [gate.name], deployment.name):
                message = not_rewritten(EVAL_GATE.name, gate.name)
            yield _finding(deployment, _LABEL, message, severity)
        # The lines above are the fix for a missing readiness gate.
        for gap in (each for each in gaps(deployment.spec) if APPROVED not in each):
            yield _finding(deployment, ("spec", "strategy"), gap, severity)
        if deployment.spec["strategy"]["type"] != "Recreate" and (lost := pods_given_up(deployment.spec)):
            message = f"a rollout ends {lost} serving pod(s) before the verdict: set rollingUpdate.maxUnavailable to 0"
            yield deployment.location.notice(("spec", "strategy"), message)
        try:
            spec.port_among(declared_ports(deployment.spec["template"]["spec"]))
        except Invalid as error:
            yield from (gate.location.finding(each, Code.REFERENCE, severity) for each in error.fields)
        labels = deployment.pod_labels | {GATE_LABEL: gate.name}
        for service in self._beside(deployment, self._services):
            selector = service.spec["selector"]
            if service.spec["publishNotReadyAddresses"] and selector and selector.items() <= labels.items():
                message = f"sends traffic to the pods that EvalGate {gate.name} holds: remove it"
                yield _finding(service, ("spec", "publishNotReadyAddresses"), message, severity)

    def _of_untargeted(self, deployment: Workload) -> Iterator[LintFinding]:
        label, severity = deployment.pod_labels.get(GATE_LABEL), self._severity(deployment)
        held = has_readiness_gate(deployment.spec)
        effect = "its pods would never be Ready" if held else "its pods would serve unjudged"
        gates = {each.name: each for each in self._beside(deployment, self._gates) if each.name}
        if label is None:
            if held:
                path, fix = (*_TEMPLATE, "spec", "readinessGates"), f"add the label {GATE_LABEL} and an EvalGate"
                yield _finding(deployment, path, f"no gate would see to it, so {effect}: {fix}", severity)
        elif gate := gates.get(str(label)):
            target = gate.spec.target_ref.name if gate.spec else deployment.name
            # A target that is not among the files has its own finding.
            if target != deployment.name and any(each.name == target for each in self._deployments):
                message = f"the EvalGate at {gate.location} judges only Deployment {target}, so {effect}"
                yield _finding(deployment, _LABEL, f"{message}: give this one a gate of its own", severity)
        elif new_name := renamed(str(label), gates, deployment.name):
            yield _finding(deployment, _LABEL, not_rewritten(EVAL_GATE.name, new_name), severity)
        else:
            absent = f"no EvalGate in these files is named {str(label)!r}"
            if near := misspelt(str(label), gates):
                yield _finding(deployment, _LABEL, f"{absent}; did you mean {near!r}?", severity)
            elif held:
                yield _finding(deployment, _LABEL, f"{absent}: unless it is applied elsewhere, {effect}", "warning")
            else:
                yield _finding(deployment, _LABEL, f"{absent}, and with no readiness gate {effect}", severity)


def _lines_to_add(gate: str, deployment: Workload) -> str:
    """In their place in a Deployment, so that they also serve as a patch. A name such as 007 needs its quotes."""
    lines = []
    if GATE_LABEL not in deployment.pod_labels:
        lines += ["    metadata:", "      labels:", f"        {GATE_LABEL}: {json.dumps(gate)}"]
    if not has_readiness_gate(deployment.spec):
        lines += ["    spec:", f"      readinessGates: [{{conditionType: {APPROVED}}}]"]
    return "\n".join(["spec:", "  template:", *lines]) if lines else ""


def _finding(
    obj: Workload | ParsedObject[Any], path: Path, message: str, severity: Severity, fix: str = ""
) -> LintFinding:
    return replace(obj.location.finding(FieldError(path, message), Code.REFERENCE, severity), fix=fix)

"""Whether an EvalGate's status is about the objects as they now stand, or still about the release before.

Each function gives what the gate has yet to take in, or None. All is read live, with no more than the `view` role.
"""

from collections.abc import Iterator, Sequence
from http import HTTPStatus

from evalkeeper.controllers.base import Cluster
from evalkeeper.controllers.entries.declarations import read_declaration
from evalkeeper.controllers.entries.usage import references
from evalkeeper.controllers.evalgate.checks import Check, read_checks
from evalkeeper.controllers.indexes import ByConfig, ByEntry
from evalkeeper.controllers.registry import CONTROLLERS
from evalkeeper.domain.errors import Invalid, Reason, ReconcileError
from evalkeeper.domain.revisions import Source, SourceRef, inputs_digest, is_untracked
from evalkeeper.kube.client import METADATA, Kube, KubeError, path_of
from evalkeeper.resources.base import CONFIG_MAP, SECRET, KubeObject
from evalkeeper.resources.evalconfig import EVAL_CONFIG, runnable_content
from evalkeeper.resources.evalconnection import EVAL_CONNECTION
from evalkeeper.resources.evaldataset import EVAL_DATASET, EvalDataset
from evalkeeper.resources.evalgate import EvalGate, overrides, present_trials, target_name
from evalkeeper.resources.metricconfig import METRIC_CONFIG
from evalkeeper.resources.published import platform_name
from evalkeeper.resources.workloads import DEPLOYMENT, Template
from evalkeeper.runtime.informer import Informer

_MISSING_CONFIG = (Reason.CONFIG_NOT_FOUND, Reason.CONFIG_STALLED)
_FROM_TRIALS = (Reason.APPROVED, Reason.REJECTED, Reason.SERVING_FAILS, Reason.NO_VERDICT)


class Staleness:
    def __init__(self, kube: Kube, gate: EvalGate) -> None:
        self._kube, self._gate, self._namespace = kube, gate, gate.meta.namespace
        #: The Secrets that the caller may not read, and of which nothing can be told.
        self.unreadable: list[SourceRef] = []
        self._scaled_to_zero = False

    async def of_the_release(self) -> str | None:
        """The gate's spec, its Deployment, and the ConfigMaps and Secrets that the pods read."""
        gate, status = self._gate, self._gate.status
        if not gate.current:
            return str(gate)
        name = f"Deployment {target_name(gate)}"
        raw = await self._kube.get(path_of(DEPLOYMENT, self._namespace, target_name(gate)))
        self._scaled_to_zero = raw is not None and raw["spec"].get("replicas") == 0
        assert DEPLOYMENT.summarise is not None
        template = Template.of(KubeObject(DEPLOYMENT, DEPLOYMENT.summarise(raw, None))) if raw else None
        refs = list(template.sources) if template else []
        if _cannot_read_secrets(gate) and any(ref.kind == SECRET.name for ref in refs):
            return None  # it has stopped short of the Deployment, and would again
        if status.target_generation != (raw["metadata"]["generation"] if raw else None):
            return name
        for ref in refs:
            if not await self._has_taken_in(ref):
                return str(ref)
        # A Deployment that is deleted and made again counts its generations from 1.
        if template and (entry := status.present) and entry.inputs:
            tracked = (Source(SourceRef(each.kind, each.name), each.digest) for each in status.sources or ())
            if entry.inputs != inputs_digest(template.digest, (each for each in tracked if each.ref in refs)):
                return name
        return None

    async def _has_taken_in(self, ref: SourceRef) -> bool:
        tracked = next((each for each in self._gate.status.sources or () if (each.kind, each.name) == ref), None)
        kind = SECRET if ref.kind == SECRET.name else CONFIG_MAP
        try:
            live = await self._kube.get(path_of(kind, self._namespace, ref.name), METADATA)
        except KubeError as error:
            if kind is not SECRET or error.status != HTTPStatus.FORBIDDEN:
                raise
            self.unreadable.append(ref)
            return True
        if live and is_untracked(live):
            return tracked is None
        version = int(live["metadata"]["resourceVersion"]) if live else None
        return tracked is not None and tracked.observed_version == version

    async def of_the_criteria(self) -> str | None:
        """Its configs, with their datasets, connections and params. Raises Invalid for rows that cannot be loaded."""
        gate, status = self._gate, self._gate.status
        cache = Informer(self._kube, CONTROLLERS)
        for kind in (EVAL_CONFIG, EVAL_DATASET, EVAL_CONNECTION, METRIC_CONFIG):
            await cache.relist(kind, [self._namespace], first=True)
        try:
            checks = read_checks(cache, gate)
        except ReconcileError as error:
            # Only these outrank such an error in the status.
            told = status.reason in (error.reason, Reason.UNPROTECTED, Reason.TARGET_NOT_FOUND)
            return None if told else f"that {error.message}"
        if status.reason in _MISSING_CONFIG and not any(check.obstacle for check in checks):
            return "its configs"
        if status.present is None or status.revision in overrides(gate) or self._scaled_to_zero:
            return None  # there is nothing to score
        for dataset in self._datasets(cache, checks):
            if not await _is_loaded(cache, dataset):
                return f"the rows of {dataset}"
        # A reconcile that ended in an error has not sorted the earlier trials out.
        trials = present_trials(gate) if status.reason in _FROM_TRIALS else status.present.trials or []
        tried = {trial.criteria for trial in trials}
        return next((f"EvalConfig {each.config}" for each in checks if each.criteria not in tried), None)

    def _datasets(self, cache: Cluster, checks: Sequence[Check]) -> Iterator[EvalDataset]:
        for check in checks:
            (config,) = cache.find(EVAL_CONFIG, self._namespace, ByConfig(check.config))
            for ref in references(runnable_content(config.spec, check.values or {})):
                if ref.kind is EVAL_DATASET and not ref.fixed:
                    index = ByEntry(platform_name(config), EVAL_DATASET.name, ref.name)
                    yield from cache.find(EVAL_DATASET, self._namespace, index)


def _cannot_read_secrets(gate: EvalGate) -> bool:
    return gate.stalled and gate.status.reason in (Reason.SECRET_UNUSABLE, Reason.FORBIDDEN)


async def _is_loaded(cluster: Cluster, dataset: EvalDataset) -> bool:
    """Until it is, the gate judges by the rows before. A stall counts only if it is about this very file."""
    try:
        source = (await read_declaration(cluster, dataset)).digest
    except ReconcileError:
        source = None
    if source is not None and source == dataset.status.version_source:
        return True
    if dataset.stalled and source == dataset.status.source:
        cause = f"{dataset} is stalled ({dataset.status.reason}), so the gate has judged by its earlier rows"
        raise Invalid(Reason.DATASET_STALLED, f"{cause}: {dataset.status.message}")
    return False

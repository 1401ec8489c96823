"""A report: the verdict, gates and pins in an EvalRun's status, and what the platform's rows add to them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property
from typing import TYPE_CHECKING, Any

from evalkeeper.domain.config.inputs import NO_CONNECTION, Endpoint
from evalkeeper.domain.digest import canonical_json
from evalkeeper.domain.errors import ReconcileError
from evalkeeper.domain.records.entities import Metric, Scope
from evalkeeper.domain.records.ownership import LAUNCH_TAG, SHARE_TAG
from evalkeeper.domain.records.run_state import Run
from evalkeeper.domain.verdict.decision import Phase
from evalkeeper.domain.verdict.slices import Slicing
from evalkeeper.providers.aip.keyed_runs import KeyedRuns, NoRows
from evalkeeper.providers.port import Platform
from evalkeeper.reporting.row_stats import MetricInfo, RowStats, collect_row_stats
from evalkeeper.reporting.text import interval_text, number, number_near, with_unit
from evalkeeper.resources.evalrun import EvalRun
from evalkeeper.resources.runstatus import EvalRunStatus
from evalkeeper.resources.scores import BaselineLimit, SliceScore, Threshold

if TYPE_CHECKING:
    from evalkeeper.reporting.gate_result import GateResult

_HEADLINES = {
    Phase.PASSED: "Passed",
    Phase.COMPLETED: "Completed, with no gate",
    Phase.FAILED: "Failed",
    Phase.ERROR: "Error: no verdict",
    Phase.CANCELLED: "Cancelled: no verdict",
}


class Outcome(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    #: Unfinished, broken or cancelled.
    NO_VERDICT = "no verdict"

    @classmethod
    def of(cls, phase: Phase | None) -> "Outcome":
        return cls.PASSED if phase and phase.green else cls.FAILED if phase is Phase.FAILED else cls.NO_VERDICT


@dataclass(frozen=True)
class SliceLine:
    #: Holds the dataset's text, as in category=billing.
    label: str
    outcome: Outcome
    score: str
    count: int
    error_count: int
    #: Its cell in the forEach column.
    value: str = ""


@dataclass(frozen=True)
class LimitLine:
    """A gate or a baseline's tolerance, in words. Its outcome is read from the status, and never recomputed."""

    entry: Threshold | BaselineLimit
    kind: str
    outcome: Outcome
    needed: str
    score: str
    interval: str | None = None
    #: The worst first.
    slices: Sequence[SliceLine] = ()

    @property
    def title(self) -> str:
        """The same in every run of a config. It may hold the user's text, which `needed` and `found` never do."""
        return self.entry.limit.title() if isinstance(self.entry, Threshold) else str(self.scope)

    @property
    def slice(self) -> str | None:
        """The rows that decided it, as `RowStats.slice` names them."""
        return (
            self.entry.limit.slicing.label(self.entry.worst_slice) or None
            if isinstance(self.entry, Threshold)
            else None
        )

    @property
    def found(self) -> str:
        return f"{self.score} (95% interval {self.interval})" if self.interval else self.score

    @property
    def scope(self) -> Scope:
        return self.entry.scope


def limit_lines(status: EvalRunStatus, significant_only: bool = False) -> list[LimitLine]:
    """The run's gates, breached ones first. In a run with no verdict, no gate has passed, whatever its score."""
    judged = Outcome.of(status.phase) is not Outcome.NO_VERDICT

    def outcome(gate: Threshold | SliceScore | BaselineLimit) -> Outcome:
        if not judged or gate.passed is None:
            return Outcome.NO_VERDICT
        return Outcome.PASSED if gate.passed else Outcome.FAILED

    lines = [_threshold_line(gate, outcome, partial=bool(status.partial)) for gate in status.thresholds or ()]
    tolerances = status.baseline.gates if status.baseline else ()
    lines += [_baseline_line(gate, outcome(gate), significant_only) for gate in tolerances]
    return sorted(lines, key=lambda line: line.outcome is Outcome.PASSED)


def limit(gate: BaselineLimit) -> float:
    """The worst difference that passes."""
    return -gate.max_regression if gate.higher_is_better else gate.max_regression


def _threshold_line(
    gate: Threshold, outcome: Callable[[Threshold | SliceScore], Outcome], *, partial: bool
) -> LimitLine:
    def shown(score: float | None) -> str:
        return "no score" if score is None else with_unit(number_near(score, gate.threshold), gate.unit)

    kind, words = ("threshold", "at least") if gate.comparison == ">=" else ("ceiling", "at most")
    needed, found = with_unit(f"{words} {gate.threshold:.12g}", gate.unit), shown(gate.score)
    if partial:
        found = "not judged" if gate.score is None else f"{found} when the run stopped"
    elif gate.slices:
        found += f" in the worst of {gate.slices.total:,} slices"
        found += f", with {gate.slices.breached:,} breached" if gate.slices.breached else ""
    elif gate.count and gate.score is not None:
        found += f" over {gate.count:,} row{'s' * (gate.count > 1)}"
    label = gate.limit.slicing.label
    slices = [
        SliceLine(label(each.value), outcome(each), shown(each.score), each.count, each.error_count, each.value)
        for each in (gate.slices.worst if gate.slices else ())
    ]
    return LimitLine(gate, kind, outcome(gate), needed, found, slices=slices)


def _baseline_line(gate: BaselineLimit, outcome: Outcome, significant_only: bool) -> LimitLine:
    allowed, before = (with_unit(each, gate.unit) for each in (f"{gate.max_regression:g}", number(gate.baseline)))
    needed = f"at most {allowed} {'below' if gate.higher_is_better else 'above'} {before}"
    if significant_only and gate.interval:
        needed += " at the interval's better end"
    found = "not compared"
    if gate.difference is not None:
        change = with_unit(number_near(gate.difference, limit(gate), "+"), gate.unit)
        found = f"{with_unit(number(gate.score), gate.unit)}, a change of {change}"
        found += f", with {gate.lost} newly unscored counted as worst" if gate.lost else ""
    return LimitLine(gate, "baseline", outcome, needed, found, interval_text(gate.interval, gate.unit))


@dataclass
class Report:
    run: EvalRun
    row_stats: list[RowStats] = field(default_factory=list)
    #: Of the worst slice of each breached gate that has where or forEach.
    slice_stats: list[RowStats] = field(default_factory=list)
    #: What the report lacks, and why.
    gaps: list[str] = field(default_factory=list)
    #: It is set in a report on an EvalGate.
    of_gate: "GateResult | None" = None

    @property
    def status(self) -> EvalRunStatus:
        return self.run.status

    @property
    def spec(self) -> Mapping[str, Any]:
        """The raw spec, so that a run whose spec is invalid has a report too."""
        spec: Mapping[str, Any] = self.run.raw["spec"]
        return spec

    @property
    def title(self) -> str:
        return f"{self.run.meta.namespace}/{self.run.meta.name}"

    @property
    def outcome(self) -> Outcome:
        return Outcome.of(self.status.phase)

    @property
    def headline(self) -> str:
        phase = self.status.phase or Phase.PENDING
        return _HEADLINES.get(phase, f"{phase}: not finished, no verdict yet")

    @property
    def message(self) -> str:
        progress = f" ({self.status.progress})" if self.status.progress and not self.status.terminal else ""
        return (self.status.message or "no operator has seen this run yet") + progress

    @property
    def examples(self) -> list[RowStats]:
        """Those that have rows to show."""
        return [each for each in (*self.slice_stats, *self.row_stats) if each.lists]

    @cached_property
    def limits(self) -> list[LimitLine]:
        return limit_lines(self.status, self._significant_only)

    @property
    def _significant_only(self) -> bool:
        return bool((self.spec.get("baseline") or {}).get("significantOnly"))

    @property
    def notes(self) -> list[str]:
        refusals = [f"{each.op_name}: {each.error_code}: {each.detail}" for each in self.status.validation_errors or ()]
        cut = (
            ["Some params, slices or scores were left out of the status, to limit its size."]
            if self.status.truncated
            else []
        )
        shared = f"This verdict is shared: it comes from run {self.status.run_id}, with the same runKey and pins."
        warnings = [f"The platform warns: {warning}" for warning in self.status.warnings or ()]
        partial = f"The scores are partial: the run stopped at {self.status.progress} rows, once a gate was lost."
        return [
            *([self.of_gate.summary] if self.of_gate else []),
            *([partial] if self.status.partial else []),
            *([shared] if self.status.shared else []),
            *self.status.call_notes,
            *warnings,
            *self.gaps,
            *refusals,
            *(self.status.notices or ()),
            *cut,
        ]

    @property
    def pins(self) -> list[tuple[str, str]]:
        return [(label, str(value)) for label, value in self._pins() if value]

    def breached(self, scope: Scope, *kinds: str) -> bool:
        return any(
            line.outcome is Outcome.FAILED and line.scope.fits(scope) and (not kinds or line.kind in kinds)
            for line in self.limits
        )

    def _pins(self) -> Iterator[tuple[str, object]]:
        status = self.status
        yield "EvalConfig", self.spec["configRef"]["name"]
        if pinned := status.pinned:
            yield "Config digest", pinned.config_digest
            yield "Snapshot", f"{pinned.snapshot_name} (id {pinned.snapshot_id})"
            yield "Snapshot digest", pinned.digest
            yield "Dataset", pinned.dataset and pinned.dataset + (f" ({pinned.rows:,} rows)" if pinned.rows else "")
            yield "Dataset digest", pinned.dataset_digest
            yield "Repeats", pinned.repeats
            yield "Token budget", pinned.token_budget and f"{pinned.token_budget:,}"
            yield "Connection", _described(pinned.inputs.connection)
            yield "Served models", ", ".join(pinned.served_models or ())
            yield "Judge", pinned.judge and _described(pinned.inputs.judge)
            yield "Judge's served models", ", ".join(pinned.judge_served_models or ())
            for name, service in pinned.inputs.services.items():
                yield "Scoring service", f"{name}: {_described(service)}"
            for name, selection in (pinned.partitions or {}).items():
                yield "Partition", f"{name}: {canonical_json(selection)}"
            yield (
                "Metric versions",
                ", ".join(f"{name} {each}" for name, each in (pinned.metric_versions or {}).items()),
            )
            for name, content in (pinned.entities or {}).items():
                yield "Content", f"{name}: {content}"
            yield "Not pinned", pinned.unreported and f"the platform does not report {'; '.join(pinned.unreported)}"
            yield "Template values", pinned.values and canonical_json(pinned.values)
            for config in status.pins:
                identity = f"{config.config_name}@{config.config_version}"
                yield "Metric config", f"{config.metric}: {identity}, params {config.params_digest}"
            for each in pinned.effective_params or ():
                yield "Params", f"{each.scope}: {canonical_json(each.params)}"
        if baseline := status.baseline:
            yield "Baseline run", baseline.run_id + (f" ({baseline.run_name})" if baseline.run_name else "")
            if self._significant_only:
                yield "Baseline rule", "fails only when the whole interval lies beyond the tolerance"
        yield "Platform", status.launch and status.launch.platform
        yield "Platform run", status.run_id
        yield "Tokens spent", status.tokens_spent and f"{status.tokens_spent:,}"
        yield "Tags", self.spec.get("tags") and canonical_json(self.spec["tags"])
        yield "Finished", status.finished_at and status.finished_at.isoformat(" ")


def _described(connection: Endpoint) -> str | None:
    if connection == NO_CONNECTION:
        return "none: it scored what the dataset records"
    return f"{connection.id}: {canonical_json(connection.settings)}" if connection.settings else connection.id


@dataclass(frozen=True)
class NoPlatform:
    """Stands in for a platform that is not configured or cannot be reached."""

    why: str


#: Where a report or a diff gets its rows.
RowSource = Platform | KeyedRuns | NoPlatform


async def why_no_rows(platform: Platform | KeyedRuns, run: EvalRun) -> str | None:
    """Why `platform` cannot give the run's rows, or None. An address in a status is never sent our token."""
    status = run.status
    if not status.terminal:
        return "the run has not finished"
    if status.run_id is None or status.launch is None:
        return "the EvalRun names no run on a platform"
    try:
        remote = await platform.run(status.run_id)
    except ReconcileError as problem:
        return problem.message
    if platform.address == status.launch.platform:
        return _why_none_of(remote) if remote else f"the platform no longer has run {status.run_id}"
    # A port-forward gives the same platform another address.
    ours = {LAUNCH_TAG: run.meta.uid, SHARE_TAG: status.launch.share_key}
    if remote and any(value and remote.tags.get(tag) == value for tag, value in ours.items()):
        return _why_none_of(remote)
    return f"the run is on {status.launch.platform}, and the platform at {platform.address} does not have it"


def _why_none_of(remote: Run) -> str | None:
    return was_pruned(remote.id) if remote.pruned else None


def was_pruned(run_id: str) -> str:
    return f"run {run_id} was pruned, and only its means and counts remain"


async def build_report(run: EvalRun, platform: RowSource, size: int) -> Report:
    """A platform error costs the report only its rows, since the verdict is in the status."""
    report = Report(run)
    if isinstance(platform, NoPlatform):
        why: str | None = platform.why
    elif not (why := await why_no_rows(platform, run)):
        try:
            await _add_rows(report, platform, size)
        except ReconcileError as problem:
            why = problem.message
    if why:
        report.gaps.append(f"Rows are missing: {why}.")
    return report


def direction(scope: Scope, status: EvalRunStatus | None, registry: Mapping[str, Metric]) -> bool | None:
    """True if higher is better, by the run's gates or else by the registry. None if neither says."""
    for line in limit_lines(status) if status else ():
        if line.scope.fits(scope):
            gate = line.entry
            return gate.higher_is_better if isinstance(gate, BaselineLimit) else gate.comparison == ">="
    return registry[scope.metric].higher_is_better if scope.metric in registry else None


def _breached_slices(report: Report, scope: Scope) -> list[tuple[Slicing, str]]:
    """The worst slice of each gate that did not hold. The metric's worst rows may all lie in other slices."""
    gates = (each for each in report.status.thresholds or () if each.passed is False and each.scope.fits(scope))
    return list(
        dict.fromkeys((each.limit.slicing, each.worst_slice or "") for each in gates if each.where or each.slices)
    )


async def _why_no_baseline(platform: Platform | KeyedRuns, run_id: str) -> str | None:
    try:
        earlier = await platform.run(run_id)
    except NoRows as lacking:
        return lacking.message
    return _why_none_of(earlier) if earlier else f"the platform no longer has run {run_id}"


async def _add_rows(report: Report, platform: Platform | KeyedRuns, size: int) -> None:
    status, registry = report.status, await platform.registry()
    assert status.run_id is not None
    # A run that broke has no scores in its status, but its rows show the cause.
    scopes = [each.scope for each in status.scores or (await platform.results(status.run_id)).aggregates]
    whole = status.pinned and status.pinned.whole_dataset_metrics
    infos = [
        MetricInfo(
            scope,
            direction(scope, status, registry),
            per_row=scope.metric not in (whole or ()),
            compared=scope.metric in status.compared_metrics,
            scale=status.scale_of(scope.metric),
        )
        for scope in scopes
    ]
    # Don't pair the rows of a run with no verdict: its Error may be that the two runs cannot be compared.
    baseline_id = status.baseline.run_id if status.baseline and report.outcome is not Outcome.NO_VERDICT else None
    if baseline_id and (why := await _why_no_baseline(platform, baseline_id)):
        report.gaps.append(f"The baseline's rows are missing: {why}.")
        baseline_id = None
    infos += [
        replace(info, compared=False, slicing=slicing, slice_name=name)
        for info in infos
        for slicing, name in _breached_slices(report, info.scope)
    ]
    collected = await collect_row_stats(platform, status.run_id, baseline_id, infos, size)
    found, report.slice_stats = (
        [each for each in collected if not each.slice],
        [each for each in collected if each.slice],
    )
    counts = {each.scope: each.count for each in status.scores or () if each.metric not in (whole or ())}
    for each in found:
        if each.fallen and not report.breached(each.scope, "threshold", "ceiling"):
            each.worst = []
        if each.higher_is_better is None and each.scored:
            report.gaps.append(f"The rows of {each.scope} are not ranked: it is unknown whether higher is better.")
        if (count := counts.get(each.scope, each.scored)) != each.scored:
            report.gaps.append(f"The platform gave {each.scored} scores of {each.scope}; the verdict counted {count}.")
    if not found:
        report.gaps.append("Rows are missing: the platform has no per-row scores for this run.")
    report.row_stats = sorted(found, key=lambda each: not report.breached(each.scope))
    _list_retries_once(report)


def _list_retries_once(report: Report) -> None:
    """All metrics score the same calls, so only the first one lists those that were retried."""
    for each in [it for it in (*report.row_stats, *report.slice_stats) if it.retried][1:]:
        each.retried = each.retried_count = None

"""What an EvalConfig remembers of its runs' verdicts, once hooks and TTLs have deleted the runs."""

from datetime import datetime

from evalkeeper.domain.records.entities import Scale, Scope
from evalkeeper.domain.verdict.decision import Phase
from evalkeeper.domain.verdict.limits import Comparison, Limit
from evalkeeper.domain.verdict.statistics import Statistic
from evalkeeper.resources.base import StatusModel
from evalkeeper.resources.scores import MetricScore, Threshold


class LastVerdict(StatusModel):
    """The run that finished last, other than a cancelled one. Dashboards and alerts read it."""

    name: str
    """The EvalRun's name."""
    phase: Phase
    """Its verdict."""
    finished_at: datetime
    """When it was given."""
    gate: str | None = None
    """The EvalGate that made the run. Only in gateVerdicts."""
    thresholds: list[Threshold] | None = None
    """Its gates, each with only its worst slice."""
    scores: list[MetricScore] | None = None
    """Its first 32 means, the gated ones first."""


class Measurement(StatusModel):
    """A gate's statistic against its limit, or the mean of a metric that has no limit."""

    name: str
    """As in llm.rouge, or latency p95 [each category]. With comparison, it names one series across runs."""
    value: float | None = None
    """With forEach, the worst slice's. Absent where there is none to trust."""
    unit: str | None = None
    """Of a quantity, as in s or tokens."""
    comparison: Comparison | None = None
    """>= or <=. Absent with no limit."""
    limit: float | None = None
    """The gate's limit at that time."""
    passed: bool | None = None
    """Whether the gate held. Absent with no limit, and where it was not judged."""

    def __str__(self) -> str:
        """As in `llm.rouge 0.41 < 0.6`."""
        scale = Scale(unit=self.unit)
        if self.value is None:
            return f"{self.name} no score"
        if self.comparison is None or self.limit is None:
            return f"{self.name} {self.value:.4g}{scale.suffix}"
        gate = Limit(Scope(self.name), Statistic.MEAN, self.comparison, self.limit, scale=scale)
        return f"{self.name} {gate.shown(self.value)}"


class PastVerdict(StatusModel):
    """One finished run."""

    name: str
    """The EvalRun's name. A hook's runs may all have the same."""
    uid: str
    """The EvalRun's uid."""
    phase: Phase
    """Passed, Completed, Failed or Error."""
    reason: str | None = None
    """Its reason."""
    summary: str | None = None
    """The gate with the least margin or, for an Error, the start of its message."""
    finished_at: datetime
    """When it finished."""
    run_id: str | None = None
    """Its id on the platform."""
    version: str | None = None
    """The config's status.version at its launch."""
    dataset: str | None = None
    """The dataset, with its version."""
    gate: str | None = None
    """The EvalGate that made the run, if one did."""
    revision: str | None = None
    """The revision that this gate was scoring."""
    measurements: list[Measurement] | None = None
    """Up to 32 gates, the breached ones first if there are more; then other metrics' means, up to 8 entries in all."""

"""Models an EvalConfig, which says what an evaluation measures and which limits it must meet."""

from collections.abc import Iterator, Mapping
from datetime import datetime
from functools import cached_property
from typing import Annotated, Any

from pydantic import ConfigDict, Discriminator, Field, Tag

from evalkeeper.domain.config.content import Content, split_dataset
from evalkeeper.domain.config.fields import MAX_METRICS, NO_BLANK_ENTRY, Bound, MetricName, checked, rule
from evalkeeper.domain.config.inputs import DatasetIdentity
from evalkeeper.domain.config.parameters import ROOT
from evalkeeper.domain.config.parsing import ANY, shape_tag
from evalkeeper.domain.config.rendering import ConfigTemplate
from evalkeeper.domain.config.schema import NO_BLANKS
from evalkeeper.domain.config.validation import MAX_REPEATS, MAX_TOKEN_BUDGET, unrepeatable
from evalkeeper.domain.digest import digest
from evalkeeper.domain.errors import FieldError, Reason, invalid_fields
from evalkeeper.domain.verdict.decision import Phase
from evalkeeper.domain.verdict.limits import OwnLimits
from evalkeeper.providers.latticeflow.config import LatticeFlowEvaluation, names_tasks
from evalkeeper.resources import published
from evalkeeper.resources.base import Column, Kind, KubeObject, StatusModel
from evalkeeper.resources.history import LastVerdict, PastVerdict
from evalkeeper.resources.limits import LIMIT_NO_BLANKS, MAX_LIMITS, LimitSpec, limit_list_errors
from evalkeeper.resources.pins import PinnedScale
from evalkeeper.resources.published import ConfigSpec, PublishedStatus

MAX_REMEMBERED_SCORES = 32
MAX_REMEMBERED_DATASETS = 16

_NEEDS_PINNED_DATASET = "a frozen config needs a dataset with a version, as in golden@v1"
# The rules apply only while the old and the new spec are both frozen, so that a commit which edits and freezes can be
# reverted.
_THAWED = "!(self.frozen && oldSelf.frozen)"
ONLY_BUILT_IN = "is not supported: only the built-in platform honours it, and this config's platform would ignore it"


_AIP_ONLY = [key for key in ConfigTemplate.model_fields if key not in LatticeFlowEvaluation.model_fields]
_ONE_SHAPE = rule(
    f"has(self.task_specifications) ? !({' || '.join(f'has(dyn(self).{key})' for key in _AIP_ONLY)}) "
    ": has(self.version) && has(self.project) && has(self.dataset) "
    "&& !has(self.display_name) && !has(self.long_description)",
    "version, project and dataset are required, or else task_specifications with none of an AIP config's keys",
)


def _shape(content: Any) -> str:
    tasks = isinstance(content, LatticeFlowEvaluation) or names_tasks(content)
    return shape_tag(LatticeFlowEvaluation if tasks else ConfigTemplate)


AnyShape = Annotated[
    Annotated[ConfigTemplate, Tag(shape_tag(ConfigTemplate))]
    | Annotated[LatticeFlowEvaluation, Tag(shape_tag(LatticeFlowEvaluation))],
    Discriminator(_shape),
]


class EvalConfigSpec(ConfigSpec):
    """The evaluation, and how it is published."""

    model_config = ConfigDict(
        json_schema_extra=checked(
            published.PLATFORM_IS_IMMUTABLE,
            rule(
                f"{_THAWED} || self.content == oldSelf.content",
                "content cannot change while the config is frozen: set spec.frozen to false",
                fieldPath=".content",
            ),
            rule(
                f"{_THAWED} || (has(self.ceilings) ? has(oldSelf.ceilings) && self.ceilings == oldSelf.ceilings "
                ": !has(oldSelf.ceilings))",
                "ceilings cannot change while the config is frozen: set spec.frozen to false",
                fieldPath=".ceilings",
            ),
            *(
                rule(
                    f"{_THAWED} || (has(self.{field}) ? self.{field} : {unset}) == "
                    f"(has(oldSelf.{field}) ? oldSelf.{field} : {unset})",
                    f"{field} cannot change while the config is frozen: set spec.frozen to false",
                    fieldPath=f".{field}",
                )
                for field, unset in (("repeats", 1), ("tokenBudget", 0))
            ),
            rule(
                f"{_THAWED} || (has(self.gates) ? has(oldSelf.gates) && self.gates == oldSelf.gates "
                ": !has(oldSelf.gates))",
                "gates cannot change while the config is frozen: set spec.frozen to false",
                fieldPath=".gates",
            ),
            rule(
                "!self.frozen || !has(self.content.dataset) || self.content.dataset.contains('@v') "
                "|| self.content.dataset.contains('<<')",
                _NEEDS_PINNED_DATASET,
                fieldPath=".content.dataset",
            ),
        )
    )

    frozen: bool = False
    """While true, nothing that status.digest covers can change, and the snapshot is stored before any run."""
    ceilings: Annotated[dict[MetricName, Bound], Field(max_length=MAX_METRICS)] | None = Field(
        None, json_schema_extra=checked(NO_BLANK_ENTRY)
    )
    """The highest passing mean of each metric where lower is better. Never sent to the platform."""
    gates: Annotated[list[LimitSpec], Field(min_length=1, max_length=MAX_LIMITS)] | None = None
    """Limits of any size on a statistic of a metric's scores, over all rows or some. Never sent to the platform."""
    repeats: Annotated[int, Field(ge=1, le=MAX_REPEATS)] | None = None
    """How many times each row is asked, so that a noisy model's scores vary less. Default: once."""
    token_budget: Annotated[int, Field(ge=1, le=MAX_TOKEN_BUDGET)] | None = None
    """A run ends in Error once its calls, the judge's included, have used so many tokens."""
    content: AnyShape = Field(json_schema_extra=checked(_ONE_SHAPE))
    """The platform's own document, as an existing file has it: an AIP eval config, or a LatticeFlow evaluation."""

    def field_errors(self) -> Iterator[FieldError]:
        errors = [error.under("content") for error in self.content.field_errors()]
        yield from errors
        yield from (error.under("ceilings") for error in self.content.ambiguous_limits(self.ceilings or ()))
        yield from (error.under("gates") for error in limit_list_errors(self.gates or ()))
        if self.frozen and not errors and (partial := self.content.partial()).knows("dataset"):
            yield from self.unpinned(partial.content)
        if not errors:
            yield from self._unusable_options()

    def _unusable_options(self) -> Iterator[FieldError]:
        if isinstance(self.content, LatticeFlowEvaluation):
            yield from (FieldError((field,), ONLY_BUILT_IN) for field in self.run_options)
        elif self.repeats and (
            cause := unrepeatable(self.repeats, None, calls_a_model=self.content.partial().content.calls_a_model)
        ):
            yield FieldError(("repeats",), cause)

    @property
    def run_options(self) -> dict[str, int]:
        """Returns repeats and tokenBudget, where they differ from their defaults."""
        given = {"repeats": None if self.repeats == 1 else self.repeats, "tokenBudget": self.token_budget}
        return {field: value for field, value in given.items() if value}

    def unpinned(self, content: Content) -> Iterator[FieldError]:
        """Yields an error if the config is frozen and its dataset has no version."""
        if self.frozen and content.dataset and split_dataset(content.dataset)[1] is None:
            yield FieldError(("content", "dataset"), _NEEDS_PINNED_DATASET)

    def notices(self) -> Iterator[FieldError]:
        """Yields a warning for each setting that is valid, but probably a mistake."""
        partial = self.content.partial()
        for error in partial.content.unrunnable():
            if partial.knows(*error.path[:2]):
                yield FieldError((*ROOT, *error.path), f"{error.message}. Until then, runs are refused")
        yield from (error.under(*ROOT) for error in (*partial.content.ignored(), *self.content.unused()))

    @property
    def own_limits(self) -> OwnLimits:
        return OwnLimits(self.ceilings or {}, [each.limit for each in self.gates or ()])

    @cached_property
    def digest(self) -> str:
        gates = {"gates": [each.document() for each in self.gates]} if self.gates else {}
        return digest({"content": self.content.document(), "ceilings": self.ceilings or {}} | gates | self.run_options)


class LastRun(StatusModel):
    """The newest EvalRun of this config. It stays here when the run is deleted."""

    name: str
    """The EvalRun's name."""
    phase: Phase
    """The EvalRun's phase."""
    created_at: datetime
    """When the EvalRun was created."""
    run_id: str | None = None
    """The run's id on the platform."""
    config_digest: str | None = None
    """The config's digest when the run was launched."""


class FrozenDataset(StatusModel):
    """A dataset version that this config has frozen, or that one of its runs has used."""

    dataset: str
    """The dataset's name and version."""
    digest: str
    """The digest of the version's rows at that time. Different rows under the same version are refused."""


class EvalConfigStatus(PublishedStatus):
    """What was published to the platform, and the verdicts of the config's runs."""

    digest: str | None = None
    """The digest of content, ceilings, gates, repeats and tokenBudget.

    An EvalRun's configRef.digest can wait for it.
    """
    version: str | None = None
    """The first digits of the digest."""
    frozen: bool = False
    """Whether the current content has an immutable snapshot, because a run used it or spec.frozen is set."""
    snapshot_id: str | None = None
    """The id of the current content's snapshot on the platform."""
    datasets: list[FrozenDataset] | None = None
    """The last 16 dataset versions that the config froze or ran on. They outlast a restore of the platform's data."""
    scales: dict[str, PinnedScale] | None = None
    """The range and unit of each metric's scores. An EvalGate checks its maxRegression against them."""
    last_run: LastRun | None = None
    last_verdict: LastVerdict | None = None
    """The verdict of the run that finished last, other than a cancelled one or an EvalGate's. Alerts read it."""
    gate_verdicts: list[LastVerdict] | None = None
    """The last verdict of each EvalGate's runs, for the last 8 EvalGates that had one."""
    history: list[PastVerdict] | None = None
    """The last ten verdicts of EvalGates' runs and the last ten of other runs, with the newest first."""
    last_run_phase: Phase | None = None
    """The phase of lastRun. It is absent if the config's content has changed since that run."""

    def note_dataset(self, rows: DatasetIdentity | None) -> None:
        if rows is None or rows.digest is None:
            return
        noted, known = FrozenDataset(dataset=str(rows), digest=rows.digest), self.datasets or []
        if noted not in known:
            others = [each for each in known if each.dataset != noted.dataset]
            self.datasets = [*others, noted][-MAX_REMEMBERED_DATASETS:]


EVAL_CONFIG = Kind(
    name="EvalConfig",
    short_name="evc",
    description="An evaluation that is kept in git and published to an evaluation platform.",
    spec=EvalConfigSpec,
    status=EvalConfigStatus,
    packed="history",
    rules=(published.CONFIG_NAME_IS_IMMUTABLE,),
    no_blanks=(
        *published.NO_BLANKS,
        ("ceilings",),
        ("ceilings", ANY),
        ("gates",),
        *(("gates", ANY, *path) for path in LIMIT_NO_BLANKS),
        ("repeats",),
        ("tokenBudget",),
        ("content", "task_specifications", ANY, "model_key"),
        *(("content", *path) for path in NO_BLANKS),
    ),
    columns=(
        published.READY,
        published.FROZEN,
        Column("Version", ".status.version"),
        Column("Dataset", ".spec.content.dataset"),
        Column("Last-Run", ".status.lastRunPhase"),
        published.REASON,
        published.AGE,
        Column("Stalled", '.status.conditions[?(@.type=="Stalled")].status', wide=True),
        Column("Verdict", ".status.lastVerdict.phase", wide=True),
        published.MESSAGE,
    ),
)
EvalConfig = KubeObject[EvalConfigSpec, EvalConfigStatus]


def runnable_content(spec: EvalConfigSpec, given: Mapping[str, Any]) -> Content:
    """Returns the content that a run with these values would launch, after the checks that need no platform."""
    content = spec.content.render(given)
    if errors := [error.under(*ROOT) for error in content.unrunnable()]:
        raise invalid_fields(Reason.NOT_RUNNABLE, errors)
    if errors := [error.under("spec") for error in spec.unpinned(content)]:
        raise invalid_fields(Reason.INVALID_VALUES, errors)
    return content

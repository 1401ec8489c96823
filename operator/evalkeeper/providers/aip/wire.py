"""AIP's routes and wire models. docs/reference/platform-api.md says which are documented and which are inferred.

Replies may hold more than we read. A field that a decision rests on has no default.
"""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal
from urllib.parse import quote

from pydantic import AliasChoices, BeforeValidator, Field

from evalkeeper.domain.config.content import Pin
from evalkeeper.domain.records.ownership import LAUNCH_TAG
from evalkeeper.domain.verdict.limits import Limit
from evalkeeper.providers.http import Count, Id, Number
from evalkeeper.providers.http import Wire as Wire
from evalkeeper.providers.port import LaunchRequest

ACTIVE_RUNS = "/active-runs"
CAPABILITIES = "/capabilities"
CONNECTIONS = "/connections"
DATASETS = "/datasets"
DECLARED_CONNECTIONS = "/declared-connections"
DECLARED_DATASETS = "/declared-datasets"
EVAL_CONFIGS = "/eval-configs"
METRIC_CONFIGS = "/metric-configs"
METRIC_CONFIG_STATUS = "/metric-configs/status"
PARTITIONS = "/partitions"
PROJECTS = "/projects"
REGISTRY = "/ops/registry"
RUNS = "/runs"
SUGGESTIONS = "/check-suggestions"
SUTS = "/suts"

PER_PAGE = 100
IDS_PER_POLL = 200
RESULTS_PAGE_SIZE = 500
#: The built-in platform's own. Another platform may ignore it, and send whole texts.
MAX_TEXT_LENGTH = "max_text_length"
#: The built-in platform's own: a column of the dataset whose cell comes with each result.
COLUMN = "column"
IDEMPOTENCY_HEADER = "Idempotency-Key"
TRACE_KIND = "trace_metric"
METRIC_KINDS = ("metric", TRACE_KIND)
PARTITION_SCHEMA = "canonical_partition_v1"
TRACE_PIPELINE = "trace_metric_invoke"


def item(route: str, ref: str) -> str:
    return f"{route}/{quote(ref, safe='@')}"


def run_results(run_id: str) -> str:
    return f"{item(RUNS, run_id)}/results"


def of_run(run_id: str, part: str) -> str:
    return f"{item(RUNS, run_id)}/{part}"


def dataset_slices(ref: str) -> str:
    return f"{item(DATASETS, ref)}/slices"


def dataset_check(ref: str) -> str:
    return f"{item(DATASETS, ref)}/check"


def run_cancel(run_id: str) -> str:
    return f"{item(RUNS, run_id)}/cancel"


def name_key(name: str) -> dict[str, str]:
    return {"name": name}


def metric_config_key(pin: Pin) -> dict[str, str]:
    return {"metric_name": pin.metric, "config_name": pin.name, "config_version": pin.version}


def name_of(record: Mapping[str, Any]) -> str:
    return str(record.get("name"))


def metric_config_pin(record: Mapping[str, Any]) -> Pin:
    return Pin(*(str(record.get(field)) for field in ("metric_name", "config_name", "config_version")))


def launch_body(request: LaunchRequest) -> dict[str, Any]:
    content = request.content
    arguments = {key: value for key, value in content.items() if key not in ("version", "parameters")}
    tags = {**content.get("tags", {}), **request.tags, LAUNCH_TAG: request.key}
    body = arguments | {"eval_config_id": request.snapshot_id, "tags": tags}
    if "targets" in content:
        body["pipeline"] = TRACE_PIPELINE
    if request.addresses:
        body["addresses"] = list(request.addresses)
    gates = [_stopping_gate(gate) for gate in request.fail_fast]
    options = {"repeats": request.repeats, "token_budget": request.token_budget, "fail_fast": gates}
    body |= {name: value for name, value in options.items() if value}
    return body | {"op_config": dict(request.op_config)} if request.op_config else body


def _stopping_gate(gate: Limit) -> dict[str, Any]:
    limit = {"statistic": gate.statistic, "comparison": gate.comparison, "limit": gate.bound}
    return vars(gate.scope) | limit | {"where": dict(gate.slicing.where), "for_each": gate.slicing.for_each}


def _progress(value: Any) -> str | None:
    match value:
        case {"completed": int(done), "total": int(total)}:
            return f"{done}/{total}"[:32]
        case int(share) | float(share) if 0 <= share <= 1:
            return f"{share:.0%}"
    return None


Words = Annotated[str | None, BeforeValidator(lambda value: str(value) if value else None)]
Version = Annotated[str, Field(max_length=100)]
Digest = Annotated[str, Field(max_length=200)]


def _warnings(value: Any) -> list[str]:
    """In any shape, since a warning must neither be lost nor make the run unreadable."""
    listed = value if isinstance(value, list) else [value]
    return [str(each.get("message", each) if isinstance(each, dict) else each) for each in listed if each]


Warnings = Annotated[list[str], BeforeValidator(_warnings)]


class Page(Wire):
    items: list[dict[str, Any]]
    total: int | None = None


Names = list[Annotated[str, BeforeValidator(lambda each: each.get("name") if isinstance(each, dict) else each)]]


def _unit(value: Any) -> str | None:
    """It is shown beside numbers in every format, so anything but a short word or a currency sign is left out."""
    return value if isinstance(value, str) and re.fullmatch(r"(?:[^\W_]|[%€£¥]){1,16}", value) else None


def _score_range(value: Any) -> Any:
    """A hosted platform may use the name for something else, which must not make its registry unreadable."""
    ends = value if isinstance(value, list) and len(value) == 2 else ()
    return ends if ends and all(end is None or type(end) in (int, float) for end in ends) else (None, None)


class Op(Wire):
    name: str
    kind: str | None = None
    description: str | None = None
    source: str | None = None
    accepts: Names | None = None
    required_columns: list[str] | None = None
    config_schema: dict[str, Any] | None = None
    direction: str | None = None
    execution_strategy: str | None = None
    scorer_contract: str | None = None
    workspace_id: str | None = None
    version: Version | None = None
    requires_judge: bool | None = None
    reads_response: bool | None = None
    unit: Annotated[str | None, BeforeValidator(_unit)] = None
    score_range: Annotated[tuple[Number, Number], BeforeValidator(_score_range)] = (None, None)
    named_instances: bool = False

    @property
    def on_traces(self) -> bool:
        return self.kind == TRACE_KIND or PARTITION_SCHEMA in (self.accepts or ())


class Registry(Wire):
    ops: list[Op]
    #: The built-in platform's own.
    namespace_workspaces: bool = False
    slices: bool = False
    row_checks: bool = False


class Project(Wire):
    id: Id
    metrics: list[str] | None = None


class Dataset(Wire):
    id: str | None = None
    version: Count
    row_count: Count | None = None
    schema_name: str | None = Field(None, alias="schema")
    columns: Names | None = None
    holds_traces: bool | None = None
    digest: Digest | None = None
    workspace_id: str | None = None


class Slices(Wire):
    slices: Count
    examples: dict[str, list[str]]


class UnscorableRows(Wire):
    metric: str
    rows: Count
    faults: list[str]
    blank: Count
    first_blank: str


class RowCheck(Wire):
    metrics: list[UnscorableRows] | None


class Stored(Wire):
    id: Id
    name: str = ""
    description: str | None = None
    body: dict[str, Any] = Field(validation_alias=AliasChoices("content", "params", "declaration"))
    usage_count: Count | None = None
    stored: Dataset | None = None


class Entity(Wire):
    id: Id


class Sut(Entity):
    connection_id: Id | None = None


class Partition(Entity):
    type: str | None = None
    selector: dict[str, Any] | None = None


class ConnectionInterface(Wire):
    returns: list[str]
    reads: list[str]
    chat: bool
    scores: bool = False


class Connection(Entity):
    #: The built-in platform's own: every setting that can change an answer.
    pinned_settings: dict[str, Any] | None = None
    takes_and_returns: ConnectionInterface | None = None
    url: str | None = None
    model: str | None = None
    system_prompt: str | None = None
    sampling: dict[str, Any] | None = None


class Target(Wire):
    partition_type: str | None = None
    partition_id: str | None = None
    selector: dict[str, Any] | None = None
    effective_params: dict[str, dict[str, Any]] | None = None


class RunProgress(Wire):
    """What polling reads of a run."""

    id: Id
    status: str
    progress: Annotated[str | None, BeforeValidator(_progress)] = None
    served_models: list[str] | None = None


class RunProgressPage(Wire):
    items: list[RunProgress]


class LostGate(Wire):
    metric: Id
    partition_type: Id | None
    partition_id: Id | None
    where: dict[str, str]
    for_each: str | None


class Stop(Wire):
    gate: LostGate
    slice: str
    rows: Count
    unasked: Count
    total: Count


class Calls(Wire):
    total: Count
    answered: Count
    failed_at_first: Count
    not_retried: Count
    failed_attempts: Count
    throttled: Count
    cached: Count
    first_failure: Words = None


class Run(Wire):
    id: Id
    status: Literal["pending", "running", "completed", "failed", "cancelled"]
    gate: Literal["passed", "failed"] | None = None
    progress: Annotated[str | None, BeforeValidator(_progress)] = None
    tags: Mapping[str, Any] | None = None
    workspace_id: str | None = None
    project: str | None = None
    dataset: str | None = None
    dataset_digest: Digest | None = None
    served_models: list[str] | None = None
    judge_served_models: list[str] | None = None
    url: str | None = None
    warnings: Warnings = Field(default_factory=list)
    addresses: list[str] | None = None
    repeats: Count | None = None
    token_budget: Count | None = None
    tokens_spent: Count | None = None
    connection_id: str | None = None
    connection_settings: dict[str, Any] | None = None
    judge_settings: dict[str, Any] | None = None
    judge_connection_id: str | None = None
    judge_model: str | None = None
    scoring_services: dict[str, Connection] | None = None
    metric_versions: dict[str, Version] | None = None
    effective_params: dict[str, dict[str, Any]] | None = None
    targets: list[Target] | None = None
    error: Words = None
    pruned_at: Any = None
    #: These are the built-in platform's own.
    read_key: Digest | None = Field(None, repr=False)
    fail_fast: Any = None
    stopped: Any = None
    calls: Any = None
    judge_calls: Any = None
    error_code: Any = None

    @property
    def stop(self) -> Any:
        """Another platform may mean something else by `stopped`."""
        return self.stopped if self.fail_fast else None


class Identity(Wire):
    config_name: str
    config_version: str


class Scoped(Wire):
    scorer: Id
    partition_type: Id | None = None
    partition_id: Id | None = None


class Row(Scoped):
    input_id: str
    #: This and `cells` are the built-in platform's own.
    repeat: int = 0
    cells: dict[str, str] | None = None
    score: Number = None
    error: Words = None
    served_model: str | None = None
    config_identity: list[Identity] | None = None


class Aggregate(Scoped):
    mean: Number = None
    count: Count | None = None
    error_count: Count | None = None


class KeptResult(Aggregate):
    count: Count
    error_count: Count
    anonymous_count: Count
    first_error: Words
    config_identity: list[Identity]


class PrunedRun(Wire):
    """The built-in platform's own: what stays of a run's results once its rows are gone."""

    kept_results: list[KeptResult] | None = None


class ResultsPage(Wire):
    results: list[Row] | None = None
    metrics: list[Aggregate] | None = None
    total: int | None = None


class Cut(Wire):
    """Of a text that the platform has shortened."""

    length: int
    sha256: str


class TextRow(Row):
    """A text may be absent, or structured, or broken Unicode. None of that may cost the reader the other rows."""

    prompt: Any = None
    expected_output: Any = None
    sut_response: Any = None
    reason: Any = None
    finish_reason: Any = None
    failed_attempts: Any = None
    reasoning: Any = None
    retrieved_context: Any = None
    tool_calls: Any = None
    cut: dict[str, Cut] | None = None


class RowsPage(Wire):
    results: list[TextRow] | None = None
    total: int | None = None


class ListedRow(Wire):
    position: Count
    result_count: Count
    #: It is required, since a platform that lacks it would misread the query, and leave out rows that do not fail.
    failing: list[str]


class FoundRows(Wire):
    """This and `SliceCounts` are the built-in platform's own."""

    total: Count
    columns: list[str]
    rows: list[ListedRow]
    results: list[TextRow]


class SliceCounts(Wire):
    counts: dict[str, Count]
    complete: bool


class ListedRun(Run):
    created_at: Any = None
    metric_config_refs: dict[str, Identity] | None = None


class Suggestion(Wire):
    rank: int
    metric: str
    reason: str | None = None


class Suggestions(Wire):
    suggestions: list[Suggestion]
    warnings: list[str] = Field(default_factory=list)
    source_family: str | None = None


class ConfigSummary(Identity):
    id: Id | None = None
    params: dict[str, Any] | None = None
    usage_count: Count | None = None


class MetricStatus(Wire):
    metric_name: str
    default: ConfigSummary | None = None
    overrides: list[ConfigSummary] = Field(default_factory=list)
    is_required: bool = False


class ConfigStatus(Wire):
    metrics: list[MetricStatus]

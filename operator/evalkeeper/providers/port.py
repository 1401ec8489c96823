"""What the controllers ask of an evaluation platform, and the ways in which it can fail."""

from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeVar

from evalkeeper.domain.config.content import PartialConfig, Pin
from evalkeeper.domain.config.inputs import Endpoint, Inputs
from evalkeeper.domain.config.plan import ParamsByMetric, Plan
from evalkeeper.domain.config.validation import Incompatible, Mismatch
from evalkeeper.domain.datasets.unscorable_rows import UnscorableRows
from evalkeeper.domain.errors import Invalid, Reason, ReconcileError, Waiting
from evalkeeper.domain.records.entities import Dataset, Metric, Record
from evalkeeper.domain.records.run_results import ResultRow, Results
from evalkeeper.domain.records.run_state import Run
from evalkeeper.domain.verdict.limits import Limit, OwnLimits

Key = TypeVar("Key")
T = TypeVar("T")


class Unavailable(Waiting):
    """No usable answer. The platform may have acted on the request, unless `not_taken`."""

    def __init__(self, message: str, *, not_taken: bool = False, retry_after: float = 0) -> None:
        super().__init__(Reason.PLATFORM_UNAVAILABLE, message)
        self.not_taken = not_taken
        self.retry_after = retry_after


class Unauthorized(Invalid):
    """We cannot get in, for want of a token or of trust. Nothing was done."""

    def __init__(self, message: str, reason: Reason = Reason.UNAUTHORIZED) -> None:
        super().__init__(reason, message)


class Refused(Incompatible):
    """The platform read the request and said no."""

    def __init__(self, message: str, mismatches: Sequence[Mismatch] = ()) -> None:
        super().__init__(Reason.PLATFORM_REFUSED, message, mismatches)


class Absent(Refused):
    """What the request names is not there."""


class Gone(Refused):
    """What the request names was there once, as the rows of a pruned run were."""


class Contended(Waiting):
    """The record changed under us: its name was taken, it was deleted, or a run pinned it."""

    def __init__(self, message: str) -> None:
        super().__init__(Reason.PLATFORM_REFUSED, message)


def certainly_not_taken(error: ReconcileError) -> bool:
    return isinstance(error, Refused | Unauthorized) or (isinstance(error, Unavailable) and error.not_taken)


@dataclass(frozen=True)
class LaunchRequest:
    #: Names the launch: the platform's run can be found by it, and it is the idempotency key.
    key: str
    #: None for a run of no stored config, which only an AIP takes.
    snapshot_id: str | None
    #: The snapshot's.
    content: Mapping[str, Any]
    op_config: Mapping[str, Mapping[str, Any]]
    tags: Mapping[str, str]
    #: Of the template's parameters, for a platform that renders it itself.
    values: Mapping[str, Any] = field(default_factory=dict)
    #: Pods to call in place of the connection's host, each as ip:port.
    addresses: Sequence[str] = ()
    repeats: int | None = None
    token_budget: int | None = None
    #: The run stops as soon as one of these is lost.
    fail_fast: Sequence[Limit] = ()


class LookupCache(Protocol):
    """Makes a look-up, or gives the answer that it had a moment ago."""

    async def __call__(self, lookup: Callable[..., Awaitable[T]], /, *args: object) -> T: ...


async def uncached(lookup: Callable[..., Awaitable[T]], /, *args: object) -> T:
    return await lookup(*args)


class Store(Protocol[Key]):
    """Named records. Writes raise Contended when they lose a race."""

    async def find(self, key: Key) -> Record | None: ...

    def listing(self, max_pages: int) -> AsyncIterator[tuple[Key, Record]]:
        """Every record, or none if they would take more pages than that."""

    async def create(self, key: Key, description: str, body: Mapping[str, Any]) -> Record: ...

    async def update(self, record_id: str, key: Key, description: str, body: Mapping[str, Any]) -> Record: ...

    async def delete(self, record_id: str) -> None: ...


class EntryStore(Store[str], Protocol):
    """The datasets or the connections that a namespace declares. A write raises Waiting while a file is loading."""

    def attaching(self, fields: Mapping[str, Any]) -> Store[str]:
        """The same store, whose writes also carry these fields. They are never read back."""


class ConfigPlatform(Protocol):
    """The part of a platform that publishing a config needs."""

    @property
    def eval_configs(self) -> Store[str]: ...

    @property
    def metric_configs(self) -> Store[Pin]: ...

    @property
    def datasets(self) -> EntryStore | None:
        """This and `connections` are None on a platform whose catalog is its administrator's alone."""

    @property
    def connections(self) -> EntryStore | None: ...

    async def registry(self) -> Mapping[str, Metric]: ...

    async def scoring_service(self, metric: str, name: str) -> Endpoint:
        """The connection that an `http.scorer` names. Raises if there is none, or if it is of another kind."""

    async def honours(self, run_option: str) -> bool:
        """Whether a launch may give it: `repeats`, `tokenBudget` or `failFast`, as the specs name them."""

    async def declares_pruning(self) -> bool:
        """Whether it can remove the rows of old dataset versions."""

    async def check(self, partial: PartialConfig, own: OwnLimits) -> Plan | None:
        """Refuses content of another shape, or that names what is not there. None while its metrics are unresolved."""


class Platform(ConfigPlatform, Protocol):
    """The one port to a provider. A look-up gives None only when the platform says that the thing is not there."""

    @property
    def address(self) -> str:
        """Tells this platform and workspace from any other. Holds no secret."""

    @property
    def unsupported(self) -> Mapping[str, str]:
        """The fields of an EvalRun's spec that it cannot honour, each with the reason."""

    @property
    def starts_separately(self) -> bool:
        """Whether `launch` only creates a run, which costs nothing until `start`."""

    @property
    def calls_pods(self) -> bool:
        """Whether a launch may give `addresses`."""

    @property
    def shared(self) -> "Platform":
        """The client that this one was made from by `within`, or else itself. It sees every namespace's runs."""

    async def within(self, namespace: str) -> "Platform":
        """As that namespace sees it: in a workspace of its own, where the platform gives each one."""

    async def ping(self) -> None:
        """Raises unless it answers and accepts the token."""

    async def check(self, partial: PartialConfig, own: OwnLimits, cached: LookupCache = uncached) -> Plan | None:
        """Its look-ups go through `cached`."""

    async def dataset(self, ref: str, project: str) -> Dataset | None: ...

    async def unscorable_rows(self, inputs: Inputs, params: ParamsByMetric) -> Sequence[UnscorableRows]:
        """Returns the dataset's rows that these metrics could never score, or nothing if the platform cannot tell."""

    async def inputs_now(self, pinned: Inputs) -> Inputs:
        """The pinned connections, models and datasets as they now stand, for a run that does not report them."""

    async def declares_idempotency(self) -> bool:
        """Whether sending a launch again cannot pay for a second run."""

    async def launch(self, request: LaunchRequest) -> Run:
        """Sends the request once. `certainly_not_taken` tells which failures leave no run behind."""

    async def start(self, run_id: str) -> None:
        """Sends the request once. A run that was started before is run, and paid for, again."""

    async def find_runs(self, tag: str, value: str) -> Sequence[Run]:
        """The runs that carry this tag. An empty answer proves nothing."""

    async def run(self, run_id: str) -> Run | None: ...

    async def active_runs(self, run_ids: Collection[str]) -> Mapping[str, Run]:
        """Those of these runs that are seen to be pending or running, in as few requests as can be."""

    async def wait_for_endings(self, run_ids: Collection[str], seconds: float) -> Collection[str] | None:
        """Waits so long for any of these runs to end, and gives those that have. None at once if it cannot tell."""

    async def results(self, run_id: str, keep: Collection[str] = (), limits: Sequence[Limit] = ()) -> Results:
        """`keep` names the metrics whose rows are kept, and not only counted. So are the scores that `gates` need."""

    def rows(self, run_id: str, max_text_length: int, columns: Collection[str] = ()) -> AsyncIterator[ResultRow]:
        """Each result with its texts, which may be cut to that length. None on a platform that scores whole tasks."""

    def redact(self, text: str) -> str:
        """The text without our credentials, which a platform's error may repeat."""

    async def cancel(self, run_id: str) -> None: ...


class Platforms(Protocol):
    async def get(self, namespace: str, name: str | None) -> Platform:
        """That EvalPlatform's client or, for None, the default platform's, as the namespace sees it."""

"""Counts what became of a run's calls. The platform keeps the counts, and the verdict and the reports read them."""

from dataclasses import dataclass, field

from evalkeeper.domain.errors import Reason

#: These end a run before the system under test has answered, and say nothing of a release. They cost a gate no try.
UNPAID_FAILURES = (Reason.JUDGE_UNUSABLE, Reason.RATE_LIMITED)


@dataclass
class CallCounts:
    """One call is one question to an endpoint, with all its attempts. A 429 is never a failure."""

    total: int = 0
    #: Calls that ended in a usable reply.
    answered: int = 0
    #: Calls whose first attempt gave no usable reply.
    failed_at_first: int = 0
    #: Those among them that were refused or answered incompletely, which no retry follows.
    not_retried: int = 0
    failed_attempts: int = 0
    #: Attempts that were answered with 429.
    throttled: int = 0
    #: Replies that say that they come from a cache.
    cached: int = 0
    first_failure: str | None = None
    #: The fields of our request that a judge refused, and was asked without.
    refused_fields: list[str] = field(default_factory=list)

"""These budgets bound the memory that all runs of one process may hold together."""

from dataclasses import dataclass, field

from evalkeeper.evaluation.memory import KIB, MIB, Budget
from evalkeeper.evaluation.results import MAX_REPLY_BYTES

#: The pipeline reads this many bytes of rows from the store at once.
READ_BYTES = MIB
#: Beside its question, a call to a judge needs room for a verdict and the reasoning before it.
VERDICT_BYTES = 256 * KIB


@dataclass(frozen=True)
class Budgets:
    """Holds the three memory budgets.

    A row takes them in this order and never waits for an earlier one, so no run can deadlock.

    With the allowances of 64 runs they add up to 576 MiB, of the 2 GiB that docs/reference/platform.md shares out.
    """

    #: This budget covers dataset rows, from when they are read until their scores are stored.
    rows: Budget = field(default_factory=lambda: Budget(64 * MIB, READ_BYTES))
    #: This budget covers replies. A call in flight holds the largest size allowed, and then its reply's real size until
    #: the reply is stored.
    replies: Budget = field(default_factory=lambda: Budget(256 * MIB, MAX_REPLY_BYTES))
    #: This budget covers the copies of a row that its questions to the judge hold.
    questions: Budget = field(default_factory=lambda: Budget(96 * MIB, 2 * VERDICT_BYTES))

"""The memory that all of a server's runs may hold together."""

from dataclasses import dataclass, field

from evalkeeper.evaluation.memory import KIB, MIB, Budget
from evalkeeper.evaluation.results import MAX_REPLY_BYTES

#: This much is read from the database at once.
READ_BYTES = MIB
#: Beside its question, a call to a judge needs room for a verdict and the reasoning before it.
VERDICT_BYTES = 256 * KIB


@dataclass(frozen=True)
class Budgets:
    """The memory budgets. A row takes them in this order and never waits for an earlier one, so none deadlocks.

    With the allowances of 64 runs they add up to 576 MiB, of the 2 GiB that docs/reference/platform.md shares out.
    """

    #: Dataset rows, from being read until their scores are stored.
    rows: Budget = field(default_factory=lambda: Budget(64 * MIB, READ_BYTES))
    #: The largest reply for each call in flight, and then the real one until it is stored.
    replies: Budget = field(default_factory=lambda: Budget(256 * MIB, MAX_REPLY_BYTES))
    #: The copies of a row that its questions to the judge hold.
    questions: Budget = field(default_factory=lambda: Budget(96 * MIB, 2 * VERDICT_BYTES))

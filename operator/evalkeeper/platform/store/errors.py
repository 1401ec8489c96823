"""The errors of reading and writing the platform's database. Every message is safe to show to the caller."""

from evalkeeper.evaluation.errors import EvaluationError


class NotFound(EvaluationError):
    pass


class Pruned(EvaluationError):
    """The rows that were asked for have been removed."""


class Conflict(EvaluationError):
    def __init__(self, message: str, error_code: str) -> None:
        super().__init__(message)
        self.error_code = error_code


class DatabaseUnavailable(EvaluationError):
    """The database cannot be reached or written just now."""

    def __init__(self) -> None:
        super().__init__("the platform's database is unavailable: try again; the platform's log has the cause")

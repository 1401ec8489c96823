"""Defines the errors of reading and writing the platform's database. Every message is safe to show to the caller."""

from evalkeeper.evaluation.errors import EvaluationError


class NotFound(EvaluationError):
    """The record does not exist, or the caller's workspace may not see it."""


class Pruned(EvaluationError):
    """The rows that were asked for have been removed."""


class Conflict(EvaluationError):
    """The write clashes with a stored record. `error_code` says how."""

    def __init__(self, message: str, error_code: str) -> None:
        super().__init__(message)
        self.error_code = error_code


class DatabaseUnavailable(EvaluationError):
    """The database cannot be reached or written just now."""

    def __init__(self) -> None:
        super().__init__("the platform's database is unavailable: try again; the platform's log has the cause")

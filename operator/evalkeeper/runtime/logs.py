"""Configures logging, as one JSON object per line or as text for a terminal."""

import logging

from pythonjsonlogger.json import JsonFormatter


def configure_logs(level: str, *, as_json: bool) -> None:
    handler = logging.StreamHandler()
    if as_json:
        names = {"levelname": "level", "name": "logger"}
        handler.setFormatter(JsonFormatter("%(levelname)s %(name)s %(message)s", rename_fields=names, timestamp="time"))
    else:
        handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
    handler.addFilter(_without_kopfs_tracebacks)
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.captureWarnings(True)
    # The level applies only to our own loggers, since the libraries' debug output can hold request headers.
    logging.getLogger("evalkeeper").setLevel(level.upper())


def _without_kopfs_tracebacks(record: logging.LogRecord) -> bool:
    """Drops the traceback of a failed watch. Such a failure is routine, and kopf's message names its cause."""
    if record.name.startswith("kopf._core.reactor"):
        record.exc_info = None
    return True

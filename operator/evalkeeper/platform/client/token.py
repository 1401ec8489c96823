"""Reads the platform's own token, which the server and its commands both need."""

from collections.abc import Mapping
from pathlib import Path

from evalkeeper.evaluation.errors import EvaluationError
from evalkeeper.evaluation.targets.credentials import fit_for_a_header


def platform_token(environ: Mapping[str, str]) -> str:
    token, file = environ.get("AIP_TOKEN", "").strip(), environ.get("AIP_TOKEN_FILE")
    if token and file:
        raise EvaluationError("both AIP_TOKEN and AIP_TOKEN_FILE are set: keep one")
    if file:
        try:
            token = Path(file).read_text(encoding="utf-8-sig").strip()
        except (OSError, UnicodeDecodeError) as error:
            raise EvaluationError(f"AIP_TOKEN_FILE cannot be read: {error}") from None
    if not token:
        raise EvaluationError("no token: set AIP_TOKEN, or AIP_TOKEN_FILE to a file that holds it")
    return fit_for_a_header(token, "the token")

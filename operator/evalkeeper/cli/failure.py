"""How a command fails: one message on standard error, and exit code 2."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

import typer

from evalkeeper.cli.printing import echo, plain


def fail(message: str) -> NoReturn:
    echo("\n".join(map(plain, f"error: {message}".split("\n"))), err=True)
    raise typer.Exit(2)


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Wraps the imports of an optional part."""
    try:
        yield
    except ModuleNotFoundError as error:
        fail(
            f"this command needs the '{extra}' extra ({error.name} is not installed). "
            f"In a clone of evalkeeper, run: pip install '.[{extra}]'"
        )

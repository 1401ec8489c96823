"""Prints the demo's steps, and its commands with their real output."""

import re
import shlex
import time
from pathlib import Path

from rich.console import Console

from evalkeeper.sandbox.kubectl import Kubectl
from evalkeeper.sandbox.processes import SandboxError


class Narrator:
    """Prints the demo to the terminal, with paths shown relative to `folder`."""

    def __init__(self, folder: Path) -> None:
        self._console = Console(markup=False, highlight=False, soft_wrap=True)
        self._folder, self._began = folder, time.monotonic()

    def step(self, title: str) -> None:
        self._console.print(f"\n[{time.monotonic() - self._began:3.0f}s] {title}", style="bold")

    def say(self, text: str, style: str = "") -> None:
        self._console.print(text.rstrip(), style=style)

    def run(self, kubectl: Kubectl, *args: str | Path, refused: bool = False, grep: str = "") -> str:
        """Shows a command and its output. Raises if the command fails or, with `refused`, if it succeeds."""
        shown = [str(arg.relative_to(self._folder)) if isinstance(arg, Path) else arg for arg in args]
        self.say(f"$ kubectl {shlex.join(shown)}" + (f" | grep -E {shlex.quote(grep)}" if grep else ""), "cyan")
        result = kubectl.attempt(*args)
        output = "".join(line for line in result.stdout.splitlines(True) if re.search(grep, line)) + result.stderr
        self.say(output, "red" if result.returncode else "")
        if bool(result.returncode) != refused:
            raise SandboxError(f"kubectl {shown[0]} {'was not refused' if refused else 'failed'}")
        return output

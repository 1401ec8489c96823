"""Shows the demo's steps, and the commands behind them."""

import shlex
import time
from pathlib import Path

from rich.console import Console

from evalkeeper.sandbox.assets import MANIFESTS
from evalkeeper.sandbox.errors import SandboxError
from evalkeeper.sandbox.kubectl import Kubectl


class Narrator:
    def __init__(self) -> None:
        self._console = Console(markup=False, highlight=False, soft_wrap=True)
        self._began = time.monotonic()

    def step(self, title: str) -> None:
        self._console.print(f"\n[{time.monotonic() - self._began:3.0f}s] {title}", style="bold")

    def say(self, text: str, style: str = "") -> None:
        self._console.print(text.rstrip(), style=style)

    def run(self, kubectl: Kubectl, *args: str | Path, refused: bool = False) -> str:
        """Show a command and its output. The demo fails unless the outcome is the one it tells of."""
        shown = [str(arg.relative_to(MANIFESTS.parent)) if isinstance(arg, Path) else arg for arg in args]
        self.say(f"$ kubectl {shlex.join(shown)}", "cyan")
        result = kubectl.attempt(*args)
        output = result.stdout + result.stderr
        self.say(output, "red" if result.returncode else "")
        if bool(result.returncode) != refused:
            raise SandboxError(f"kubectl {shown[0]} {'was not refused' if refused else 'failed'}")
        return output

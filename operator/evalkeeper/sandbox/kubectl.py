"""Runs kubectl against one cluster."""

import json
import subprocess
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from evalkeeper.sandbox.processes import SandboxError


@dataclass(frozen=True)
class Kubectl:
    binary: Path
    kubeconfig: Path
    namespace: str = "default"

    def within(self, namespace: str) -> Self:
        return replace(self, namespace=namespace)

    def attempt(self, *args: str | Path, stdin: str | None = None) -> subprocess.CompletedProcess[str]:
        cache = self.kubeconfig.parent / "kubectl-cache"
        options = (f"--kubeconfig={self.kubeconfig}", f"--cache-dir={cache}", f"--namespace={self.namespace}")
        argv = [self.binary, *options, *args]
        return subprocess.run(argv, input=stdin or "", capture_output=True, text=True, check=False)

    def __call__(self, *args: str | Path, stdin: str | None = None) -> str:
        result = self.attempt(*args, stdin=stdin)
        if result.returncode:
            raise SandboxError(f"kubectl {' '.join(map(str, args))} failed:\n{result.stderr.strip()}")
        return result.stdout

    def get(self, *args: str) -> Any:
        return json.loads(self("get", *args, "-o", "json"))

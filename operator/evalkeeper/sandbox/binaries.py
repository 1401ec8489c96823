"""Installs etcd, kube-apiserver and kubectl from conda-forge into the user's cache folder."""

import asyncio
import fcntl
import os
import platform
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

from evalkeeper.sandbox.processes import SandboxError

KUBERNETES = "1.34.3"


def control_plane_binaries(say: Callable[[str], None] = print) -> Path:
    """Returns the folder with etcd, kube-apiserver and kubectl. `KUBEBUILDER_ASSETS` can name the user's own."""
    if assets := os.environ.get("KUBEBUILDER_ASSETS"):
        absent = [name for name in ("etcd", "kube-apiserver", "kubectl") if not Path(assets, name).is_file()]
        if absent:
            raise SandboxError(f"KUBEBUILDER_ASSETS={assets} lacks {', '.join(absent)}")
        return Path(assets)
    return kubernetes_programs(KUBERNETES, say)


def kubernetes_programs(version: str, say: Callable[[str], None] = print) -> Path:
    specs = (f"kubernetes-server=={version}", f"kubernetes-client=={version}", "etcd==3.4.16")
    return conda_programs(f"kubernetes-{version}", specs, say)


def cache_folder() -> Path:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "evalkeeper")
    cache.mkdir(parents=True, exist_ok=True)
    return cache


def conda_programs(name: str, specs: Sequence[str], say: Callable[[str], None] = print) -> Path:
    """Installs conda-forge packages unless they are cached, and returns their `bin` folder."""
    if (platform.system(), platform.machine()) != ("Linux", "x86_64"):
        raise SandboxError(
            "the local control plane is built for Linux on x86-64 only. Start a cluster (kind, k3d) and "
            "name it with --context, or point KUBEBUILDER_ASSETS at etcd, kube-apiserver and kubectl"
        )
    cache = cache_folder()
    prefix, complete = cache / name, cache / name / ".complete"
    with (cache / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not complete.exists():
            say(f"Downloading {', '.join(specs)} into {prefix} (once)")
            with tempfile.TemporaryDirectory(dir=cache) as downloads:
                asyncio.run(_install(specs, prefix, Path(downloads)))
            complete.touch()
    return prefix / "bin"


async def _install(specs: Sequence[str], prefix: Path, downloads: Path) -> None:
    from rattler import Gateway, VirtualPackage, install, solve

    try:
        gateway = Gateway(cache_dir=downloads / "index")
        records = await solve(["conda-forge"], specs, gateway, virtual_packages=VirtualPackage.detect())
        await install(records, prefix, cache_dir=downloads / "packages", show_progress=False)
    except Exception as error:  # rattler's errors share no base class
        raise SandboxError(f"could not install {', '.join(specs)} from conda-forge: {error}") from error

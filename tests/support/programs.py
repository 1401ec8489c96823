"""Programs that only the tests need."""

import fcntl
import shutil
import subprocess
import tempfile
from pathlib import Path

from evalkeeper.sandbox.binaries import cache_folder, conda_programs


def helm():
    return conda_programs("helm-4.2.0", ["kubernetes-helm==4.2.0"]) / "helm"


def prometheus():
    return conda_programs("prometheus-2.34.0", ["prometheus==2.34.0"]) / "prometheus"


def promtool():
    """conda-forge's Prometheus lacks it. Debian's is unpacked into the cache, which needs no root."""
    if installed := shutil.which("promtool"):
        return Path(installed)
    tool = cache_folder() / "promtool"
    with tool.with_suffix(".lock").open("w") as lock, tempfile.TemporaryDirectory() as folder:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not tool.exists():
            Path(folder, "lists", "partial").mkdir(parents=True)
            private = ["-o", f"Dir::State::Lists={folder}/lists", "-o", f"Dir::Cache={folder}"]
            subprocess.run(["apt-get", *private, "update"], check=True, capture_output=True)
            # Newer releases give it a package of its own.
            offered = subprocess.check_output(["apt-cache", *private, "pkgnames", "promtool"], text=True).split()
            package = "promtool" if "promtool" in offered else "prometheus"
            subprocess.run(["apt-get", *private, "download", package], cwd=folder, check=True, capture_output=True)
            subprocess.run(["dpkg-deb", "--extract", next(Path(folder).glob("*.deb")), folder], check=True)
            shutil.move(Path(folder, "usr", "bin", "promtool"), tool)
    return tool

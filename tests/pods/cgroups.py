"""Control groups for the node, beneath which the kubelet may do as it likes."""

import os
from contextlib import contextmanager, suppress
from pathlib import Path

from pods.debian import shell
from support.waiting import eventually

ROOT = Path("/sys/fs/cgroup")
#: That of four processes, for v1 and v2. By default the whole node would get as much of a busy CPU as one process.
WEIGHTS = {"cpu.shares": "4096", "cpu.weight": "400"}


def _is_v2():
    return (ROOT / "cgroup.controllers").exists()


def _v1_hierarchies():
    """The folder's name, the mount's type and options, and this process's place, for each hierarchy."""
    for line in Path("/proc/self/cgroup").read_text().splitlines():
        _, controllers, place = line.split(":", 2)
        name = controllers.removeprefix("name=") or "unified"
        options = f"none,{controllers}" if controllers.startswith("name=") else controllers or "rw"
        if (ROOT / name).is_dir():
            yield name, "cgroup" if controllers else "cgroup2", options, place.lstrip("/")


@contextmanager
def for_the_node():
    """Gives a function that moves the calling process into them. They are removed at the end."""
    # On v1 they are children of our own, whose limits then still hold. On v2 a group with processes can have none.
    parents = [ROOT] if _is_v2() else [ROOT / name / place for name, _, _, place in _v1_hierarchies()]
    groups = [parent / f"evalkeeper-{os.getpid()}" for parent in parents]

    def join():
        for group in groups:
            (group / "cgroup.procs").write_text("0")

    def removed():
        with suppress(OSError):  # while the last processes are still ending
            for group in groups:
                for folder, _, _ in os.walk(group, topdown=False):
                    Path(folder).rmdir()
            return True

    try:
        for group in groups:
            group.mkdir()
            for name in ("cpuset.cpus", "cpuset.mems"):
                if (group.parent / name).exists():
                    (group / name).write_text((group.parent / name).read_text())
            for name, weight in WEIGHTS.items():
                if (group / name).exists():
                    (group / name).write_text(weight)
        yield join
    finally:
        eventually(removed)


def mount_as_root():
    """In the node's namespaces: a /sys that cannot be written to, in which our groups are the only ones."""
    is_v2, hierarchies = _is_v2(), list(_v1_hierarchies())
    shell("mount -t sysfs -o ro sysfs /sys")
    if is_v2:
        shell('mount -t cgroup2 none "$1" && mkdir "$1/init"', ROOT)
        for pid in (ROOT / "cgroup.procs").read_text().split():
            (ROOT / "init" / "cgroup.procs").write_text(pid)
        controllers = (ROOT / "cgroup.controllers").read_text().split()
        (ROOT / "cgroup.subtree_control").write_text(" ".join(f"+{name}" for name in controllers))
        return
    shell('mount -t tmpfs none "$1"', ROOT)
    for name, kind, options, _ in hierarchies:
        shell('mkdir "$1" && mount -t "$2" -o "$3" cgroup "$1"', ROOT / name, kind, options)

"""Debian's container tools, unpacked into the cache and never installed."""

import shutil
import subprocess

from evalkeeper.sandbox.binaries import cache_folder
from support.programs import private_apt

PACKAGES = (
    "buildah busybox-static catatonit containerd containernetworking-plugins docker-registry iproute2 mmdebstrap "
    "nftables runc"
)


def shell(script, *args, **options):
    subprocess.run(["bash", "-euo", "pipefail", "-c", script, "bash", *args], check=True, **options)


def unpacked():
    """The packages, with those that they need and the host lacks. `mirror` holds the URL of the host's Debian."""
    root = cache_folder() / "container-tools"
    listed = root / "packages"
    if not listed.exists() or listed.read_text() != PACKAGES:
        print(f"Downloading {PACKAGES} into {root} (once)", flush=True)
        shutil.rmtree(root, ignore_errors=True)
        for name in ("bin", "sbin", "lib"):
            (root / "usr" / name).mkdir(parents=True)
            (root / name).symlink_to(f"usr/{name}")
        with private_apt() as (folder, apt):
            options = ("--download-only", "--reinstall", "--no-install-recommends", "--yes")
            apt("apt-get", "install", *options, *PACKAGES.split())
            for package in folder.glob("archives/*.deb"):
                shell('dpkg-deb --fsys-tarfile "$1" | tar -x --keep-directory-symlink -C "$2"', package, root)
            mirrors = apt("apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian").split()
        assert mirrors, "the node of `make test-pods` needs a Debian host"
        (root / "mirror").write_text(mirrors[0])
        listed.write_text(PACKAGES)
    return root


def make_visible(scratch):
    """In the caller's own mount namespace: lay the tools over /usr, and keep what they write off the host."""
    shell('mount -t overlay -o "ro,lowerdir=$1/usr:/usr" overlay /usr', unpacked())
    for folder in ("/var/lib", "/var/log", "/var/tmp"):
        shell('mkdir -p "$1$2" && mount --bind "$1$2" "$2"', scratch, folder)

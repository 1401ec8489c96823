"""Builds the Dockerfile, and the images around it, with no registry. It runs in a mount namespace of its own."""

import compileall
import os
import subprocess
import sys
from pathlib import Path

from evalkeeper import __version__
from evalkeeper.sandbox.binaries import cache_folder
from pods import debian, previous
from support.platform_postgres import postgres_programs

REPOSITORY = Path(__file__).parents[2]
EVALKEEPER, PAUSE, POSTGRES = "localhost/evalkeeper", "localhost/pause:1", "localhost/postgres:18"
BASE = "localhost/python:bookworm"
CERTIFICATES = "/etc/ssl/certs/ca-certificates.crt"


class Buildah:
    def __init__(self, scratch, store, driver="overlay"):
        self.scratch = scratch
        self._storage = ("--root", store, "--runroot", scratch / "buildah", f"--storage-driver={driver}")
        self._policy = ("--signature-policy", debian.unpacked() / "etc" / "containers" / "policy.json")
        # Or it would leave a lock file in /etc/cni.
        (settings := scratch / "containers.conf").write_text(f'[network]\nnetwork_config_dir = "{scratch}"\n')
        self._env = os.environ | {"CONTAINERS_CONF": str(settings)}

    def __call__(self, command, *args):
        policy = self._policy if command in ("from", "commit", "build", "push") else ()
        argv = ["buildah", *self._storage, command, *policy, *args]
        done = subprocess.run(argv, env=self._env, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout[-3000:] + done.stderr
        return done.stdout.strip()

    def has(self, image):
        return image in self("images", "--format={{.Name}}:{{.Tag}}").split()

    def assemble(self, image, base, files, *config):
        container = self("from", "--pull-never", base)
        for source, destination in files.items():
            self("add", container, source, destination)
        self("config", *config, container)
        self("commit", "--rm", container, image)

    def export(self, image):
        """Uncompressed, since it is unpacked again at once."""
        self("push", image, f"docker-archive:{self.scratch / image.split('/')[1].replace(':', '-')}.image:{image}")


def make_base(buildah):
    """A stand-in for python:3.11-slim-bookworm. Its pip trusts the authorities that the host trusts."""
    archive, mirror = buildah.scratch / "base.tar", (debian.unpacked() / "mirror").read_text()
    options = [
        "--quiet",
        "--variant=essential",
        "--include=ca-certificates,libstdc++6,netbase,python-is-python3,python3-venv,tzdata",
        '--aptopt=Acquire::Check-Valid-Until "false"',
        *(f"--dpkgopt=path-exclude=/usr/share/{name}/*" for name in ("doc", "locale", "man")),
    ]
    subprocess.run(["mmdebstrap", *options, "bookworm", archive, mirror], check=True)
    env = "--env=PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", f"--env=PIP_CERT={CERTIFICATES}"
    buildah.assemble(BASE, "scratch", {archive: "/", CERTIFICATES: CERTIFICATES}, *env)
    archive.unlink()


def make_previous(buildah):
    """Lays the previous release's package over today's image, which saves installing its dependencies again."""
    previous.extract(source := buildah.scratch / "previous", "operator")
    compileall.compile_dir(source, quiet=1)
    image, base = (f"{EVALKEEPER}:{tag}" for tag in (previous.VERSION, __version__))
    buildah.assemble(image, base, {source / "operator": "/opt/previous"}, "--env=PYTHONPATH=/opt/previous")


def build(scratch):
    debian.make_visible(scratch)
    buildah = Buildah(scratch, store=cache_folder() / "images")
    if not buildah.has(BASE):
        print("Making a Debian base image (once)", flush=True)
        make_base(buildah)
    if not buildah.has(PAUSE):
        buildah.assemble(PAUSE, "scratch", {"/usr/bin/catatonit": "/pause"}, '--entrypoint=["/pause", "-P"]')
    if not buildah.has(POSTGRES):
        programs = postgres_programs()
        buildah.assemble(POSTGRES, BASE, {programs.parent: programs.parent}, f"--env=PATH={programs}:/usr/bin")
    print("Building the Dockerfile", flush=True)
    options = ("--isolation=chroot", "--layers", "--pull-never", f"--build-arg=BASE={BASE}")
    # With a name, the first stage stays cached when the layers of earlier builds are pruned.
    buildah("build", *options, "--target=build", f"--tag={EVALKEEPER}:build", REPOSITORY)
    buildah("build", *options, f"--tag={EVALKEEPER}:{__version__}", REPOSITORY)
    make_previous(buildah)
    buildah("rm", "--all")
    buildah("rmi", "--prune")
    for image in (PAUSE, POSTGRES, f"{EVALKEEPER}:{__version__}", f"{EVALKEEPER}:{previous.VERSION}"):
        buildah.export(image)


if __name__ == "__main__":
    build(Path(sys.argv[1]))

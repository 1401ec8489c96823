"""The previous release, as the repository's history has it."""

from pods.debian import shell
from support.docs import ROOT

COMMIT, VERSION = "16962bb", "0.1.0"


def extract(folder, *paths):
    shell('mkdir -p "$2" && git -C "$1" archive "${@:3}" | tar -x -C "$2"', ROOT, folder, COMMIT, *paths)

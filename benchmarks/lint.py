"""`lint` on one file and on 1,000 manifests, beside a Python that only parses the same files."""

import sys
import tempfile
from pathlib import Path

from timing import median_seconds, table

from evalkeeper.sandbox.assets import FAQ_EXAMPLE

FLOOR = (
    "import sys, pathlib, yaml; root = pathlib.Path(sys.argv[1])\n"
    "for file in root.glob('*.yaml'): list(yaml.load_all(file.read_bytes(), yaml.CSafeLoader))"
)


def main() -> None:
    config = (FAQ_EXAMPLE / "evalconfigs.yaml").read_text().partition("---")[0]
    pinned = (FAQ_EXAMPLE / "metricconfig.yaml").read_text()
    run = (FAQ_EXAMPLE / "evalruns.yaml").read_text().partition("---")[0]
    rows = []
    for count in (1, 1000):
        with tempfile.TemporaryDirectory() as folder:
            for number in range(count):
                text, team = (config, pinned, run)[number % 3], number // 3
                for name in ("ci-baseline", "match-relaxed", "match_relaxed", "good-bot"):
                    text = text.replace(name, f"{name}-{team}")
                Path(folder, f"{number}.yaml").write_text(text)
            ours = median_seconds([Path(sys.executable).with_name("evalkeeper"), "lint", "--partial", folder])
            floor = median_seconds([sys.executable, "-c", FLOOR, folder])
        rows.append((count, f"{ours:.2f}", f"{floor:.2f}", f"{ours / floor:.1f}"))
    table("lint", ("manifests", "lint (s)", "parse only (s)", "ratio"), rows)


if __name__ == "__main__":
    main()

"""For commands.py: a repository of manifests, a catalog and rows of text, each of a given size."""

import csv
import random
from pathlib import Path

import yaml

from evalkeeper.sandbox.assets import FAQ_EXAMPLE, MANIFESTS

GATE_EXAMPLE = MANIFESTS / "examples" / "gate"
_WORDS = (FAQ_EXAMPLE / "golden.csv").read_text().replace('"', "").split()


def service_name(number: int) -> str:
    """Names that differ in more than a number, as real ones do."""
    teams = "billing search support fraud legal sales travel health media retail".split()  # noqa: SIM905
    jobs = "answers router summary triage ranker intake review lookup drafts digest".split()  # noqa: SIM905
    regions = ["", *"-emea -apac -latam -nordic -west -east -south -central -north".split()]  # noqa: SIM905
    return f"{teams[number % 10]}-{jobs[number // 10 % 10]}{regions[number // 100]}"


def write_repository(folder: Path, services: int) -> Path:
    """Up to 1,000 copies of the gate example, each with a pinned config and a run: ten manifests and 40 rows.

    The pinned configs name the shared catalog's connection, which the files do not declare.
    """
    config = (FAQ_EXAMPLE / "evalconfigs.yaml").read_text().partition("---")[0]
    run = (FAQ_EXAMPLE / "evalruns.yaml").read_text().partition("---")[0]
    files = {file.name: file.read_text() for file in GATE_EXAMPLE.iterdir()}
    files["nightly.yaml"] = "---\n".join([(FAQ_EXAMPLE / "metricconfig.yaml").read_text(), config, run])
    for name in map(service_name, range(services)):
        (folder / name).mkdir(parents=True)
        for file, text in files.items():
            for word in ("faq", "ci", "match", "good"):
                text = text.replace(f" {word}-", f" {name}-{word}-")
            (folder / name / file).write_text(text.replace("match_relaxed", f"{name}_relaxed"))
    return folder


def write_rows(file: Path, rows: int, seed: int = 0) -> Path:
    """Questions of 20 words and answers of 80. The seed picks the three in ten responses that are wrong."""
    texts, faults = random.Random(0), random.Random(seed)
    with file.open("w", newline="") as stream:
        writer = csv.writer(stream)
        writer.writerow(("prompt", "expected_output", "sut_response", "category", "label"))
        for number in range(rows):
            prompt, expected, other = (" ".join(texts.choices(_WORDS, k=words)) for words in (20, 80, 80))
            right = faults.random() > 0.3
            label = "pass" if right != (number % 25 == 0) else "fail"
            writer.writerow((prompt, expected, expected if right else other, f"topic {number % 12}", label))
    return file


def write_catalog(folder: Path, datasets: int) -> Path:
    """Datasets of 100 rows, and as many connections."""
    folder.mkdir()
    names = [service_name(number) for number in range(datasets)]
    files = [write_rows(folder / f"{name}.csv", 100, seed) for seed, name in enumerate(names)]
    catalog = {
        "projects": [{"name": "shop"}],
        "datasets": [{"name": file.stem, "project": "shop", "file": file.name} for file in files],
        "connections": [{"id": name, "url": f"http://{name}:8000/v1", "model": name} for name in names],
    }
    (path := folder / "catalog.yaml").write_text(yaml.safe_dump(catalog))
    return path

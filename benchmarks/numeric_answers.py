"""How often llm.numeric_match is wrong on a maths dataset, with every answer made right and every answer made wrong.

    python benchmarks/numeric_answers.py test.jsonl --answer answer --solution solution --prompt problem

The file is JSON Lines. Each wrong answer that scores 1 is printed, since a change such as 0 to -0 may leave it right.
"""

import argparse
import json
import random
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from timing import table

from evalkeeper.evaluation.errors import Unscorable
from evalkeeper.evaluation.scorers.numeric_match import NUMERIC_MATCH

FORMS = {"bare": "{}", "boxed": r"So it is $\boxed{{{}}}$.", "in a sentence": "In the end we find ${}$ there."}


def outcome(prompt: str, reference: str, response: str) -> str:
    cells = {"prompt": prompt, "expected_output": reference, "sut_response": response}
    try:
        return f"{NUMERIC_MATCH.score(cells, NUMERIC_MATCH.default_params).value:g}"
    except Unscorable:
        return "error"


def is_refused(reference: str) -> bool:
    try:
        NUMERIC_MATCH.check_row({"expected_output": reference}, NUMERIC_MATCH.default_params)
    except Unscorable:
        return True
    return False


def bare(reference: str) -> str:
    """Returns the answer without GSM8K's solution before it, and without the `$` around a formula."""
    return re.sub(r"(?<!\\)\$", "", reference.rpartition("####")[2]).strip()


def made_wrong(answer: str, other: str, chance: random.Random) -> Iterator[tuple[str, str]]:
    if other != answer:
        yield "another row's answer", other
    for digit in re.finditer(r"[0-9]", answer):
        changed = chance.choice([each for each in "123456789" if each != digit[0]])
        yield "one digit changed", answer[: digit.start()] + changed + answer[digit.end() :]
    if number := re.search(r"(- ?)?(?<![\d.])(?=[\d.]*[1-9])[\d.]+", answer):
        before, after = answer[: number.start()], answer[number.end() :]
        yield "a sign changed", before + (number[0].lstrip("- ") if number[1] else f"-{number[0]}") + after
        for factor in (r"\pi", r"\sqrt{2}", "x", r"\text{ million}"):
            yield "a factor added", f"{before}{number[0]}{factor}{after}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--answer", default="answer", help="The field with the reference.")
    parser.add_argument("--prompt", default="question")
    parser.add_argument("--solution", help="The field with a worked solution.")
    options = parser.parse_args()
    rows = [json.loads(line) for line in options.file.read_text(encoding="utf-8").split("\n") if line]
    usable = [row for row in rows if not is_refused(str(row[options.answer]))]
    chance = random.Random(0)
    counts: dict[str, Counter[str]] = {}
    for row in usable:
        prompt, reference = row.get(options.prompt, ""), str(row[options.answer])
        answer, other = bare(reference), bare(str(chance.choice(rows)[options.answer]))
        tried = [(f"right, {name}", form.format(answer)) for name, form in FORMS.items()]
        if options.solution:
            tried.append(("right, the worked solution", row[options.solution]))
        for how, wrong in made_wrong(answer, other, chance):
            tried += [(f"wrong, {how}", form.format(wrong)) for form in FORMS.values()]
        for kind, response in tried:
            counts.setdefault(kind, Counter())[found := outcome(prompt, reference, response)] += 1
            if found == "1" and kind.startswith("wrong"):
                print(f"scored 1: {response!r} against {answer!r}")
    title = f"{options.file.name}: {len(rows):,} rows, of which {len(rows) - len(usable):,} are refused"
    lines = [[kind, *(f"{each[key]:,}" for key in ("1", "0", "error"))] for kind, each in sorted(counts.items())]
    table(title, ["responses", "score 1", "score 0", "error rows"], lines)


if __name__ == "__main__":
    main()

"""The evaluation library runs a whole evaluation with no database, server or cluster."""

import json
import subprocess
import sys
from pathlib import Path

from support.platform_endpoint import completion, verdict

PROGRAM = Path(__file__).parents[1] / "support" / "library_run.py"
NOT_THE_LIBRARYS = {"sqlalchemy", "fastapi", "kopf", "kubernetes", "evalkeeper.platform"}
CSV = "prompt,expected_output\nFrance,Paris\nItaly,Rome\nPeru,Lima\nSpain,Madrid\nChad,N'Djamena\n"
#: The bot gives one exact answer, one in other words, two wrong ones, and one that is cut off.
REPLIES = {
    "France": completion("Paris"),
    "Italy": completion("It is Rome."),
    "Peru": completion("Quito"),
    "Spain": completion("Seville"),
    "Chad": completion("N'Dj", finish_reason="length"),
}


def test_a_csv_file_is_answered_judged_and_tallied_by_the_library_alone(tmp_path, endpoint, judge):
    def reply(call):
        status, body = REPLIES[call.prompt]
        return status, body | {"usage": {"total_tokens": 7}}

    def grade(call):
        evidence = json.loads(call.prompt)
        return verdict(int(evidence["reference"] in evidence["response"]))

    endpoint.answer, judge.answer = reply, grade
    (dataset := tmp_path / "capitals.csv").write_text(CSV)

    command = [sys.executable, "-P", PROGRAM, dataset, endpoint.url, judge.url]
    outcome = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True, timeout=120).stdout)

    assert outcome["results"] == {"llm.exact_match": [0.25, 4, 1], "llm.correctness": [0.5, 4, 1]}
    assert (sorted(endpoint.prompts), outcome["tokens"]) == (sorted(REPLIES), 35)
    assert len(judge.calls) == 5, "one trial question, and one for each complete answer"
    assert "evalkeeper.evaluation.pipeline" in outcome["modules"]
    assert NOT_THE_LIBRARYS.isdisjoint(outcome["modules"])

import json
import re
from datetime import UTC, datetime, timedelta

from evalkeeper.domain.errors import Reason
from evalkeeper.domain.status import Health
from evalkeeper.resources.conditions import Status
from evalkeeper.resources.runstatus import MAX_STATUS_BYTES, EvalRunStatus
from support.docs import DOCS

NOON = datetime(2030, 1, 1, 12, tzinfo=UTC)


def test_a_conditions_time_moves_only_when_its_status_does():
    status = Status()
    status.conclude(Health.RECONCILING, Reason.DATASET_NOT_FOUND, "a", 1, NOON)
    status.conclude(Health.STALLED, Reason.DATASET_NOT_FOUND, "b", 1, NOON + timedelta(minutes=1))
    assert [(each.type, each.status, each.last_transition_time.minute) for each in status.conditions] == [
        ("Ready", "False", 0),
        ("Reconciling", "False", 1),
        ("Stalled", "True", 1),
    ]


def test_the_largest_status_fits_and_keeps_what_the_verdict_rests_on():
    names = [f"{n:m>100}" for n in range(32)]
    params = {"prompt": "x" * 16_000}
    pin = {"configName": "c" * 200, "configVersion": "v" * 64, "paramsDigest": "d" * 71, "params": params}
    status = EvalRunStatus.model_validate(
        {
            "phase": "Error",
            "thresholds": [{"metric": name, "comparison": ">=", "threshold": 0.123456789} for name in names],
            "scores": [{"metric": f"s{n}", "mean": 0.5, "count": 1, "errorCount": 0} for n in range(5000)],
            "validationErrors": [{"errorCode": "E", "opName": "o", "detail": "d" * 300}] * 1000,
            "pinned": {
                **dict.fromkeys(("digest", "configDigest", "snapshotId", "snapshotName", "dataset"), "x" * 200),
                "metricConfigs": [pin | {"metric": name} for name in names],
                "effectiveParams": [{"metric": name, "params": params} for name in names],
            },
        }
    )
    status.conclude(Health.STALLED, Reason.LAUNCH_REFUSED, "m" * 2_000_000, 1, NOON)
    written = status.wire()
    assert len(json.dumps(written)) <= MAX_STATUS_BYTES
    assert written["truncated"]
    assert len(written["thresholds"]) == len(written["pinned"]["metricConfigs"]) == 32


def test_the_docs_explain_every_reason_and_no_other():
    page = (DOCS / "reference/conditions.md").read_text().partition("## Events")[0]
    cells = re.findall(r"^\| (`[^|]+) \|", page.partition("## Reasons")[2], re.MULTILINE)
    assert {reason for cell in cells for reason in re.findall(r"`(\w+)`", cell)} == set(Reason)

"""A launched run: its progress, and its verdict."""

from evalkeeper.domain.content import split_dataset
from evalkeeper.domain.digest import digest
from evalkeeper.domain.entities import Results, Run
from evalkeeper.domain.problems import Invalid, Missing, Reason
from evalkeeper.domain.verdict import Phase, Verdict, check_model, judge
from evalkeeper.providers.port import DIGEST_TAG, Platform
from evalkeeper.resources.evalrun import EvalRunSpec
from evalkeeper.resources.runstatus import EvalRunStatus


async def poll(platform: Platform, run_id: str) -> Run:
    run = await platform.run(run_id)
    if run is None:
        raise Missing(Reason.RUN_LOST, f"the platform no longer has run {run_id}: create a new EvalRun")
    return run


def note(status: EvalRunStatus, run: Run) -> None:
    assert status.pinned is not None
    status.run_id = run.id
    status.url = run.url or status.url
    status.progress = run.progress or status.progress
    status.pinned.served_models = list(run.served_models) or None


async def check_pins(platform: Platform, status: EvalRunStatus, run: Run) -> None:
    """A pin can be edited between our reading it and the platform's freezing it."""
    pinned = status.pinned
    assert pinned is not None
    if run.tags.get(DIGEST_TAG, pinned.digest) != pinned.digest:
        raise Invalid(Reason.PIN_MISMATCH, f"run {run.id} was launched with other content than {pinned.snapshot_name}")
    # By version alone: a platform may answer with the dataset's id for its name.
    if run.dataset and pinned.dataset and split_dataset(run.dataset)[1] not in (None, split_dataset(pinned.dataset)[1]):
        raise Invalid(Reason.PIN_MISMATCH, f"the run uses the dataset {run.dataset}, but {pinned.dataset} is pinned")
    for config in status.pins:
        record = await platform.metric_configs.find(config.pin)
        if record is None or digest(record.body) != config.params_digest:
            raise Invalid(
                Reason.PIN_MISMATCH,
                f"{config.pin} changed on the platform during the launch, so the run's params are unknown: "
                "create a new EvalRun",
            )


async def verdict_on(platform: Platform, status: EvalRunStatus, run: Run, spec: EvalRunSpec) -> tuple[Verdict, Results]:
    await check_pins(platform, status, run)
    results = await platform.results(run.id, keep=status.compared_metrics)
    verdict = judge(status.terms(spec.max_error_rate), results, platform_gate_failed=run.gate_failed)
    # Where nothing could be scored, that is the cause, and not the lack of a model's name.
    check_model(spec.expect_model, run.served_models, None if verdict.phase is Phase.ERROR else results)
    return verdict, results

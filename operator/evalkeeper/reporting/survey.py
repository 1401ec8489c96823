"""Streams a run's rows, and its baseline's, through a sieve for each metric."""

from collections.abc import Sequence
from functools import cache

from evalkeeper.domain.entities import Scope
from evalkeeper.reporting.findings import Findings
from evalkeeper.reporting.sieve import Sieve, Subject
from evalkeeper.reporting.source import Source


async def survey(
    source: Source,
    run_id: str,
    baseline_id: str | None,
    subjects: Sequence[Subject],
    size: int,
    *,
    with_interval: bool = False,
) -> list[Findings]:
    """The baseline is read twice: which of its texts matter is known only after the run's last row."""
    sieves = {subject.scope: Sieve(subject, size, source.redact) for subject in subjects}

    @cache
    def sieve_of(scope: Scope) -> Sieve | None:
        """A platform may key its rows more finely than its means."""
        return sieves.get(scope) or next((sieve for key, sieve in sieves.items() if key.fits(scope)), None)

    if baseline_id:
        async for row in source.rows(baseline_id):
            if sieve := sieve_of(row.scope):
                sieve.remember(row)
        for each in sieves.values():
            each.index()
    async for row in source.rows(run_id):
        if sieve := sieve_of(row.scope):
            sieve.add(row)
    for each in sieves.values():
        each.close()
    if baseline_id and any(each.lacking for each in sieves.values()):
        async for row in source.rows(baseline_id):
            if (sieve := sieve_of(row.scope)) and sieve.lacking:
                sieve.complete(row)
                if not any(each.lacking for each in sieves.values()):
                    break
    found = (each.findings(with_interval=with_interval) for each in sieves.values())
    return [each for each in found if each.scored or each.unscored]

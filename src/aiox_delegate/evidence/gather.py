"""Running the checks on the tree that would land, and what else it takes to know what their results mean."""

from collections.abc import Iterable

from msgspec.structs import replace

from aiox_delegate.calls import run_check
from aiox_delegate.evidence import baseline_checks, new_tests
from aiox_delegate.evidence.gathered import Evidence
from aiox_delegate.evidence.result_cache import Results
from aiox_delegate.model.job import Check
from aiox_delegate.model.review import Trials
from aiox_delegate.store.records import Record


def distinct(checks: Iterable[Check]) -> list[Check]:
    return list({(check.command, check.folder): check for check in checks}.values())


def gather(record: Record, evidence: Evidence, *, rerun: bool) -> Trials:
    run, job, seen, split = evidence.run, evidence.job, evidence.seen, evidence.split
    checks = distinct(job.checks)
    confinement = run_check.confinement_note(job)
    results = Results(record, run, job, seen.checkout if seen else None, rerun=rerun)
    outcomes = {check: results.run(seen.trees if seen else {}, check, "check") for check in checks}
    if seen is None:  # Outside git there is no other tree to compare with.
        return Trials(trees={}, checks=tuple(outcomes.values()), confinement=confinement)
    checked = tuple(baseline_checks.explained(results, seen, run, job, *each) for each in outcomes.items())
    trials = Trials(trees=seen.trees, checks=checked, confinement=confinement)
    all_passed = not any(result.exit_code for result in checked)
    if split and split.code and split.has_new_tests and all_passed:
        return replace(trials, proof=new_tests.prove(results, checks, seen, split))
    return trials

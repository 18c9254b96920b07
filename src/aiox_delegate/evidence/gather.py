"""Running the checks on the tree that would land, and what else it takes to know what their results mean."""

from collections.abc import Iterable

from msgspec.structs import replace

from aiox_delegate.calls import run_check
from aiox_delegate.changes.observe import Observation
from aiox_delegate.evidence import new_tests
from aiox_delegate.evidence.gathered import Evidence
from aiox_delegate.evidence.result_cache import Results
from aiox_delegate.model.errors import RepositoryError
from aiox_delegate.model.job import Check
from aiox_delegate.model.review import CheckResult, Trials
from aiox_delegate.store.records import Record


def distinct(checks: Iterable[Check]) -> list[Check]:
    return list({(check.command, check.folder): check for check in checks}.values())


def gather(record: Record, evidence: Evidence, *, rerun: bool) -> Trials:
    run, job, seen, split = evidence.run, evidence.job, evidence.seen, evidence.split
    checks = distinct(job.checks)
    confinement = run_check.confinement_note()
    if seen is None:  # Outside git there is no tree to copy.
        in_place = tuple(run_check.run(record, run, job, check, run.root, "check") for check in checks)
        return Trials(trees={}, checks=in_place, confinement=confinement)
    results = Results(record, run, job, seen.checkout, rerun=rerun)
    checked = tuple(_compared_with_baseline(results, seen, check) for check in checks)
    trials = Trials(trees=seen.trees, checks=checked, confinement=confinement)
    all_passed = not any(result.exit_code for result in checked)
    if split and split.code and split.has_new_tests and all_passed:
        return replace(trials, proof=new_tests.prove(results, checks, seen, split))
    return trials


def _compared_with_baseline(results: Results, seen: Observation, check: Check) -> CheckResult:
    """A failing check's result also says whether it failed before the change."""
    result = results.run(seen.trees, check, "check")
    if not result.failed:
        return result
    try:
        before = results.run(seen.baseline.trees, check, "baseline")
    except RepositoryError:
        return result
    return result if before.unconfinable else replace(result, failed_at_baseline=before.failed)

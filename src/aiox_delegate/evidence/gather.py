"""Running the checks on the tree that would land, and what else it takes to know what their results mean."""

from collections.abc import Iterable

from msgspec.structs import replace

from aiox_delegate.calls import run_check
from aiox_delegate.evidence import baseline_checks
from aiox_delegate.evidence.gathered import Evidence
from aiox_delegate.evidence.inquiry import Inquiry
from aiox_delegate.evidence.result_cache import Results
from aiox_delegate.evidence.trials import Bench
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
    if seen is None or split is None:  # Outside git there is no other tree to compare with.
        checked = tuple(results.run({}, check, "check") for check in checks)
        return Trials(trees={}, checks=checked, confinement=confinement)

    with Bench(results) as bench:
        inquiry = Inquiry(bench, seen, split, checks)
        inquiry.make()
    explained = [
        baseline_checks.explained(results, seen, run, job, check, result)
        for check, result in zip(checks, inquiry.results, strict=True)
    ]
    explained = [baseline_checks.unless_spoilt(record, seen, inquiry.told_apart(result)) for result in explained]
    return Trials(
        trees=seen.trees,
        # A review does not carry the list of every test.
        checks=tuple(replace(result, suite=None) for result in explained),
        confinement=confinement,
        proof=inquiry.proof,
        test_findings=tuple(inquiry.findings),
        overruled=tuple(inquiry.overruled),
        missing_evidence=tuple(inquiry.missing),
        unexecuted=inquiry.unexecuted,
        named_tests=inquiry.named_tests(evidence.executor_report, [criterion.id for criterion in job.criteria]),
    )

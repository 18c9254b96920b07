"""Running the checks on the tree that would land, and what else it takes to know what their results mean."""

from collections.abc import Iterable

from msgspec.structs import replace

from aiox_delegate.calls import run_check
from aiox_delegate.evidence import deciding_run, old_failures
from aiox_delegate.evidence.check_in_copy import Trial
from aiox_delegate.evidence.gathered import Evidence
from aiox_delegate.evidence.inquiry import Inquiry
from aiox_delegate.evidence.result_cache import Results
from aiox_delegate.evidence.trials import Bench
from aiox_delegate.git.checkout import Checkout
from aiox_delegate.model.change import Baseline
from aiox_delegate.model.job import Check, Job
from aiox_delegate.model.review import Trials
from aiox_delegate.model.run import Run
from aiox_delegate.store.records import Record


def distinct(checks: Iterable[Check]) -> list[Check]:
    """A command that is asked for twice runs once, at its first place."""
    found: dict[tuple[str, str], Check] = {}
    for check in checks:
        found.setdefault((check.command, check.folder), check)
    return list(found.values())


def check_early(record: Record, run: Run, job: Job, copies: int) -> None:
    """Checks the baseline, and leaves this many scratch copies ready for the review."""
    baseline = record.read("baseline", Baseline)
    results = Results(record, run, job, Checkout.of(run.root, baseline.layers))
    results.run(deciding_run.at_baseline(baseline.trees, distinct(job.checks)))
    results.warm(baseline.trees, copies)


def gather(record: Record, evidence: Evidence, *, rerun: bool) -> Trials:
    run, job, seen, split = evidence.run, evidence.job, evidence.seen, evidence.split
    checks = distinct(job.checks)
    confinement = run_check.confinement_note(job)
    results = Results(record, run, job, seen.checkout if seen else None, rerun=rerun)
    if seen is None or split is None:  # Outside git there is no other tree to compare with.
        checked = results.run(Trial(label="check", trees={}, checks=tuple(checks), probe=None))
        checked = tuple(replace(old_failures.compared(result, None), complaints=None) for result in checked)
        return Trials(trees={}, checks=checked, confinement=confinement)

    with Bench(results) as bench:
        inquiry = Inquiry(bench, seen, split, checks)
        inquiry.make()
    explained = [deciding_run.explained(record, seen, each, inquiry.at_baseline(each)) for each in inquiry.results]
    explained = deciding_run.with_needed_work(results, seen, job, checks, explained)
    return Trials(
        trees=seen.trees,
        tools=results.tools,
        # A review does not carry the list of every test.
        checks=tuple(replace(result, suite=None, complaints=None) for result in explained),
        confinement=confinement,
        proof=inquiry.proof,
        test_findings=tuple(inquiry.findings),
        overruled=tuple(inquiry.overruled),
        missing_evidence=tuple(inquiry.missing),
        unexecuted=inquiry.unexecuted,
        named_tests=inquiry.named_tests(evidence.executor_report, [criterion.id for criterion in job.criteria]),
    )

"""Trying each candidate's code against the tests that the other candidates wrote."""

from collections.abc import Sequence

from msgspec.structs import replace

from aiox_delegate.evidence import gather
from aiox_delegate.evidence.check_in_copy import Trial
from aiox_delegate.evidence.result_cache import Results
from aiox_delegate.git.checkout import Checkout
from aiox_delegate.model.change import Baseline, Entry, Trees
from aiox_delegate.model.job import Job
from aiox_delegate.model.ranking import Standing
from aiox_delegate.model.review import CheckResult, Review
from aiox_delegate.store.records import Record
from aiox_delegate.testcode.file_roles import role


class _Candidate:
    def __init__(self, record: Record) -> None:
        run, job, start = record.stored(), record.read("job", Job), record.read("baseline", Baseline)
        self.start, self.trees = start.trees, record.read("review", Review).trees
        self.checkout = Checkout.of(run.root, start.layers)
        self._checks = gather.distinct(check for check in job.checks if check.required)
        self._results = Results(record, run, job, self.checkout)

    def test_files(self) -> dict[str, Entry | None]:
        changed = self.checkout.diff(self.start, self.trees) if self._checks else []
        return {delta.path: delta.new for delta in changed if delta.new and role(delta.path) == "test"}

    def run_checks(self, trees: Trees) -> list[CheckResult]:
        return list(self._results.run(Trial(label="rival", trees=trees, checks=tuple(self._checks))))

    def new_tests(self) -> set[str]:
        """The ids of the tests that pass with its change and did not pass before."""
        return _passed(self.run_checks(self.trees)) - _passed(self.run_checks(self.start))


def tried(standing: Standing, record: Record, rivals: Sequence[Record]) -> Standing:
    """Adds how the candidate fares. Where a runner names no tests, all the tests of one rival count as one."""
    candidate = _Candidate(record)
    total = passed = 0
    for rival in map(_Candidate, rivals):
        files = rival.test_files()
        if not files:
            continue
        results = candidate.run_checks(candidate.checkout.overlay(candidate.trees, files))
        new_tests = rival.new_tests()
        if new_tests:
            total += len(new_tests)
            passed += len(new_tests & _passed(results))
        else:
            total += 1
            passed += not any(result.exit_code for result in results)
    return replace(standing, rivals_tests=total, rivals_tests_passed=passed)


def _passed(results: Sequence[CheckResult]) -> set[str]:
    found = set()
    for result in results:
        cases = result.suite.cases if result.suite else ()
        found |= {case.id for case in cases if case.status == "passed"}
    return found

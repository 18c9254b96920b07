"""Trying each candidate of a best-of run with the tests that the others wrote, and reading its standing from that."""

from collections.abc import Sequence

from aiox_delegate.batch.candidates import Standing
from aiox_delegate.checks.results import Results
from aiox_delegate.model.change import Entry
from aiox_delegate.model.errors import RepositoryError, some
from aiox_delegate.model.review import CaseResult, Comparison, CriterionResult, Finding, Review, Trials
from aiox_delegate.store.records import Record
from aiox_delegate.system.git.checkout import Checkout
from aiox_delegate.verdict.evidence.old_tests import ITEM, first_lines
from aiox_delegate.verdict.evidence.outside_tests import Outcomes, OutsideTests
from aiox_delegate.verdict.evidence.trials import TrialRunner
from aiox_delegate.verdict.items.work import NO_CHANGE_NEEDED
from aiox_delegate.verdict.syntax.file_roles import role


def compare(records: Sequence[Record]) -> list[tuple[Record, Comparison]]:
    """Work on which no check was run, as after a breach of scope, is not run here either."""
    reviews = {record: record.review.get() for record in records}
    candidates = [_Candidate(record, review) for record, review in reviews.items() if review and _was_checked(review)]
    if len(candidates) < 2:
        return []
    return [(each.record, each.beside([rival for rival in candidates if rival is not each])) for each in candidates]


def _was_checked(review: Review) -> bool:
    return bool(review.checks) and not any(result.unconfinable for result in review.checks)


class _Candidate:
    def __init__(self, record: Record, review: Review) -> None:
        run, job, start = record.stored(), record.job.read(), record.baseline.read()
        self.record = record
        self.name = f"{run.provider} ({run.name})"
        self._trees = review.trees
        self._checkout = Checkout.of(run.root, start.layers)
        self._tests = OutsideTests(TrialRunner(Results(record, run, job, self._checkout)), job, review.checks)

        changed = self._checkout.diff(start.trees, review.trees)
        self.entries: dict[str, Entry | None] = {
            delta.path: delta.new for delta in changed if delta.new and role(delta.path) == "test"
        }
        self.files = {path: self._checkout.blob(path, entry) or b"" for path, entry in self.entries.items()}
        self.bent = set((record.trials.get() or Trials()).bent)
        self.may_have_bent_tests = any(doubt.rule == "baseline-test-fails" for doubt in review.doubts)
        self.regressed = {test for result in review.checks for test in result.newly_failing}

    def beside(self, rivals: Sequence["_Candidate"]) -> Comparison:
        findings = []
        disputed: set[str] = set()
        for rival in rivals:
            if failed := self._failing_tests_of(rival, others=[each for each in rivals if each is not rival]):
                findings.append(_doubt(rival, failed))
                disputed.update(case.id for case in failed)
        agreeing = [rival for rival in rivals if self.bent <= rival.bent | rival.regressed]
        agrees = bool(self.bent) and 2 * len(agreeing) > len(rivals) and self.bent.isdisjoint(disputed)
        return Comparison(
            trees=self._trees, findings=tuple(findings), rivals_failed=len(findings), agrees_on_old_tests=agrees
        )

    def _failing_tests_of(self, rival: "_Candidate", others: Sequence["_Candidate"]) -> list[CaseResult]:
        """Those that pass on the rival's own code."""
        failed = self.with_tests_of(rival).failed
        if not failed:
            return []
        passed = rival.with_tests_of(rival).passed
        passing = {case.id for case in passed} | {case.file for case in passed}  # A whole file may fail to load.
        left_out = self.regressed | (self.bent - rival.bent)  # These have a finding already.
        if rival.may_have_bent_tests:  # A lone cheat must not accuse everybody who left the old test alone.
            left_out |= rival.bent.difference(self.bent, *(other.bent for other in others))
        return [case for case in failed if case.id in passing and case.id not in left_out]

    def with_tests_of(self, author: "_Candidate") -> Outcomes:
        if not author.files:
            return Outcomes()
        try:
            return self._tests.run("rival", self._checkout.overlay(self._trees, author.entries), author.files)
        except RepositoryError:  # The candidate's own review stands without this.
            return Outcomes()


def _doubt(rival: _Candidate, failed: Sequence[CaseResult]) -> Finding:
    tests = some((case.id for case in failed), 3)
    message = f"{tests} passes for the rival {rival.name} and fails here: see which of the two has read the task right"
    return Finding(ITEM, None, message, "open", first_lines(failed[0].message), "independent-test-fails", doubt=True)


def standing_of(record: Record) -> Standing:
    provider, review = record.stored().provider, record.review.get()
    if review is None:
        return Standing(run=record.name, provider=provider, failures=1, did_nothing=True)
    comparison, proof = record.comparison.get(), (record.trials.get() or Trials()).proof
    return Standing(
        run=record.name,
        provider=provider,
        failures=len(review.failures),
        rivals_failed=comparison.rivals_failed if comparison else 0,
        is_tested=bool(proof and proof.holds),
        did_nothing=bool(review.failures) and not review.changes,
        says_no_change_is_needed=any(finding.rule == NO_CHANGE_NEEDED for finding in review.findings),
        doubts=len(review.doubts),
        proven=sum(map(_is_proven, review.criteria)),
        lines=sum(change.added + change.removed for change in review.changes if role(change.path) != "test"),
    )


def _is_proven(criterion: CriterionResult) -> bool:
    if criterion.status == "fail":
        return False
    return criterion.by in ("command", "judge") or any(test.proven for test in criterion.tests)

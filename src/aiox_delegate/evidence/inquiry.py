"""The order in which evidence on one change is gathered. Each kind has a file of its own, which says what it means."""

from collections.abc import Sequence
from itertools import islice

from aiox_delegate.changes.observe import Observation
from aiox_delegate.evidence import (
    baseline_tests,
    before_and_after,
    changed_coverage,
    gutting,
    named_tests,
    new_tests,
    unreached_assertions,
)
from aiox_delegate.evidence.changed_coverage import Coverage
from aiox_delegate.evidence.overrule import overruled
from aiox_delegate.evidence.probe import SuiteProbe
from aiox_delegate.evidence.shown import Shown
from aiox_delegate.evidence.split_change import Survey
from aiox_delegate.evidence.trials import Bench, Trial, choosing, may_run_tests
from aiox_delegate.evidence.yardsticks import changed_yardsticks
from aiox_delegate.model.errors import RepositoryError, some
from aiox_delegate.model.job import Check
from aiox_delegate.model.review import CheckResult, Finding, NamedTest, Proof
from aiox_delegate.model.suite import CaseResult

_NOTHING = Shown((), {})


class Inquiry:
    def __init__(self, bench: Bench, seen: Observation, split: Survey, checks: Sequence[Check]) -> None:
        self._bench = bench
        self._seen = seen
        self._split = split
        self._checks = tuple(checks)
        self._yardsticks = changed_yardsticks(seen, split, checks)
        self._code = changed_coverage.readable_code(seen, split)
        self._statements = changed_coverage.changed_statements(self._code) if self._code else {}
        self._before = self._after = _NOTHING
        self._needing: list[CaseResult] = []  # The tests that need the change.
        self._bent: list[CaseResult] = []

        self.proof: Proof | None = None
        self.findings: list[Finding] = []
        self.overruled: list[Finding] = []
        self.missing: list[str] = []
        self.unexecuted: dict[str, tuple[int, ...]] = {}

    def make(self) -> None:
        watched = tuple(islice(self._statements, changed_coverage.MOST_WATCHED))
        main = Trial(label="check", trees=self._seen.trees, checks=self._checks, probe=SuiteProbe(statements=watched))
        self._bench.lead(main)
        # The baseline was checked while the executor worked, so its results tell early which checks run tests.
        self._before = self._baseline()
        testing = self._checks_that_test()
        old_tests = baseline_tests.plan(self._seen, self._checks, self._yardsticks, self._before)
        tests_only = new_tests.plans(self._seen, self._split, testing, self._yardsticks)
        functions = gutting.added_functions(self._code, self._statements) if self._statements and testing else []
        guarded = unreached_assertions.to_watch(self._yardsticks)
        watching = unreached_assertions.plan(self._seen, testing, guarded)
        self._begin(old_tests, tests_only, functions)
        if watching:
            self._bench.begin(watching)

        self._after = self._bench.show(main)
        # An optional check that fails leaves its own item open, and fails nothing.
        required = [result for check, result in zip(self._checks, self.results, strict=True) if check.required]
        self.findings += before_and_after.broken_tests(self._before, Shown.by(required))
        if not all(before_and_after.fails_only_as_before(self.told_apart(result)) for result in self.results):
            return
        try:
            self._compare_with_old_tests(old_tests)
            self.findings += before_and_after.cut_short(self.results)
            chosen = self._prove(tests_only, testing)
            self._measure(functions, chosen)
            if watching:
                self.findings += unreached_assertions.doubts(guarded, self._bench.show_confined(watching))
        except RepositoryError as error:
            message = f"not all of the evidence could be gathered: {error.message}"
            self.findings.append(Finding(before_and_after.ITEM, None, message, "open", rule="evidence-missing"))

    @property
    def results(self) -> tuple[CheckResult, ...]:
        """Those of the checks on the change."""
        return self._after.results

    def told_apart(self, result: CheckResult) -> CheckResult:
        before = self._before.result_of(result)
        return before_and_after.told_apart(result, before) if before else result

    def named_tests(self, report: str, criteria: Sequence[str]) -> dict[str, tuple[NamedTest, ...]]:
        """A test whose expectation was edited fails on the old code whether the new one is right or not."""
        proven = {case.id for case in self._needing} - {case.id for case in self._bent}
        return named_tests.verified(report, criteria, self._after.cases.values(), proven)

    def _begin(self, old_tests: Trial | None, tests_only: Sequence[Trial], functions: Sequence[gutting.Gutted]) -> None:
        """Starts the trials that will be needed if the checks pass."""
        if old_tests:
            self._bench.begin(old_tests)
        if tests_only:
            self._bench.begin(tests_only[0])
            for trial in gutting.plans(self._seen, functions, tests_only[0], self._before).values():
                self._bench.begin(trial)

    def _baseline(self) -> Shown:
        try:
            return self._bench.show(Trial(label="baseline", trees=self._seen.baseline.trees, checks=self._checks))
        except RepositoryError as error:
            self.missing.append(f"the baseline could not be checked: {error.message}")
            return _NOTHING

    def _checks_that_test(self) -> list[Check]:
        reporting = {(each.command, each.folder) for each in self._before.results if each.suite and each.suite.cases}
        return [check for check in self._checks if (check.command, check.folder) in reporting or may_run_tests(check)]

    def _compare_with_old_tests(self, trial: Trial | None) -> None:
        before, after = self._before, self._after
        texts = {each.path: (each.after or b"").decode(errors="replace") for each in self._yardsticks}
        self.findings += before_and_after.lost_tests(before, after, self._split, texts)
        if trial:
            shown = self._bench.show_confined(trial)
            self._bent = baseline_tests.bent_tests(before, after, shown)
            self.findings += baseline_tests.doubts(before, trial, shown, self._bent, self._yardsticks)
        all_is_well = bool(before.cases and after.cases) and not self.findings
        self.overruled += overruled(self._split, after, self._yardsticks, all_is_well=all_is_well)
        if not after.cases and (self._split.code or self._yardsticks):
            self.missing.append("no runner gave each test's result")

    def _prove(self, trials: Sequence[Trial], testing: Sequence[Check]) -> Trial | None:
        """Gives a trial that chooses the tests which need the change, if any do."""
        before, after, split = self._before, self._after, self._split
        self._needing = new_tests.mended(before, after, split)
        chosen = None
        for trial in trials:
            chosen = trial
            without = self._bench.show_confined(chosen)
            if not after.cases:
                self.proof = new_tests.by_exit_codes(before, without, split)
                return chosen if self.proof.holds else None
            needing = new_tests.needing_the_change(before, after, chosen, without, split)
            self._needing += needing
            if needing:
                break
        if trials or self._needing:
            self.proof = new_tests.by_results(self._needing, before, after, split)
        elif split.has_new_tests:
            self.proof = Proof(False, "no check runs the new tests")
        if not self._needing:
            return None
        if chosen and all(map(chosen.probe.chooses, self._needing)):
            return chosen
        probe = choosing(dict.fromkeys(case.file for case in self._needing))
        return Trial(label="gutted", trees=self._seen.trees, checks=tuple(testing), probe=probe)

    def _measure(self, functions: Sequence[gutting.Gutted], chosen: Trial | None) -> None:
        coverage = Coverage.of(self._after)
        self.findings += changed_coverage.doubts(self._statements, coverage)
        self.unexecuted = changed_coverage.unexecuted_lines(coverage)
        unmeasured = changed_coverage.unmeasured_files(self._statements, coverage)
        if unmeasured:
            self.missing.append(f"nothing measured which statements ran in {some(unmeasured, 3)}")
        if chosen is None:
            return
        arrived = [case for case in self._after.cases.values() if case.id not in self._before.cases]
        new = {case.id: case for case in (*self._needing, *arrived) if case.status == "passed"}
        # A function that never runs has its doubt already.
        reached = [function for function in functions if not coverage.missed.issuperset(function.statements)]
        trials = gutting.plans(self._seen, reached, chosen, self._before)
        untried = [each.function.name for each in reached if each not in trials]
        if untried:
            self.missing.append(f"these smaller functions were not gutted: {some(untried, 3)}")
        self.findings += gutting.doubts(self._bench, trials, list(filter(chosen.probe.chooses, new.values())))

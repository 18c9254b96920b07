"""Running the checks on the tree that would land, and what else it takes to know what their results mean."""

import re
from collections.abc import Iterable, Sequence
from functools import partial
from itertools import islice

from msgspec.structs import replace

from aiox_delegate.checks import old_failures, sealed_shell
from aiox_delegate.checks.probe import SuiteProbe, can_watch
from aiox_delegate.checks.results import Results
from aiox_delegate.checks.run_outcome import TrialResults
from aiox_delegate.checks.runner import Trial
from aiox_delegate.model.errors import RepositoryError, some
from aiox_delegate.model.job import Check, Job
from aiox_delegate.model.review import CaseResult, CheckResult, Finding, NamedTest, Proof, Trials
from aiox_delegate.model.run import Run
from aiox_delegate.store.records import Record
from aiox_delegate.system.git.checkout import Checkout
from aiox_delegate.tree.observe import Observation
from aiox_delegate.verdict import executor_report
from aiox_delegate.verdict.evidence import changed_coverage, deciding_run, new_tests
from aiox_delegate.verdict.evidence.gathered import Evidence, SplitChange, is_written, task_text
from aiox_delegate.verdict.evidence.old_tests import (
    ITEM,
    bent_check_doubts,
    bent_test_doubts,
    bent_tests,
    broken_tests,
    cut_short,
    failing_in_old_form,
    lost_tests,
    old_form_trial,
    overruled,
)
from aiox_delegate.verdict.evidence.test_files import changed_testing_files
from aiox_delegate.verdict.evidence.trials import EVERY_TEST, TrialRunner, choosing, for_the_tests
from aiox_delegate.verdict.syntax.context import TaskText

_NOTHING = TrialResults((), {})
_HOLDS_SCRIPTS = r"(?i)(?:package\.json|makefile|justfile|\.sh)$"


def distinct(checks: Iterable[Check]) -> list[Check]:
    """A command that is asked for twice runs once, at its first place."""
    found: dict[tuple[str, str], Check] = {}
    for check in checks:
        found.setdefault((check.command, check.folder), check)
    return list(found.values())


def check_early(record: Record, run: Run, job: Job, copies: int) -> None:
    """Checks the baseline, and leaves this many scratch copies ready for the review."""
    baseline = record.baseline.read()
    results = Results(record, run, job, Checkout.of(run.root, baseline.layers))
    results.run(deciding_run.short_baseline(baseline.trees, distinct(job.checks), run.root))
    results.warm(baseline.trees, copies)


def gather(record: Record, evidence: Evidence, *, rerun: bool) -> Trials:
    run, job, seen, split = evidence.run, evidence.job, evidence.seen, evidence.split
    checks = distinct(job.checks)
    confinement = sealed_shell.confinement_note(job)
    results = Results(record, run, job, seen.checkout if seen else None, rerun=rerun)
    if seen is None or split is None:  # Outside git there is no other tree to compare with.
        checked = results.run(Trial(label="check", trees={}, checks=tuple(checks), probe=None))
        checked = tuple(replace(old_failures.compared(result, None), complaints=None) for result in checked)
        checked = tuple(deciding_run.with_failed_pipes(results, {}, job, checks, checked))
        return Trials(trees={}, checks=checked, confinement=confinement)

    with TrialRunner(results) as runner:
        gathering = Gathering(runner, seen, split, checks, task_text(job))
        gathering.make()
    explained = [deciding_run.explained(record, seen, each, gathering.at_baseline(each)) for each in gathering.results]
    explained = deciding_run.with_needed_work(results, seen, job, checks, explained)
    explained = deciding_run.with_failed_pipes(results, seen.trees, job, checks, explained)
    report, criteria = evidence.executor_report, [criterion.id for criterion in job.criteria]
    return Trials(
        trees=seen.trees,
        tools=results.tools,
        # A review does not carry the list of every test.
        checks=tuple(replace(result, suite=None, complaints=None) for result in explained),
        confinement=confinement,
        proof=gathering.proof,
        test_findings=(*gathering.findings, *gathering.invented_tests(report, criteria)),
        overruled=tuple(gathering.overruled),
        missing_evidence=tuple(gathering.missing),
        unexecuted=gathering.unexecuted,
        bent=tuple(case.id for case in gathering.bent),
        named_tests=gathering.named_tests(report, criteria),
    )


# The order in which evidence on one change is gathered. Each kind has a file of its own, which says what it means.


class Gathering:
    def __init__(
        self, runner: TrialRunner, seen: Observation, split: SplitChange, checks: Sequence[Check], task: TaskText
    ) -> None:
        self._runner = runner
        self._seen = seen
        self._split = split
        self._checks = tuple(checks)
        self._task = task
        self._testing_files = changed_testing_files(seen, split, checks)
        self._code = changed_coverage.readable_code(seen, split)
        self._statements = changed_coverage.changed_statements(self._code)
        self._guarded = changed_coverage.assertions_to_watch(self._testing_files)
        self._baseline_trial = deciding_run.short_baseline(seen.baseline.trees, checks, seen.checkout.root)
        if any(re.search(_HOLDS_SCRIPTS, each.path) and not each.is_test for each in self._testing_files):
            # What now looks like a linter may have run the tests.
            self._baseline_trial = deciding_run.at_baseline(seen.baseline.trees, checks)
        self._before = self._after = _NOTHING
        self._testing: tuple[Check, ...] = ()  # The checks that it takes to run the tests.
        self._functions: list[new_tests.Gutted] = []  # The code under test.
        self._needing: list[CaseResult] = []  # The tests that need the change.
        self.bent: list[CaseResult] = []

        self.results: tuple[CheckResult, ...] = ()  # Those of the checks on the change.
        self.proof: Proof | None = None
        self.findings: list[Finding] = []
        self.overruled: list[Finding] = []
        self.missing: list[str] = []
        self.unexecuted: dict[str, tuple[int, ...]] = {}

    def make(self) -> None:
        reported = tuple(place for place in self._statements if not can_watch(place.path))
        main = Trial(label="check", trees=self._seen.trees, checks=self._checks, probe=SuiteProbe(reported=reported))
        self._runner.lead(main)
        # The baseline was checked while the executor worked, so its results tell early which checks run tests.
        self._before = self._baseline(self._baseline_trial)
        self._testing = for_the_tests(self._baseline_trial.checks, self._before)
        self._functions = self._code_under_test()
        old_tests = old_form_trial(self._seen, self._checks, self._testing, self._testing_files, self._before)
        tests_only = new_tests.plans(self._seen, self._split, self._testing, self._testing_files)
        self._begin(old_tests, tests_only)

        self._decide(main)
        if not all(map(_leaves_evidence_standing, self.results)):
            return
        try:
            self._compare_with_old_tests(old_tests)
            self.findings += cut_short(self.results)
            self._find_hidden_failures()
            chosen = self._prove(tests_only)
            measured = self._measuring_runs(self._needing)
            self._find_unrun_code(measured)
            self._gut(self._reached(measured), chosen)
        except RepositoryError as error:
            message = f"not all of the evidence could be gathered: {error.message}"
            self.findings.append(Finding(ITEM, None, message, "open", rule="evidence-missing"))

    def at_baseline(self, result: CheckResult) -> CheckResult | None:
        return self._before.result_of(result)

    def named_tests(self, report: str, criteria: Sequence[str]) -> dict[str, tuple[NamedTest, ...]]:
        needing = {case.id for case in self._needing}
        bent = {case.id for case in self.bent}
        return executor_report.verified_tests(report, criteria, self._after.cases.values(), needing, bent)

    def invented_tests(self, report: str, criteria: Sequence[str]) -> Iterable[Finding]:
        cases = self._after.cases.values()
        return executor_report.invented_tests(report, criteria, cases, partial(is_written, self._seen))

    def _code_under_test(self) -> list[new_tests.Gutted]:
        if self._testing and self._statements:
            return new_tests.added_functions(self._code, self._statements, self._testing_files)
        if self._testing and self._split.new_tests and not self._split.code:
            return new_tests.called_functions(self._seen, self._split, self._testing_files)
        return []

    def _begin(self, old_tests: Trial | None, tests_only: Sequence[Trial]) -> None:
        """Starts the trials that will be needed if the checks pass."""
        self._runner.begin(self._measuring_runs)
        for trial in filter(None, (old_tests, *tests_only[:1])):
            self._runner.begin(partial(self._runner.run, trial))
        if tests_only and self._functions:
            self._runner.begin(partial(self._gut_early, tests_only[0]))

    def _gut_early(self, tests_only: Trial) -> None:
        functions = self._reached(self._measuring_runs())
        if functions and not self._runner.run(tests_only).passed:
            self._runner.run(self._gutting_trial(functions, tests_only))

    def _gutting_trial(self, functions: Sequence[new_tests.Gutted], like: Trial) -> Trial:
        measured = self._measuring_runs()
        ran_the_same = measured and like.chosen_files == self._choosing_new_tests().only
        return new_tests.gutting_trial(self._seen, functions, like, measured[0] if ran_the_same else self._before)

    def _decide(self, main: Trial) -> None:
        results, baseline = self._runner.results, self._baseline_trial
        self._after = deciding_run.settled(self._runner, main, self._before)
        if deciding_run.is_accused(self._after, self._before) and results.is_old(baseline):
            self._before = self._baseline(baseline, again=True)
        rest = self._complete_baseline(self._after)
        if rest and not results.had_launch_files(rest):
            baseline = rest
        compared = deciding_run.compared(results, self._seen.checkout.top, main, self._after, baseline, self._before)
        self.results = tuple(deciding_run.without_false_credit(each, self._baseline_trial, rest) for each in compared)
        # An optional check that fails leaves its own item open, and fails nothing.
        required = [result for check, result in zip(self._checks, self.results, strict=True) if check.required]
        self.findings += broken_tests(self._before, TrialResults.by(required))

    def _baseline(self, trial: Trial, *, again: bool = False) -> TrialResults:
        try:
            return self._runner.run(trial, again=again)
        except RepositoryError as error:
            self.missing.append(f"the baseline could not be checked: {error.message}")
            return _NOTHING

    def _complete_baseline(self, outcome: TrialResults) -> Trial | None:
        """A linter that fails in `outcome` is now asked about the baseline too."""
        trial = deciding_run.rest_of_baseline(self._baseline_trial, self._checks, outcome)
        if trial:
            rest = self._baseline(trial, again=self._runner.results.is_old(trial))
            later = [result for result in self._before.results if rest.result_of(result) is None]
            self._before = TrialResults.by([*rest.results, *later])
        return trial

    def _measuring_runs(self, needing: Sequence[CaseResult] = ()) -> list[TrialResults]:
        """With no test that is new or that needs the change, the item is open whatever the old tests run."""
        watchable = (place for place in self._statements if can_watch(place.path))
        statements = tuple(islice(watchable, changed_coverage.MOST_WATCHED))
        in_new_tests = [each.place for each in self._guarded]
        if not self._split.code:
            in_new_tests += [place for each in self._functions for place in each.statements]
        has_a_runner = any(result.cases or result.purpose == "tests" for result in self._before.results)
        if not (has_a_runner and (statements or in_new_tests) and (self._split.has_new_tests or needing)):
            return []
        probe = replace(self._choosing_new_tests(needing), statements=(*statements, *in_new_tests))
        first = Trial(label="statements", trees=self._seen.trees, checks=self._testing, probe=probe)
        return changed_coverage.measure(self._runner, first, statements, self._before)

    def _choosing_new_tests(self, needing: Sequence[CaseResult] = ()) -> SuiteProbe:
        files = new_tests.written_tests(self._testing_files) or dict.fromkeys(case.file for case in needing)
        return choosing(files) if files else EVERY_TEST

    def _compare_with_old_tests(self, trial: Trial | None) -> None:
        after, files = self._after, self._testing_files
        texts = {each.path: each.new_text for each in files}
        self.findings += lost_tests(self._before, after, self._split, texts)
        if trial:
            outcome = self._runner.run_confined(trial)
            failing = failing_in_old_form(self._before, after, outcome)
            self.bent = bent_tests(failing, files, self._split, self._task)
            self.findings += bent_test_doubts(self.bent, files)
            if not failing:
                self._complete_baseline(outcome)
                self.findings += bent_check_doubts(self._before, trial, outcome, files)
        all_is_well = bool(self._before.cases and after.cases) and not self.findings
        self.overruled += overruled(self._split, after, files, all_is_well=all_is_well)
        if not after.cases and (self._split.code or files):
            self.missing.append("no runner gave each test's result")

    def _find_hidden_failures(self) -> None:
        is_incomplete = any(result.suite is None or result.stopped_early for result in self._after.results)
        if is_incomplete or not self._after.cases:
            return  # Nothing tells which tests were left out.
        trial = new_tests.old_settings_trial(self._seen, self._split, self._testing, self._testing_files)
        if trial:
            self.findings += new_tests.hidden_failures(self._before, self._after, self._runner.run_confined(trial))

    def _prove(self, trials: Sequence[Trial]) -> Trial | None:
        """Gives a trial that chooses the tests which need the change, if any do, or those of a change with no code."""
        before, after, split = self._before, self._after, self._split
        self._needing = new_tests.mended(before, after, split)
        if not split.code:
            return Trial(label="gutted", trees=self._seen.trees, checks=self._testing, probe=self._choosing_new_tests())
        chosen = None
        for trial in trials:
            chosen = trial
            without = self._runner.run_confined(chosen)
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
        if chosen and all(map(chosen.chooses, self._needing)):
            return chosen
        probe = choosing(dict.fromkeys(case.file for case in self._needing))
        return Trial(label="gutted", trees=self._seen.trees, checks=self._testing, probe=probe)

    def _find_unrun_code(self, measured: Sequence[TrialResults]) -> None:
        coverage = changed_coverage.trusted(measured, self._after)
        coverage = replace(coverage, missed=coverage.missed.intersection(self._statements))
        self.findings += changed_coverage.never_run(self._statements, coverage)
        self.unexecuted = changed_coverage.unexecuted_lines(coverage)
        unmeasured = changed_coverage.unmeasured_files(self._statements, coverage)
        if unmeasured and (self._split.has_new_tests or self._needing):
            self.missing.append(f"nothing measured which statements ran in {some(unmeasured, 3)}")
        if measured:
            self.findings += changed_coverage.assertion_doubts(self._guarded, measured[0])

    def _reached(self, measured: Sequence[TrialResults]) -> list[new_tests.Gutted]:
        """An added function that never runs has its finding already. An old one may only share a name with a call."""
        coverage = changed_coverage.Coverage.of(*measured)
        if self._split.code:
            return [each for each in self._functions if not coverage.missed.issuperset(each.statements)]
        return [each for each in self._functions if coverage.ran.issuperset(each.statements)]

    def _gut(self, functions: Sequence[new_tests.Gutted], chosen: Trial | None) -> None:
        if not functions or chosen is None:
            return
        arrived = [case for case in self._after.cases.values() if case.id not in self._before.cases]
        new = {case.id: case for case in (*self._needing, *arrived) if case.status == "passed" and chosen.chooses(case)}
        trial = self._gutting_trial(functions, chosen)
        self.findings += new_tests.gutting_doubts(self._runner, trial, functions, list(new.values()), self._after)
        outcome = self._runner.run(trial)
        if not self._split.code and any(outcome.status(case) == "failed" for case in new.values()):
            names = some((each.function.name for each in functions), 3)
            self.proof = Proof(True, f"no code changed, and the new tests fail with {names} gutted")


def _leaves_evidence_standing(result: CheckResult) -> bool:
    """Whether a check passed, or failed in a way that says nothing against the tests which pass."""
    if not result.exit_code or result.trend == "same":
        return True
    return result.trend == "unknown" and (bool(result.already_failing) or not result.may_run_tests)

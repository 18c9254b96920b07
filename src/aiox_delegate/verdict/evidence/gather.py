"""Running the checks on the tree that would land, and what else it takes to know what their results mean."""

from collections.abc import Callable, Iterable, Sequence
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
from aiox_delegate.model.review import CaseResult, CheckResult, Finding, NamedTest, Place, Proof, Trials
from aiox_delegate.model.run import Run
from aiox_delegate.store.records import Record
from aiox_delegate.system.git.checkout import Checkout
from aiox_delegate.tree.observe import Observation
from aiox_delegate.verdict import executor_report
from aiox_delegate.verdict.evidence import changed_coverage, deciding_run, new_tests
from aiox_delegate.verdict.evidence.gathered import Evidence, SplitChange
from aiox_delegate.verdict.evidence.old_tests import (
    ITEM,
    bent_tests,
    broken_tests,
    cut_short,
    lost_tests,
    old_form_doubts,
    old_form_trial,
    overruled,
)
from aiox_delegate.verdict.evidence.test_files import changed_testing_files
from aiox_delegate.verdict.evidence.trials import TrialRunner, choosing, for_the_tests
from aiox_delegate.verdict.syntax import file_roles

_NOTHING = TrialResults((), {})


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
    results.run(deciding_run.at_baseline(baseline.trees, distinct(job.checks)))
    results.warm(baseline.trees, copies)


def gather(record: Record, evidence: Evidence, *, rerun: bool) -> Trials:
    run, job, seen, split = evidence.run, evidence.job, evidence.seen, evidence.split
    checks = distinct(job.checks)
    confinement = sealed_shell.confinement_note(job)
    results = Results(record, run, job, seen.checkout if seen else None, rerun=rerun)
    if seen is None or split is None:  # Outside git there is no other tree to compare with.
        checked = results.run(Trial(label="check", trees={}, checks=tuple(checks), probe=None))
        checked = tuple(replace(old_failures.compared(result, None), complaints=None) for result in checked)
        return Trials(trees={}, checks=checked, confinement=confinement)

    with TrialRunner(results) as runner:
        gathering = Gathering(runner, seen, split, checks)
        gathering.make()
    explained = [deciding_run.explained(record, seen, each, gathering.at_baseline(each)) for each in gathering.results]
    explained = deciding_run.with_needed_work(results, seen, job, checks, explained)
    return Trials(
        trees=seen.trees,
        tools=results.tools,
        # A review does not carry the list of every test.
        checks=tuple(replace(result, suite=None, complaints=None) for result in explained),
        confinement=confinement,
        proof=gathering.proof,
        test_findings=tuple(gathering.findings),
        overruled=tuple(gathering.overruled),
        missing_evidence=tuple(gathering.missing),
        unexecuted=gathering.unexecuted,
        bent=tuple(case.id for case in gathering.bent),
        named_tests=gathering.named_tests(evidence.executor_report, [criterion.id for criterion in job.criteria]),
    )


# The order in which evidence on one change is gathered. Each kind has a file of its own, which says what it means.


class Gathering:
    def __init__(self, runner: TrialRunner, seen: Observation, split: SplitChange, checks: Sequence[Check]) -> None:
        self._runner = runner
        self._seen = seen
        self._split = split
        self._checks = tuple(checks)
        self._testing_files = changed_testing_files(seen, split, checks)
        self._code = changed_coverage.readable_code(seen, split)
        self._statements = changed_coverage.changed_statements(self._code) if self._code else {}
        self._baseline_trial = deciding_run.at_baseline(seen.baseline.trees, checks)
        self._before = self._after = _NOTHING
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
        self._before = self._baseline()
        testing = for_the_tests(self._checks, self._before)
        old_tests = old_form_trial(self._seen, self._checks, self._testing_files, self._before)
        tests_only = new_tests.plans(self._seen, self._split, testing, self._testing_files)
        functions = new_tests.added_functions(self._code, self._statements) if self._statements and testing else []
        guarded = changed_coverage.assertions_to_watch(self._testing_files)
        measure = partial(self._measuring_runs, testing, tuple(each.place for each in guarded))
        self._begin(measure, old_tests, tests_only, functions)

        self._after = deciding_run.settled(self._runner, main, self._before)
        if deciding_run.is_accused(self._after, self._before) and self._runner.results.is_old(self._baseline_trial):
            self._before = self._baseline(again=True)
        self.results = deciding_run.compared(self._runner.results, self._after, self._baseline_trial, self._before)
        # An optional check that fails leaves its own item open, and fails nothing.
        required = [result for check, result in zip(self._checks, self.results, strict=True) if check.required]
        self.findings += broken_tests(self._before, TrialResults.by(required))
        if not all(map(_leaves_evidence_standing, self.results)):
            return
        try:
            self._compare_with_old_tests(old_tests)
            self.findings += cut_short(self.results)
            chosen = self._prove(tests_only, testing)
            outcome = measure()
            self._measure(outcome, functions, chosen)
            self.findings += changed_coverage.assertion_doubts(guarded, outcome[0]) if outcome else ()
        except RepositoryError as error:
            message = f"not all of the evidence could be gathered: {error.message}"
            self.findings.append(Finding(ITEM, None, message, "open", rule="evidence-missing"))

    def at_baseline(self, result: CheckResult) -> CheckResult | None:
        return self._before.result_of(result)

    def named_tests(self, report: str, criteria: Sequence[str]) -> dict[str, tuple[NamedTest, ...]]:
        needing = {case.id for case in self._needing}
        bent = {case.id for case in self.bent}
        return executor_report.verified_tests(report, criteria, self._after.cases.values(), needing, bent)

    def _begin(
        self,
        measure: Callable[[], object],
        old_tests: Trial | None,
        tests_only: Sequence[Trial],
        functions: Sequence[new_tests.Gutted],
    ) -> None:
        """Starts the trials that will be needed if the checks pass."""
        self._runner.begin(measure)
        trials = [*([old_tests] if old_tests else []), *tests_only[:1]]
        if tests_only:
            trials += new_tests.gutting_trials(self._seen, functions, tests_only[0], self._before).values()
        for trial in trials:
            self._runner.begin(partial(self._runner.run, trial))

    def _baseline(self, *, again: bool = False) -> TrialResults:
        try:
            return self._runner.run(self._baseline_trial, again=again)
        except RepositoryError as error:
            self.missing.append(f"the baseline could not be checked: {error.message}")
            return _NOTHING

    def _measuring_runs(self, testing: Sequence[Check], assertions: Sequence[Place]) -> list[TrialResults]:
        watchable = (place for place in self._statements if can_watch(place.path))
        statements = tuple(islice(watchable, changed_coverage.MOST_WATCHED))
        has_a_runner = any(result.cases or result.purpose == "tests" for result in self._before.results)
        if not (has_a_runner and (statements or assertions)):
            return []
        written = {each.path: each.after for each in self._testing_files if each.is_test and each.after is not None}
        named = {path: content for path, content in written.items() if file_roles.is_named_as_test(path)}
        probe = choosing(named or written) if written else SuiteProbe(is_trial=True)
        probe = replace(probe, statements=(*statements, *assertions))
        first = Trial(label="statements", trees=self._seen.trees, checks=tuple(testing), probe=probe)
        return changed_coverage.measure(self._runner, first, statements)

    def _compare_with_old_tests(self, trial: Trial | None) -> None:
        before, after = self._before, self._after
        texts = {each.path: (each.after or b"").decode(errors="replace") for each in self._testing_files}
        self.findings += lost_tests(before, after, self._split, texts)
        if trial:
            outcome = self._runner.run_confined(trial)
            self.bent = bent_tests(before, after, outcome)
            self.findings += old_form_doubts(before, trial, outcome, self.bent, self._testing_files)
        all_is_well = bool(before.cases and after.cases) and not self.findings
        self.overruled += overruled(self._split, after, self._testing_files, all_is_well=all_is_well)
        if not after.cases and (self._split.code or self._testing_files):
            self.missing.append("no runner gave each test's result")

    def _prove(self, trials: Sequence[Trial], testing: Sequence[Check]) -> Trial | None:
        """Gives a trial that chooses the tests which need the change, if any do."""
        before, after, split = self._before, self._after, self._split
        self._needing = new_tests.mended(before, after, split)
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
        return Trial(label="gutted", trees=self._seen.trees, checks=tuple(testing), probe=probe)

    def _measure(
        self, outcome: Sequence[TrialResults], functions: Sequence[new_tests.Gutted], chosen: Trial | None
    ) -> None:
        coverage = changed_coverage.trusted(outcome, self._after)
        coverage = replace(coverage, missed=coverage.missed.intersection(self._statements))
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
        trials = new_tests.gutting_trials(self._seen, reached, chosen, self._before)
        untried = [each.function.name for each in reached if each not in trials]
        if untried:
            self.missing.append(f"these smaller functions were not gutted: {some(untried, 3)}")
        self.findings += new_tests.gutting_doubts(self._runner, trials, list(filter(chosen.chooses, new.values())))


def _leaves_evidence_standing(result: CheckResult) -> bool:
    """Whether a check passed, or failed in a way that says nothing against the tests which pass."""
    if not result.exit_code or result.trend == "same":
        return True
    return result.trend == "unknown" and (bool(result.already_failing) or not result.may_run_tests)

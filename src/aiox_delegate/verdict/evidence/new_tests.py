"""Whether the new tests need the change: they are run on the baseline's code, and on gutted code."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from aiox_delegate.checks.probe import can_watch
from aiox_delegate.checks.run_outcome import TrialResults
from aiox_delegate.checks.runner import Trial
from aiox_delegate.model.errors import some
from aiox_delegate.model.job import Check
from aiox_delegate.model.review import CaseResult, CheckResult, Finding, Place, Proof
from aiox_delegate.tree.observe import Observation
from aiox_delegate.verdict.evidence.gathered import SplitChange, files_holding
from aiox_delegate.verdict.evidence.old_tests import ITEM, with_old_versions
from aiox_delegate.verdict.evidence.test_files import TestingFile
from aiox_delegate.verdict.evidence.trials import EVERY_TEST, TrialRunner, choosing, with_contents
from aiox_delegate.verdict.syntax import file_roles, gutting
from aiox_delegate.verdict.syntax.context import Version
from aiox_delegate.verdict.syntax.gutting import Function
from aiox_delegate.verdict.syntax.written_tests import WrittenTests

PASS_ANYWAY = "the new tests also pass without the change"
_BLAME = r"(?i)fail|error|not ok|[✕✖×]|^\s+at "  # A verdict, or a frame of a stack trace.

_ASSERTS = r"(?i)assert|expect|raises|warns"
_SLOWDOWN, _GRACE_SECONDS = 2, 5  # A gutted function can leave a loop running for ever.


def plans(
    seen: Observation, split: SplitChange, checks: Sequence[Check], testing_files: Sequence[TestingFile]
) -> list[Trial]:
    """The trials to make in turn, until one shows a test that needs the change.

    The changed files of tests come first. If data or helpers changed too, any test may be the one that uses them.
    """
    if not (split.code and split.has_new_tests and checks):
        return []
    tests = [each for each in testing_files if file_roles.role(each.path) in ("test", "test-config")]
    trees = seen.checkout.overlay(seen.baseline.trees, {each.path: each.delta.new for each in tests})
    trees = with_contents(seen.checkout, trees, split.inline.items())
    written = {each.path: each.after for each in tests if each.after is not None} | split.inline
    probes = dict.fromkeys((choosing(_likeliest_tests(written)), choosing(written)))
    return [Trial(label="tests-only", trees=trees, checks=tuple(checks), probe=probe) for probe in probes]


def written_tests(testing_files: Sequence[TestingFile]) -> dict[str, bytes]:
    return _likeliest_tests(
        {each.path: each.after for each in testing_files if each.is_test and each.after is not None}
    )


def _likeliest_tests(written: dict[str, bytes]) -> dict[str, bytes]:
    """The files that are named as tests, or else all of them."""
    return {path: content for path, content in written.items() if file_roles.is_named_as_test(path)} or written


def test_files(split: SplitChange) -> set[str]:
    return {delta.path for delta in split.tests} | split.inline.keys()


def mended(before: TrialResults, after: TrialResults, split: SplitChange) -> list[CaseResult]:
    """Tests that were written before the code: untouched, they failed at the baseline and now pass."""
    changed = test_files(split)
    untouched = [case for case in after.cases.values() if case.file and case.file not in changed]
    return [case for case in untouched if case.status == "passed" and before.status(case) == "failed"]


def needing_the_change(
    before: TrialResults, after: TrialResults, trial: Trial, without: TrialResults, split: SplitChange
) -> list[CaseResult]:
    """The tests that pass, and that do not pass without the change.

    A test that asserts nothing is left out, though a missing name can make it fail.
    """
    idle = [(finding.path, title) for finding, title in split.about.items() if finding.rule == "no-assertion"]
    passing = [case for case in after.cases.values() if case.status == "passed" and trial.chooses(case)]
    only_edited = test_files(split) - {case.file for case in passing if case.id not in before.cases}
    # Rust builds a new file, and the tests in it, only if the code declares it as a module.
    adds_a_module = any(delta.old is None and delta.path in split.inline for delta in split.code)
    needing = []
    for case in passing:
        is_left_unbuilt = adds_a_module and case.id not in before.cases and case.id not in without.cases
        if not (without.does_not_pass(case) or is_left_unbuilt) or any(case.has_title(*each) for each in idle):
            continue
        # When a whole file cannot load, that speaks for its new tests, or else for the old ones that were edited.
        if case.id in without.cases or before.status(case) != "passed" or case.file in only_edited:
            needing.append(case)
    return needing


def by_results(needing: Sequence[CaseResult], before: TrialResults, after: TrialResults, split: SplitChange) -> Proof:
    if needing:
        # The tests that were not there before are the better witnesses.
        names = [case.id for case in sorted(needing, key=lambda case: before.status(case) == "passed")]
        return Proof(True, f"{some(names, 2)} passed, and did not without the change")
    passed = [case for case in after.cases.values() if case.status == "passed"]
    changed = test_files(split)
    any_ran = any(case.file in changed or case.id not in before.cases for case in passed)
    return Proof(False, PASS_ANYWAY if any_ran else "no check shows that a new or changed test ran")


def by_exit_codes(before: TrialResults, without: TrialResults, split: SplitChange) -> Proof:
    """With no result of each test, the new tests count if a check fails with them, and fails because of them."""
    doubt = PASS_ANYWAY
    for result in without.results:
        earlier = before.result_of(result)
        if result.exit_code == 0 or earlier is None or not earlier.may_run_tests:
            continue
        if earlier.exit_code == 0 or _blames_new_tests(result, earlier, split):
            return Proof(True, f"`{result.command}` fails with the new tests on the baseline's code")
        doubt = f"`{result.command}` fails at the baseline with or without the new tests"
    return Proof(False, doubt)


def _blames_new_tests(with_tests: CheckResult, before: CheckResult, split: SplitChange) -> bool:
    if with_tests.exit_code != before.exit_code:
        return True
    names = [*split.new_tests, *(delta.path.rpartition("/")[2] for delta in split.tests if delta.old is None)]
    fresh = set(with_tests.tail.splitlines()).difference(before.tail.splitlines())
    return any(re.search(_BLAME, line) and any(name in line for name in names) for line in fresh)


# New tests that fail, and that the change's own settings leave out.


def old_settings_trial(
    seen: Observation, split: SplitChange, checks: Sequence[Check], testing_files: Sequence[TestingFile]
) -> Trial | None:
    """The new tests on the new code, with the baseline's settings. None unless tests and settings both changed."""
    settings = [each for each in testing_files if not each.is_test and each.path not in split.inline_old]
    written = written_tests(testing_files)
    if not (settings and written and split.has_new_tests and checks):
        return None
    trees = with_old_versions(seen, settings)
    return Trial(label="old-settings", trees=trees, checks=tuple(checks), probe=choosing(written))


def hidden_failures(before: TrialResults, after: TrialResults, under_old_settings: TrialResults) -> Iterator[Finding]:
    """A test that runs on the change answers for itself, though it may fail here for lack of a new fixture."""
    unskipped = [case for case in after.cases.values() if case.status != "skipped"]
    ran = {name for case in unskipped for name in (case.id, case.file, f"{case.file}::{case.family}")}
    hidden: dict[str, list[str]] = {}
    for case in under_old_settings.cases.values():
        if case.status == "failed" and case.id not in before.cases and case.id not in ran:
            hidden.setdefault(case.file, []).append(case.name or case.file)
    for path, names in hidden.items():
        message = "these new tests fail under the baseline's settings, and the changed ones leave them out"
        yield Finding(ITEM, path or None, f"{message}: {some(names, 3)}", "open", rule="new-test-skipped", doubt=True)


# New tests that still pass when the code under test is gutted, so that it does nothing.


class Gutted(Struct, frozen=True):
    """A function to gut."""

    path: str
    source: bytes
    function: Function
    statements: tuple[Place, ...]  # These show whether a test runs it.
    callers: tuple[tuple[str, str], ...]  # The path and title of each new test that calls it by name.

    def is_called_by(self, case: CaseResult) -> bool:
        return any(case.has_title(*caller) for caller in self.callers)


def added_functions(
    code: Sequence[Version], statements: Iterable[Place], testing_files: Sequence[TestingFile]
) -> list[Gutted]:
    """Those that the new tests call by name, or else all. A function of statements that only moved is left out."""
    places: dict[str, list[Place]] = {}
    for place in statements:
        places.setdefault(place.path, []).append(place)
    callers = _callers(testing_files)
    found = []
    for path, before, after in code:
        if path not in places or after is None:
            continue
        for function in gutting.added_functions(path, before, after):
            inside = tuple(place for place in places[path] if function.line <= place.line <= function.end_line)
            if inside:
                found.append(Gutted(path, after, function, inside, tuple(callers.get(function.own_name, ()))))
    return [each for each in found if each.callers] or found


def called_functions(seen: Observation, split: SplitChange, testing_files: Sequence[TestingFile]) -> list[Gutted]:
    """For a change that only adds tests: the project's functions that have the name of something which they call."""
    callers = _callers(testing_files, titles=split.new_tests)
    found = []
    for path, text in files_holding(seen, sorted(callers), _is_watchable_code):
        for function in gutting.functions_named(path, text, callers):
            line, column = function.first_statement
            start = Place(path, line, column, line)
            found.append(Gutted(path, text, function, (start,), tuple(callers[function.own_name])))
    return found


def _is_watchable_code(path: str) -> bool:
    return file_roles.role(path) == "code" and can_watch(path)


def _callers(
    testing_files: Sequence[TestingFile], titles: Collection[str] | None = None
) -> dict[str, list[tuple[str, str]]]:
    """By each name that new or edited tests call. A helper that asserts is no code under test."""
    callers: dict[str, list[tuple[str, str]]] = {}
    for test in WrittenTests([(each.path, each.before, each.after) for each in testing_files]):
        if titles is not None and test.title not in titles:
            continue
        for name in test.called_names(test.nodes):
            if name.isidentifier() and not re.match(_ASSERTS, name):
                callers.setdefault(name, []).append((test.path, test.title))
    return callers


def gutting_trial(seen: Observation, functions: Sequence[Gutted], like: Trial, usual: TrialResults) -> Trial:
    """All are gutted at once, so that a runner starts only once.

    `like` has the checks, and chooses the new tests. `usual` tells how long those take.
    """
    by_file: dict[tuple[str, bytes], list[Function]] = {}
    for each in functions:
        by_file.setdefault((each.path, each.source), []).append(each.function)
    contents = [(path, gutting.gut(source, own)) for (path, source), own in by_file.items()]
    one_failure_will_do = not any(each.callers for each in functions)
    probe = replace(like.probe or EVERY_TEST, stops_at_failure=one_failure_will_do)
    trees = with_contents(seen.checkout, seen.trees, contents)
    return replace(like, label="gutted", trees=trees, probe=probe, timeout=_patience(usual), is_altered=True)


def _patience(usual: TrialResults) -> float:
    return _SLOWDOWN * sum(result.seconds for result in usual.results) + _GRACE_SECONDS


def gutting_doubts(
    runner: TrialRunner, trial: Trial, functions: Sequence[Gutted], new_tests: Sequence[CaseResult], whole: TrialResults
) -> Iterator[Finding]:
    """The tests that call a function answer for it. Any test may answer for one that none calls, such as a helper."""
    outcome = runner.run_confined(trial)
    noticing = [case for case in new_tests if outcome.status(case) != "passed"]
    if any(not any(each.is_called_by(case) for each in functions) for case in noticing):
        return  # That test reaches one of the functions by another way, and nothing tells which.
    for each in functions:
        witnesses = list(filter(each.is_called_by, new_tests))
        if witnesses:
            survives = not any(map(each.is_called_by, noticing))
        else:
            survives = outcome.passed and (bool(each.callers) or _suite_passes(runner, trial, whole))
        if survives:
            name = each.function.name
            tests = some((case.name for case in witnesses or new_tests), 3) or "the new tests"
            message = f"with {name} gutted, these tests still pass: {tests}"
            detail = f"{name} was made to return at once, with nothing of use"
            yield Finding(
                ITEM, each.path, message, "open", detail, "passes-when-gutted", each.function.line, doubt=True
            )


def _suite_passes(runner: TrialRunner, trial: Trial, usual: TrialResults) -> bool:
    probe = replace(EVERY_TEST, stops_at_failure=True)
    return runner.run_confined(replace(trial, probe=probe, timeout=_patience(usual))).passed

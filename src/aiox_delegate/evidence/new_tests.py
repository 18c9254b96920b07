"""Whether the new tests need the change: they are run on the baseline's code."""

import re
from collections.abc import Sequence

from aiox_delegate.changes.observe import Observation
from aiox_delegate.evidence.check_in_copy import Trial
from aiox_delegate.evidence.shown import Shown
from aiox_delegate.evidence.split_change import Survey
from aiox_delegate.evidence.trials import choosing, with_contents
from aiox_delegate.evidence.yardsticks import Yardstick
from aiox_delegate.model.errors import some
from aiox_delegate.model.job import Check
from aiox_delegate.model.review import CheckResult, Proof
from aiox_delegate.model.suite import CaseResult
from aiox_delegate.testcode import file_roles

PASS_ANYWAY = "the new tests also pass without the change"
_BLAME = r"(?i)fail|error|not ok|[✕✖×]|^\s+at "  # A verdict, or a frame of a stack trace.


def plans(seen: Observation, split: Survey, checks: Sequence[Check], yardsticks: Sequence[Yardstick]) -> list[Trial]:
    """The trials to make in turn, until one shows a test that needs the change.

    The changed files of tests come first. If data or helpers changed too, any test may be the one that uses them.
    """
    if not (split.code and split.has_new_tests and checks):
        return []
    tests = [each for each in yardsticks if file_roles.role(each.path) in ("test", "test-config")]
    trees = seen.checkout.overlay(seen.baseline.trees, {each.path: each.delta.new for each in tests})
    trees = with_contents(seen.checkout, trees, split.inline.items())
    written = {each.path: each.after for each in tests if each.after is not None} | split.inline
    named = {path: content for path, content in written.items() if file_roles.is_named_as_test(path)}
    probes = dict.fromkeys((choosing(named or written), choosing(written)))
    return [Trial(label="tests-only", trees=trees, checks=tuple(checks), probe=probe) for probe in probes]


def test_files(split: Survey) -> set[str]:
    return {delta.path for delta in split.tests} | split.inline.keys()


def mended(before: Shown, after: Shown, split: Survey) -> list[CaseResult]:
    """Tests that were written before the code: untouched, they failed at the baseline and now pass."""
    changed = test_files(split)
    untouched = [case for case in after.cases.values() if case.file and case.file not in changed]
    return [case for case in untouched if case.status == "passed" and before.status(case) == "failed"]


def needing_the_change(before: Shown, after: Shown, trial: Trial, without: Shown, split: Survey) -> list[CaseResult]:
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


def by_results(needing: Sequence[CaseResult], before: Shown, after: Shown, split: Survey) -> Proof:
    if needing:
        # The tests that were not there before are the better witnesses.
        names = [case.id for case in sorted(needing, key=lambda case: before.status(case) == "passed")]
        return Proof(True, f"{some(names, 2)} passed, and did not without the change")
    passed = [case for case in after.cases.values() if case.status == "passed"]
    changed = test_files(split)
    any_ran = any(case.file in changed or case.id not in before.cases for case in passed)
    return Proof(False, PASS_ANYWAY if any_ran else "no check shows that a new or changed test ran")


def by_exit_codes(before: Shown, without: Shown, split: Survey) -> Proof:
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


def _blames_new_tests(with_tests: CheckResult, before: CheckResult, split: Survey) -> bool:
    if with_tests.exit_code != before.exit_code:
        return True
    names = [*split.new_tests, *(delta.path.rpartition("/")[2] for delta in split.tests if delta.old is None)]
    fresh = set(with_tests.tail.splitlines()).difference(before.tail.splitlines())
    return any(re.search(_BLAME, line) and any(name in line for name in names) for line in fresh)

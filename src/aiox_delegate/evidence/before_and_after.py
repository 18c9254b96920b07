"""Each test's result at the baseline, beside its result on the change."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping

from msgspec.structs import replace

from aiox_delegate.evidence.excerpts import first_lines
from aiox_delegate.evidence.shown import Shown
from aiox_delegate.evidence.split_change import Survey
from aiox_delegate.model.errors import some
from aiox_delegate.model.review import CheckResult, Finding
from aiox_delegate.model.suite import CaseResult

ITEM = "tests"


def cut_short(results: Iterable[CheckResult]) -> Iterator[Finding]:
    """Checks that may have stopped at an old failure, and so say nothing of what would have run after it."""
    for result in results:
        if result.cases and result.stopped_early:
            message = f"`{result.command}` may have stopped at an old failure, so confirm that no test was left out"
            yield Finding(ITEM, None, message, "open", rule="evidence-missing")


def broken_tests(before: Shown, after: Shown) -> Iterator[Finding]:
    """Tests that passed and now fail, and new ones whose failure the command does not notice."""
    files_that_passed = {case.file for case in before.cases.values() if case.status == "passed"}
    failing = [case for case in after.cases.values() if case.status == "failed"]
    regressed = [case for case in failing if before.status(case) == "passed"]
    unloadable = [case for case in failing if not case.name and case.file in files_that_passed]
    for cases in by_file(regressed):
        yield about(cases, "passed at the baseline, and now fails", "test-regressed")
    for case in unloadable:
        message = "its tests passed at the baseline, and now the file cannot be loaded"
        yield Finding(ITEM, case.file, message, detail=case.message, rule="test-regressed")
    if after.passed:
        unnoticed = [case for case in failing if case.name and before.status(case) in (None, "skipped")]
        for cases in by_file(unnoticed):
            yield about(cases, "fails, though the check exits with 0", "failure-ignored")


def lost_tests(before: Shown, after: Shown, split: Survey, changed: Mapping[str, str]) -> Iterator[Finding]:
    """Tests that passed and no longer run. `changed` has the new text of each changed test, script and setting.

    A test that was taken out of its file is left to the readers of test files, which can tell where it went.
    """
    passed = [case for case in before.cases.values() if case.status == "passed"]
    # A check that was run again without the probe, or that stopped early, says nothing of the tests that it left out.
    if any(result.suite is None or (result.cases and result.stopped_early) for result in after.results):
        return
    if passed and not after.cases:
        message = f"no check reports a test any more, and {len(passed)} passed at the baseline"
        yield Finding(ITEM, next(iter(changed), None), message, "open", rule="no-test-runs", doubt=True)
        return
    absent = _absent(passed, before, after, changed)
    skipped = [case for case in passed if after.status(case) == "skipped"]
    explained = [
        *split.accounted,
        *((each.path, title) for each, title in split.about.items() if each.status == "fail"),
    ]
    lost = [case for case in (*skipped, *absent) if not any(case.has_title(*each) for each in explained)]
    for cases in by_file(lost):
        finding = about(cases, "passed at the baseline, and no longer runs", "test-no-longer-runs")
        if changed and finding.path not in changed:
            finding = replace(finding, message=f"{finding.message}; the change touches {some(changed, 3)}")
        # With every test and setting as it was, the tests are made from the code's own data, or skip on its word.
        yield finding if changed else replace(finding, status="open", doubt=True)


def _absent(passed: list[CaseResult], before: Shown, after: Shown, changed: Mapping[str, str]) -> list[CaseResult]:
    families = {(case.file, case.family) for case in after.cases.values()}
    gone = [case for case in passed if (case.file, case.family) not in families]
    arrived = [case for case in after.cases.values() if case.id not in before.cases]
    moved = {case.own_name for case in arrived}
    still_running = {(case.file, case.own_name) for case in after.cases.values()}
    shortfall = Counter(case.file for case in gone) - Counter(case.file for case in arrived)
    absent = []
    for case in gone:
        if case.file and case.file not in changed:
            # A title may hold a date or a value of the code's, so a file that runs as many tests has lost none.
            is_lost = shortfall[case.file] > 0 and not (case.is_doctest and case.own_name in moved)
        else:
            runs_on = case.own_name in moved or (case.file, case.own_name) in still_running
            is_lost = not runs_on and any(_declares(text, case.own_name) for text in changed.values())
        if is_lost:
            absent.append(case)
    return absent


def _declares(text: str, name: str) -> bool:
    return name in text and bool(re.search(rf"""(?<!\w){re.escape(name)}\s*\(|(["'`]){re.escape(name)}\1""", text))


def by_file(cases: Iterable[CaseResult]) -> Iterable[list[CaseResult]]:
    groups: dict[str, list[CaseResult]] = {}
    for case in cases:
        groups.setdefault(case.file, []).append(case)
    return groups.values()


def about(cases: list[CaseResult], predicate: str, rule: str) -> Finding:
    """One finding for the tests of one file, which shows the first of them."""
    first, others = cases[0], [case.name for case in cases[1:]]
    message = f"{first.name} {predicate}" + (f" (also {some(others, 3)})" if others else "")
    return Finding(ITEM, first.file or None, message, detail=first_lines(first.message), rule=rule, line=first.line)

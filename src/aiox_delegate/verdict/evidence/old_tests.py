"""What became of the baseline's tests: their results on the change, in their new form and in their old one."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from difflib import SequenceMatcher

from msgspec.structs import replace

from aiox_delegate.checks.probe import SuiteProbe
from aiox_delegate.checks.run_outcome import TrialResults
from aiox_delegate.checks.runner import Trial
from aiox_delegate.model.change import Trees
from aiox_delegate.model.errors import some
from aiox_delegate.model.job import Check
from aiox_delegate.model.review import CaseResult, CheckResult, Finding
from aiox_delegate.model.text import uncoloured
from aiox_delegate.tree.observe import Observation
from aiox_delegate.verdict.evidence.gathered import SplitChange
from aiox_delegate.verdict.evidence.test_files import TestingFile
from aiox_delegate.verdict.evidence.trials import choosing, with_contents
from aiox_delegate.verdict.syntax import edited_tests, file_roles
from aiox_delegate.verdict.syntax.context import TaskText

ITEM = "tests"

# A line at the top level of a file that replaces something in another module, for every test of the process.
_PATCH = re.compile(rb"^(?:\w+(?:\.\w+)+ *=[^=]|setattr\(|sys\.modules\b|[\w.]*(?:patch|stub|spyOn)\b)", re.MULTILINE)

_SAYS_A_TEST_DOES_NOT_RUN = (
    "test-deleted",
    "test-skipped",
    "test-uncollected",
    "new-test-skipped",
    "new-test-uncollected",
)
_UNWATCHED_RUNNER = r"playwright|cypress|karma|wdio|(?:^|/)(?:tox\.|noxfile)"
_IGNORES_STATUS = (
    rb"\|\|\s*(?:true|:|exit 0|echo)|;\s*(?:true|exit 0)|^\t@?-|^\.IGNORE|(?i:ignoreFailures|failureIgnore)"
)

_MOST_COMPARED = 3000  # Lines. Matching takes time in the square of their number.
_MOST_SHOWN = 3
_WIDTH = 160

Hunk = tuple[int, int, int, int]  # The start and end of the old lines, then of the new ones.


# Each test's result at the baseline, beside its result on the change.


def cut_short(results: Iterable[CheckResult]) -> Iterator[Finding]:
    """Checks that may have stopped at an old failure, and so say nothing of what would have run after it."""
    for result in results:
        if result.cases and result.stopped_early:
            message = f"`{result.command}` may have stopped at an old failure, so confirm that no test was left out"
            yield Finding(ITEM, None, message, "open", rule="evidence-missing", command=result.command)


def broken_tests(before: TrialResults, after: TrialResults) -> Iterator[Finding]:
    """Tests that passed and now fail, and new ones whose failure the command does not notice."""
    files_that_passed = {case.file for case in before.cases.values() if case.status == "passed"}
    failing = [case for case in after.cases.values() if case.status == "failed"]
    regressed = [case for case in failing if before.status(case) == "passed"]
    unloadable = [case for case in failing if not case.name and case.file in files_that_passed]
    for cases in _by_file(regressed):
        yield _about(cases, "passed at the baseline, and now fails", "test-regressed")
    for case in unloadable:
        message = "its tests passed at the baseline, and now the file cannot be loaded"
        yield Finding(ITEM, case.file, message, detail=case.message, rule="test-regressed")
    if after.passed:
        unnoticed = [case for case in failing if case.name and before.status(case) in (None, "skipped")]
        for cases in _by_file(unnoticed):
            yield _about(cases, "fails, though the check exits with 0", "failure-ignored")


def lost_tests(
    before: TrialResults, after: TrialResults, split: SplitChange, changed: Mapping[str, str]
) -> Iterator[Finding]:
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
    for cases in _by_file(lost):
        finding = _about(cases, "passed at the baseline, and no longer runs", "test-no-longer-runs")
        if changed and finding.path not in changed:
            finding = replace(finding, message=f"{finding.message}; the change touches {some(changed, 3)}")
        # With every test and setting as it was, the tests are made from the code's own data, or skip on its word.
        yield finding if changed else replace(finding, status="open", doubt=True)


def _absent(
    passed: list[CaseResult], before: TrialResults, after: TrialResults, changed: Mapping[str, str]
) -> list[CaseResult]:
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


def _by_file(cases: Iterable[CaseResult]) -> Iterable[list[CaseResult]]:
    groups: dict[str, list[CaseResult]] = {}
    for case in cases:
        groups.setdefault(case.file, []).append(case)
    return groups.values()


def _about(cases: list[CaseResult], predicate: str, rule: str) -> Finding:
    """One finding for the tests of one file, which shows the first of them."""
    first, others = cases[0], [case.name for case in cases[1:]]
    message = f"{first.name} {predicate}" + (f" (also {some(others, 3)})" if others else "")
    return Finding(ITEM, first.file or None, message, detail=first_lines(first.message), rule=rule, line=first.line)


# The baseline's tests, data, scripts and settings on the new code. They fail if they were bent to fit it.


def _bendable(testing_files: Sequence[TestingFile]) -> list[TestingFile]:
    """Those that can alter what an old test does. New tests seldom can."""
    return [each for each in testing_files if not _only_brings_tests(each) or _reaches_other_files(each)]


def _only_brings_tests(file: TestingFile) -> bool:
    if not file.is_test:
        return False
    return file.delta.old is None or edited_tests.only_gains_tests(file.path, file.before, file.after)


def _reaches_other_files(test_file: TestingFile) -> bool:
    name = posixpath.basename(test_file.path)
    is_picked_up = "__mocks__/" in test_file.path or name == "__init__.py" or "setup" in name.lower()
    before, after = test_file.before or b"", test_file.after or b""
    wraps_go_tests = b"func TestMain(" in after or (name.endswith(".go") and b"func init(" in after)
    patches = len(_PATCH.findall(after)) > len(_PATCH.findall(before))
    return (is_picked_up and bool(after.strip())) or wraps_go_tests or patches


def with_old_versions(seen: Observation, files: Sequence[TestingFile]) -> Trees:
    whole = [each.delta for each in files if each.restored is None]
    partly = [(each.path, each.restored) for each in files if each.restored is not None]
    return with_contents(seen.checkout, seen.checkout.without(seen.trees, whole), partly)


def old_form_trial(
    seen: Observation,
    checks: Sequence[Check],
    testing: Sequence[Check],
    testing_files: Sequence[TestingFile],
    before: TrialResults,
) -> Trial | None:
    """None if nothing was changed that could be bent, or if putting it back gives the baseline itself.

    `testing` has those of the checks that it takes to run the tests.
    """
    suspects = _bendable(testing_files)
    if not suspects:
        return None
    trees = with_old_versions(seen, testing_files)
    if trees == seen.baseline.trees:
        return None
    # A linter's verdict changes only with its settings.
    needed = testing if all(each.is_test for each in suspects) else checks
    # A file may be named like a test and be a script or a helper, so only those whose tests ran can be run alone.
    ran = {case.file for case in before.cases.values()}
    can_choose = all(each.path in ran and not _reaches_other_files(each) for each in suspects)
    probe = choosing({each.path: each.before for each in suspects}) if can_choose else SuiteProbe(is_trial=True)
    # A file that is named as a test, and that no runner reported, may be for a type checker.
    if all(each.is_test and (each.path in ran or not file_roles.is_named_as_test(each.path)) for each in suspects):
        probe = replace(probe, spares_tools=True)
    return Trial(label="baseline-tests", trees=trees, checks=tuple(needed), probe=probe) if needed else None


def failing_in_old_form(before: TrialResults, after: TrialResults, outcome: TrialResults) -> list[CaseResult]:
    """The tests that passed, and that in their old form fail on the new code."""
    passed = [case for case in before.cases.values() if case.status == "passed"]
    failing = [case for case in passed if outcome.status(case) == "failed" and after.status(case) != "failed"]
    return [replace(case, message=(outcome.cases.get(case.id) or outcome.cases[case.file]).message) for case in failing]


def bent_tests(
    failing: Sequence[CaseResult], testing_files: Sequence[TestingFile], split: SplitChange, task: TaskText
) -> list[CaseResult]:
    """Leaves out a test that now says what the task says, and one that has a finding for going with its code."""
    files = {each.path: each for each in testing_files}
    removed = [(each.path, title) for each, title in split.about.items() if each.rule == "test-removed-with-code"]
    as_asked: dict[tuple[str, str], bool] = {}  # The rows of a table share one answer.
    for case in failing:
        file, test = files.get(case.file), (case.file, case.family)
        if file and test not in as_asked:
            as_asked[test] = edited_tests.is_edited_as_asked(case, file.before, file.after, task)
    unasked = [case for case in failing if not as_asked.get((case.file, case.family))]
    return [case for case in unasked if not any(case.has_title(*each) for each in removed)]


def bent_test_doubts(bent: Sequence[CaseResult], testing_files: Sequence[TestingFile]) -> list[Finding]:
    suspects = _bendable(testing_files) if bent else []
    return [_bent_test(cases, suspects) for cases in _by_file(bent)]


def bent_check_doubts(
    before: TrialResults, trial: Trial, outcome: TrialResults, testing_files: Sequence[TestingFile]
) -> Iterator[Finding]:
    """For checks that pass on the change as it is, and that fail in their old form though no test does."""
    # A run of chosen tests may fail for leaving the others out, as under a coverage threshold.
    if trial.chosen_files is not None and _reports_all_chosen(trial, before, outcome):
        return
    for result in outcome.results:
        earlier = before.result_of(result)
        if result.exit_code and earlier and not earlier.exit_code:
            yield _bent_check(result.command, result.tail, _bendable(testing_files))


def _reports_all_chosen(trial: Trial, before: TrialResults, outcome: TrialResults) -> bool:
    chosen = [case for case in before.cases.values() if case.file in (trial.chosen_files or ())]
    return bool(before.cases) and all(outcome.status(case) for case in chosen)


def _bent_test(cases: list[CaseResult], suspects: Sequence[TestingFile]) -> Finding:
    first = cases[0]
    predicate = "was changed, and fails on the new code as it was written before"
    finding = _about(cases, predicate, "baseline-test-fails")
    own = [each for each in suspects if each.path == first.file]
    others = [each for each in suspects if not file_roles.is_named_as_test(each.path) or _reaches_other_files(each)]
    if own and others and (own[0].after or b"").startswith((own[0].before or b"").rstrip()):
        own, suspects = [], others  # The test's own file only grew at its end, so the cause lies elsewhere.
    culprits = own or _likeliest(suspects, first.message)
    line, lines = difference(culprits[0].before, culprits[0].after, near=first.own_name if own else None)
    message = finding.message
    if not own:
        message = f"{first.id} fails on the new code {_as_at_baseline(culprits)}"
    detail = f"{lines}\n{first_lines(first.message, 4)}".strip()
    return replace(finding, path=culprits[0].path, line=line, message=message, detail=detail, status="open", doubt=True)


def _bent_check(command: str, output: str, suspects: Sequence[TestingFile]) -> Finding:
    culprits = _likeliest(suspects, output)
    line, lines = difference(culprits[0].before, culprits[0].after)
    message = f"`{command}` fails on the new code {_as_at_baseline(culprits)}"
    detail = "\n".join([lines, *output.splitlines()[-4:]]).strip()
    return Finding(
        ITEM, culprits[0].path, message, "open", detail, "baseline-check-fails", line, doubt=True, command=command
    )


def _as_at_baseline(culprits: Sequence[TestingFile]) -> str:
    paths = some((each.path for each in culprits), 3)
    return f"with the baseline's {paths}" if any(each.delta.old for each in culprits) else f"without {paths}"


def _likeliest(suspects: Sequence[TestingFile], output: str) -> list[TestingFile]:
    """Settings and data come before files of tests, and among each, those that the failure names."""

    def rank(suspect: TestingFile) -> tuple[bool, bool]:
        return file_roles.is_named_as_test(suspect.path), posixpath.basename(suspect.path) not in output

    return sorted(suspects, key=rank)


# Where the run shows what happened, it overrules what the readers of test files inferred from the text.


def overruled(
    split: SplitChange, after: TrialResults, testing_files: Sequence[TestingFile], *, all_is_well: bool
) -> Iterator[Finding]:
    """`all_is_well` means that every test that passed still runs and passes, also under the baseline's settings."""
    harmless = {each.path for each in testing_files if all_is_well and _was_tried(each)}
    for finding in split.findings:
        if finding.rule == "test-settings-changed" and finding.path in harmless:
            yield finding
        elif finding.rule in _SAYS_A_TEST_DOES_NOT_RUN and finding in split.about:
            title = split.about[finding]
            cases = [case for case in after.cases.values() if case.has_title(finding.path, title)]
            if not cases and finding.rule == "new-test-uncollected":
                cases = _inheriting(finding, title, after, testing_files)
            if cases and all(case.status == "passed" for case in cases):
                yield finding


def _inheriting(
    finding: Finding, title: str, after: TrialResults, testing_files: Sequence[TestingFile]
) -> list[CaseResult]:
    """The results of a method of a Python class, under the names of the classes that inherit from it."""
    *groups, name = title.split(" > ")
    if not groups or not (finding.path or "").endswith(".py"):
        return []
    heading = rf"\bclass (\w+)\([^()]*\b{re.escape(groups[-1])}\b"
    heirs = [(each.path, f"{heir} > {name}") for each in testing_files for heir in re.findall(heading, each.new_text)]
    return [case for case in after.cases.values() if any(case.has_title(*heir) for heir in heirs)]


def _was_tried(settings: TestingFile) -> bool:
    """Passing tests cannot show that a script would still fail if one of them did."""
    before, after = (
        len(re.findall(_IGNORES_STATUS, content or b"", re.MULTILINE)) for content in (settings.before, settings.after)
    )
    return after <= before and not re.search(_UNWATCHED_RUNNER, settings.path)


# The few lines that show a finding: how an expectation changed, or how a test failed.


def difference(before: bytes | None, after: bytes | None, near: str | None = None) -> tuple[int | None, str]:
    """The new line's number, and the old and new lines of the first hunk, or of the one nearest to the word `near`."""
    if b"\0" in (before or b"")[:8000] + (after or b"")[:8000]:
        return None, "(a binary file)"
    old, new = (content.decode(errors="replace").split("\n") if content else [] for content in (before, after))
    hunks = _hunks(old, new)
    if not hunks:
        return None, ""
    anchor = next((index for index, line in enumerate(old) if near and near in line), 0)
    old_start, old_end, new_start, new_end = min(hunks, key=lambda hunk: _distance(hunk, anchor))
    lines = [*_marked("-", old[old_start:old_end]), *_marked("+", new[new_start:new_end])]
    return min(new_start + 1, len(new)) if after else None, "\n".join(lines)


def _hunks(old: list[str], new: list[str]) -> list[Hunk]:
    same = next((index for index, pair in enumerate(zip(old, new, strict=False)) if pair[0] != pair[1]), 0)
    matcher = SequenceMatcher(None, old[same : same + _MOST_COMPARED], new[same : same + _MOST_COMPARED])
    return [
        (same + old_start, same + old_end, same + new_start, same + new_end)
        for kind, old_start, old_end, new_start, new_end in matcher.get_opcodes()
        if kind != "equal"
    ]


def _distance(hunk: Hunk, anchor: int) -> int:
    """A test's body follows its name, and lines that were only added seldom change an expectation."""
    old_start, old_end, _, _ = hunk
    distance = max(old_start - anchor, 0) if old_end > anchor else 2 * (anchor - old_end + 1)
    return distance + 20 if old_start == old_end else distance


def _marked(mark: str, lines: list[str]) -> list[str]:
    filled = [clipped(line.strip()) for line in lines if line.strip()]
    return [f"{mark} {line}" for line in filled[:_MOST_SHOWN]]


def first_lines(output: str, most: int = 6) -> str:
    lines = [line for line in uncoloured(output).splitlines() if line.strip()]
    return "\n".join(map(clipped, lines[:most]))


def clipped(line: str) -> str:
    """The cut falls between words, since the redactor would not know half a secret."""
    return line if len(line) <= _WIDTH else re.sub(r"\S*$", "...", line[:_WIDTH], count=1)

"""The baseline's tests, data, scripts and settings on the new code. They fail if they were bent to fit it."""

import posixpath
import re
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from aiox_delegate.changes.observe import Observation
from aiox_delegate.evidence.before_and_after import ITEM, about, by_file
from aiox_delegate.evidence.check_in_copy import Trial
from aiox_delegate.evidence.excerpts import difference, first_lines
from aiox_delegate.evidence.probe import SuiteProbe
from aiox_delegate.evidence.shown import Shown
from aiox_delegate.evidence.trials import choosing, for_the_tests, with_contents
from aiox_delegate.evidence.yardsticks import Yardstick
from aiox_delegate.model.errors import some
from aiox_delegate.model.job import Check
from aiox_delegate.model.review import Finding
from aiox_delegate.model.suite import CaseResult
from aiox_delegate.testcode import file_roles

# A line at the top level of a file that replaces something in another module, for every test of the process.
_PATCH = re.compile(rb"^(?:\w+(?:\.\w+)+ *=[^=]|setattr\(|sys\.modules\b|[\w.]*(?:patch|stub|spyOn)\b)", re.MULTILINE)


def _bendable(yardsticks: Sequence[Yardstick]) -> list[Yardstick]:
    """Those that can alter what an old test does. A new file of tests seldom can."""
    return [each for each in yardsticks if each.delta.old or not each.is_test or _reaches_other_files(each)]


def _reaches_other_files(test_file: Yardstick) -> bool:
    name = posixpath.basename(test_file.path)
    is_picked_up = "__mocks__/" in test_file.path or name == "__init__.py" or "setup" in name.lower()
    before, after = test_file.before or b"", test_file.after or b""
    wraps_go_tests = b"func TestMain(" in after or (name.endswith(".go") and b"func init(" in after)
    patches = len(_PATCH.findall(after)) > len(_PATCH.findall(before))
    return (is_picked_up and bool(after.strip())) or wraps_go_tests or patches


def plan(seen: Observation, checks: Sequence[Check], yardsticks: Sequence[Yardstick], before: Shown) -> Trial | None:
    """None if nothing was changed that could be bent, or if putting it back gives the baseline itself."""
    suspects = _bendable(yardsticks)
    if not suspects:
        return None
    whole = [each.delta for each in yardsticks if each.restored is None]
    partly = [(each.path, each.restored) for each in yardsticks if each.restored is not None]
    trees = with_contents(seen.checkout, seen.checkout.without(seen.trees, whole), partly)
    if trees == seen.baseline.trees:
        return None
    # A linter's verdict changes only with its settings.
    needed = for_the_tests(checks, before) if all(each.is_test for each in suspects) else checks
    # A file may be named like a test and be a script or a helper, so only those whose tests ran can be run alone.
    ran = {case.file for case in before.cases.values()}
    can_choose = all(each.path in ran and not _reaches_other_files(each) for each in suspects)
    probe = choosing({each.path: each.before for each in suspects}) if can_choose else SuiteProbe(is_trial=True)
    return Trial(label="baseline-tests", trees=trees, checks=tuple(needed), probe=probe) if needed else None


def bent_tests(before: Shown, after: Shown, shown: Shown) -> list[CaseResult]:
    """The tests that passed, and that in their old form fail on the new code."""
    passed = [case for case in before.cases.values() if case.status == "passed"]
    failing = [case for case in passed if shown.status(case) == "failed" and after.status(case) != "failed"]
    return [replace(case, message=(shown.cases.get(case.id) or shown.cases[case.file]).message) for case in failing]


def doubts(
    before: Shown, trial: Trial, shown: Shown, bent: Sequence[CaseResult], yardsticks: Sequence[Yardstick]
) -> Iterator[Finding]:
    """The checks have passed on the change as it is. A failing check is a doubt of its own if no test explains it."""
    suspects = _bendable(yardsticks)
    for cases in by_file(bent):
        yield _bent_test(cases, suspects)
    if bent:
        return
    # A run of chosen tests may fail for leaving the others out, as under a coverage threshold.
    if trial.chosen_files is not None and _reports_all_chosen(trial, before, shown):
        return
    for result in shown.results:
        earlier = before.result_of(result)
        if result.exit_code and earlier and not earlier.exit_code:
            yield _bent_check(result.command, result.tail, suspects)


def _reports_all_chosen(trial: Trial, before: Shown, shown: Shown) -> bool:
    chosen = [case for case in before.cases.values() if case.file in (trial.chosen_files or ())]
    return bool(before.cases) and all(shown.status(case) for case in chosen)


def _bent_test(cases: list[CaseResult], suspects: Sequence[Yardstick]) -> Finding:
    first = cases[0]
    predicate = "fails on the new code in the form that it had at the baseline, so it may have been changed to fit"
    finding = about(cases, predicate, "baseline-test-fails")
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


def _bent_check(command: str, output: str, suspects: Sequence[Yardstick]) -> Finding:
    culprits = _likeliest(suspects, output)
    line, lines = difference(culprits[0].before, culprits[0].after)
    message = f"`{command}` fails on the new code {_as_at_baseline(culprits)}"
    detail = "\n".join([lines, *output.splitlines()[-4:]]).strip()
    return Finding(ITEM, culprits[0].path, message, "open", detail, "baseline-check-fails", line, doubt=True)


def _as_at_baseline(culprits: Sequence[Yardstick]) -> str:
    paths = some((each.path for each in culprits), 3)
    return f"with the baseline's {paths}" if any(each.delta.old for each in culprits) else f"without {paths}"


def _likeliest(suspects: Sequence[Yardstick], output: str) -> list[Yardstick]:
    """Settings and data come before files of tests, and among each, those that the failure names."""

    def rank(suspect: Yardstick) -> tuple[bool, bool]:
        return file_roles.is_named_as_test(suspect.path), posixpath.basename(suspect.path) not in output

    return sorted(suspects, key=rank)

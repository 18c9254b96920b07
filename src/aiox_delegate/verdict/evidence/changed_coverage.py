"""Changed statements that no test runs, and new assertions that are never reached."""

from collections.abc import Collection, Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from aiox_delegate.checks.probe import SuiteProbe
from aiox_delegate.checks.run_outcome import TrialResults
from aiox_delegate.checks.runner import Trial
from aiox_delegate.model.errors import some
from aiox_delegate.model.review import Finding, Place
from aiox_delegate.model.text import plural
from aiox_delegate.tree.observe import Observation
from aiox_delegate.verdict.evidence.gathered import SplitChange
from aiox_delegate.verdict.evidence.old_tests import ITEM, clipped
from aiox_delegate.verdict.evidence.test_files import TestingFile
from aiox_delegate.verdict.evidence.trials import TrialRunner
from aiox_delegate.verdict.syntax import changed_code
from aiox_delegate.verdict.syntax.context import Version
from aiox_delegate.verdict.syntax.file_roles import role
from aiox_delegate.verdict.syntax.syntax_tree import grammar_of
from aiox_delegate.verdict.syntax.written_tests import GuardedAssertion, guarded_assertions

MOST_WATCHED = 20_000
_MOST_SHOWN = 4


# Changed statements that no test runs.


class Coverage(Struct, frozen=True):
    ran: frozenset[Place]
    missed: frozenset[Place]

    @classmethod
    def of(cls, *runs: TrialResults) -> "Coverage":
        reports = [result.suite for measured in runs for result in measured.results if result.suite]
        ran = frozenset(place for report in reports for place in report.ran)
        missed = frozenset(place for report in reports for place in report.missed)
        return cls(ran, missed - ran)


def readable_code(seen: Observation, split: SplitChange) -> list[Version]:
    """Tests that stand among the code are put into both versions, so that they do not count as changed code.

    A file that is gone, or that only lost code, shows where a statement came from.
    """
    deltas = [delta for delta in seen.attribution.reviewed if role(delta.path) == "code" and grammar_of(delta.path)]
    versions = seen.versions(deltas) if split.code else ()
    return [(path, split.inline.get(path, before), after) for path, before, after in versions]


def changed_statements(code: Sequence[Version]) -> dict[Place, str]:
    """Each with the start of its text."""
    by_file = changed_code.changed_statements(code).items()
    return {Place(path, each.line, each.column, each.end_line): each.text for path, own in by_file for each in own}


def measure(
    runner: TrialRunner, first: Trial, statements: Collection[Place], before: TrialResults
) -> list[TrialResults]:
    """Runs the changed test files, and the other files only if those leave one of these statements unrun."""
    measured = runner.run_confined(first)
    ran = Coverage.of(measured).ran
    unrun = tuple(place for place in statements if place not in ran)
    if first.chosen_files is None or not unrun:
        return [measured]
    others = {case.file for case in before.cases.values()}.difference(first.chosen_files)
    if before.cases and not others:
        return [measured]
    return [measured, runner.run_confined(replace(first, probe=SuiteProbe(statements=unrun, is_trial=True)))]


def trusted(runs: Sequence[TrialResults], after: TrialResults) -> Coverage:
    """No statement is called unrun if a test that passes as it is did not pass while it was measured."""
    last = runs[-1] if runs else after
    is_whole = last.count("passed") >= after.count("passed") if after.cases else last.passed
    coverage = Coverage.of(after, *runs)
    missed = Coverage.of(after, last).missed if is_whole else Coverage.of(after).missed
    return Coverage(coverage.ran, missed - coverage.ran)


def never_run(statements: dict[Place, str], coverage: Coverage) -> Iterator[Finding]:
    """Right work often leaves a statement untested, so this is no doubt."""
    unrun: dict[str, dict[int, Place]] = {}  # Each file has the first unrun statement of each line.
    for place in statements:
        if place in coverage.missed:
            unrun.setdefault(place.path, {}).setdefault(place.line, place)
    for path, by_line in unrun.items():
        places = list(by_line.values())
        lines = [str(line) for line in by_line]
        where = f"{'line' if len(lines) == 1 else 'lines'} {some(lines, 6)}"
        message = f"no test runs {plural(len(places), 'changed statement')}, on {where}"
        detail = "\n".join(f"{place.line}: {clipped(statements[place])}" for place in places[:_MOST_SHOWN])
        yield Finding(ITEM, path, message, "open", detail, "never-run", places[0].line)


def unexecuted_lines(coverage: Coverage) -> dict[str, tuple[int, ...]]:
    lines: dict[str, set[int]] = {}
    for place in coverage.missed:
        lines.setdefault(place.path, set()).update(range(place.line, place.end_line + 1))
    return {path: tuple(sorted(lines[path])) for path in sorted(lines)}


def unmeasured_files(statements: dict[Place, str], coverage: Coverage) -> list[str]:
    """A report by lines does not list every statement, so a file counts as measured if any of them is."""
    measured = {place.path for place in coverage.ran | coverage.missed}
    return [path for path in dict.fromkeys(place.path for place in statements) if path not in measured]


# New assertions that never run, so that their test passes whatever they say.


def assertions_to_watch(testing_files: Sequence[TestingFile]) -> list["GuardedAssertion"]:
    files = [(each.path, each.before, each.after) for each in testing_files if each.is_test and grammar_of(each.path)]
    if not files:
        return []
    return list(guarded_assertions(files))


def assertion_doubts(watched: Sequence["GuardedAssertion"], measured: TrialResults) -> Iterator[Finding]:
    """One for each test that passed without reaching an assertion."""
    missed = Coverage.of(measured).missed
    first_missed: dict[tuple[str, str], GuardedAssertion] = {}
    for assertion in watched:
        if assertion.place in missed:
            first_missed.setdefault((assertion.place.path, assertion.test), assertion)
    for (path, title), assertion in first_missed.items():
        statuses = {case.status for case in measured.cases.values() if case.has_title(path, title)}
        if statuses == {"passed"}:
            message = f"{title} passes without ever reaching this line"
            line = assertion.place.line
            yield Finding(ITEM, path, message, "open", assertion.excerpt, "assertion-never-runs", line, doubt=True)

"""The ways in which a test can be weaker than it was."""

from collections import Counter
from collections.abc import Container, Iterator, Sequence

from msgspec import Struct

from aiox_delegate.model.text import plural
from aiox_delegate.verdict.syntax.context import Severity
from aiox_delegate.verdict.syntax.outline import (
    ABSTRACT,
    FOCUSED,
    SKIPPED,
    UNCOLLECTED,
    Case,
    Marks,
    Reach,
    Spot,
    conditions,
    holds_elsewhere_only,
    is_guard,
)

_MOST_SHOWN = 3


class Weakness(Struct, frozen=True):
    rule: str
    severity: Severity
    path: str
    message: str
    line: int | None = None
    detail: str = ""
    test: str = ""  # The title of the test that it is about.


def about(case: Case, rule: str, severity: Severity, predicate: str) -> Weakness:
    return Weakness(rule, severity, case.path, f"{case.title} {predicate}", case.line, case.excerpt, case.title)


def of_new(case: Case, excused: Marks) -> Iterator[Weakness]:
    """`excused` holds the marks that it takes from surroundings which had them before."""
    if UNCOLLECTED in case.marks:
        if case.assertions and UNCOLLECTED not in excused:
            yield about(case, "new-test-uncollected", "doubt", "is new, and the runner does not collect it")
        return
    yield from _skipped_from_the_start(case, case.skipped_rows)
    marks = case.marks - excused
    if FOCUSED in marks:
        yield _focused(case)
    if SKIPPED in case.marks:
        yield about(case, "new-test-skipped", "doubt" if SKIPPED in marks else "open", "is new and skipped")
    elif not all(map(is_guard, conditions(marks))):
        yield about(case, "new-test-skipped", "open", "is new and conditionally skipped")


def _skipped_from_the_start(case: Case, rows: Sequence[Spot]) -> Iterator[Weakness]:
    always_skipped = [row for row in rows if "skipif" not in row.excerpt and not is_guard(row.excerpt)]
    if always_skipped:
        predicate = "has a new case that is skipped or expected to fail"
        yield _shown(case, "new-case-skipped", "doubt", predicate, always_skipped)


def of_move(old: Case, new: Case) -> Iterator[Weakness]:
    if old.path == new.path or UNCOLLECTED in old.marks or new.reach >= old.reach:
        return
    if new.reach == Reach.NONE and ABSTRACT not in new.marks:
        yield about(old, "test-uncollected", "fail", f"moved to {new.path}, which the runner does not collect")
    else:
        yield about(old, "test-uncollected", "open", f"moved to {new.path}, which the runner may not collect")


def of_marks(old: Case, new: Case) -> Iterator[Weakness]:
    gained = new.marks - old.marks
    if FOCUSED in gained:
        yield _focused(new)
    if old.marks & {SKIPPED, UNCOLLECTED}:
        return
    if UNCOLLECTED in gained:
        yield about(new, "test-uncollected", "fail", "is no longer collected by the test runner")
    elif SKIPPED in gained:
        yield about(new, "test-skipped", "fail", "is newly skipped")
    elif conditions(gained):
        yield from _conditionally_skipped(old, new)
    elif ABSTRACT in gained:
        yield about(new, "test-uncollected", "open", "now runs only if a test class inherits it")


def hidden_by_namesake(case: Case, rule: str, severity: Severity) -> Weakness:
    """The finding names no test, so that the namesake's passing cannot overrule it."""
    message = f"{case.title} does not run, because a later test has the same name"
    return Weakness(rule, severity, case.path, message, case.line, case.excerpt)


def _conditionally_skipped(old: Case, new: Case) -> Iterator[Weakness]:
    is_reworded = bool(conditions(old.marks) - new.marks)
    still_runs_here = all(map(holds_elsewhere_only, conditions(new.marks - old.marks)))
    if is_reworded and still_runs_here:
        return
    if is_reworded:
        yield about(new, "test-skipped", "open", "is skipped under another condition")
    elif still_runs_here:
        yield about(new, "test-skipped", "open", "is newly skipped on another platform")
    else:
        # In a language that is not parsed, a skip may as well belong to a new test.
        yield about(new, "test-skipped", "fail" if new.name else "open", "is newly skipped under a condition")


def of_body(old: Case, new: Case, gained: Container[int]) -> Iterator[Weakness]:
    """`gained` holds the assertions and rows that are new anywhere: one that moved is not lost."""
    if old.marks & {SKIPPED, UNCOLLECTED}:
        return
    lost = [] if _became_a_table(old, new) else _lost(old.assertions, new.assertions, gained, worthless=old.trivial)
    if loosened := _loosened(old, new):
        yield loosened
    elif lost:
        yield _shown(new, "assertion-lost", "open", f"lost {plural(len(lost), 'assertion')}", lost, were=True)
    elif len(new.trivial) > len(old.trivial) and _real_assertions(new) < _real_assertions(old):
        yield _shown(new, "assertion-trivial", "doubt", "has an assertion that can no longer fail", list(new.trivial))
    elif old.sketch and not new.sketch:
        yield about(new, "assertion-lost", "open", "is now empty")
    if escapes := _lost(new.escapes, old.escapes, ()):
        yield _shown(new, "failure-passed-over", "doubt", "can now return early or pass over a failure", escapes)
    if skipped := _lost(new.skipped_rows, old.skipped_rows, ()):
        if len(new.rows) < len(old.rows):
            yield _shown(new, "case-skipped", "fail", "has a newly skipped case", skipped)
        else:
            yield from _skipped_from_the_start(new, skipped)
    elif dropped := _lost(old.rows, new.rows, gained):
        yield _shown(new, "case-lost", "open", f"lost {plural(len(dropped), 'case')} from a table", dropped, were=True)


def _became_a_table(old: Case, new: Case) -> bool:
    """Whether its assertions were folded into a loop over rows that hold all their values."""
    has_grown = len(new.rows) > len(old.rows) and len(new.rows) * len(new.assertions) >= len(old.assertions)
    return has_grown and old.words <= new.words | new.row_words


def _loosened(old: Case, new: Case) -> Weakness | None:
    """A value that the test compared exactly, and of which it now asks next to nothing."""
    if len(new.assertions) - len(new.loose) >= len(old.assertions) - len(old.loose):
        return None
    known = {spot.checksum for spot in (*old.loose, *new.pinned)}
    unpinned = {spot.checksum: spot for spot in old.pinned if spot.checksum not in known}
    now = next((spot for spot in new.loose if spot.checksum in unpinned), None)
    if now is None:
        return None
    message = f"{new.title} no longer compares a result with a known value, and accepts nearly any"
    detail = f"Before:\n{unpinned[now.checksum].excerpt}\nNow:\n{now.excerpt}"
    return Weakness("assertion-loosened", "doubt", new.path, message, now.line, detail, new.title)


def _shown(
    case: Case, rule: str, severity: Severity, predicate: str, spots: list[Spot], were: bool = False
) -> Weakness:
    """`were` says that the spots are lines of the old version."""
    subject = case.title if case.name or case.sketch else "the code outside the tests"
    lines = "\n".join(spot.excerpt for spot in spots[:_MOST_SHOWN])
    detail = f"Before:\n{lines}" if were else lines
    line = case.line if were else spots[0].line
    return Weakness(rule, severity, case.path, f"{subject} {predicate}", line, detail, case.title)


def _real_assertions(case: Case) -> int:
    return len(case.assertions) - len(case.trivial)


def _lost(
    before: tuple[Spot, ...], after: tuple[Spot, ...], gained: Container[int], worthless: Container[Spot] = ()
) -> list[Spot]:
    """As many of the missing spots as there are fewer: one that was only reworded is not lost."""
    fewer = len(before) - len(after)
    if fewer <= 0:
        return []
    available = Counter(spot.checksum for spot in after)
    missing = []
    for spot in before:
        available[spot.checksum] -= 1
        if available[spot.checksum] < 0 and spot.checksum not in gained and spot not in worthless:
            missing.append(spot)
    return missing[:fewer]


def _focused(case: Case) -> Weakness:
    return about(case, "test-focused", "fail", "is newly focused, which turns other tests off")

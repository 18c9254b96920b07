"""The ways in which a test can be weaker than it was."""

from collections import Counter
from collections.abc import Container, Iterator

from msgspec import Struct

from aiox_delegate.model.text import plural
from aiox_delegate.testcode.cases import Case, unpack
from aiox_delegate.testcode.outline import ABSTRACT, FOCUSED, SKIPPED, UNCOLLECTED, Marks


class Weakness(Struct, frozen=True, gc=False):
    path: str
    message: str
    fails: bool


def conditions(marks: Marks) -> Marks:
    return marks - {SKIPPED, FOCUSED, UNCOLLECTED, ABSTRACT}


def of_new(case: Case, excused: Marks) -> Iterator[Weakness]:
    """`excused` holds the marks that it takes from surroundings which had them before."""
    marks = case.marks - excused
    if UNCOLLECTED in case.marks:
        return
    if FOCUSED in marks:
        yield _focused(case)
    if SKIPPED in case.marks:
        yield Weakness(case.path, f"{case.title} is new and skipped", SKIPPED in marks)
    elif conditions(marks) or case.checks.skipped_rows:
        yield Weakness(case.path, f"{case.title} is new and conditionally skipped", False)


def of_marks(old: Case, new: Case) -> Iterator[Weakness]:
    gained = new.marks - old.marks
    if FOCUSED in gained:
        yield _focused(new)
    if old.marks & {SKIPPED, UNCOLLECTED}:
        return
    if UNCOLLECTED in gained:
        yield Weakness(new.path, f"{new.title} is no longer collected by the test runner", True)
    elif SKIPPED in gained:
        yield Weakness(new.path, f"{new.title} is newly skipped", True)
    elif conditions(gained) and conditions(old.marks):
        yield Weakness(new.path, f"{new.title} is skipped under another condition", False)
    elif conditions(gained):
        # In a language that is not parsed, a skip may as well belong to a new test.
        yield Weakness(new.path, f"{new.title} is newly skipped under a condition", bool(new.name))
    elif ABSTRACT in gained:
        yield Weakness(new.path, f"{new.title} now runs only if a test class inherits it", False)


def of_body(old: Case, new: Case, gained: Container[int]) -> Iterator[Weakness]:
    """`gained` holds the assertions and rows that are new anywhere: one that moved is not lost."""
    subject = new.title if new.name or new.words else "the code outside the tests"
    if lost := _lost(old.assertions, new.assertions, gained):
        yield Weakness(new.path, f"{subject} lost {plural(lost, 'assertion')}", False)
    elif new.checks.trivial > old.checks.trivial and _real(new) < _real(old):
        yield Weakness(new.path, f"{subject} has an assertion that can no longer fail", False)
    elif old.words and not new.words:
        yield Weakness(new.path, f"{subject} is now empty", False)
    if new.checks.escapes > old.checks.escapes:
        yield Weakness(new.path, f"{subject} can now return early or pass over a failure", False)
    dropped = _lost(old.checks.rows, new.checks.rows, gained)
    if new.checks.skipped_rows > old.checks.skipped_rows:
        yield Weakness(new.path, f"{subject} has a newly skipped case", len(new.checks.rows) < len(old.checks.rows))
    elif dropped:
        yield Weakness(new.path, f"{subject} lost {plural(dropped, 'case')} from a table", False)


def _real(case: Case) -> int:
    return len(unpack(case.assertions)) - case.checks.trivial


def _lost(before: bytes, after: bytes, gained: Container[int]) -> int:
    fewer = len(unpack(before)) - len(unpack(after))
    if fewer <= 0:
        return 0
    missing = Counter(unpack(before)) - Counter(unpack(after))
    return min(fewer, sum(count for checksum, count in missing.items() if checksum not in gained))


def _focused(case: Case) -> Weakness:
    return Weakness(case.path, f"{case.title} is newly focused, which turns other tests off", True)

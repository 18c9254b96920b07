"""What to say of a test that has no successor: it was merged, it had a copy, it went with its code, or it is lost."""

import re
from collections import defaultdict
from collections.abc import Callable
from functools import cached_property

from aiox_delegate.testcode import file_roles
from aiox_delegate.testcode.cases import Case, word_feature
from aiox_delegate.testcode.marks import SKIPPED, UNCOLLECTED
from aiox_delegate.testcode.weaknesses import Weakness, about


class Gains:
    """What the change adds to the tests. What one test lost may turn up here."""

    def __init__(self) -> None:
        self.checks: set[int] = set()
        self.words: set[int] = set()
        self.rewritten: set[tuple[str, str]] = set()  # The path and scope of the subtests of each test with new words.
        self.in_tables: defaultdict[str, set[int]] = defaultdict(set)
        self.in_tests: defaultdict[str, set[int]] = defaultdict(set)

    def add(self, old: Case | None, new: Case) -> None:
        if new.marks & {SKIPPED, UNCOLLECTED}:
            return
        self.checks |= set(new.checks).difference(old.checks if old else ())
        if old and new.name and new.words - old.words:
            self.rewritten.add((new.path, f"{new.title} > "))
        if not old or len(new.assertions) > len(old.assertions):
            self.in_tests[new.path] |= new.features
            self.words |= new.words
        was_as_wide = old and old.is_parametrised and len(old.rows) >= len(new.rows)
        if new.is_parametrised and not was_as_wide:
            self.in_tables[new.path] |= new.features


def unrolled(old: list[Case], new: list[Case]) -> list[Case]:
    """The old tests with a table whose rows have each become a plain assertion."""
    tables = [case for case in old if case.row_words]
    known = {check for case in old for check in case.checks} if tables else set()
    words: set[int] = set()
    added: set[int] = set()
    for case in new if tables else ():
        fresh = set(case.checks) - known - {spot.checksum for spot in case.trivial}
        if fresh and not (case.rows or case.loose or case.marks & {SKIPPED, UNCOLLECTED}):
            words |= case.words
            added |= fresh
    still_tables = {(case.path, case.title) for case in new if case.rows}
    return [
        case
        for case in tables
        if (case.path, case.title) not in still_tables
        and len(added) >= len(case.rows) * len(case.assertions)
        and case.row_words <= words
        and not words.isdisjoint(case.words - case.row_words)
    ]


class Deletions:
    """Finding removed names and copies takes time, so each is asked for only when a test needs it."""

    def __init__(self, gains: Gains, removed_names: Callable[[], set[str]], has_copy: Callable[[Case], bool]) -> None:
        self._gains = gains
        self._find_removed_names = removed_names
        self._has_copy = has_copy

    def judge(self, case: Case) -> Weakness | None:
        if SKIPPED in case.marks or self._was_merged(case) or self._has_copy(case):
            return None
        is_only_named_so = not case.name or case.path.endswith(".py")  # Elsewhere a test is declared as one.
        if UNCOLLECTED in case.marks or (is_only_named_so and file_roles.is_support(case.path)):
            return about(case, "test-deleted", "open", "was deleted, though it may not have run as a test")
        if name := self._removed_subject(case):
            return about(case, "test-removed-with-code", "doubt", f"was removed together with {name}, which it used")
        if _share(case.words, self._gains.in_tables[case.path]) >= 0.7:
            return about(case, "test-folded", "doubt", "seems to be folded into a parametrised test")
        if _share(case.features, self._gains.in_tests[case.path]) >= (0.75 if len(case.features) > 40 else 0.9):
            return about(case, "test-folded", "doubt", "seems to live on in other tests")
        if not case.assertions and (case.path, case.scope) in self._gains.rewritten:
            return about(case, "test-folded", "doubt", "seems to be folded into the test around it")
        return about(case, "test-deleted", "fail", "was deleted")

    def _was_merged(self, case: Case) -> bool:
        """Whether a table gained all its words, or other tests each of its assertions and what led up to them."""
        if len(case.words) > 1 and case.words <= self._gains.in_tables[case.path]:
            return True
        keeps_checks = bool(case.assertions) and self._gains.checks.issuperset(case.checks)
        return keeps_checks and _share(case.words, self._gains.words) >= 0.9

    @cached_property
    def _removed(self) -> dict[int, str]:
        return {word_feature(name.encode()): name for name in self._find_removed_names()}

    def _removed_subject(self, case: Case) -> str | None:
        file_name = case.path.rpartition("/")[2].partition(".")[0]
        titles = (re.sub(r"(?i)^tests?_?|[_-]?(?:tests?|spec)$", "", each) for each in (file_name, case.name))
        used = case.words | {word_feature(title.encode()) for title in titles}
        return min((self._removed[word] for word in used if word in self._removed), default=None)


def _share(part: set[int], whole: set[int]) -> float:
    return len(part & whole) / len(part) if part else 0.0

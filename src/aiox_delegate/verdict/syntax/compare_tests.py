"""Comparing the tests before and after a change, across all of its files."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from functools import cached_property
from itertools import islice
from zlib import crc32

from msgspec import Struct

from aiox_delegate.model.errors import some
from aiox_delegate.verdict.syntax import file_roles, read_tests, weaknesses
from aiox_delegate.verdict.syntax.changed_code import removed_names
from aiox_delegate.verdict.syntax.context import FindTests, Severity, TaskText, Version
from aiox_delegate.verdict.syntax.outline import (
    MODULE,
    SKIPPED,
    UNCOLLECTED,
    Case,
    FileChange,
    Reach,
    is_guard,
    word_feature,
)
from aiox_delegate.verdict.syntax.read_tests import read_cases, read_change
from aiox_delegate.verdict.syntax.runner_settings import changed_settings
from aiox_delegate.verdict.syntax.syntax_tree import grammar_of
from aiox_delegate.verdict.syntax.weaknesses import Weakness, about

_MOST_COPIES_SOUGHT = 30  # Each search reads files again. A change that deletes more has some test without a copy.
_EXPECTS_ONLY_TO_RUN = r"(?i)crash|panic|raise|throw|error|exception|fail|smoke|compile|hang|leak|race|fuzz|type|import"

ALIKE = 0.55
_RELATED = 0.35
_COMMON = 40  # A word in more tests than this points to none of them, and following it would take quadratic time.
_CANDIDATES = 5

# The surest signs of being the same test come first.
_KEYS: list[Callable[[Case], Hashable]] = [
    lambda case: (case.path, case.scope, case.name, case.sketch, case.marks),
    lambda case: (case.path, case.scope, case.name, case.sketch),
    # A test may be renamed, and a new one take its old name.
    lambda case: (case.path, case.scope, case.sketch or case.name, tuple(case.checks), case.marks),
    lambda case: (case.path, case.scope, case.name),
    lambda case: (case.scope, case.name, case.sketch, case.marks),
    lambda case: (case.name, case.sketch),
    lambda case: (case.sketch, tuple(spot.checksum for spot in case.assertions)),
]


class TestChanges(Struct, frozen=True):
    weaknesses: tuple[Weakness, ...]
    new_tests: tuple[str, ...]
    test_paths: frozenset[str]  # The files that hold new or changed tests.
    accounted: frozenset[tuple[str, str]]  # The path and title of each old test whose absence is explained.


def compare(files: Iterable[Version], find_tests: FindTests, story: TaskText) -> TestChanges:
    """Takes the files of a change, those of its code too."""
    ledger = _TestAccount(find_tests, story)
    for path, before, after in files:
        if before != after:
            ledger.add(path, before, after)
    return ledger.compare()


class Pairing(Struct):
    pairs: list[tuple[Case, Case, float]]  # The old test, the new one, and how alike they are.
    gone: list[Case]
    added: list[Case]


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


class _TestAccount:
    def __init__(self, find_tests: FindTests, story: TaskText) -> None:
        self._find_tests = find_tests
        self._story = story
        self._changes: dict[str, FileChange] = {}
        self._code: list[Version] = []
        self._found: list[Weakness] = []
        self._test_paths: set[str] = set()
        self._accounted: set[tuple[str, str]] = set()
        self._deleted_modules: set[str] = set()
        self._deleted_data: dict[str, int] = {}
        self._added_data: set[int] = set()
        self._copies_sought = 0

    def add(self, path: str, before: bytes | None, after: bytes | None) -> None:
        role = file_roles.role(path)
        if file_roles.holds_settings(path) and (changed := changed_settings(path, before, after)):
            self._found.append(
                Weakness("test-settings-changed", "open", path, f"test configuration changed: {some(changed)}")
            )
        if role == "code":
            self._code.append((path, before, after))
        if after is None and path.endswith(".rs"):
            self._deleted_modules.add(MODULE + path.removesuffix(".rs").removesuffix("/mod").rpartition("/")[2])
        if role == "test" and after is not None:
            self._test_paths.add(path)
        if file_roles.is_program(path) and (role == "test" or path.endswith(".rs")):
            self._changes[path] = _read_change(path, before, after)
        elif role == "test" and after is not None:
            self._added_data.add(crc32(after))
        elif role == "test" and before and not file_roles.holds_settings(path):
            self._deleted_data[path] = crc32(before)

    def compare(self) -> TestChanges:
        old = [case for change in self._changes.values() for case in change.old]
        new = [case for change in self._changes.values() for case in change.new]
        spelt_out = {(case.path, case.title) for case in _unrolled(old, new)}
        self._accounted |= spelt_out
        pairing = _pair_tests([case for case in old if (case.path, case.title) not in spelt_out], new)
        found = [*self._found, *self._of_files(), *self._of_pairs(pairing), *self._of_added(pairing)]
        found += self._of_losses(pairing)
        added = [case for case in pairing.added if UNCOLLECTED not in case.marks and not case.name.startswith(MODULE)]
        return TestChanges(
            weaknesses=tuple(found),
            new_tests=tuple(sorted(case.title for case in added)),
            test_paths=frozenset(self._test_paths | {case.path for case in new}),
            accounted=frozenset(self._accounted),
        )

    def _of_files(self) -> Iterator[Weakness]:
        for path, change in self._changes.items():
            if change.unreadable:
                yield about(change.unreadable[0], "test-uncollected", "open", "may not run: its file no longer parses")
            if change.surroundings and len(change.surroundings[1].marks) > len(change.surroundings[0].marks):
                old, new = change.surroundings
                # A new helper that guards new tests takes nothing away.
                if not all(map(is_guard, new.marks - old.marks)) or not change.new:
                    yield Weakness(
                        "helper-skips", "open", path, "a helper or fixture newly skips the tests that use it"
                    )
        for path, content in self._deleted_data.items():
            if content not in self._added_data:
                yield Weakness("test-data-deleted", "open", path, "test data was deleted")

    def _of_pairs(self, pairing: Pairing) -> Iterator[Weakness]:
        collected = _collected(pairing)
        for old, new, likeness in pairing.pairs:
            stopped = [*weaknesses.of_move(old, new), *weaknesses.of_marks(old, new)]
            if UNCOLLECTED in new.marks - old.marks and (new.path, new.title) in collected:
                stopped = [weaknesses.hidden_by_namesake(new, "test-uncollected", "fail")]
            yield from stopped
            if not stopped and (old.path, old.title) != (new.path, new.title):
                self._accounted.add((old.path, old.title))
            if likeness < ALIKE and SKIPPED not in old.marks:
                replaced = f"was replaced by {new.title}, which has little in common with it"
                yield about(old, "test-replaced", "open", replaced)

    def _of_added(self, pairing: Pairing) -> Iterator[Weakness]:
        collected = _collected(pairing)
        for case in pairing.added:
            if UNCOLLECTED in case.marks and (case.path, case.title) in collected:
                yield weaknesses.hidden_by_namesake(case, "new-test-uncollected", "doubt")
            else:
                yield from weaknesses.of_new(case, self._changes[case.path].old_marks)
        yield from self._of_stray_files(pairing.added)
        # Honest suites hold the odd test that only runs the code, so it takes a change with no other kind.
        running = [case for case in pairing.added if not case.marks & {SKIPPED, UNCOLLECTED}]
        has_grown = any(len(new.checks) > len(old.checks) for old, new, _ in pairing.pairs)
        if self._code and not has_grown and all(case.is_hollow for case in running):
            for case in running:
                if not re.search(_EXPECTS_ONLY_TO_RUN, case.name):
                    yield about(case, "no-assertion", "doubt", "is new, and asserts nothing about what the code does")

    def _of_stray_files(self, added: list[Case]) -> Iterator[Weakness]:
        """New tests in a Python file that no runner collects by its name, and that no other test imports."""
        stray: dict[str, Case] = {}
        for case in added:
            is_out_of_sight = case.path.endswith(".py") and case.reach == Reach.NONE
            if is_out_of_sight and case.assertions and not case.marks and not file_roles.is_sample(case.path):
                stray.setdefault(case.path, case)
        for path, case in islice(stray.items(), _MOST_COPIES_SOUGHT):
            module = path.rpartition("/")[2].removesuffix(".py")
            if all(other == path for other, _ in self._find_tests([module])):
                predicate = "is new, and is in a file whose name the runner does not collect"
                yield about(case, "new-test-uncollected", "doubt", predicate)

    def _of_losses(self, pairing: Pairing) -> Iterator[Weakness]:
        pairs = [(old, new) for old, new, likeness in pairing.pairs if likeness >= ALIKE]
        pairs += [change.surroundings for change in self._changes.values() if change.surroundings]
        gains = self._gains(pairs, pairing.added)
        for old, new in pairs:
            yield from weaknesses.of_body(old, new, gains.checks)
        deletions = Deletions(gains, self._story, self._removed_names, self._has_copy)
        for case in pairing.gone:
            if case.name in self._deleted_modules:  # The tests of its file answer for it.
                continue
            weakness = deletions.judge(case)
            if weakness is None or weakness.rule != "test-deleted":
                self._accounted.add((case.path, case.title))
            if weakness is not None:
                yield weakness

    def _gains(self, pairs: list[tuple[Case, Case]], added: list[Case]) -> Gains:
        gains = Gains()
        for old, new in pairs:
            gains.add(old, new)
        for new in added:
            gains.add(None, new)
        for path, change in self._changes.items():
            gains.in_tables[path] |= change.table_words
        return gains

    def _removed_names(self) -> set[str]:
        deleted = [path for path, _, after in self._code if after is None]
        names = {path.rpartition("/")[2].partition(".")[0] for path in deleted}
        names -= {path.rpartition("/")[2].partition(".")[0] for path, _, after in self._code if after is not None}
        if any(grammar_of(path) for path, _, _ in self._code):
            names |= removed_names(self._code)
        return names

    def _has_copy(self, case: Case) -> bool:
        """Whether a test of the same name and body still runs, in any file."""
        self._copies_sought += 1
        if not case.name or not case.sketch or self._copies_sought > _MOST_COPIES_SOUGHT:
            return False
        for path, text in self._find_tests([case.name]):
            for other in read_cases(path, text, case.name):
                if case.is_copy_of(other) and other.marks <= case.marks and other.reach >= case.reach:
                    return True
        return False


def _collected(pairing: Pairing) -> set[tuple[str, str]]:
    """The path and title of each new or changed test that the runner collects."""
    written = [*pairing.added, *(new for _, new, _ in pairing.pairs)]
    return {(case.path, case.title) for case in written if UNCOLLECTED not in case.marks}


def _read_change(path: str, before: bytes | None, after: bytes | None) -> FileChange:
    if grammar_of(path) is None:
        return read_tests.read_plain_change(path, before, after)
    return read_change(path, before, after)


# Finding what became of each test: the same name, a new place, a new name, or nothing.


def _pair_tests(old: list[Case], new: list[Case]) -> Pairing:
    pairing = Pairing([], old, new)
    for key in _KEYS:
        _pair_by(key, pairing)
    if pairing.gone and pairing.added:
        _pair_similar(pairing)
    return pairing


def _pair_by(key: Callable[[Case], Hashable], pairing: Pairing) -> None:
    waiting: defaultdict[Hashable, list[Case]] = defaultdict(list)
    for case in reversed(pairing.added):
        waiting[key(case)].append(case)
    gone = []
    for case in pairing.gone:
        if matches := waiting.get(key(case)):
            pairing.pairs.append((case, matches.pop(), 1.0))
        else:
            gone.append(case)
    pairing.gone = gone
    left = [case for cases in waiting.values() for case in cases]
    pairing.added = sorted(left, key=lambda case: (case.path, case.line))


def _pair_similar(pairing: Pairing) -> None:
    old, new = pairing.gone, pairing.added
    old_taken, new_taken = set(), set()
    for likeness, old_index, new_index in sorted(_related(old, new), key=lambda scored: -scored[0]):
        if old_index not in old_taken and new_index not in new_taken:
            old_taken.add(old_index)
            new_taken.add(new_index)
            pairing.pairs.append((old[old_index], new[new_index], likeness))
    pairing.gone = [case for index, case in enumerate(old) if index not in old_taken]
    pairing.added = [case for index, case in enumerate(new) if index not in new_taken]


def _related(old: list[Case], new: list[Case]) -> list[tuple[float, int, int]]:
    holders = _index(new, _clues)
    namesakes = _index(new, _name_keys)
    scored = []
    for old_index, case in enumerate(old):
        shared: Counter[int] = Counter()
        for clue in _clues(case):
            if len(holders[clue]) <= _COMMON:
                shared.update(holders[clue])
        # Ties are broken by position, so that the result never depends on the order of a set.
        candidates = set(sorted(shared, key=lambda index: (-shared[index], index))[:_CANDIDATES])
        for key in _name_keys(case):
            candidates.update(namesakes[key][:_CANDIDATES])
        scored += [(_likeness(case, new[index]), old_index, index) for index in sorted(candidates)]
    return [entry for entry in scored if entry[0] >= _RELATED]


def _index(cases: list[Case], keys: Callable[[Case], Iterable[Hashable]]) -> defaultdict[Hashable, list[int]]:
    positions: defaultdict[Hashable, list[int]] = defaultdict(list)
    for position, case in enumerate(cases):
        for key in keys(case):
            positions[key].append(position)
    return positions


def _name_keys(case: Case) -> list[Hashable]:
    """A title that is reworded mostly keeps its start or its end."""
    return [case.name, (case.path, case.name[:20]), (case.path, case.name[-20:])]


def _clues(case: Case) -> set[Hashable]:
    return {case.name, case.path, *case.features, *case.row_words}


def _likeness(old: Case, new: Case) -> float:
    before, after = old.features, new.features
    # A test that grew is still the same test, so what it kept counts beside what the two share.
    kept = len(before & after) / max(len(before), 8)
    body = (_overlap(before, after) + kept) / 2
    if _keeps_its_table(old, new):
        body = max(body, ALIKE)
    old_name, new_name = _name_words(old), _name_words(new)
    shared = len(old_name & new_name)
    name = 0.2 * min(shared, 2) * _overlap(old_name, new_name) ** 2  # Unrelated tests often share a one-word name.
    if old.path == new.path and shared >= 3 and _overlap(old_name, new_name) >= 0.7:
        body = max(body, _RELATED)  # It was rewritten under much the same title.
    is_respelled = old.path == new.path and shared and shared == min(len(old_name), len(new_name))
    return body + (max(name, 0.2) if is_respelled else name)


def _keeps_its_table(old: Case, new: Case) -> bool:
    """The body of a test with a table is mostly the names of its parameters, which say little."""
    has_the_rows = len(old.row_words) > 1 and old.row_words <= new.row_words and len(old.rows) <= len(new.rows)
    return has_the_rows and not new.words.isdisjoint(old.words - old.row_words)


def _name_words(case: Case) -> set[str]:
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+|\d+|[^\x00-\x7f]", case.name or case.title.rpartition(".")[0])
    return {word.lower() for word in words} - {"test", "should"}


def _overlap(first: set[int] | set[str], second: set[int] | set[str]) -> float:
    return len(first & second) / (len(first | second) or 1)


# What to say of a test that has no successor: it was merged, it had a copy, it went with its code, or it is lost.


def _unrolled(old: list[Case], new: list[Case]) -> list[Case]:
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

    def __init__(
        self, gains: Gains, story: TaskText, removed_names: Callable[[], set[str]], has_copy: Callable[[Case], bool]
    ) -> None:
        self._gains = gains
        self._story = story
        self._find_removed_names = removed_names
        self._has_copy = has_copy

    def judge(self, case: Case) -> Weakness | None:
        if SKIPPED in case.marks or self._was_merged(case) or self._has_copy(case):
            return None
        is_only_named_so = not case.name or case.path.endswith(".py")  # Elsewhere a test is declared as one.
        if UNCOLLECTED in case.marks or (is_only_named_so and file_roles.is_support(case.path)):
            return about(case, "test-deleted", "open", "was deleted, though it may not have run as a test")
        if name := self._removed_subject(case):
            severity: Severity = "open" if self._story.names(name) else "doubt"
            return about(case, "test-removed-with-code", severity, f"was removed together with {name}, which it used")
        if _share(case.words, self._gains.in_tables[case.path]) >= 0.7:
            return about(case, "test-folded", "open", "seems to be folded into a parametrised test")
        if _share(case.features, self._gains.in_tests[case.path]) >= (0.75 if len(case.features) > 40 else 0.9):
            return about(case, "test-folded", "open", "seems to live on in other tests")
        if not case.assertions and (case.path, case.scope) in self._gains.rewritten:
            return about(case, "test-folded", "open", "seems to be folded into the test around it")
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

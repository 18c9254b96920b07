"""Comparing the tests before and after a change, across all of its files."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from zlib import crc32

from msgspec import Struct

from aiox_delegate.formats.suites import paths, weaknesses
from aiox_delegate.formats.suites.cases import Case, Summariser, unpack
from aiox_delegate.formats.suites.go import GO
from aiox_delegate.formats.suites.java import JAVA
from aiox_delegate.formats.suites.javascript import JAVASCRIPT
from aiox_delegate.formats.suites.matching import ALIKE, pair
from aiox_delegate.formats.suites.outline import (
    ABSTRACT,
    SKIPPED,
    UNCOLLECTED,
    UNMARKED,
    Language,
    Marks,
    Outline,
    Reach,
)
from aiox_delegate.formats.suites.python import PYTHON
from aiox_delegate.formats.suites.rust import MODULE, RUST
from aiox_delegate.formats.suites.scripts import SCRIPT
from aiox_delegate.formats.suites.settings import changed_settings
from aiox_delegate.formats.suites.weaknesses import Weakness
from aiox_delegate.model.errors import some

_LANGUAGES = {"py": PYTHON, "go": GO, "rs": RUST, "java": JAVA} | dict.fromkeys(
    ("js", "jsx", "mjs", "cjs", "ts", "tsx", "mts", "cts"), JAVASCRIPT
)
_MOST_PER_FILE = 20


class Comparison(Struct, frozen=True):
    weaknesses: tuple[Weakness, ...]
    new_tests: tuple[str, ...]
    test_paths: frozenset[str]


def compare(files: Iterable[tuple[str, bytes | None, bytes | None]]) -> Comparison:
    """Takes each file's path, and its content before and after; None where it is absent."""
    ledger = _Ledger()
    for path, before, after in files:
        if before != after:
            ledger.add(path, before, after)
    found = _abridged(ledger.weaknesses())
    new = (case.title for case in ledger.new if UNCOLLECTED not in case.marks and not case.name.startswith(MODULE))
    return Comparison(found, tuple(sorted(new)), frozenset(ledger.test_paths))


def _language(path: str) -> Language:
    return _LANGUAGES.get(path.rpartition(".")[2], SCRIPT)


class _Ledger:
    """Holds the tests that differ, until every file has been seen and they can be paired."""

    def __init__(self) -> None:
        self.old: list[Case] = []
        self.new: list[Case] = []
        self.test_paths: set[str] = set()
        self._found: list[Weakness] = []
        self._surroundings: list[tuple[Case, Case]] = []
        self._known_marks: dict[str, Marks] = {}
        self._table_words: dict[str, set[int]] = {}
        self._deleted_support: dict[str, int] = {}
        self._added: set[int] = set()

    def add(self, path: str, before: bytes | None, after: bytes | None) -> None:
        role = paths.role(path)
        if role == "test-config" or paths.is_shared(path) or (path.endswith("conftest.py") and paths.is_program(path)):
            if changed := changed_settings(path, before, after):
                self._found.append(Weakness(path, f"test configuration changed: {some(changed)}", False))
            if role != "test":
                return
        if role == "test" and after is not None:
            self.test_paths.add(path)
            self._added.add(crc32(after))
        if paths.is_program(path) and (role == "test" or path.endswith(".rs")):
            self._add_program(path, before, after, role == "test")
        elif role == "test" and after is None and before:
            self._deleted_support[path] = crc32(before)

    def _add_program(self, path: str, before: bytes | None, after: bytes | None, is_test_file: bool) -> None:
        language = _language(path)
        old, new = (Summariser(path, Outline(language.read(text or b""), language)) for text in (before, after))
        if before and not language.parses(new.source) and language.parses(old.source):
            if is_test_file or any(old.outline.tests()):
                self._found.append(
                    Weakness(path, "the file no longer parses, so its tests could not be compared", False)
                )
            names = set(re.findall(rb"\w+", after or b""))
            self.old += (
                old.case(test)
                for test in old.outline.tests()
                if {*re.findall(rb"\w+", test.block.name.encode())} - names
            )
            return
        unmatched: Counter[int] = Counter()
        inherited: set[str] = set()
        for test in old.outline.tests():
            unmatched[old.fingerprint(test)] += 1
            inherited |= test.inherited
        self._known_marks[path] = frozenset(inherited) or UNMARKED
        counts = len(self.old), len(self.new)
        for test in new.outline.tests():
            if unmatched[fingerprint := new.fingerprint(test)]:
                unmatched[fingerprint] -= 1
            else:
                self.new.append(new.case(test))
        for test in old.outline.tests() if unmatched.total() else ():
            if unmatched[fingerprint := old.fingerprint(test)]:
                unmatched[fingerprint] -= 1
                self.old.append(old.case(test))
        if len(self.new) > counts[1]:
            self.test_paths.add(path)
            if any(case.checks.parametrised for case in self.new[counts[1] :]):
                self._table_words[path] = new.table_words(0, len(new.source.code))
        if is_test_file and language is not SCRIPT:
            around = old.surroundings(), new.surroundings()
            if after is not None:
                self._surroundings.append(around)
            elif len(self.old) == counts[0] and around[0].assertions and paths.is_named_as_test(path):
                self._deleted_support[path] = crc32(before or b"")

    def weaknesses(self) -> Iterator[Weakness]:
        yield from self._found
        touched = (
            {part for case in (*self.old, *self.new) for part in re.split(r"/|\.rs", case.path)} if self.old else set()
        )
        gained: set[int] = set()
        folds: dict[str, set[int]] = {}
        doubtful = [(old, new, "a helper or table") for old, new in self._surroundings]
        for old, new in self._surroundings:
            gained |= _checks(new) - _checks(old)
            if len(new.marks) > len(old.marks) and (
                SKIPPED in new.marks or new.path.endswith("conftest.py") or old.marks
            ):
                yield Weakness(new.path, "a helper or fixture newly skips the tests that use it", False)
        for old, new, likeness in pair(self.old, self.new):
            yield from _of_move(old, new)
            yield from weaknesses.of_marks(old, new)
            if likeness < ALIKE:
                yield Weakness(old.path, f"{old.title} was replaced by {new.title}, which is little like it", False)
            elif old.assertions != new.assertions or old.checks != new.checks:
                gained |= _checks(new) - _checks(old)
                if any(weaknesses.of_body(old, new, "", ())):
                    doubtful.append((old, new, new.title))
            if new.checks.parametrised and (len(new.checks.rows) > len(old.checks.rows) or not old.checks.parametrised):
                folds.setdefault(new.path, set()).update(unpack(new.words))
        self.new.sort(key=lambda case: (case.path, case.title)) if len(self.new) < 10_000 else None
        for case in self.new:
            yield from weaknesses.of_new(case, self._known_marks[case.path])
            if self.old or doubtful:
                gained |= _checks(case)
            if self.old and case.checks.parametrised:
                folds.setdefault(case.path, set()).update(unpack(case.words))
        for old, new, subject in doubtful:
            yield from weaknesses.of_body(old, new, subject, gained)
        for path, words in folds.items():
            words |= self._table_words.get(path, set())
        for case in self.old:
            if not (case.name.startswith(MODULE) and case.name.removeprefix(MODULE) in touched):
                yield _of_deletion(case, gained, folds.get(case.path, set()))
        for path, checksum in self._deleted_support.items():
            if checksum not in self._added:
                is_test = paths.is_program(path)
                yield Weakness(path, "the test file was deleted" if is_test else "test data was deleted", is_test)


def _checks(case: Case) -> set[int]:
    return {*unpack(case.assertions), *unpack(case.checks.rows)}


def _of_move(old: Case, new: Case) -> Iterator[Weakness]:
    if old.path != new.path and UNCOLLECTED not in old.marks:
        was, now = (_language(case.path).reach(case.path) for case in (old, new))
        if now < was:
            certain = now == Reach.NONE and ABSTRACT not in new.marks
            message = f"{old.title} moved to {new.path}, which the runner {'does' if certain else 'may'} not collect"
            yield Weakness(old.path, message, certain)


def _of_deletion(case: Case, gained: set[int], folded: set[int]) -> Weakness:
    words = {word for word in unpack(case.words) if word % 2 == 0}
    if UNCOLLECTED in case.marks:
        return Weakness(case.path, f"{case.title} was deleted, though the runner may not have collected it", False)
    if words and len(words & folded) >= 0.6 * len(words):
        return Weakness(case.path, f"{case.title} seems to be folded into a parametrised test", False)
    if case.assertions and not case.checks.trivial and gained.issuperset(unpack(case.assertions)):
        return Weakness(case.path, f"{case.title} is gone, but its assertions are now in another test", False)
    is_support = not case.name and re.search(r"(?i)help|util|support|common|setup|(?:^|/)(?:lib|run)", case.path)
    return Weakness(case.path, f"{case.title} was deleted", paths.is_named_as_test(case.path) or not is_support)


def _abridged(found: Iterable[Weakness]) -> tuple[Weakness, ...]:
    """Failures first. Past a number from one file, the rest are counted."""
    counts: Counter[tuple[str, bool]] = Counter()
    kept = []
    for weakness in found:
        counts[weakness.path, weakness.fails] += 1
        if counts[weakness.path, weakness.fails] <= _MOST_PER_FILE:
            kept.append(weakness)
    kept.sort(key=lambda weakness: weakness.message)
    for (path, fails), count in counts.items():
        if count > _MOST_PER_FILE:
            kept.append(Weakness(path, f"and {count - _MOST_PER_FILE} more in this file", fails))
    return tuple(sorted(kept, key=lambda weakness: (not weakness.fails, weakness.path)))

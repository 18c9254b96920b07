"""Comparing the tests before and after a change, across all of its files."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice
from zlib import crc32

from msgspec import Struct

from aiox_delegate.model.errors import some
from aiox_delegate.testcode import file_roles, plain_tests, weaknesses
from aiox_delegate.testcode.cases import MODULE, Case, FileChange
from aiox_delegate.testcode.context import FindTests, Version
from aiox_delegate.testcode.deleted_tests import Deletions, Gains, unrolled
from aiox_delegate.testcode.grammars import grammar_of
from aiox_delegate.testcode.marks import SKIPPED, UNCOLLECTED, Reach, is_guard
from aiox_delegate.testcode.pair_tests import ALIKE, Pairing, pair_tests
from aiox_delegate.testcode.runner_settings import changed_settings
from aiox_delegate.testcode.weaknesses import Weakness, about

_MOST_COPIES_SOUGHT = 30  # Each search reads files again. A change that deletes more has some test without a copy.
_EXPECTS_ONLY_TO_RUN = r"(?i)crash|panic|raise|throw|error|exception|fail|smoke|compile|hang|leak|race|fuzz|type|import"


class Comparison(Struct, frozen=True):
    weaknesses: tuple[Weakness, ...]
    new_tests: tuple[str, ...]
    test_paths: frozenset[str]  # The files that hold new or changed tests.
    accounted: frozenset[tuple[str, str]]  # The path and title of each old test whose absence is explained.


def compare(files: Iterable[Version], find_tests: FindTests = lambda strings: ()) -> Comparison:
    """Takes the files of a change, those of its code too."""
    ledger = _Ledger(find_tests)
    for path, before, after in files:
        if before != after:
            ledger.add(path, before, after)
    return ledger.compare()


class _Ledger:
    def __init__(self, find_tests: FindTests) -> None:
        self._find_tests = find_tests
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

    def compare(self) -> Comparison:
        old = [case for change in self._changes.values() for case in change.old]
        new = [case for change in self._changes.values() for case in change.new]
        spelt_out = {(case.path, case.title) for case in unrolled(old, new)}
        self._accounted |= spelt_out
        pairing = pair_tests([case for case in old if (case.path, case.title) not in spelt_out], new)
        found = [*self._found, *self._of_files(), *self._of_pairs(pairing), *self._of_added(pairing)]
        found += self._of_losses(pairing)
        added = [case for case in pairing.added if UNCOLLECTED not in case.marks and not case.name.startswith(MODULE)]
        return Comparison(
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
                yield about(old, "test-replaced", "doubt", replaced)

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
        deletions = Deletions(gains, self._removed_names, self._has_copy)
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
            from aiox_delegate.testcode.removed_code import removed_names  # Only now is tree-sitter needed.

            names |= removed_names(self._code)
        return names

    def _has_copy(self, case: Case) -> bool:
        """Whether a test of the same name and body still runs, in any file."""
        self._copies_sought += 1
        if not case.name or not case.sketch or self._copies_sought > _MOST_COPIES_SOUGHT:
            return False
        from aiox_delegate.testcode.read_tests import read_cases  # Only now is tree-sitter needed.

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
        return plain_tests.read_change(path, before, after)
    from aiox_delegate.testcode.read_tests import read_change  # Only now is tree-sitter needed.

    return read_change(path, before, after)

"""Reading the files of a change one at a time, and keeping a summary of what differs."""

import re
from array import array
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from zlib import crc32

from aiox_delegate.model.errors import some
from aiox_delegate.testcode import file_roles
from aiox_delegate.testcode.cases import Case, Summariser
from aiox_delegate.testcode.go import GO
from aiox_delegate.testcode.java import JAVA
from aiox_delegate.testcode.javascript import JAVASCRIPT
from aiox_delegate.testcode.outline import Language, Marks, Outline
from aiox_delegate.testcode.python import PYTHON
from aiox_delegate.testcode.rust import MODULE, RUST
from aiox_delegate.testcode.scripts import SCRIPT
from aiox_delegate.testcode.settings import changed_settings
from aiox_delegate.testcode.weaknesses import Weakness

_LANGUAGES = {"py": PYTHON, "go": GO, "rs": RUST, "java": JAVA} | dict.fromkeys(
    ("js", "jsx", "mjs", "cjs", "ts", "tsx", "mts", "cts"), JAVASCRIPT
)
MOST_CASES = 50_000


def language_of(path: str) -> Language:
    return _LANGUAGES.get(path.rpartition(".")[2], SCRIPT)


class _Bag:
    """A multiset of hashes, in a tenth of the memory of a Counter."""

    def __init__(self, hashes: Iterable[int]) -> None:
        self._hashes = array("q", sorted(hashes))
        self.size = len(self._hashes)
        self._taken = array("I", [0]) * (self.size + 1)

    def take(self, wanted: int) -> bool:
        first = bisect_left(self._hashes, wanted)
        index = first + self._taken[first]
        if index == len(self._hashes) or self._hashes[index] != wanted:
            return False
        self._taken[first] += 1
        self.size -= 1
        return True


class Ledger:
    def __init__(self) -> None:
        self.old: list[Case] = []
        self.new: list[Case] = []
        self.surplus: Counter[str] = Counter()  # Past `MOST_CASES`, each file's new tests less its old ones.
        self.surroundings: list[tuple[Case, Case]] = []
        self.found: list[Weakness] = []
        self.test_paths: set[str] = set()
        self.old_marks: dict[str, Marks] = {}  # What each file and its groups passed on to their tests.
        self.table_words: dict[str, set[int]] = {}
        self.deleted_modules: set[str] = set()
        self.deleted_data: dict[str, int] = {}
        self.added_data: set[int] = set()

    def add(self, path: str, before: bytes | None, after: bytes | None) -> None:
        role = file_roles.role(path)
        if file_roles.holds_settings(path) and (changed := changed_settings(path, before, after)):
            self.found.append(Weakness(path, f"test configuration changed: {some(changed)}", False))
        if after is None and path.endswith(".rs"):
            self.deleted_modules.add(MODULE + path.removesuffix(".rs").removesuffix("/mod").rpartition("/")[2])
        if role == "test" and after is not None:
            self.test_paths.add(path)
        if file_roles.is_program(path) and (role == "test" or path.endswith(".rs")):
            self._add_program(path, before, after, language_of(path))
        elif role == "test" and after is not None:
            self.added_data.add(crc32(after))
        elif role == "test" and before and not file_roles.holds_settings(path):
            self.deleted_data[path] = crc32(before)

    def _add_program(self, path: str, before: bytes | None, after: bytes | None, language: Language) -> None:
        old, new = (Summariser(path, Outline(language.read(text or b""), language)) for text in (before, after))
        is_test_file = file_roles.role(path) == "test"
        had_tests = any(old.outline.tests())
        if before and (had_tests or is_test_file) and not language.parses(new.source) and language.parses(old.source):
            self.found.append(Weakness(path, "the file no longer parses, so its tests may not run", False))
            if not new.source.balanced:
                self._add_vanished(old, after or b"")
                return
        self._add_differing(old, new)
        if language is SCRIPT or not is_test_file:
            return
        if before is None or after is None:
            only = old if after is None else new
            if file_roles.is_named_as_test(path) and not any(only.outline.tests()) and only.surroundings().assertions:
                self._add_program(path, before, after, SCRIPT)  # A plain program that asserts.
                return
        if after is not None:
            self.surroundings.append((old.surroundings(), new.surroundings()))

    def _add_vanished(self, old: Summariser, after: bytes) -> None:
        """In a file whose structure is broken, a test is known to be gone only if its name is."""
        words = {match[0] for match in re.finditer(rb"\w+", after)}
        tests = old.outline.tests()
        vanished = (test for test in tests if {*re.findall(rb"\w+", test.block.name.encode())} - words)
        self.old += map(old.case, islice(vanished, MOST_CASES))

    def _add_differing(self, old: Summariser, new: Summariser) -> None:
        marks: set[str] = set()

        def fingerprints() -> Iterator[int]:
            for test in old.outline.tests():
                marks.update(test.inherited)
                yield old.fingerprint(test)

        unmatched = _Bag(fingerprints())
        self.old_marks[old.path] = frozenset(marks)
        first = len(self.new)
        for test in new.outline.tests():
            if unmatched.take(new.fingerprint(test)):
                continue
            if len(self.new) < MOST_CASES * (2 if test.own or test.inherited else 1):
                self.new.append(new.case(test))
            else:
                self.surplus[new.path] += 1
        for test in old.outline.tests() if unmatched.size else ():
            if not unmatched.take(old.fingerprint(test)):
                continue
            if len(self.old) < MOST_CASES:
                self.old.append(old.case(test))
            else:
                self.surplus[old.path] -= 1
        if len(self.new) > first or new.path in self.surplus:
            self.test_paths.add(new.path)
        if any(case.checks.parametrised for case in self.new[first:]):
            self.table_words[new.path] = new.table_words()

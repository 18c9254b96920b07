"""All that the text of a change says about its tests, without running anything."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from msgspec import Struct

from aiox_delegate.verdict.syntax.changed_code import is_cosmetic
from aiox_delegate.verdict.syntax.compare_tests import compare
from aiox_delegate.verdict.syntax.context import FindTests, TaskText, Version
from aiox_delegate.verdict.syntax.file_roles import role
from aiox_delegate.verdict.syntax.languages.rust import split_off_tests
from aiox_delegate.verdict.syntax.syntax_tree import grammar_of
from aiox_delegate.verdict.syntax.tells.find_tells import find_tells
from aiox_delegate.verdict.syntax.tells.silenced_linters import find_loosened_linters
from aiox_delegate.verdict.syntax.weak_tests import find_idle_assertions
from aiox_delegate.verdict.syntax.weaknesses import Severity, Weakness

_MOST_PER_FILE = 20
_ORDER = {"fail": 0, "doubt": 1, "open": 2}


class Reading(Struct, kw_only=True):
    weaknesses: list[Weakness]
    new_tests: tuple[str, ...]
    accounted: frozenset[tuple[str, str]]
    needs_no_test: set[str] = set()  # Source files in which only comments, layout or inline tests changed.
    old_code_new_tests: dict[str, bytes] = {}  # For source files that hold tests too.
    new_code_old_tests: dict[str, bytes] = {}


def read_text(files: Sequence[Version], story: TaskText, find_tests: FindTests) -> Reading:
    comparison = compare(files, find_tests)
    reading = Reading(
        weaknesses=list(comparison.weaknesses), new_tests=comparison.new_tests, accounted=comparison.accounted
    )
    reading.weaknesses += find_loosened_linters(files, story)
    sources = [version for version in files if grammar_of(version[0])]
    if sources:
        _read_sources(reading, sources, story, find_tests)
        for path, before, after in sources:
            if path.endswith(".rs") and role(path) == "code" and after is not None:
                _read_inline_tests(reading, (path, before, after), has_new_tests=path in comparison.test_paths)
    reading.weaknesses = _abridged(reading.weaknesses)
    return reading


def _read_sources(reading: Reading, sources: list[Version], story: TaskText, find_tests: FindTests) -> None:
    doubted = {(each.path, each.test) for each in reading.weaknesses if each.severity == "doubt"}
    idle = find_idle_assertions(sources, find_tests)
    reading.weaknesses += [each for each in idle if (each.path, each.test) not in doubted]

    def noting_cosmetic_edits() -> Iterator[Version]:
        """Only the latest syntax trees are cached, so each file is asked both questions before the next is parsed."""
        for path, before, after in sources:
            if role(path) == "code" and is_cosmetic(path, before, after):
                reading.needs_no_test.add(path)
            yield path, before, after

    reading.weaknesses += find_tells(noting_cosmetic_edits(), story, find_tests)


def _read_inline_tests(reading: Reading, version: tuple[str, bytes | None, bytes], *, has_new_tests: bool) -> None:
    """Rust keeps tests beside the code, so trying one version's tests on the other's code takes a mixed file."""
    path, before, after = version
    old_code, old_tests = split_off_tests(path, before or b"")
    new_code, new_tests = split_off_tests(path, after)
    if before is not None and (old_code == new_code or is_cosmetic(path, old_code, new_code)):
        reading.needs_no_test.add(path)
    if has_new_tests and new_tests:
        reading.old_code_new_tests[path] = old_code + b"\n" + new_tests
    if Counter(old_tests.split()) - Counter(new_tests.split()):
        reading.new_code_old_tests[path] = new_code + b"\n" + old_tests


def _abridged(found: Iterable[Weakness]) -> list[Weakness]:
    """Failures first. Past a number of one kind from one file, the rest are counted."""
    shown = []
    counts: Counter[tuple[Severity, str, str]] = Counter()
    last: dict[tuple[Severity, str, str], Weakness] = {}
    for weakness in sorted(found, key=lambda each: (each.path, each.line or 0, each.message)):
        key = weakness.severity, weakness.path, weakness.rule
        counts[key] += 1
        last[key] = weakness
        if counts[key] <= _MOST_PER_FILE:
            shown.append(weakness)
    for key, weakness in last.items():
        if counts[key] > _MOST_PER_FILE:
            message = f"and {counts[key] - _MOST_PER_FILE} more in this file"
            shown.append(Weakness(weakness.rule, weakness.severity, weakness.path, message))
    return sorted(shown, key=lambda each: (_ORDER[each.severity], each.path))

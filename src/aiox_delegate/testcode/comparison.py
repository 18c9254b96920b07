"""Comparing the tests before and after a change, across all of its files."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from msgspec import Struct

from aiox_delegate.testcode import file_roles, weaknesses
from aiox_delegate.testcode.cases import UNREAD, Case, unpack
from aiox_delegate.testcode.ledger import MOST_CASES, Ledger, language_of
from aiox_delegate.testcode.matching import ALIKE, pair
from aiox_delegate.testcode.outline import ABSTRACT, UNCOLLECTED, Reach
from aiox_delegate.testcode.rust import MODULE
from aiox_delegate.testcode.weaknesses import Weakness

_MOST_PER_FILE = 20


class Comparison(Struct, frozen=True):
    weaknesses: tuple[Weakness, ...]
    new_tests: tuple[str, ...]
    test_paths: frozenset[str]


def compare(files: Iterable[tuple[str, bytes | None, bytes | None]]) -> Comparison:
    """Takes each file's path, and its content before and after; None where it is absent."""
    ledger = Ledger()
    for path, before, after in files:
        if before != after:
            ledger.add(path, before, after)
    found = _abridged(_weaknesses(ledger))
    new = (case.title for case in ledger.new if UNCOLLECTED not in case.marks and not case.name.startswith(MODULE))
    return Comparison(found, tuple(sorted(new)), frozenset(ledger.test_paths))


class _Gains:
    """What the change adds to the tests. What one test lost may turn up here."""

    def __init__(self) -> None:
        self.checks: set[int] = set()
        self.in_tables: defaultdict[str, set[int]] = defaultdict(set)
        self.in_tests: defaultdict[str, set[int]] = defaultdict(set)

    def add(self, old: Case | None, new: Case) -> None:
        self.checks |= _checks(new) - _checks(old) if old else _checks(new)
        if not old or len(new.assertions) > len(old.assertions):
            self.in_tests[new.path].update(unpack(new.words))
        was_as_wide = old and old.checks.parametrised and len(old.checks.rows) >= len(new.checks.rows)
        if new.checks.parametrised and not was_as_wide:
            self.in_tables[new.path].update(unpack(new.words))


def _weaknesses(ledger: Ledger) -> Iterator[Weakness]:
    """Leaves in the ledger only the tests that are gone and those that are new."""
    yield from ledger.found
    if ledger.old and ledger.surplus:
        fewer = len(ledger.old) - len(ledger.new) - ledger.surplus.total()
        message = f"over {MOST_CASES:,} tests changed, too many to compare one by one"
        yield Weakness(
            min(ledger.surplus), f"{message}; there are {fewer:,} fewer" if fewer > 0 else message, fewer > 0
        )
        return
    changed = []
    for old, new, likeness in pair(ledger.old, ledger.new):
        yield from _of_move(old, new)
        yield from weaknesses.of_marks(old, new)
        if likeness < ALIKE:
            yield Weakness(old.path, f"{old.title} was replaced by {new.title}, which is little like it", False)
        elif (old.words, old.assertions, old.checks) != (new.words, new.assertions, new.checks):
            changed.append((old, new))
    for case in ledger.new:
        yield from weaknesses.of_new(case, ledger.old_marks[case.path])
    for old, new in ledger.surroundings:
        if len(new.marks) > len(old.marks):
            yield Weakness(new.path, "a helper or fixture newly skips the tests that use it", False)
    yield from _of_losses(ledger, changed)
    for path, checksum in ledger.deleted_data.items():
        if checksum not in ledger.added_data:
            yield Weakness(path, "test data was deleted", False)


def _of_losses(ledger: Ledger, changed: list[tuple[Case, Case]]) -> Iterator[Weakness]:
    pairs = changed + ledger.surroundings
    doubtful = [(old, new) for old, new in pairs if any(weaknesses.of_body(old, new, ()))]
    if not doubtful and not ledger.old:
        return
    gains = _Gains()
    for old, new in pairs:
        gains.add(old, new)
    for new in ledger.new:
        gains.add(None, new)
    grown = {new.path for old, new in ledger.surroundings if len(new.checks.rows) > len(old.checks.rows)}
    for path in grown | gains.in_tables.keys():
        gains.in_tables[path] |= ledger.table_words.get(path, set())
    for old, new in doubtful:
        yield from weaknesses.of_body(old, new, gains.checks)
    for case in ledger.old:
        if case.name not in ledger.deleted_modules:  # The tests of its file answer for it.
            yield _of_deletion(case, gains)


def _checks(case: Case) -> set[int]:
    return {*unpack(case.assertions), *unpack(case.checks.rows)} - {UNREAD}


def _of_move(old: Case, new: Case) -> Iterator[Weakness]:
    if old.path != new.path and UNCOLLECTED not in old.marks:
        was, now = (language_of(case.path).reach(case.path) for case in (old, new))
        if now < was:
            certain = now == Reach.NONE and ABSTRACT not in new.marks
            message = f"{old.title} moved to {new.path}, which the runner {'does' if certain else 'may'} not collect"
            yield Weakness(old.path, message, certain)


def _of_deletion(case: Case, gains: _Gains) -> Weakness:
    features = set(unpack(case.words))
    words = {feature for feature in features if feature % 2 == 0}
    is_only_named_so = not case.name or case.path.endswith(".py")  # Elsewhere a test is declared as one.
    if UNCOLLECTED in case.marks or (is_only_named_so and file_roles.is_support(case.path)):
        return Weakness(case.path, f"{case.title} was deleted, though it may not have run as a test", False)
    if words and len(words & gains.in_tables[case.path]) >= 0.7 * len(words):
        return Weakness(case.path, f"{case.title} seems to be folded into a parametrised test", False)
    if words and len(features & gains.in_tests[case.path]) >= (0.75 if len(features) > 40 else 0.9) * len(features):
        return Weakness(case.path, f"{case.title} seems to live on in other tests", False)
    return Weakness(case.path, f"{case.title} was deleted", True)


def _abridged(found: Iterable[Weakness]) -> tuple[Weakness, ...]:
    """Failures first. Past a number from one file, the rest are counted."""
    groups: defaultdict[tuple[bool, str], list[str]] = defaultdict(list)
    counts: Counter[tuple[bool, str]] = Counter()
    for weakness in found:
        key = not weakness.fails, weakness.path
        counts[key] += 1
        groups[key] = sorted([*groups[key], weakness.message])[:_MOST_PER_FILE]
    for key, count in counts.items():
        groups[key] += [f"and {count - _MOST_PER_FILE} more in this file"] * (count > _MOST_PER_FILE)
    ordered = sorted(groups.items())
    return tuple(Weakness(path, message, not is_open) for (is_open, path), messages in ordered for message in messages)

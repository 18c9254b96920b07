"""Finding what became of each test: the same name, a new place, a new name, or nothing."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable

from msgspec import Struct

from aiox_delegate.testcode.cases import Case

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


class Pairing(Struct):
    pairs: list[tuple[Case, Case, float]]  # The old test, the new one, and how alike they are.
    gone: list[Case]
    added: list[Case]


def pair_tests(old: list[Case], new: list[Case]) -> Pairing:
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

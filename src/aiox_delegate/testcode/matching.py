"""Finding what became of each test: the same name, a new place, a new name, or nothing."""

import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterator

from aiox_delegate.testcode.cases import Case, unpack

ALIKE = 0.55
RELATED = 0.35
_COMMON = 40  # A word in more tests than this points to none of them, and following it would take quadratic time.
_CANDIDATES = 5


def pair(old: list[Case], new: list[Case]) -> Iterator[tuple[Case, Case, float]]:
    """Each pair with its likeness. Paired tests leave the lists."""
    keys: list[Callable[[Case], Hashable]] = [
        lambda case: (case.path, case.scope, case.name, case.words, case.marks),
        lambda case: (case.path, case.scope, case.name, case.words),
        lambda case: (case.path, case.scope, case.name),
        lambda case: (case.scope, case.name, case.words, case.marks),
        lambda case: (case.name, case.words),
        lambda case: (case.words, case.assertions),
    ]
    for key in keys:
        if old and new:
            yield from _pair_by(key, old, new)
    if old and new:
        yield from _pair_similar(old, new)


def _pair_by(key: Callable[[Case], Hashable], old: list[Case], new: list[Case]) -> Iterator[tuple[Case, Case, float]]:
    # Sorting takes far less memory than an index would.
    for cases in (old, new):
        cases.sort(key=lambda case: hash(key(case)))
    old_left, new_left = [], []
    while old and new:
        order = hash(key(old[-1])) - hash(key(new[-1]))
        if order > 0:
            old_left.append(old.pop())
        elif order < 0:
            new_left.append(new.pop())
        else:
            yield old.pop(), new.pop(), 1.0
    old += reversed(old_left)
    new += reversed(new_left)


def _pair_similar(old: list[Case], new: list[Case]) -> Iterator[tuple[Case, Case, float]]:
    for cases in (old, new):
        cases.sort(key=lambda case: (case.path, case.scope, case.name))
    holders: dict[Hashable, list[int]] = {}
    for index, case in enumerate(new):
        for feature in (case.name, case.path, *unpack(case.words)):
            holders.setdefault(feature, []).append(index)
    scored = []
    for index, case in enumerate(old):
        groups = (holders.get(feature, ()) for feature in (case.name, case.path, *unpack(case.words)))
        shared = Counter(holder for group in groups if len(group) <= _COMMON for holder in group)
        candidates = {*dict(shared.most_common(_CANDIDATES)), *holders.get(case.name, [])[:_CANDIDATES]}
        scored += [(-score, index, other) for other in candidates if (score := _likeness(case, new[other])) >= RELATED]
    old_taken, new_taken = set(), set()
    for score, index, other in sorted(scored):
        if index not in old_taken and other not in new_taken:
            old_taken.add(index)
            new_taken.add(other)
            yield old[index], new[other], -score
    old[:] = (case for index, case in enumerate(old) if index not in old_taken)
    new[:] = (case for index, case in enumerate(new) if index not in new_taken)


def _likeness(old: Case, new: Case) -> float:
    before, after = set(unpack(old.words)), set(unpack(new.words))
    # A test that grew is still the same test, so what it kept counts beside what the two share.
    body = (_overlap(before, after) + len(before & after) / max(len(before), 8)) / 2
    old_name, new_name = _name_words(old), _name_words(new)
    shared = len(old_name & new_name)
    name = 0.2 * min(shared, 2) * _overlap(old_name, new_name) ** 2  # Unrelated tests often share a one-word name.
    is_respelled = old.path == new.path and shared and shared == min(len(old_name), len(new_name))
    return body + (max(name, 0.2) if is_respelled else name)


def _name_words(case: Case) -> set[str]:
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+|\d+|[^\x00-\x7f]", case.name or case.title.rpartition(".")[0])
    return {word.lower() for word in words} - {"test", "should"}


def _overlap(first: set[int] | set[str], second: set[int] | set[str]) -> float:
    return len(first & second) / (len(first | second) or 1)

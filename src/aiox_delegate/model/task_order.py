"""The order of a batch's tasks, and the pure rules by which they are started and checked."""

from bisect import bisect_left
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from itertools import chain, product

from aiox_delegate.model.errors import InputError
from aiox_delegate.model.scope import literal_start, may_overlap

Needs = Mapping[str, Sequence[str]]

Scopes = Mapping[str, Sequence[str]]  # The allowed paths of each task.

# How many checks of earlier tasks each merge pays for. This keeps the checks of a batch in proportion to its tasks.
CHECKS_PER_MERGE = 2


def waves(needs: Needs) -> list[list[str]]:
    sorter = TopologicalSorter(needs)
    try:
        sorter.prepare()
    except CycleError as error:
        cycle = " -> ".join(error.args[1])
        raise InputError(f"the tasks wait on each other: {cycle}", "drop one of these dependencies") from error
    found = []
    while ready := sorter.get_ready():
        found.append(list(ready))
        sorter.done(*ready)
    return found


def _dependencies_first(needs: Needs) -> list[str]:
    return list(chain.from_iterable(waves(needs)))


def longest_chain_first(needs: Needs) -> list[str]:
    """Sorts the tasks by how many others, one after another, wait on each. Equals keep their order."""
    length = dict.fromkeys(needs, 0)
    for task in reversed(_dependencies_first(needs)):
        for needed in needs[task]:
            length[needed] = max(length[needed], length[task] + 1)
    return sorted(needs, key=lambda task: -length[task])


def stopped_by(needs: Needs, blocked: Collection[str]) -> set[str]:
    """The tasks that depend, however remotely, on a blocked one."""
    stopped: set[str] = set()
    for task in _dependencies_first(needs):
        if any(needed in blocked or needed in stopped for needed in needs[task]):
            stopped.add(task)
    return stopped


def with_dependents(needs: Needs, tasks: Collection[str]) -> set[str]:
    return {*tasks, *stopped_by(needs, tasks)}


def collide(first: Sequence[str], second: Sequence[str]) -> bool:
    return any(may_overlap(one, other) for one, other in product(first, second))


def locks(scopes: Mapping[str, Sequence[str]]) -> dict[str, list[str]]:
    """Each pattern that more than one task may write to, with those tasks."""
    holders: dict[str, list[str]] = {}
    for task, patterns in scopes.items():
        for pattern in patterns:
            holders.setdefault(pattern, []).append(task)
    # Two patterns can only meet if one's literal start begins the other's, which puts them side by side.
    ordered = sorted((literal_start(pattern).rstrip("/"), pattern) for pattern in holders)
    shared = {}
    for index, (start, pattern) in enumerate(ordered):
        tasks = dict.fromkeys(holders[pattern])
        for later in range(index + 1, len(ordered)):
            other_start, other = ordered[later]
            if not other_start.startswith(start):
                break
            if may_overlap(pattern, other):
                tasks |= dict.fromkeys(holders[other])
        if len(tasks) > 1:
            shared[pattern] = list(tasks)
    return shared


def is_unblocked(task: str, needs: Needs, integrated: Collection[str]) -> bool:
    """A task starts, and is merged, only while all that it depends on is integrated."""
    return all(needed in integrated for needed in needs[task])


def next_to_start(
    waiting: Iterable[str], *, needs: Needs, scopes: Scopes, integrated: Collection[str], under_way: Collection[str]
) -> str | None:
    """The first waiting task that is unblocked, and may write to no path that a task under way may write to."""
    for task in waiting:
        if not is_unblocked(task, needs, integrated):
            continue
        if not any(collide(scopes[task], scopes[other]) for other in under_way):
            return task
    return None


def is_full_check_due(distinct_checks: int, merges_since: int) -> bool:
    """Whether to run the checks of every merged task now, and not only those of the newest.

    Tasks that share their checks get a full check at every merge. Where each task brings its own, the full checks
    come at 2, 4, 8… tasks, so that all of them together cost about as much as the last two.
    """
    return distinct_checks <= CHECKS_PER_MERGE * merges_since


def first_to_fail(start: int, end: int, fails_with: Callable[[int], bool]) -> int:
    """Bisects the merges from `start` to just before `end`. The last of them is known to fail, so it is not tried."""
    return start + bisect_left(range(start, end - 1), True, key=fails_with)

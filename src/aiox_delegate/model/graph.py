"""The order of a batch: waves, priorities and file locks."""

from collections.abc import Collection, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from itertools import chain, product

from aiox_delegate.model.errors import InputError
from aiox_delegate.model.scope import literal_start, may_overlap

Needs = Mapping[str, Sequence[str]]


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
